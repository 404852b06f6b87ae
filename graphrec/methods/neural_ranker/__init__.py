"""The default ranker, `auto`: a neighborhood model whose weights two small networks learn."""

from graphrec.methods.neural_ranker.ranker import NeuralNeighborhoodRanker

__all__ = ["NeuralNeighborhoodRanker"]
