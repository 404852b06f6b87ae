"""Features of (query user, other user) pairs: co-ratings and trust paths of up to two hops."""

import math

import numpy as np

from graphrec.features.config import RATING_BIN_COUNT
from graphrec.features.graph_features import GraphFeatures, sum_row_lengths
from graphrec.features.ratings import get_rating_bin
from graphrec.features.schema import (
    DEGREE_FEATURE_COUNT,
    NEIGHBOR,
    NEIGHBOR_FEATURE_COUNT,
    PAIR,
    PAIR_FEATURE_COUNT,
    PROFILE,
    USER,
)
from graphrec.features.temporal import get_relative_time
from graphrec.features.user import UserHistory
from graphrec.graph.csr import CSRMatrix
from graphrec.graph.csr_kernels import get_row_bounds, get_row_length
from graphrec.nn.dtypes import Float32Array, f32
from graphrec.nn.fast_math import fast_log
from graphrec.runtime.dtypes import IndexArray
from graphrec.runtime.jit import inner_kernel, leaf_kernel, to_int64

_GOLDEN_RATIO = (1 + math.sqrt(5)) / 2


@inner_kernel
def accumulate_pair_features(
    graph: GraphFeatures,
    links: tuple[CSRMatrix, CSRMatrix],
    index_map: IndexArray,
    user: int,
    history: UserHistory,
) -> tuple[IndexArray, Float32Array]:
    """Return the users within two hops of `user`, (n,), and their features, (n, len(PAIR)).

    The result may include `user`. Long rows are sampled to stay within the configured budgets.

    links: the trust matrix and its transpose.
    index_map: (at least user_count,), zero on entry and on return.
    """
    raters, config, rated_items = graph.raters, graph.config, history.items
    degree = get_row_length(links[0], user) + get_row_length(links[1], user)
    max_count = config.co_rating_budget + len(rated_items) + 4 * config.two_hop_budget + 3 * degree
    # Row 0 is unused, since 0 in `index_map` means absent.
    capacity = min(len(index_map), max_count) + 1
    others, features = np.empty(capacity, np.int32), np.empty((capacity, PAIR_FEATURE_COUNT), f32)
    # Where long rows are cut. It varies by user, but no index may decide it.
    window_position = _GOLDEN_RATIO * (len(rated_items) + 7 * degree) % 1.0

    def get_or_add_row(other: int, count: int) -> tuple[int, int]:
        row = index_map[np.uint32(other)]
        if row == 0:
            row = index_map[np.uint32(other)] = count
            others[count] = other
            for k in range(PAIR_FEATURE_COUNT):
                features[count, k] = 0
            count += 1
        return np.uint32(row), count  # type: ignore[return-value]

    count, first_entry = 1, get_row_bounds(graph.ratings, user)[0]
    max_length = _compute_max_row_length(raters, rated_items, config.co_rating_budget)
    for n in range(len(rated_items)):
        start, end = get_row_bounds(raters, rated_items[n])
        inverse = f32(2 / max(end - start, 1))
        inverse_sqrt = f32(math.sqrt(inverse))
        recency_weight = inverse_sqrt * history.recency_weights[n]
        rating_bin = get_rating_bin(graph.bin_edges, graph.ratings.values[first_entry + n])
        low_bin = rating_bin - config.agreement_bin_distance
        high_bin = rating_bin + config.agreement_bin_distance
        low = graph.bin_edges[low_bin - 1] if low_bin > 0 else -np.inf
        high = graph.bin_edges[high_bin] if high_bin < RATING_BIN_COUNT - 1 else np.inf
        start, end = _get_row_window(start, end, max_length, window_position)
        for entry in range(np.uint64(start), np.uint64(end)):
            row, count = get_or_add_row(raters.indices[entry], count)
            value = raters.values[entry]
            features[row, PAIR.co_rated] += f32(1)
            features[row, PAIR.co_rated_inverse_sqrt] += inverse_sqrt
            features[row, PAIR.co_rated_inverse] += inverse
            features[row, PAIR.agreement] += inverse_sqrt * f32((value >= low) & (value < high))
            features[row, PAIR.co_rated_recently] += recency_weight
    # The two bits of `path` give the direction of each hop, in the order of the PAIR fields.
    for path in range(4):
        first_hop, second_hop = links[path >> 1], links[path & 1]
        link_start, link_end = get_row_bounds(first_hop, user)
        intermediates, max_weight = np.empty(link_end - link_start, np.int32), 0.0
        for link in range(link_start, link_end):
            intermediates[link - link_start] = first_hop.indices[link]
            max_weight = max(max_weight, first_hop.values[link])
        max_length = _compute_max_row_length(second_hop, intermediates, config.two_hop_budget)
        for link in range(link_start, link_end):
            strength = first_hop.values[link] / max_weight
            row, count = get_or_add_row(first_hop.indices[link], count)
            features[row, PAIR.trusted + (path >> 1)] = max(strength, config.min_trust_strength)
            start, end = get_row_bounds(second_hop, first_hop.indices[link])
            weight = f32(strength / math.sqrt(max(end - start, 1)))
            start, end = _get_row_window(start, end, max_length, window_position)
            for entry in range(np.uint64(start), np.uint64(end)):
                row, count = get_or_add_row(second_hop.indices[entry], count)
                features[row, np.uint32(PAIR.trusted_of_trusted + path)] += weight
    for k in range(1, count):
        index_map[np.uint32(others[k])] = 0
    return others[1:count], features[1:count]


