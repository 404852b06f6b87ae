"""Counting how often each rating, taken alone, predicted the other ratings of its item."""

import math
from typing import NamedTuple

import numpy as np

from graphrec.graph.csr import Adjacency, CSRMatrix
from graphrec.graph.csr_kernels import (
    find_entry,
    get_row_bounds,
    get_row_length,
)
from graphrec.runtime.dtypes import BoolArray, Float64Array, IndexArray, Int64Array
from graphrec.runtime.jit import kernel, to_int64

# An error is rounded to 9 decimals before it is compared with epsilon.
_ROUNDING_MARGIN = 0.5e-9
# A larger bucket is sorted by quicksort, which bounds the time on skewed values.
_MAX_INSERTION_SORT_SIZE = 32
# Users are looked up for this many ratings at once, in a loop whose cache misses overlap.
_LOOKUP_BLOCK_SIZE = 4096


class ReputationCounts(NamedTuple):
    """Predictions made and correct: (n_ratings,) in `raters` order, and (n_users,) pooled."""

    prediction_counts: Int64Array
    correct_counts: Int64Array
    prediction_counts_by_user: Int64Array
    correct_counts_by_user: Int64Array
    epsilon: float


@kernel
def compute_user_mean(
    ratings: CSRMatrix, rating_sums: Float64Array, user: int, held_out_offset: int
) -> float:
    """Return the mean rating of `user` without `held_out_offset` (-1 for none), or NaN."""
    count = get_row_length(ratings, user)
    total = rating_sums[user]
    if held_out_offset >= 0:
        count -= 1
        total -= ratings.values[held_out_offset]
    return float(total / count) if count else math.nan


@kernel
def compute_loo_deviation(rating: float, total: float, count: int) -> float:
    """Return `rating` minus the mean of the user's other ratings, or NaN if there are none."""
    return rating - (total - rating) / (count - 1) if count > 1 else math.nan


@kernel
def is_correct(deviation: float, target: float, epsilon: float) -> bool:
    """Return whether `deviation` is strictly within `epsilon` of `target`."""
    tolerance = epsilon - _ROUNDING_MARGIN
    return (deviation - tolerance < target) & (target < deviation + tolerance)


@kernel
def _get_bucket(value: float, origin: float, scale: float, bucket_count: int) -> int:
    """Return the bucket of `value`, which never falls as `value` rises."""
    return to_int64(min(max((value - origin) * scale, 0.0), bucket_count - 1.0))


@kernel
def _sort_into_buckets(
    values: Float64Array, count: int, sorted_values: Float64Array, starts: IndexArray
) -> tuple[float, float]:
    """Sort `values[:count]` into `sorted_values`, in linear time unless they are very skewed.

    `starts[:count + 1]` gets the offsets of `count` buckets, whose origin and scale are returned.
    """
    low, high = math.inf, -math.inf
    for k in range(count):
        low, high, starts[k] = min(low, values[k]), max(high, values[k]), 0
    scale = count / (high - low + _ROUNDING_MARGIN)
    for k in range(count):
        starts[_get_bucket(values[k], low, scale, count)] += 1
    for bucket in range(1, count):
        starts[bucket] += starts[bucket - 1]
    starts[count] = count
    for k in range(count):
        bucket = _get_bucket(values[k], low, scale, count)
        starts[bucket] -= 1
        sorted_values[starts[bucket]] = values[k]
    for bucket in range(count):
        if starts[bucket + 1] - starts[bucket] > _MAX_INSERTION_SORT_SIZE:
            sorted_values[starts[bucket] : starts[bucket + 1]].sort()
    for k in range(1, count):
        value, position = sorted_values[k], k
        while position > 0 and sorted_values[position - 1] > value:
            sorted_values[position] = sorted_values[position - 1]
            position -= 1
        sorted_values[position] = value
    return low, scale


