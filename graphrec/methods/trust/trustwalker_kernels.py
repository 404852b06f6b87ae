"""TrustWalker's expected rating, by pushing the walk's probability along trust."""

import math
from typing import NamedTuple

import numpy as np

from graphrec.graph.csr import Adjacency, CSRMatrix
from graphrec.graph.csr_kernels import get_row_bounds, get_row_count
from graphrec.retrieval.similarity import compute_similarities
from graphrec.runtime.dtypes import Float64Array, IndexArray
from graphrec.runtime.jit import kernel, to_int64
from graphrec.runtime.numerics import sigmoid

# The columns of `_Stops.statistics`: a user's highest item similarity (infinite for a rater of the
# target item), and the sums of similarity, similarity * rating and similarity * rating².
_MAX_SIMILARITY, _WEIGHT, _SUM, _SQUARES = range(4)


class _Stops(NamedTuple):
    """The users at whom a walk can stop. `users[k]` has `statistics[k]`, and k + 1 in `slots`."""

    slots: IndexArray
    users: IndexArray
    statistics: Float64Array


@kernel
def _accumulate_item(
    raters: CSRMatrix, item: int, similarity: float, origin: float, stops: _Stops, count: int
) -> int:
    """Add the ratings of `item`, minus `origin`, to the `count` `stops`. Return their new count."""
    slots, users, statistics = stops
    for offset in range(*get_row_bounds(raters, item)):
        user, rating = raters.indices[offset], raters.values[offset] - origin
        if slots[user] == 0:
            for column in range(4):
                statistics[count, column] = 0.0
            users[count] = user
            count += 1
            slots[user] = count
        row, weight = slots[user] - 1, min(similarity, 1.0)
        if statistics[row, _MAX_SIMILARITY] < math.inf:
            statistics[row, _MAX_SIMILARITY] = max(statistics[row, _MAX_SIMILARITY], similarity)
            statistics[row, _WEIGHT] += weight
            statistics[row, _SUM] += weight * rating
            statistics[row, _SQUARES] += weight * rating * rating
    return count


@kernel
def _push_mass(
    trusts: CSRMatrix, link_weight_sums: Float64Array, mass: Float64Array, next_mass: Float64Array
) -> None:
    """Move all of `mass` (n_users,) along the links, adding it to `next_mass` (n_users,)."""
    for user in range(len(mass)):
        if mass[user] > 0.0:
            share, mass[user] = mass[user] / link_weight_sums[user], 0.0
            start, end = get_row_bounds(trusts, user)
            # Unsigned indices spare the hot loop numba's check for negative ones.
            for link in range(np.uint64(start), np.uint64(end)):
                next_mass[np.uint32(trusts.indices[link])] += share * trusts.values[link]


@kernel
def _pull_mass(
    trusters: CSRMatrix,
    link_weight_sums: Float64Array,
    users: IndexArray,
    mass: Float64Array,
    next_mass: Float64Array,
) -> None:
    """As `_push_mass`, for the entries of `next_mass` at `users` alone."""
    for user in users:
        start, end = get_row_bounds(trusters, user)
        for link in range(np.uint64(start), np.uint64(end)):
            truster = np.uint32(trusters.indices[link])
            next_mass[user] += mass[truster] / link_weight_sums[truster] * trusters.values[link]
    mass.fill(0.0)


@kernel
def compute_expected_ratings(
    graph: Adjacency,
    link_weight_sums: Float64Array,
    users: IndexArray,
    items: IndexArray,
    steps: int,
) -> Float64Array:
    """Return each pair's rating, variance, return probability and direct probability (n_pairs, 4).

    A direct return is a rating of the item itself. A row is NaN if no walk returns a rating.
    `link_weight_sums` has shape (n_users,). `users` and `items` hold -1 for an unknown id.
    """
    ratings, raters, user_count = graph.ratings, graph.raters, len(link_weight_sums)
    results = np.empty((len(users), 4))
    results.fill(math.nan)
    index_map = np.zeros(get_row_count(raters), np.int32)
    slots, statistics = np.zeros(user_count, np.int32), np.empty((user_count, 4))
    stops = _Stops(slots, np.empty(user_count, np.int32), statistics)
    mass, next_mass = np.zeros(user_count), np.zeros(user_count)
    for pair in range(len(users)):
        source, item = to_int64(users[pair]), to_int64(items[pair])
        if source < 0 or item < 0 or link_weight_sums[source] == 0.0:
            continue
        first, end = get_row_bounds(raters, item)
        if first < end and raters.indices[first] == source:
            first += 1
        if first == end:
            continue
        # Centering on one rating avoids cancellation in the variance.
        origin = raters.values[first]
        count = _accumulate_item(raters, item, math.inf, origin, stops, to_int64(0))
        neighbors, similarities = compute_similarities(raters, ratings, item, source, index_map)
        for k in range(len(neighbors)):
            if similarities[k] > 0.0:
                neighbor = to_int64(neighbors[k])
                count = _accumulate_item(raters, neighbor, similarities[k], origin, stops, count)
        if slots[source] > 0:
            statistics[slots[source] - 1, _MAX_SIMILARITY] = 0.0

        mass[source] = 1.0
        return_probability = direct_probability = total = squares = 0.0
        for step in range(1, steps + 1):
            # The last step has the most links, and matters only where a walk can stop.
            if step < steps:
                _push_mass(graph.trusts, link_weight_sums, mass, next_mass)
            else:
                _pull_mass(graph.trusters, link_weight_sums, stops.users[:count], mass, next_mass)
            mass, next_mass = next_mass, mass
            step_factor = sigmoid(step / 2.0)
            for k in range(count):
                similarity, user = statistics[k, _MAX_SIMILARITY], stops.users[k]
                stopped_mass = mass[user] * min(step_factor * similarity, 1.0)
                mass[user] -= stopped_mass
                return_probability += stopped_mass
                direct_probability += stopped_mass if similarity == math.inf else 0.0
                total += stopped_mass * statistics[k, _SUM] / statistics[k, _WEIGHT]
                squares += stopped_mass * statistics[k, _SQUARES] / statistics[k, _WEIGHT]
        for user in stops.users[:count]:
            slots[user], mass[user] = 0, 0.0
        if return_probability > 0.0:
            mean = total / return_probability
            results[pair, 0] = origin + mean
            results[pair, 1] = max(squares / return_probability - mean * mean, 0.0)
            results[pair, 2], results[pair, 3] = return_probability, direct_probability
    return results
