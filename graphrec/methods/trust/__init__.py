"""Trust propagation and rating-based reputation."""
