"""Neighbor search along trust links: breadth-first, and exact or sampled random walks."""

import numpy as np

from graphrec.graph.csr import Adjacency, CSRMatrix
from graphrec.graph.csr_kernels import get_row_bounds, get_row_count, get_row_length
from graphrec.retrieval.top_k import select_top_weighted
from graphrec.runtime.dtypes import Float64Array, IndexArray
from graphrec.runtime.jit import kernel, to_int64
from graphrec.runtime.numerics import round_score, sigmoid

MAX_HOPS = 6
MAX_WALKS = 10_000
WALKS_PER_ROUND = 100
VARIANCE_TOLERANCE = 0.0001


@kernel
def _reset_index_map(ids: IndexArray, count: int, index_map: IndexArray) -> None:
    """Zero `index_map` at the first `count` of `ids`."""
    for k in range(count):
        index_map[ids[k]] = 0


@kernel
def _bound_next_level(trusts: CSRMatrix, frontier: IndexArray) -> int:
    """Return an upper bound on the number of users one link from `frontier`."""
    link_count = 0
    for user in frontier:
        link_count += get_row_length(trusts, user)
    return min(link_count, get_row_count(trusts))


@kernel
def find_bfs_neighbors(
    trusts: CSRMatrix, source: int, max_neighbors: int, index_map: IndexArray
) -> tuple[IndexArray, Float64Array]:
    """Return up to `max_neighbors` users nearest to `source`, and their weights of 1 / depth.

    Within a level, users are ordered by in-degree from the previous level. `index_map` (n_users,)
    is all zero on entry and on return.
    """
    neighbors = np.empty(min(max_neighbors, len(index_map)), np.int32)
    weights = np.empty(len(neighbors))
    frontier = np.full(1, source, np.int32)
    index_map[source] = -1
    count = 0
    for depth in range(1, MAX_HOPS + 1):
        level = np.empty(_bound_next_level(trusts, frontier), np.int32)
        in_degrees = np.zeros(len(level))
        visited_count = to_int64(0)
        for user in frontier:
            for link in range(*get_row_bounds(trusts, user)):
                trustee = trusts.indices[link]
                if index_map[trustee] == 0:
                    level[visited_count] = trustee
                    index_map[trustee] = visited_count = visited_count + 1
                if index_map[trustee] > 0:
                    in_degrees[index_map[trustee] - 1] += 1.0
        _reset_index_map(level, visited_count, index_map)
        frontier, _ = select_top_weighted(
            level[:visited_count],
            in_degrees[:visited_count],
            max_neighbors - count,
            trusts.column_order,
        )
        for user in frontier:
            neighbors[count], weights[count] = user, 1.0 / depth
            index_map[user] = -1
            count += 1
        if count == max_neighbors or visited_count == 0:
            break
    _reset_index_map(neighbors, count, index_map)
    index_map[source] = 0
    return neighbors[:count], weights[:count]


@kernel
def _get_stop_probability(
    trusts: CSRMatrix, source: int, user: int, step: int, depth: int, probability: float
) -> float:
    """Return 1 where a walk must stop, 0 at `source`, and otherwise `probability`."""
    if step == depth or get_row_length(trusts, user) == 0:
        return 1.0
    return 0.0 if user == source else probability


@kernel
def _get_similarity_factor(similarities: Float64Array, user: int) -> float:
    """Return the similarity factor of the stop probability, or 1 if `similarities` is empty."""
    return 0.5 + similarities[user] / 2.0 if len(similarities) else 1.0


@kernel
def _sum_link_weights(trusts: CSRMatrix, user: int) -> float:
    total = 0.0
    for link in range(*get_row_bounds(trusts, user)):
        total += trusts.values[link]
    return total


