"""Resnick's formula, with O'Donovan and Smyth's trust as a weight, a filter or both."""

import math
from typing import NamedTuple

import numpy as np

from graphrec.graph.csr import Adjacency, CSRMatrix
from graphrec.graph.csr_kernels import (
    find_entry,
    get_row_bounds,
    get_row_length,
)
from graphrec.methods.trust.reputation_kernels import (
    ReputationCounts,
    compute_user_mean,
    count_held_out_effect,
)
from graphrec.retrieval.similarity import correlate_pair, correlate_rows
from graphrec.runtime.dtypes import BoolArray, Float64Array, IndexArray
from graphrec.runtime.jit import kernel, to_int64
from graphrec.runtime.numerics import round_score

# A step of correlate_pair is a binary search, and costs about this many steps of correlate_rows.
_SEARCH_COST = 4


class TrustWeighting(NamedTuple):
    """How trust enters the weights. With no `harmonic` and no `threshold`, it is never read."""

    harmonic: bool
    threshold: float
    by_profile: bool


@kernel
def _estimate_scan_cost(
    rows: CSRMatrix, columns: CSRMatrix, row: int, max_column_length: int
) -> int:
    """Return the total length of the columns of `row`, each capped at `max_column_length`."""
    cost = 0
    for offset in range(*get_row_bounds(rows, row)):
        column = rows.indices[offset]
        cost += min(get_row_length(columns, column), max_column_length)
    return cost


@kernel
def predict_from_producers(
    graph: Adjacency,
    rating_sums: Float64Array,
    producers: BoolArray,
    reputation: ReputationCounts,
    weighting: TrustWeighting,
    users: IndexArray,
    items: IndexArray,
) -> tuple[Float64Array, IndexArray, IndexArray]:
    """Return each pair's unclipped rating or NaN, and its counts of correlated and used producers.

    `rating_sums` and `producers` have shape (n_users,). `users` and `items` have shape (n_pairs,),
    with -1 for an unknown id. Pairs grouped by user share their correlations.
    """
    ratings, raters = graph.ratings, graph.raters
    harmonic, threshold, by_profile = weighting
    prediction_counts = (
        reputation.prediction_counts_by_user if by_profile else reputation.prediction_counts
    )
    correct_counts = reputation.correct_counts_by_user if by_profile else reputation.correct_counts
    epsilon = reputation.epsilon
    predictions = np.empty(len(users))
    correlated_counts, used_counts = np.zeros(len(users), np.int32), np.zeros(len(users), np.int32)
    index_map, similarities = np.zeros(len(rating_sums), np.int32), np.zeros(len(rating_sums))
    correlated_users = np.empty(0, np.int32)
    last_user = last_skipped = -1
    full_scan_cost = pairwise_cost = 0
    for pair in range(len(users)):
        user, item = to_int64(users[pair]), to_int64(items[pair])
        predictions[pair] = math.nan
        if user < 0 or item < 0:
            continue
        held_out_offset = find_entry(ratings, user, item)
        skipped_item = item if held_out_offset >= 0 else to_int64(-1)
        if user != last_user:
            full_scan_cost = _estimate_scan_cost(ratings, raters, user, len(rating_sums))
        if user != last_user or skipped_item != last_skipped:
            last_user, last_skipped, pairwise_cost = user, skipped_item, 0
        # Correlate producer by producer until that has cost as much as one full scan.
        if pairwise_cost <= full_scan_cost:
            profile_length = get_row_length(ratings, user)
            pairwise_cost += _SEARCH_COST * _estimate_scan_cost(
                raters, ratings, item, profile_length
            )
            if pairwise_cost > full_scan_cost:
                for other in correlated_users:
                    similarities[other] = 0.0
                correlated_users, values, _ = correlate_rows(
                    ratings, raters, user, skipped_item, index_map
                )
                for k in range(len(correlated_users)):
                    similarities[correlated_users[k]] = values[k]

        was_counted = held_out_offset >= 0 and producers[user]
        weighted_sum = weight_sum = 0.0
        for offset in range(*get_row_bounds(raters, item)):
            producer = to_int64(raters.indices[offset])
            if producer == user or not producers[producer]:
                continue
            if pairwise_cost > full_scan_cost:
                weight = similarities[producer]
            else:
                weight = correlate_pair(ratings, user, producer, skipped_item)[0]
            if weight == 0.0:
                continue
            correlated_counts[pair] += 1
            count = get_row_length(ratings, producer)
            deviation = raters.values[offset] - rating_sums[producer] / count
            if harmonic or threshold > 0.0:
                row = producer if by_profile else offset
                prediction_count, correct_count = prediction_counts[row], correct_counts[row]
                if was_counted:
                    held_out_effect = count_held_out_effect(
                        ratings,
                        rating_sums,
                        epsilon,
                        by_profile,
                        producer,
                        deviation,
                        user,
                        held_out_offset,
                    )
                    prediction_count, correct_count = (
                        prediction_count - held_out_effect[0],
                        correct_count - held_out_effect[1],
                    )
                trust = correct_count / prediction_count if prediction_count else 0.0
                if trust == 0.0 or round_score(trust) < threshold:
                    continue
                if harmonic:
                    weight = 2.0 * weight * trust / (abs(weight) + trust)
            weighted_sum += weight * deviation
            weight_sum += abs(weight)
            used_counts[pair] += 1
        if used_counts[pair]:
            predictions[pair] = (
                compute_user_mean(ratings, rating_sums, user, held_out_offset)
                + weighted_sum / weight_sum
            )
    return predictions, correlated_counts, used_counts
