"""Selecting the similarity and trust neighborhoods of many users."""

from typing import NamedTuple

import numpy as np

from graphrec.graph.csr import Adjacency
from graphrec.graph.csr_kernels import get_row_count
from graphrec.retrieval.similarity import compute_similarities
from graphrec.retrieval.top_k import select_top_weighted
from graphrec.retrieval.walks import compute_stop_probabilities, find_bfs_neighbors
from graphrec.runtime.dtypes import Float64Array, IndexArray, Int64Array
from graphrec.runtime.jit import kernel, to_int64

NO_TRUST, BREADTH_FIRST, WALK = range(3)


class NeighborLists(NamedTuple):
    """List k is `indices[indptr[k]:indptr[k + 1]]` in rank order, with weights in `values`."""

    indptr: Int64Array
    indices: IndexArray
    values: Float64Array

    def get_list(self, row: int) -> tuple[IndexArray, Float64Array]:
        entries = slice(self.indptr[row], self.indptr[row + 1])
        return self.indices[entries], self.values[entries]


class NeighborhoodConfig(NamedTuple):
    """The neighborhood sizes, and one of NO_TRUST, BREADTH_FIRST and WALK."""

    similar_count: int
    trust_strategy: int
    # For a walk, 0 keeps every stop.
    trusted_count: int
    depth: int
    walks_by_similarity: bool


@kernel
def append_row(
    lists: NeighborLists, row: int, columns: IndexArray, values: Float64Array
) -> NeighborLists:
    """Return `lists` with `columns` and `values` as row `row`, reallocated if it is full.

    All earlier rows must have been written.
    """
    start = lists.indptr[row]
    if start + len(columns) > len(lists.indices):
        capacity = 2 * (start + len(columns))
        grown = NeighborLists(lists.indptr, np.empty(capacity, np.int32), np.empty(capacity))
        for k in range(start):
            grown.indices[k], grown.values[k] = lists.indices[k], lists.values[k]
        lists = grown
    for k in range(len(columns)):
        lists.indices[start + k], lists.values[start + k] = columns[k], values[k]
    lists.indptr[row + 1] = start + len(columns)
    return lists


@kernel
def create_empty_lists(n_rows: int) -> NeighborLists:
    """Return `n_rows` empty lists, to be filled by `append_row`."""
    return NeighborLists(np.zeros(n_rows + 1, np.int64), np.empty(0, np.int32), np.empty(0))


@kernel
def select_neighbors(
    graph: Adjacency, config: NeighborhoodConfig, users: IndexArray, held_out_items: IndexArray
) -> tuple[NeighborLists, NeighborLists]:
    """Return the similarity and trust neighborhoods, each with a row of weights per entry of
    `users`.

    `held_out_items` has the shape of `users`, and is -1 where no rating is held out.
    """
    n_users, user_order = get_row_count(graph.ratings), graph.raters.column_order
    index_map, stop_index_map = np.zeros(n_users, np.int32), np.zeros(n_users, np.int32)
    similarities = np.zeros(n_users if config.walks_by_similarity else 0)
    similar_rows, trusted_rows = create_empty_lists(len(users)), create_empty_lists(len(users))
    for row in range(len(users)):
        user = to_int64(users[row])
        correlated_users, values = np.empty(0, np.int32), np.empty(0)
        if config.similar_count or config.walks_by_similarity:
            correlated_users, values = compute_similarities(
                graph.ratings, graph.raters, user, to_int64(held_out_items[row]), index_map
            )
        if config.similar_count:
            neighbors, weights = select_top_weighted(
                correlated_users, values, config.similar_count, user_order
            )
            similar_rows = append_row(similar_rows, row, neighbors, weights)
        if config.trust_strategy == BREADTH_FIRST:
            neighbors, weights = find_bfs_neighbors(
                graph.trusts, user, config.trusted_count, index_map
            )
            trusted_rows = append_row(trusted_rows, row, neighbors, weights)
        elif config.trust_strategy == WALK:
            for k in range(len(correlated_users) if len(similarities) else 0):
                similarities[correlated_users[k]] = values[k]
            neighbors, weights = compute_stop_probabilities(
                graph.trusts, user, config.depth, similarities, index_map, stop_index_map
            )
            for k in range(len(correlated_users) if len(similarities) else 0):
                similarities[correlated_users[k]] = 0.0
            if config.trusted_count:
                neighbors, weights = select_top_weighted(
                    neighbors, weights, config.trusted_count, user_order
                )
            trusted_rows = append_row(trusted_rows, row, neighbors, weights)
    return similar_rows, trusted_rows
