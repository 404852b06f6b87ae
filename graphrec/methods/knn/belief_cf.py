"""McLaughlin and Herlocker's belief distribution algorithm, as a ranker and as a predictor.

A neighbor's rating, moved from their mean to the user's, is the center of a belief: half of its
mass is there, and a quarter lies a step to either side. Mass beyond the rating range moves to its
ends. The beliefs are mixed by similarity with a prior that is centered on the user's mean.
"""

from functools import cached_property

import numpy as np

from graphrec.graph.csr import CSRMatrix
from graphrec.graph.csr_kernels import get_row_bounds, get_row_length
from graphrec.methods.base import OutputBuffers
from graphrec.methods.explainable_predictor import (
    NO_OTHER_RATER,
    NO_OTHER_RATING,
    ExplainablePredictor,
    PredictionResult,
    format_count,
    group_pairs_by_profile,
    to_index_array,
)
from graphrec.methods.knn.rating_variance import apply_variance_rule
from graphrec.methods.knn.user_knn import CfUser, clip_outliers
from graphrec.methods.outliers import get_rating_range
from graphrec.methods.settings import MethodSettings
from graphrec.retrieval.neighbors import NeighborLists
from graphrec.retrieval.top_k import append_ranked_list, mark_rated_items
from graphrec.runtime.dtypes import BoolArray, Float64Array, IndexArray
from graphrec.runtime.jit import kernel, to_int64

# As a fraction of the rating range: one star of five.
BELIEF_STEP = 0.25
# The prior weighs as much as one neighbor of similarity 1.
PRIOR_WEIGHT = 1.0


class BeliefCf(CfUser):
    """Ranks the items that similar users rated by the mean of the mixed belief."""

    @classmethod
    def get_subgraph_requirements(cls, settings: MethodSettings) -> None:
        """Return None, because beliefs depend on the rating range of the whole graph."""

    def _build_scored_ratings(self) -> CSRMatrix:
        return clip_outliers(self.graph)

    @cached_property
    def _rating_range(self) -> tuple[float, float]:
        return get_rating_range(self.graph)

    def compute_beliefs(
        self,
        neighbors: NeighborLists,
        row: int,
        user: int,
        held_out_item: int,
        index_map: IndexArray,
    ) -> tuple[IndexArray, Float64Array]:
        """Return the result of `mix_beliefs` for `user`, whose neighbors are in `row`."""
        low, high = self._rating_range
        return mix_beliefs(
            self._scored_ratings,
            *neighbors.get_list(row),
            user,
            held_out_item,
            low,
            high,
            index_map,
        )

    def _rank_chunk(
        self,
        users: IndexArray,
        held_out_items: IndexArray,
        allowed: BoolArray,
        n: int,
        index_map: IndexArray,
        lists: OutputBuffers,
    ) -> None:
        ratings, rule = self._scored_ratings, self._aggregation_config.variance_rule
        neighborhoods = self.select_neighborhoods(users, held_out_items)
        for row, profile in enumerate(zip(users.tolist(), held_out_items.tolist(), strict=True)):
            items, beliefs = self.compute_beliefs(neighborhoods[0], row, *profile, index_map)
            scores = beliefs[:, 0].copy()
            apply_variance_rule(ratings, neighborhoods, row, rule, items, scores, index_map)
            append_ranked_list(
                lists, row, (items, scores, scores), allowed, n, ratings.column_order
            )


