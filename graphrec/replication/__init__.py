"""The in-memory replica of the stored graph, and the models derived from it."""
