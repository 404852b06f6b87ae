"""Rankers and rating predictors: one package per family, listed by name in `registry`."""
