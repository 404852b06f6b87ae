"""Kim and others' error-based collaborative filtering, as a predictor and as a ranker.

The base prediction is the mean of the user's other ratings, weighted by each item's binary cosine
with the target. An error is a known rating minus its base prediction, made without that rating.
"""

import math
from functools import cached_property

import numpy as np

from graphrec.graph import Graph
from graphrec.graph.csr import Adjacency
from graphrec.graph.csr_kernels import get_row_bounds, get_row_count
from graphrec.methods.base import OutputBuffers
from graphrec.methods.explainable_predictor import (
    NO_OTHER_RATER,
    NO_OTHER_RATING,
    ExplainablePredictor,
    PredictionResult,
    group_pairs_by_profile,
    to_index_array,
)
from graphrec.methods.knn.binary_item_knn import (
    ItemCosine,
    compute_frequency_factors,
    count_raters,
    get_visitor,
    list_raters,
    sum_similarities,
)
from graphrec.methods.knn.user_knn import clip_outliers
from graphrec.retrieval.top_k import append_ranked_list
from graphrec.runtime.cancellation import raise_if_cancelled
from graphrec.runtime.dtypes import BoolArray, Float64Array, IndexArray
from graphrec.runtime.jit import kernel, to_int64


class ErrorModel:
    """The terms of the prediction on `graph`. An item's mean error is computed on first use."""

    def __init__(self, graph: Graph) -> None:
        self._graph, self._frequencies = graph, count_raters(graph)
        self._ratings = clip_outliers(graph)
        self._factors = compute_frequency_factors(self._frequencies, 0.5)
        self._item_errors = np.full(len(graph.items), np.nan)

    def compute_terms(self, user: int, held_out_item: int, items: IndexArray) -> Float64Array:
        """Return the base prediction or NaN, the user's error and the item's, as (n_items, 3).

        `user` has rated none of `items` but `held_out_item`, which is -1 or counts as unrated.
        """
        factors, item_errors = self._factors, self._item_errors
        if held_out_item >= 0:
            factors, item_errors = factors.copy(), np.full(len(factors), np.nan)
            factors[[held_out_item]] = compute_frequency_factors(
                self._frequencies[[held_out_item]] - 1, 0.5
            )
        adjacency = self._graph.adjacency._replace(ratings=self._ratings)
        visitor = get_visitor(self._graph)
        return _compute_terms(adjacency, factors, item_errors, visitor, user, held_out_item, items)


class ErrorCfPredictor(ExplainablePredictor):
    """The base prediction plus the user's mean error and the item's."""

    reads_deltas = True

    @cached_property
    def _errors(self) -> ErrorModel:
        return ErrorModel(self.inlier_graph)

    def _compute_terms(self, users: IndexArray, items: IndexArray) -> Float64Array:
        terms = np.full((len(users), 3), np.nan)
        for user, held_out_item, pairs in group_pairs_by_profile(self.inlier_graph, users, items):
            terms[pairs] = self._errors.compute_terms(user, held_out_item, items[pairs])
        return terms

    def predict(self, users: IndexArray, items: IndexArray) -> Float64Array:
        terms = self._compute_terms(to_index_array(users), to_index_array(items))
        return self.clip_to_range(terms.sum(axis=1))

    def _explain_prediction(self, user: int, item: int) -> PredictionResult:
        if not self.count_other_raters(user, item):
            return PredictionResult(None, NO_OTHER_RATER)
        if not self.count_other_ratings(user, item):
            return PredictionResult(None, NO_OTHER_RATING)
        terms = self._compute_terms(to_index_array([user]), to_index_array([item]))
        base, user_error, item_error = terms[0].round(9) + 0.0
        if math.isnan(base):
            return PredictionResult(None, "no other rater of this item rated any of the user's")
        return PredictionResult(
            float(self.clip_to_range(terms.sum(axis=1))[0]),
            f"{base:.3g} from the user's ratings of similar items, {user_error:+.3g} for the "
            f"user's mean error and {item_error:+.3g} for the item's",
        )