@kernel
def count_predictions(
    graph: Adjacency,
    rating_range: tuple[float, float],
    producers: BoolArray,
    users: IndexArray,
    items: IndexArray,
    reputation: ReputationCounts,
) -> None:
    """Fill in the zeroed arrays of `reputation`, for the distinct `items` of `graph`.

    `users` includes all their raters.
    Only the ratings within `rating_range` by `producers` (n_users,) make and receive predictions.
    """
    ratings, raters, (min_rating, max_rating) = graph.ratings, graph.raters, rating_range
    prediction_counts, correct_counts, predictions_by_user, correct_by_user, epsilon = reputation
    sums_and_counts, capacity = np.zeros((len(producers), 2)), _LOOKUP_BLOCK_SIZE
    for user in users:
        for offset in range(*get_row_bounds(ratings, user)):
            if producers[user] and min_rating <= ratings.values[offset] <= max_rating:
                sums_and_counts[user, 0] += ratings.values[offset]
                sums_and_counts[user, 1] += 1.0
    for item in items:
        capacity = max(capacity, get_row_length(raters, item))
    block, deviations, own_targets = np.empty((capacity, 2)), np.empty(capacity), np.empty(capacity)
    targets, sorted_targets = np.empty(capacity), np.empty(capacity)
    starts, tolerance = np.empty(capacity + 1, np.int32), epsilon - _ROUNDING_MARGIN
    block_start = block_end = 0

    for position in range(len(items)):
        (start, end), count = get_row_bounds(raters, items[position]), to_int64(0)
        if end - start < 2:
            continue
        if not block_start <= start < end <= block_end:
            block_start, block_end = start, end
            for later in range(position + 1, len(items)):
                next_start, next_end = get_row_bounds(raters, items[later])
                if next_start != block_end or next_end > start + _LOOKUP_BLOCK_SIZE:
                    break
                block_end = next_end
            for k in range(block_end - start):
                rater = np.uint32(raters.indices[start + k])
                block[k, 0], block[k, 1] = sums_and_counts[rater, 0], sums_and_counts[rater, 1]
        for k in range(end - start):
            rating, row = raters.values[start + k], start + k - block_start
            deviations[k] = own_targets[k] = math.nan
            if block[row, 1] > 0.0 and min_rating <= rating <= max_rating:
                deviations[k] = rating - block[row, 0] / block[row, 1]
                target = compute_loo_deviation(rating, block[row, 0], to_int64(block[row, 1]))
                own_targets[k] = targets[count] = target
                count += not math.isnan(target)
        if count == 0:
            continue
        origin, scale = _sort_into_buckets(targets, count, sorted_targets, starts)
        for k in range(end - start):
            if math.isnan(deviations[k]):
                continue
            # The targets below the upper bound, less those up to and including the lower one.
            correct_count = -to_int64(is_correct(deviations[k], own_targets[k], epsilon))
            for sign in (1, -1):
                bound = deviations[k] + sign * tolerance
                bucket = _get_bucket(bound, origin, scale, count)
                low, high = starts[bucket], starts[bucket + 1]
                while low < high:
                    middle = (low + high) >> 1
                    target = sorted_targets[middle]
                    if target < bound or (sign < 0 and target == bound):
                        low = middle + 1
                    else:
                        high = middle
                correct_count += sign * low
            prediction_counts[start + k] = count - (not math.isnan(own_targets[k]))
            correct_counts[start + k] = max(correct_count, 0)
    for item in items:
        for offset in range(*get_row_bounds(raters, item)):
            predictions_by_user[np.uint32(raters.indices[offset])] += prediction_counts[offset]
            correct_by_user[np.uint32(raters.indices[offset])] += correct_counts[offset]


@kernel
def _count_profile_effect(
    ratings: CSRMatrix,
    rating_sums: Float64Array,
    epsilon: float,
    producer: int,
    consumer: int,
    held_out_offset: int,
) -> tuple[int, int]:
    """Return the drop in the made and correct counts of `producer` over the other co-rated items.

    Holding out a rating moves the mean of `consumer`, and with it every prediction that they
    receive.
    """
    count = get_row_length(ratings, consumer)
    total = rating_sums[consumer]
    producer_mean = compute_user_mean(ratings, rating_sums, producer, to_int64(-1))
    by_producer = get_row_length(ratings, producer) < count
    shorter, longer = (producer, consumer) if by_producer else (consumer, producer)
    prediction_count = correct_count = 0
    for offset in range(*get_row_bounds(ratings, shorter)):
        other_offset = find_entry(ratings, longer, to_int64(ratings.indices[offset]))
        producer_offset, consumer_offset = (
            (offset, other_offset) if by_producer else (other_offset, offset)
        )
        if other_offset < 0 or consumer_offset == held_out_offset:
            continue
        deviation, rating = (
            ratings.values[producer_offset] - producer_mean,
            ratings.values[consumer_offset],
        )
        held_out_target = compute_loo_deviation(
            rating, total - ratings.values[held_out_offset], count - 1
        )
        prediction_count += math.isnan(held_out_target)
        correct_count += is_correct(deviation, compute_loo_deviation(rating, total, count), epsilon)
        correct_count -= is_correct(deviation, held_out_target, epsilon)
    return prediction_count, correct_count


@kernel
def count_held_out_effect(
    ratings: CSRMatrix,
    rating_sums: Float64Array,
    epsilon: float,
    by_profile: bool,
    producer: int,
    deviation: float,
    consumer: int,
    held_out_offset: int,
) -> tuple[int, int]:
    """Return what the rating at `held_out_offset` added to the made and correct counts of
    `producer`.

    `deviation` is the producer's rating of the same item minus their mean.
    """
    count = get_row_length(ratings, consumer)
    target = compute_loo_deviation(ratings.values[held_out_offset], rating_sums[consumer], count)
    prediction_count, correct_count = (
        int(not math.isnan(target)),
        int(is_correct(deviation, target, epsilon)),
    )
    if by_profile:
        profile_effect = _count_profile_effect(
            ratings, rating_sums, epsilon, producer, consumer, held_out_offset
        )
        return prediction_count + profile_effect[0], correct_count + profile_effect[1]
    return prediction_count, correct_count