@inner_kernel
def build_neighbor_features(
    graph: GraphFeatures,
    now: f32,
    profile: Float32Array,
    others: IndexArray,
    pair_features: Float32Array,
    priors: Float32Array,
    selected: IndexArray,
) -> Float32Array:
    """Return the features of `others[selected]`: (NEIGHBOR_FEATURE_COUNT, len(selected)).

    profile: (len(PROFILE),), of the query user.
    others, pair_features: as `accumulate_pair_features` returns them.
    priors: (len(others),), unnormalized. Each selected user must have a rating.
    """
    config, user_features, count = graph.config, graph.user_features, len(selected)
    features = np.zeros((NEIGHBOR_FEATURE_COUNT, count), f32)
    prior_sum, max_age = f32(0), f32(2 * graph.timeline.span)
    for n in range(count):
        row = np.uint32(selected[n])
        neighbor = np.uint32(others[row])
        start, end = get_row_bounds(graph.ratings, neighbor)
        prior_sum += priors[row]
        for k in range(PAIR_FEATURE_COUNT):
            features[k, n] = pair_features[row, k]
        features[NEIGHBOR.log_prior, n] = priors[row]
        features[NEIGHBOR.log_rating_count, n] = end - start
        features[NEIGHBOR.log_out_degree, n] = user_features[neighbor, USER.log_out_degree]
        features[NEIGHBOR.log_in_degree, n] = user_features[neighbor, USER.log_in_degree]
        if len(graph.times):
            age, sample_size = f32(0), min(end - start, config.age_sample_size)
            step = (end - start) / sample_size
            for k in range(sample_size):
                time = graph.times[start + to_int64((k + 0.5) * step)]
                age += min(max(now - get_relative_time(graph.timeline, time), f32(0)), max_age)
            age /= f32(sample_size)
            age_difference = abs(age - profile[PROFILE.audience_mean_age])
            features[NEIGHBOR.sqrt_mean_age, n] = math.sqrt(age)
            features[NEIGHBOR.sqrt_age_difference, n] = math.sqrt(age_difference)
            features[NEIGHBOR.user_log_newest_age, n] = profile[PROFILE.log_newest_age]
            features[NEIGHBOR.user_mean_age, n] = profile[PROFILE.mean_age]
    for k in range(NEIGHBOR.log_rating_count + 1):
        scale = f32(config.pair_feature_scale)
        if k == NEIGHBOR.log_prior:
            scale = f32(config.prior_feature_scale)
        elif k == PAIR.co_rated or PAIR.trusted <= k <= PAIR.truster or k > NEIGHBOR.log_prior:
            scale = f32(1)
        for n in range(count):
            features[k, n] = fast_log(f32(1) + scale * features[k, n])
    log_prior_sum = fast_log(prior_sum + f32(config.prior_sum_smoothing))
    for k in range(DEGREE_FEATURE_COUNT + 1):
        value = profile[k] if k < DEGREE_FEATURE_COUNT else log_prior_sum
        for n in range(count):
            features[NEIGHBOR.user_log_rating_count + k, n] = value
    return features


@inner_kernel
def _compute_max_row_length(matrix: CSRMatrix, rows: IndexArray, budget: int) -> int:
    """Return a length limit (at least 1) under which `rows` have at most `budget` entries."""
    max_length = budget
    while max_length > 1 and sum_row_lengths(matrix, rows, max_length) > budget:
        max_length = max_length * 2 // 3
    return max_length


@leaf_kernel
def _get_row_window(start: int, end: int, max_length: int, position: float) -> tuple[int, int]:
    """Return at most `max_length` of `start:end`, from the fraction `position` of the slack.

    A common `position` keeps the truncated rows overlapping.
    """
    start += to_int64(position * max(end - start - max_length, 0))
    return start, min(end, start + max_length)
