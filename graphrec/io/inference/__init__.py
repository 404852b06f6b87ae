"""Column inference: which row is the header, and which column has which role."""
