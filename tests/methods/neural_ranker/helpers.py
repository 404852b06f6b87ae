"""Rankers with no trained model."""

from graphrec.methods.base import Model
from graphrec.methods.neural_ranker import NeuralNeighborhoodRanker
from graphrec.methods.neural_ranker.network import initialize_parameters
from graphrec.methods.settings import MethodSettings


def build_ranker(graph, model=None):
    """Return a ranker with `model`, or by default the heuristic baseline."""
    return NeuralNeighborhoodRanker(
        graph, MethodSettings(), model or Model(initialize_parameters(), {})
    )
