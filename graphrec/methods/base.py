"""The base classes of rankers and rating predictors."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from graphrec.graph import Graph
from graphrec.methods.explanations import ScoreAttribution, format_reasons
from graphrec.methods.outliers import drop_outliers, has_outliers
from graphrec.methods.settings import MethodSettings
from graphrec.retrieval.diversity import diversify, get_candidate_count
from graphrec.runtime.dtypes import BoolArray, Float64Array, IndexArray, Int64Array
from graphrec.runtime.progress import SILENT, Progress


@dataclass(frozen=True, eq=False)
class Model:
    """The learned parameters of a method, with its validation metrics.

    It holds no per-user state and no graph index, so it is valid for any later state of the graph.
    """

    weights: Mapping[str, NDArray[Any]]
    validation: Mapping[str, float]


class Scorer:
    """A method bound to one graph and its settings. Thread-safe."""

    # Incremented when the meaning of saved weights changes, so that older models are refitted.
    model_format: ClassVar[int] = 1
    # Whether the method reads rows only through the accessors, and breaks ties by sort key.
    # Otherwise it is given compact graphs, and each write costs a pass over the whole graph.
    reads_deltas: ClassVar[bool] = False

    def __init__(self, graph: Graph, settings: MethodSettings, model: Model | None = None) -> None:
        self.graph, self.settings, self.model = graph, settings, model

    @classmethod
    def prepare_graph(cls, graph: Graph) -> Graph:
        """Return `graph` in a form that the method can be bound to."""
        return graph if cls.reads_deltas else graph.compact()

    def advance(self, graph: Graph) -> Self:
        """Return this method bound to `graph`: usually a later version, or a visitor's overlay.

        A scorer with derived state overrides this to update it from `graph.get_changes_since`.
        """
        return type(self)(graph, self.settings, self.model)

    @classmethod
    def fit_model(cls, graph: Graph, progress: Progress = SILENT) -> Model | None:
        """Return a model fitted deterministically to `graph`, or None if nothing is learned."""
        return None


OutputBuffers = tuple[Int64Array, IndexArray, Float64Array]


class RankedLists(NamedTuple):
    """Ranked lists in CSR layout: list k spans `indptr[k]:indptr[k + 1]`, in rank order."""

    indptr: Int64Array
    items: IndexArray
    scores: Float64Array


@dataclass(frozen=True)
class SubgraphRequirements:
    """What a ranker reads about one user in order to select their neighbors."""

    co_ratings: bool = False
    trust_depth: int = 0
    # If set, the search stops after the first level at which it has reached this many users.
    min_trusted_users: int | None = None
    # Whether scores depend on the rating range of the whole graph.
    clips_outliers: bool = False


@dataclass(frozen=True)
class PairSubgraphRequirements:
    """What a predictor reads for one pair, besides the item's ratings."""

    # Every rating by the user and by the raters who are used.
    profiles: bool = True
    # If above 0, only the raters within this many trust links are used.
    trust_depth: int = 0
    # Whether only the raters at the shortest distance are used.
    nearest_raters_only: bool = False


