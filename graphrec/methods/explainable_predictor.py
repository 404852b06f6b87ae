"""The base class of the predictors that state the basis of a prediction."""

from abc import abstractmethod
from collections import defaultdict
from collections.abc import Iterator
from functools import cached_property
from typing import ClassVar, NamedTuple, Self

import numpy as np

from graphrec.graph import Graph
from graphrec.graph.row_sums import RowSums
from graphrec.methods.base import Predictor
from graphrec.runtime.dtypes import Float64Array, IndexArray, Int64Array

NO_OTHER_RATER = "nobody else has rated this item"
NO_OTHER_RATING = "the user has rated no other item, so has no mean rating to start from"
NO_TRUST_LINKS = "the user trusts nobody"


class PredictionResult(NamedTuple):
    """One prediction. If `rating` is None, `basis` gives the cause."""

    rating: float | None
    basis: str
    variance: float | None = None


class ExplainablePredictor(Predictor):
    """A predictor that can also explain a single prediction."""

    uses_own_ratings: ClassVar[bool] = True

    def explain_prediction(self, user: int, item: int) -> PredictionResult:
        """Return what `predict` gives for `user` and `item`, with its basis."""
        result = self._explain_prediction(user, item)
        graph, inliers = self.graph, self.inlier_graph
        omits_rater = len(graph.raters.get_row_indices(item)) > len(
            inliers.raters.get_row_indices(item)
        )
        omits_own_rating = len(graph.ratings.get_row_indices(user)) > len(
            inliers.ratings.get_row_indices(user)
        )
        if omits_rater or (omits_own_rating and self.uses_own_ratings):
            return result._replace(basis=f"{result.basis} (not counting outlier ratings)")
        return result

    @abstractmethod
    def _explain_prediction(self, user: int, item: int) -> PredictionResult:
        """Return the prediction and a basis that is true of `inlier_graph`."""

    @cached_property
    def row_sums(self) -> RowSums:
        """Those of `inlier_graph`."""
        return RowSums(self.inlier_graph)

    @property
    def rating_sums(self) -> Float64Array:
        """The sum of each user's ratings, with shape (n_users,)."""
        return self.row_sums.get("ratings")

    def advance(self, graph: Graph) -> Self:
        predictor = super().advance(graph)
        predictor.row_sums = self.row_sums.advance(predictor.inlier_graph)
        return predictor

    def count_other_ratings(self, user: int, item: int) -> int:
        """Return how many items besides `item` the `user` has rated."""
        ratings = self.inlier_graph.ratings
        return len(ratings.get_row_indices(user)) - ratings.find(user, item)[1]

    def count_other_raters(self, user: int, item: int) -> int:
        """Return how many users besides `user` have rated `item`."""
        raters = self.inlier_graph.raters
        return len(raters.get_row_indices(item)) - raters.find(item, user)[1]

    def clip_to_range(self, ratings: Float64Array) -> Float64Array:
        """Round floating-point noise out of `ratings`, and clip them to the rating range."""
        return np.clip(np.round(ratings, 9), *self.inlier_graph.scale)


def group_pairs_by_profile(
    graph: Graph, users: IndexArray, items: IndexArray
) -> Iterator[tuple[int, int, Int64Array]]:
    """Yield (user, held-out item or -1, positions of the pairs), leaving out unknown ids.

    A user's unrated pairs form one group. Each rated pair has its own, which holds it out.
    """
    groups = defaultdict(list)
    for position, (user, item) in enumerate(zip(users.tolist(), items.tolist(), strict=True)):
        if user >= 0 and item >= 0:
            groups[user, item if graph.ratings.find(user, item)[1] else -1].append(position)
    for (user, held_out_item), positions in groups.items():
        yield user, held_out_item, np.array(positions)


def to_index_array(indices: IndexArray | list[int]) -> IndexArray:
    """Copy `indices` to a writable int32 array, the one type that the kernels are compiled for."""
    return np.array(indices, np.int32)


def format_count(count: int, noun: str) -> str:
    """Return `count` followed by `noun` in the singular or the plural."""
    return f"{count:,} {noun}{'' if count == 1 else 's'}"