@kernel
def compute_stop_probabilities(
    trusts: CSRMatrix,
    source: int,
    depth: int,
    similarities: Float64Array,
    index_map: IndexArray,
    stop_index_map: IndexArray,
) -> tuple[IndexArray, Float64Array]:
    """Return every user at whom a walk from `source` can stop, and the probability that it does.

    `similarities` has shape (n_users,), or is empty for the pure walk. Both index maps have shape
    (n_users,) and are all zero on entry and on return. Keep the inner loops free of calls that take
    arrays: reference counting costs ten times the work.
    """
    stops, probabilities = np.empty(len(index_map), np.int32), np.empty(len(index_map))
    count = to_int64(0)
    frontier, mass = np.full(1, source, np.int32), np.full(1, 1.0)
    for step in range(1, depth + 1):
        reached = np.empty(_bound_next_level(trusts, frontier), np.int32)
        incoming_mass = np.zeros(len(reached))
        visited_count = to_int64(0)
        for k in range(len(frontier)):
            user = frontier[k]
            if mass[k] > 0.0:
                total = _sum_link_weights(trusts, user)
                for link in range(*get_row_bounds(trusts, user)):
                    trustee = trusts.indices[link]
                    if index_map[trustee] == 0:
                        reached[visited_count] = trustee
                        index_map[trustee] = visited_count = visited_count + 1
                    incoming_mass[index_map[trustee] - 1] += mass[k] * (trusts.values[link] / total)
        _reset_index_map(reached, visited_count, index_map)
        frontier, mass = reached[:visited_count], incoming_mass[:visited_count]
        step_factor = sigmoid(step / 2.0)
        for k in range(visited_count):
            user = frontier[k]
            stopped_mass = mass[k]
            if step < depth:
                probability = _get_similarity_factor(similarities, user) * step_factor
                stopped_mass *= _get_stop_probability(
                    trusts, source, user, step, depth, probability
                )
            mass[k] -= stopped_mass
            if user != source and stopped_mass > 0.0:
                if stop_index_map[user] == 0:
                    stops[count], probabilities[count] = user, 0.0
                    stop_index_map[user] = count = count + 1
                probabilities[stop_index_map[user] - 1] += stopped_mass
    _reset_index_map(stops, count, stop_index_map)
    return stops[:count], probabilities[:count]


@kernel
def _sample_walk(
    trusts: CSRMatrix, source: int, depth: int, similarities: Float64Array, rng: np.random.Generator
) -> int:
    """Return the user at whom one walk stops. `source` must have an outgoing link."""
    user = source
    for step in range(1, depth + 1):
        link, end = get_row_bounds(trusts, user)
        remaining = rng.random() * _sum_link_weights(trusts, user) - trusts.values[link]
        while remaining >= 0.0 and link + 1 < end:
            link += 1
            remaining -= trusts.values[link]
        user = trusts.indices[link]
        probability = _get_similarity_factor(similarities, user) * sigmoid(step / 2.0)
        if rng.random() < _get_stop_probability(trusts, source, user, step, depth, probability):
            break
    return user


@kernel
def sample_stop_counts(
    graph: Adjacency,
    source: int,
    depth: int,
    similarities: Float64Array,
    max_neighbors: int,
    rng: np.random.Generator,
    index_map: IndexArray,
) -> tuple[IndexArray, Float64Array]:
    """Return the users at whom sampled walks from `source` stopped, and how often.

    Sampling ends at `max_neighbors` distinct users or, if that is 0, when the variance of their
    ratings converges. `similarities` and `index_map` are as in `compute_stop_probabilities`.
    """
    trusts, ratings = graph.trusts, graph.ratings
    stops, stop_counts = np.empty(MAX_WALKS, np.int32), np.empty(MAX_WALKS)
    count = to_int64(0)
    rating_count = mean = sum_of_squares = 0.0
    variance = np.inf
    for walk in range(1, MAX_WALKS + 1 if _sum_link_weights(trusts, source) > 0.0 else 0):
        user = _sample_walk(trusts, source, depth, similarities, rng)
        if user != source:
            if index_map[user] == 0:
                stops[count], stop_counts[count] = user, 0.0
                index_map[user] = count = count + 1
            stop_counts[index_map[user] - 1] += 1.0
        if max_neighbors:
            if count == max_neighbors:
                break
            continue
        if user != source:
            for offset in range(*get_row_bounds(ratings, user)):
                rating_count += 1.0
                delta = ratings.values[offset] - mean
                mean += delta / rating_count
                sum_of_squares += delta * (ratings.values[offset] - mean)
        if walk % WALKS_PER_ROUND == 0:
            previous, variance = variance, sum_of_squares / max(rating_count, 1.0)
            if round_score(abs(variance - previous)) < VARIANCE_TOLERANCE:
                break
    _reset_index_map(stops, count, index_map)
    return stops[:count], stop_counts[:count]
