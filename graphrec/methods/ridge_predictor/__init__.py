"""`auto` for rating prediction: a ridge regression over bias, neighbor and trust features."""

from graphrec.methods.ridge_predictor.predictor import RidgeRatingPredictor

__all__ = ["RidgeRatingPredictor"]
