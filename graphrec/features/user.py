"""Features of users: the frozen degrees of all, and the history and profile of the query user."""

from typing import NamedTuple

import numpy as np

from graphrec.features.config import RATING_BIN_COUNT
from graphrec.features.graph_features import GraphFeatures
from graphrec.features.ratings import get_rating_bin
from graphrec.features.schema import (
    AUDIENCE_FEATURE_COUNT,
    ITEM,
    PROFILE,
    PROFILE_FEATURE_COUNT,
    USER,
)
from graphrec.features.temporal import get_relative_time
from graphrec.graph.csr import Adjacency
from graphrec.graph.csr_kernels import get_row_bounds
from graphrec.nn.dtypes import Float32Array, f32
from graphrec.nn.fast_math import fast_log
from graphrec.runtime.dtypes import IndexArray
from graphrec.runtime.jit import inner_kernel


class UserHistory(NamedTuple):
    """The query user's n ratings, in row order."""

    items: IndexArray
    ages: Float32Array
    # 1 for the newest rating, and falling hyperbolically with age. All 0 without times.
    recency_weights: Float32Array


def build_user_features(degrees: IndexArray, credits: Float32Array) -> Float32Array:
    """Return (n, len(USER)) features, from n `credits` and `degrees` as `get_degrees` gives."""
    rating_counts = np.maximum(degrees[0], 1)
    columns = *np.log1p([rating_counts, *degrees[1:]]), 1 / rating_counts, credits
    return np.column_stack(columns).astype(f32).reshape(-1, len(USER))


def get_degrees(adjacency: Adjacency) -> IndexArray:
    """Return each user's rating count, out-degree and in-degree: (3, user_count)."""
    matrices = adjacency.ratings, adjacency.trusts, adjacency.trusters
    return np.array([matrix.get_row_lengths() for matrix in matrices], np.int32)


# The features of a user who joined after the fit.
NEWCOMER_FEATURES = build_user_features(np.zeros((3, 1), np.int32), np.zeros(1, f32))[0]


@inner_kernel
def read_user_history(graph: GraphFeatures, now: f32, user: int) -> UserHistory:
    """Return the history of `user` at the relative time `now`. An undated visitor's is fresh."""
    start, end = get_row_bounds(graph.ratings, user)
    count, newest_age, is_dated = end - start, f32(np.inf), False
    items, ages, weights = np.empty(count, np.int32), np.zeros(count, f32), np.zeros(count, f32)
    for k in range(count):
        items[k] = graph.ratings.indices[start + k]
    for k in range(count if len(graph.times) else 0):
        time = graph.times[start + k]
        is_dated |= not np.isnan(time)
        ages[k] = max(now - get_relative_time(graph.timeline, time), f32(0))
        newest_age = min(newest_age, ages[k])
    for k in range(count if len(graph.times) else 0):
        weights[k] = 1 / (1 + (ages[k] - newest_age) / graph.config.recency_scale)
        ages[k] *= is_dated
    return UserHistory(items, ages, weights)


@inner_kernel
def compute_user_profile(
    graph: GraphFeatures,
    now: f32,
    user: int,
    degrees: tuple[int, int],
    ages: Float32Array,
    item_features: Float32Array,
) -> Float32Array:
    """Return the profile of `user`: (len(PROFILE),).

    degrees: the user's out-degree and in-degree.
    ages: those of the user's ratings.
    item_features: (sample_size, len(ITEM)), of a sample of the user's items.
    """
    profile, rating_count = np.zeros(PROFILE_FEATURE_COUNT, f32), len(ages)
    profile[PROFILE.log_rating_count] = fast_log(f32(1 + rating_count))
    profile[PROFILE.log_out_degree] = fast_log(f32(1 + degrees[0]))
    profile[PROFILE.log_in_degree] = fast_log(f32(1 + degrees[1]))
    start, max_age = get_row_bounds(graph.ratings, user)[0], f32(2 * graph.timeline.span)
    oldest_age, newest_age = f32(0), max_age if rating_count else f32(0)
    for k in range(rating_count):
        rating_bin = get_rating_bin(graph.bin_edges, graph.ratings.values[start + k])
        profile[PROFILE.mean_rating_bin] += (rating_bin / RATING_BIN_COUNT - 0.5) / rating_count
        profile[PROFILE.mean_age] += min(ages[k], max_age) / rating_count
        oldest_age, newest_age = max(oldest_age, ages[k]), min(newest_age, ages[k])
    profile[PROFILE.log_newest_age] = fast_log(f32(graph.config.age_smoothing) + newest_age)
    profile[PROFILE.log_oldest_age] = fast_log(f32(graph.config.age_smoothing) + oldest_age)
    share = f32(1 / max(len(item_features), 1))
    for n in range(len(item_features)):
        log_popularity = fast_log(f32(1) + item_features[n, ITEM.rater_count])
        profile[PROFILE.mean_log_popularity] += share * log_popularity
        age = min(max(now - item_features[n, ITEM.mean_time], f32(0)), max_age)
        profile[PROFILE.audience_mean_age] += share * age
        for k in range(AUDIENCE_FEATURE_COUNT):
            value = item_features[n, ITEM.audience_log_rating_count + k]
            profile[PROFILE.audience_log_rating_count + k] += share * value
    return profile
