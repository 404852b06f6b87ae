"""Offline evaluation of rankers and rating predictors on held-out ratings."""