class ErrorCf(ItemCosine):
    """Ranks the candidates of `ItemCosine` by their unclipped prediction."""

    @cached_property
    def _errors(self) -> ErrorModel:
        return ErrorModel(self.graph)

    def _rank_batch(
        self,
        users: IndexArray,
        held_out_items: IndexArray,
        allowed: BoolArray,
        n: int,
        lists: OutputBuffers,
    ) -> None:
        ratings, neighbors = self.graph.ratings, self._get_neighbors(users)
        arguments = ratings, self._factors, neighbors, int(self.settings.similar), False
        index_map = np.zeros(len(self.graph.items), np.int32)
        profiles = zip(users.tolist(), held_out_items.tolist(), strict=True)
        for row, (user, held_out_item) in enumerate(profiles):
            raise_if_cancelled()
            items, _ = sum_similarities(*arguments, user, held_out_item, index_map)
            items = items[allowed[items]] if len(allowed) else items
            scores = self._errors.compute_terms(user, held_out_item, items).sum(axis=1)
            candidates = items, scores, scores
            append_ranked_list(lists, row, candidates, allowed, n, ratings.column_order)


@kernel
def _compute_item_error(
    graph: Adjacency,
    factors: Float64Array,
    item: int,
    visitor: int,
    user: int,
    held_out_item: int,
    counts: IndexArray,
) -> float:
    """Return the mean error on the ratings of `item`, or 0 if none has a base prediction.

    The rating of `held_out_item` by `user` is absent. `counts` (n_items,) is all zero on entry and
    on return.
    """
    ratings, raters = graph.ratings, list_raters(graph, item, visitor)
    excluded_rater = user if item == held_out_item else -1
    for rater in raters:
        if rater != excluded_rater:
            for offset in range(*get_row_bounds(ratings, rater)):
                other = ratings.indices[offset]
                counts[other] += rater != user or other != held_out_item
    error_sum, error_count = 0.0, 0
    for rater in raters:
        rating = weighted_sum = weight_sum = 0.0
        for offset in range(*get_row_bounds(ratings, rater)):
            other = ratings.indices[offset]
            if other == item:
                rating = ratings.values[offset]
            elif rater != user or other != held_out_item:
                weight = (counts[other] - 1) * factors[other]
                weighted_sum += weight * ratings.values[offset]
                weight_sum += weight
        if rater != excluded_rater and weight_sum > 0.0:
            error_sum += rating - weighted_sum / weight_sum
            error_count += 1
    for rater in raters:
        for offset in range(*get_row_bounds(ratings, rater)):
            counts[ratings.indices[offset]] = 0
    return error_sum / max(error_count, 1)


@kernel
def _compute_terms(
    graph: Adjacency,
    factors: Float64Array,
    item_errors: Float64Array,
    visitor: int,
    user: int,
    held_out_item: int,
    items: IndexArray,
) -> Float64Array:
    """Return the result of `ErrorModel.compute_terms`, and fill in NaN `item_errors` (n_items,).

    `factors` (n_items,) holds 1 / sqrt(frequency). The target's own factor cancels in a mean.
    """
    ratings, raters = graph.ratings, graph.raters
    # Per co-rater, over the items shared with `user`: the sums of factor * rating and of factor.
    sums = np.zeros((get_row_count(ratings), 2))
    start, end = get_row_bounds(ratings, user)
    for offset in range(start, end):
        item = ratings.indices[offset]
        if item != held_out_item:
            for entry in range(*get_row_bounds(raters, item)):
                sums[raters.indices[entry], 0] += factors[item] * ratings.values[offset]
                sums[raters.indices[entry], 1] += factors[item]

    error_sum, error_count = 0.0, 0
    for offset in range(start, end):
        item, rating = ratings.indices[offset], ratings.values[offset]
        weighted_sum = weight_sum = 0.0
        for entry in range(*get_row_bounds(raters, item)):
            if raters.indices[entry] != user:
                weighted_sum += sums[raters.indices[entry], 0] - factors[item] * rating
                weight_sum += sums[raters.indices[entry], 1] - factors[item]
        if item != held_out_item and weight_sum > 0.0:
            error_sum += rating - weighted_sum / weight_sum
            error_count += 1

    terms, counts = np.empty((len(items), 3)), np.zeros(len(factors), np.int32)
    for k in range(len(items)):
        target = to_int64(items[k])
        weighted_sum = weight_sum = 0.0
        for entry in range(*get_row_bounds(raters, target)):
            if raters.indices[entry] != user:
                weighted_sum += sums[raters.indices[entry], 0]
                weight_sum += sums[raters.indices[entry], 1]
        if math.isnan(item_errors[target]):
            item_errors[target] = _compute_item_error(
                graph, factors, target, visitor, user, held_out_item, counts
            )
        terms[k, 0] = weighted_sum / weight_sum if weight_sum > 0.0 else math.nan
        terms[k, 1], terms[k, 2] = error_sum / max(error_count, 1), item_errors[target]
    return terms