class BeliefCfPredictor(ExplainablePredictor):
    """The mean of the mixed belief, with its variance."""

    reads_deltas = True

    @cached_property
    def _ranker(self) -> BeliefCf:
        return BeliefCf(self.inlier_graph, self.settings)

    def _compute_beliefs(self, users: IndexArray, items: IndexArray) -> Float64Array:
        """Return a row of `mix_beliefs` for each pair, or NaN where no neighbor rated the item."""
        results = np.full((len(users), 3), np.nan)
        index_map = np.zeros(len(self.graph.items), np.int32)
        for user, held_out_item, pairs in group_pairs_by_profile(self.inlier_graph, users, items):
            neighbors, _ = self._ranker.select_neighborhoods(
                to_index_array([user]), to_index_array([held_out_item])
            )
            rated_items, beliefs = self._ranker.compute_beliefs(
                neighbors, 0, user, held_out_item, index_map
            )
            index_map[rated_items] = np.arange(1, len(rated_items) + 1)
            slots = index_map[items[pairs]]
            results[pairs[slots > 0]] = beliefs[slots[slots > 0] - 1]
            index_map[rated_items] = 0
        return results

    def predict(self, users: IndexArray, items: IndexArray) -> Float64Array:
        beliefs = self._compute_beliefs(to_index_array(users), to_index_array(items))
        return self.clip_to_range(beliefs[:, 0])

    def _explain_prediction(self, user: int, item: int) -> PredictionResult:
        if not self.count_other_raters(user, item):
            return PredictionResult(None, NO_OTHER_RATER)
        if not self.count_other_ratings(user, item):
            return PredictionResult(None, NO_OTHER_RATING)
        (belief,) = self._compute_beliefs(to_index_array([user]), to_index_array([item]))
        rating, variance, rater_count = belief
        if np.isnan(rating):
            return PredictionResult(None, "none of the most similar users has rated this item")
        return PredictionResult(
            float(self.clip_to_range(rating)),
            f"the beliefs of {format_count(int(rater_count), 'similar user')}, and a prior at the "
            "user's mean",
            round(float(variance), 9),
        )


@kernel
def _compute_mean_rating(ratings: CSRMatrix, user: int, held_out_item: int) -> float:
    """Return the mean rating of `user` without `held_out_item`, or 0 if they have no other."""
    total, count = 0.0, 0
    for offset in range(*get_row_bounds(ratings, user)):
        if ratings.indices[offset] != held_out_item:
            total += ratings.values[offset]
            count += 1
    return total / max(count, 1)


@kernel
def _compute_belief_moments(center: float, span: float) -> tuple[float, float]:
    """Return the mean and mean square of the belief around `center`, on a scale of 0 to `span`."""
    below = min(max(center - BELIEF_STEP * span, 0.0), span)
    middle = min(max(center, 0.0), span)
    above = min(max(center + BELIEF_STEP * span, 0.0), span)
    return (below + 2 * middle + above) / 4, (below**2 + 2 * middle**2 + above**2) / 4


@kernel
def mix_beliefs(
    ratings: CSRMatrix,
    neighbors: IndexArray,
    weights: Float64Array,
    user: int,
    held_out_item: int,
    low: float,
    high: float,
    index_map: IndexArray,
) -> tuple[IndexArray, Float64Array]:
    """Return the items (m,) of `neighbors` that `user` has not rated, and their beliefs (m, 3).

    The columns are the mean, the variance and the number of raters. `weights` has the shape of
    `neighbors`. `index_map` (n_items,) is all zero on entry and on return.
    """
    capacity = 0
    for neighbor in neighbors:
        capacity += get_row_length(ratings, neighbor)
    capacity = min(capacity, len(index_map))
    items, beliefs = np.empty(capacity, np.int32), np.zeros((capacity, 3))
    weight_sums, count = np.zeros(capacity), 0
    own_mean = _compute_mean_rating(ratings, user, held_out_item) - low
    mark_rated_items(ratings, user, held_out_item, index_map, -1)
    for k in range(len(neighbors)):
        shift = own_mean - _compute_mean_rating(ratings, to_int64(neighbors[k]), to_int64(-1))
        for offset in range(*get_row_bounds(ratings, neighbors[k])):
            item = ratings.indices[offset]
            if index_map[item] == 0:
                items[count] = item
                count += 1
                index_map[item] = count
            if index_map[item] > 0:
                slot = index_map[item] - 1
                mean, square = _compute_belief_moments(ratings.values[offset] + shift, high - low)
                beliefs[slot, 0] += weights[k] * mean
                beliefs[slot, 1] += weights[k] * square
                beliefs[slot, 2] += 1.0
                weight_sums[slot] += weights[k]
    mark_rated_items(ratings, user, held_out_item, index_map, 0)
    prior_mean, prior_square = _compute_belief_moments(own_mean, high - low)
    for k in range(count):
        index_map[items[k]] = 0
        mean = (beliefs[k, 0] + PRIOR_WEIGHT * prior_mean) / (weight_sums[k] + PRIOR_WEIGHT)
        square = (beliefs[k, 1] + PRIOR_WEIGHT * prior_square) / (weight_sums[k] + PRIOR_WEIGHT)
        beliefs[k, 0], beliefs[k, 1] = low + mean, max(square - mean * mean, 0.0)
    return items[:count], beliefs[:count]