class Ranker(Scorer, ABC):
    """A top-N method."""

    # Whether a reason names the trusted user who contributes most.
    names_contributors: ClassVar[bool] = True

    def rank(
        self,
        users: IndexArray,
        n: int,
        allowed: BoolArray | None = None,
        held_out_items: IndexArray | None = None,
        *,
        diversity: float | None = None,
    ) -> RankedLists:
        """Return up to `n` unrated items for each of `users`, computed on the calling thread.

        `allowed` is an item mask of shape (n_items,). `held_out_items` holds one item per entry of
        `users`, whose rating is treated as absent. Methods that learn reject it.
        `diversity` overrides the setting.
        """
        diversity = self.settings.diversity if diversity is None else diversity
        if diversity:
            candidates = self.rank(
                users, get_candidate_count(n), allowed, held_out_items, diversity=0
            )
            return self._diversify(users, candidates, n, diversity)
        n = min(n, len(self.graph.items))
        capacity = len(users) * n
        lists = np.zeros(len(users) + 1, np.int64), np.empty(capacity, np.int32), np.empty(capacity)
        self._rank_batch(
            np.array(users, np.int32),
            np.full(len(users), -1, np.int32)
            if held_out_items is None
            else np.array(held_out_items, np.int32),
            np.empty(0, np.bool_) if allowed is None else np.require(allowed, np.bool_, ["C", "W"]),
            n,
            lists,
        )
        indptr, items, scores = lists
        return RankedLists(indptr, items[: indptr[-1]], scores[: indptr[-1]])

    def _diversify(
        self, users: IndexArray, candidates: RankedLists, n: int, diversity: float
    ) -> RankedLists:
        selections = [
            start + diversify(self.graph, user, candidates.items[start:end], n, diversity)
            for user, (start, end) in zip(users, pairwise(candidates.indptr), strict=True)
        ]
        offsets = np.concatenate([np.empty(0, np.int64), *selections])
        indptr = np.cumsum([0, *map(len, selections)], dtype=np.int64)
        return RankedLists(indptr, candidates.items[offsets], candidates.scores[offsets])

    @abstractmethod
    def _rank_batch(
        self,
        users: IndexArray,
        held_out_items: IndexArray,
        allowed: BoolArray,
        n: int,
        lists: OutputBuffers,
    ) -> None:
        """Write a ranked list for each of `users` to `lists`.

        `held_out_items` is -1 where no item is held out. An empty `allowed` allows every item.
        """

    @abstractmethod
    def attribute_scores(self, user: int, items: IndexArray) -> ScoreAttribution:
        """Return the ratings that produced the scores of `items` for `user`."""

    def build_reasons(
        self, user: int, items: IndexArray, attribution: ScoreAttribution
    ) -> list[str]:
        """Return one sentence for each of `items`, given their `attribution`."""
        return format_reasons(self.graph, user, items, attribution)

    def recommend(
        self, user: int, n: int, allowed: BoolArray | None = None
    ) -> tuple[RankedLists, list[str]]:
        """Return the top `n` allowed items for `user`, and a reason for each."""
        ranked = self.rank(np.array([user]), n, allowed)
        return ranked, self.build_reasons(
            user, ranked.items, self.attribute_scores(user, ranked.items)
        )

    def score(self, user: int, item: int) -> float | None:
        """Return the score of `item` for `user`, or None if the method never lists it."""
        allowed = np.zeros(len(self.graph.items), np.bool_)
        allowed[item] = True
        scores = self.rank(np.array([user]), 1, allowed).scores
        return float(scores[0]) if len(scores) else None

    def explain_short_list(self, user: int) -> str:
        """Return why the list for `user` has fewer items than requested."""
        return "There are no more items that the user has not rated."

    @classmethod
    def get_subgraph_requirements(cls, settings: MethodSettings) -> SubgraphRequirements | None:
        """Return what one user's list reads, or None if it needs the whole graph."""
        return None

    def get_required_users(self, user: int) -> IndexArray:
        """Return the users whose every rating is needed to rank for `user`.

        The graph need only satisfy `get_subgraph_requirements`.
        """
        return np.empty(0, np.int32)


class Predictor(Scorer, ABC):
    """A rating prediction method."""

    # The most pairs for one call of `predict` in bulk. It is higher where pairs share much work.
    pairs_per_chunk: ClassVar[int] = 512

    @classmethod
    def prepare_graph(cls, graph: Graph) -> Graph:
        # Dropping outliers copies the graph, which takes a compact one.
        return graph.compact() if has_outliers(graph) else super().prepare_graph(graph)

    @cached_property
    def inlier_graph(self) -> Graph:
        """The graph without outlier ratings. Predictions read this instead of `graph`."""
        return drop_outliers(self.graph)

    @classmethod
    def get_subgraph_requirements(cls, settings: MethodSettings) -> PairSubgraphRequirements | None:
        """Return what one prediction reads, or None if it needs the whole graph."""
        return None

    @abstractmethod
    def predict(self, users: IndexArray, items: IndexArray) -> Float64Array:
        """Return a rating or NaN for each pair of `users` and `items`, on the calling thread.

        A pair that is already rated is predicted as if its rating were absent.
        """
