"""The one cache of state derived from the graph: projections, personal graphs and scorers."""

import threading
from collections.abc import Callable, Hashable
from functools import lru_cache, partial
from typing import Any, cast

from graphrec.graph import Graph
from graphrec.graph.event_values import EventValues
from graphrec.graph.personalization import build_personal_graph, needs_personal_graph
from graphrec.graph.projection import advance_projection, build_projection
from graphrec.methods.base import Model, Scorer
from graphrec.methods.events import read_event_values
from graphrec.methods.registry import Method
from graphrec.methods.settings import MethodSettings

# Per graph version. A scorer that does not read deltas holds a copy of the graph for each.
MAX_PERSONAL_GRAPHS = 8
# Replaying one write on a projection costs about as much as rebuilding this many of its entries.
_REPLAY_COST = 256
_MIN_REPLAYED_WRITES = 100


class ScorerCache:
    """Thread-safe. Holds the latest scorer of each method, and advances it with the writes.

    The shared scorers are bound to public graphs, so no private rating can affect their results.
    """

    def __init__(self) -> None:
        self._scorers: dict[str, Scorer] = {}
        # By the location of the method whose event values it uses, or None for ratings alone.
        self._projections: dict[str | None, Graph] = {}
        self._memos: dict[Hashable, tuple[object, Callable[[Any], Any]]] = {}
        self._locks: dict[Hashable, threading.Lock] = {}

    def get[S: Scorer](
        self,
        method: Method[S],
        graph: Graph,
        settings: MethodSettings,
        model: Model | None,
        user_id: str | None = None,
    ) -> S:
        """Return a scorer for `graph` or a later version, as `user_id` or else anyone sees it.

        Look up indices in the scorer's own `graph`.
        """
        prepare_graph, location, event_values = method.scorer.prepare_graph, None, None
        if method.reads_events and graph.community.events:
            location = method.location
            event_values = self._memoize(("events", location), model, read_event_values)(model)
        public = self._get_public_graph(graph, location, event_values)
        scorer = self._get_shared(method, prepare_graph(public), settings, model)
        if user_id is None:
            return scorer
        if scorer.graph.descends_from(public):
            public = scorer.graph
        personal = self._get_personal_graph(public, location, user_id)
        if personal is public:
            return scorer
        advance = self._memoize(("scorer", method.location), scorer, scorer.advance)
        return advance(prepare_graph(personal))

    def get_visible_graph(self, graph: Graph, user_id: str | None) -> Graph:
        """Return the ratings and links of `graph`, or of a later version, that `user_id` sees."""
        public = self._get_public_graph(graph, None, None)
        return public if user_id is None else self._get_personal_graph(public, None, user_id)

    def clear(self) -> None:
        self._scorers.clear()
        self._projections.clear()
        self._memos.clear()

    def _get_shared[S: Scorer](
        self, method: Method[S], graph: Graph, settings: MethodSettings, model: Model | None
    ) -> S:
        with self._locks.setdefault(method.location, threading.Lock()):
            scorer = self._scorers.get(method.location)
            if scorer is None or scorer.settings != settings or scorer.model is not model:
                scorer = method.scorer(graph, settings, model)
            elif scorer.graph is not graph and not scorer.graph.descends_from(graph):
                scorer = scorer.advance(graph)
            self._scorers[method.location] = scorer
            return cast(S, scorer)

    def _get_public_graph(
        self, graph: Graph, location: str | None, event_values: EventValues | None
    ) -> Graph:
        is_required = event_values is not None or graph.community.has_private_data
        if not is_required and location not in self._projections:
            return graph
        with self._locks.setdefault(("projection", location), threading.Lock()):
            projection = self._projections.get(location)
            previous = projection and projection.source_graph
            if projection and previous and projection.event_values == event_values:
                if previous.descends_from(graph):
                    return projection
                if graph.descends_from(previous) and _is_cheap_to_replay(previous, graph):
                    projection = self._projections[location] = advance_projection(projection, graph)
                    return projection
            if not is_required:
                self._projections.pop(location, None)
                return graph
            projection = self._projections[location] = build_projection(graph, event_values)
            return projection

    def _get_personal_graph(self, public: Graph, location: str | None, user_id: str) -> Graph:
        if not needs_personal_graph(public, user_id):
            return public
        build = partial(build_personal_graph, public)
        return self._memoize(("graph", location), public, build)(user_id)

    def _memoize[K, V](
        self, key: Hashable, owner: object, function: Callable[[K], V]
    ) -> Callable[[K], V]:
        """Return `function` behind an LRU cache, which lasts until `key` has another `owner`."""
        memo = self._memos.get(key)
        if memo is None or memo[0] is not owner:
            memo = self._memos[key] = owner, lru_cache(MAX_PERSONAL_GRAPHS)(function)
        return memo[1]


def _is_cheap_to_replay(earlier: Graph, later: Graph) -> bool:
    old, new = earlier.deltas, later.deltas
    count = new.change_count - old.change_count + new.annotated_count - old.annotated_count
    return count <= _MIN_REPLAYED_WRITES + later.n_ratings // _REPLAY_COST
