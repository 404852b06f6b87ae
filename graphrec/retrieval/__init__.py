"""Neighbor search, candidate generation, filters and top-k selection."""
