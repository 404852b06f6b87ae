"""The recommender of a service, which is given its graph and models and never fits one."""

from typing import Any

from graphrec.api.recommender import Recommender
from graphrec.graph import Graph
from graphrec.methods.base import Model
from graphrec.methods.registry import Method
from graphrec.replication.model_cache import ModelCache
from graphrec.runtime.progress import SILENT, Progress
from graphrec.service.search import IdSearcher


class MissingModelError(Exception):
    """The argument is a `Method` whose model the coordinator has not published yet."""


class _PublishedModels(ModelCache):
    def __init__(self, by_location: dict[str, Model]) -> None:
        super().__init__()
        self._by_location = by_location

    def get(self, method: Method[Any], graph: Graph, progress: Progress = SILENT) -> Model:
        if (model := self._by_location.get(method.location)) is None:
            raise MissingModelError(method)
        return model


class LiveRecommender(Recommender):
    """Answers from `latest_graph`, with the models in `model_by_location`. Its owner sets both."""

    def __init__(self, graph: Graph, model_by_location: dict[str, Model]) -> None:
        super().__init__(graph, models=_PublishedModels(model_by_location))
        self.model_by_location = model_by_location
        self.user_searcher, self.item_searcher = IdSearcher(), IdSearcher()

    @property
    def latest_graph(self) -> Graph:
        """The whole graph, which need not be compact."""
        return self._graph

    @latest_graph.setter
    def latest_graph(self, graph: Graph) -> None:
        self._graph = graph

    def get_public_graph(self) -> Graph:
        """Return the latest graph without its private ratings."""
        return self._get_view(None).graph

    def warm_up(self) -> None:
        """Load the kernels and derived state that the first request would otherwise wait for."""
        if (user_id := next(iter(self.latest_graph.users), None)) is not None:
            for entry in self.recommend(user_id, 1):
                self.explain(user_id, entry.item)

    def drop_derived_state(self) -> None:
        """Free the scorers and indexes, which may hold an earlier snapshot or model."""
        self._scorers.clear()
        self.user_searcher, self.item_searcher = IdSearcher(), IdSearcher()
