from functools import cache

from graphrec import Recommender
from graphrec.replication.model_cache import ModelCache
from tests.graphs import build_graph


@cache
def fit_empty_model(method):
    return method.scorer.fit_model(build_graph([]))


class UntrainedModelCache(ModelCache):
    """Serves the model of an empty graph, with which `auto` ranks by its heuristic baseline."""

    def get(self, method, graph, progress):
        return fit_empty_model(method)


def build_untrained_recommender(graph):
    return Recommender(graph, models=UntrainedModelCache())
