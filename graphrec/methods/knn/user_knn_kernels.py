"""Kernels that score items from neighborhoods: support, evidence and estimate."""

from typing import NamedTuple

import numpy as np

from graphrec.graph.csr import CSRMatrix
from graphrec.graph.csr_kernels import get_row_bounds, get_row_length
from graphrec.methods.knn.rating_variance import VarianceRule, apply_variance_rule
from graphrec.retrieval.neighbors import NeighborLists
from graphrec.retrieval.top_k import append_ranked_list, mark_rated_items
from graphrec.runtime.dtypes import BoolArray, Float64Array, IndexArray, Int64Array
from graphrec.runtime.jit import kernel


class AggregationConfig(NamedTuple):
    ranks_by_evidence: bool
    unweighted: bool
    # The similarity neighborhood's weight in the estimate of an item that both have rated.
    similar_share: float
    variance_rule: VarianceRule


@kernel
def aggregate_ratings(
    ratings: CSRMatrix,
    neighborhoods: tuple[NeighborLists, NeighborLists],
    row: int,
    config: AggregationConfig,
    index_map: IndexArray,
) -> tuple[IndexArray, Float64Array]:
    """Return the items (m,) rated in row `row` of `neighborhoods`, and their sums (m, 4).

    The columns are the support and evidence of the similarity neighborhood, then of the trust
    neighborhood. `index_map` (n_items,) is -1 at items to skip and otherwise 0, on entry and on
    return.
    """
    capacity = 0
    for neighborhood in neighborhoods:
        for k in range(neighborhood.indptr[row], neighborhood.indptr[row + 1]):
            capacity += get_row_length(ratings, neighborhood.indices[k])
    capacity = min(capacity, len(index_map))
    items, sums = np.empty(capacity, np.int32), np.empty((capacity, 4))
    count = 0
    for neighborhood_index in range(2):
        neighborhood, column = neighborhoods[neighborhood_index], 2 * neighborhood_index
        for k in range(neighborhood.indptr[row], neighborhood.indptr[row + 1]):
            neighbor = neighborhood.indices[k]
            weight = 1.0 if config.unweighted else neighborhood.values[k]
            for offset in range(*get_row_bounds(ratings, neighbor)):
                item = ratings.indices[offset]
                slot = index_map[item]
                if slot == 0:
                    items[count] = item
                    sums[count, 0] = sums[count, 1] = sums[count, 2] = sums[count, 3] = 0.0
                    count += 1
                    index_map[item] = slot = count
                if slot > 0:
                    sums[slot - 1, column] += weight
                    sums[slot - 1, column + 1] += weight * ratings.values[offset]
    for k in range(count):
        index_map[items[k]] = 0
    return items[:count], sums[:count]


@kernel
def compute_scores(
    sums: Float64Array, config: AggregationConfig
) -> tuple[Float64Array, Float64Array]:
    """Return the score and the tie-breaker of each row of `sums` (m, 4)."""
    scores, tie_breakers = np.empty(len(sums)), np.empty(len(sums))
    for k in range(len(sums)):
        similar_support, trusted_support = sums[k, 0], sums[k, 2]
        if config.ranks_by_evidence:
            scores[k], tie_breakers[k] = sums[k, 1] + sums[k, 3], 0.0
            continue
        tie_breakers[k] = similar_support + trusted_support
        if similar_support > 0.0 and trusted_support > 0.0:
            share = config.similar_share
            scores[k] = (
                share * sums[k, 1] / similar_support + (1.0 - share) * sums[k, 3] / trusted_support
            )
        else:
            scores[k] = (sums[k, 1] + sums[k, 3]) / tie_breakers[k]
    return scores, tie_breakers


@kernel
def rank_by_neighbors(
    ratings: CSRMatrix,
    neighborhoods: tuple[NeighborLists, NeighborLists],
    config: AggregationConfig,
    users: IndexArray,
    held_out_items: IndexArray,
    allowed: BoolArray,
    n: int,
    index_map: IndexArray,
    output: tuple[Int64Array, IndexArray, Float64Array],
) -> None:
    """Write the top `n` items for each of `users` to `output`.

    `neighborhoods` and `held_out_items` have a row per entry of `users`. `index_map` (n_items,) is
    all zero on entry and on return.
    """
    for row in range(len(users)):
        mark_rated_items(ratings, users[row], held_out_items[row], index_map, -1)
        items, sums = aggregate_ratings(ratings, neighborhoods, row, config, index_map)
        mark_rated_items(ratings, users[row], held_out_items[row], index_map, 0)
        scores, tie_breakers = compute_scores(sums, config)
        apply_variance_rule(
            ratings, neighborhoods, row, config.variance_rule, items, scores, index_map
        )
        append_ranked_list(
            output, row, (items, scores, tie_breakers), allowed, n, ratings.column_order
        )


@kernel
def find_neighbor_ratings(
    ratings: CSRMatrix, users: IndexArray, items: IndexArray, n_items: int
) -> IndexArray:
    """Return each rating of one of the distinct `items` by one of `users`, with shape (3, m).

    The rows are the position in `users`, the position in `items` and the offset in `ratings`.
    """
    index_map = np.zeros(n_items, np.int32)
    for k in range(len(items)):
        index_map[items[k]] = k + 1
    capacity = 0
    for user in users:
        capacity += min(len(items), get_row_length(ratings, user))
    matches = np.empty((3, capacity), np.int32)
    count = 0
    for k in range(len(users)):
        for offset in range(*get_row_bounds(ratings, users[k])):
            slot = index_map[ratings.indices[offset]]
            if slot:
                matches[0, count], matches[1, count], matches[2, count] = k, slot - 1, offset
                count += 1
    return matches[:, :count]
