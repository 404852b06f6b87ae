"""Kernels of TidalTrust and MoleTrust, which propagate trust level by level."""

import math
from typing import NamedTuple

import numpy as np

from graphrec.graph.csr import Adjacency, CSRMatrix
from graphrec.graph.csr_kernels import (
    find_entry,
    get_row_bounds,
    get_row_length,
)
from graphrec.methods.trust.reputation_kernels import compute_user_mean
from graphrec.runtime.dtypes import Float64Array, IndexArray
from graphrec.runtime.jit import kernel, to_int64
from graphrec.runtime.numerics import round_score


class _SearchState(NamedTuple):
    """The state of a breadth-first search from one source, as arrays of shape (n_users,).

    `distance` is -1 for an unvisited user. `strength` is the weakest link on the strongest shortest
    path, and `truster_strength` is the strength of the trusters counted in `trust`.
    """

    queue: IndexArray
    distance: IndexArray
    trust: Float64Array
    support: Float64Array
    strength: Float64Array
    truster_strength: Float64Array


@kernel
def _expand_level(
    trusts: CSRMatrix, state: _SearchState, start: int, end: int, strongest_only: bool
) -> int:
    """Append the level after `queue[start:end]` to the queue, and return the new end.

    A user's trust is the mean weight of their incoming links, weighted by the trust in each
    truster.
    """
    queue, distance, trust, support, strength, truster_strength = state
    queue_end = end
    for position in range(start, end):
        truster = queue[position]
        level = distance[truster] + 1
        for link in range(*get_row_bounds(trusts, truster)):
            user, weight = trusts.indices[link], trusts.values[link]
            if distance[user] < 0:
                distance[user] = level
                trust[user] = support[user] = strength[user] = truster_strength[user] = 0.0
                queue[queue_end] = user
                queue_end += 1
            elif distance[user] != level:
                continue
            if strongest_only:
                strength[user] = max(strength[user], min(strength[truster], round_score(weight)))
                if strength[truster] < truster_strength[user]:
                    continue
                if strength[truster] > truster_strength[user]:
                    truster_strength[user] = strength[truster]
                    trust[user] = support[user] = 0.0
            trust[user] += trust[truster] * weight
            support[user] += trust[truster]
    for position in range(end, queue_end):
        trust[queue[position]] /= support[queue[position]]
    return queue_end


@kernel
def _find_min_rater_distance(raters: CSRMatrix, item: int, distance: IndexArray, depth: int) -> int:
    """Return the least `distance` from 1 to `depth` of a rater of `item`, or `depth + 1`."""
    min_distance = depth + 1
    for offset in range(*get_row_bounds(raters, item)):
        if 0 < distance[raters.indices[offset]] < min_distance:
            min_distance = distance[raters.indices[offset]]
    return min_distance


@kernel
def predict_along_trust(
    graph: Adjacency,
    rating_sums: Float64Array,
    users: IndexArray,
    items: IndexArray,
    depth: int,
    is_tidal: bool,
) -> tuple[Float64Array, IndexArray, IndexArray]:
    """Return each pair's unclipped rating or NaN, its count of raters used and their least
    distance.

    `rating_sums` has shape (n_users,). `users` and `items` have shape (n_pairs,), with -1 for an
    unknown id. Pairs grouped by user share one search.
    """
    ratings, raters, n = graph.ratings, graph.raters, len(rating_sums)
    distance = np.empty(n, np.int32)
    distance.fill(-1)
    state = _SearchState(
        np.empty(n, np.int32), distance, np.empty(n), np.empty(n), np.empty(n), np.empty(n)
    )
    predictions = np.empty(len(users))
    used_counts, min_distances = np.zeros(len(users), np.int32), np.zeros(len(users), np.int32)
    source = -1
    start = end = levels = to_int64(0)
    for pair in range(len(users)):
        user, item = to_int64(users[pair]), to_int64(items[pair])
        predictions[pair] = math.nan
        if user < 0 or item < 0:
            continue
        held_out_offset = find_entry(ratings, user, item)
        if get_row_length(raters, item) == (held_out_offset >= 0):
            continue
        if user != source:
            for position in range(end):
                distance[state.queue[position]] = -1
            source, start, end, levels = user, 0, 1, 0
            state.queue[0], distance[user] = user, 0
            state.trust[user], state.strength[user] = 1.0, math.inf
        while levels < depth and not (
            is_tidal and _find_min_rater_distance(raters, item, distance, depth) <= levels
        ):
            start, end = end, _expand_level(graph.trusts, state, start, end, is_tidal)
            levels += 1

        min_distances[pair] = _find_min_rater_distance(raters, item, distance, depth)
        weighted_sum = weight_sum = 0.0
        for offset in range(*get_row_bounds(raters, item)):
            rater = to_int64(raters.indices[offset])
            if not 0 < distance[rater] <= (min_distances[pair] if is_tidal else depth):
                continue
            weight, value = state.trust[rater], raters.values[offset]
            if not is_tidal:
                weight *= (depth - distance[rater] + 1) / depth
                value -= compute_user_mean(ratings, rating_sums, rater, to_int64(-1))
            weighted_sum += weight * value
            weight_sum += weight
            used_counts[pair] += 1
        if weight_sum > 0:
            base = (
                0.0 if is_tidal else compute_user_mean(ratings, rating_sums, user, held_out_offset)
            )
            predictions[pair] = base + weighted_sum / weight_sum
    return predictions, used_counts, min_distances
