"""Kernels that rank by item similarity and by popularity."""

from typing import NamedTuple

import numpy as np

from graphrec.graph.csr import Adjacency, CSRMatrix
from graphrec.graph.csr_kernels import (
    find_entry,
    get_row_bounds,
    get_row_length,
)
from graphrec.retrieval.neighbors import NeighborLists, append_row, create_empty_lists
from graphrec.retrieval.similarity import compute_similarities, correlate_pair, damp_correlation
from graphrec.retrieval.top_k import append_ranked_list, mark_rated_items, select_top_weighted
from graphrec.runtime.dtypes import BoolArray, Float64Array, IndexArray, Int64Array
from graphrec.runtime.jit import kernel, to_int64
from graphrec.runtime.numerics import round_score


class ItemScores(NamedTuple):
    """For one user, each item's score, number of terms, and largest term. All are (n_items,)."""

    totals: Float64Array
    term_counts: IndexArray
    best_sources: IndexArray
    best_weights: Float64Array


@kernel
def find_similar_items(
    graph: Adjacency, item: int, n: int, index_map: IndexArray
) -> tuple[IndexArray, Float64Array]:
    """Return the `n` most similar items to `item` in rank order, and their similarities.

    `index_map` (n_items,) is all zero on entry and on return.
    """
    neighbors, similarities = compute_similarities(
        graph.raters, graph.ratings, item, to_int64(-1), index_map
    )
    return select_top_weighted(neighbors, similarities, n, graph.ratings.column_order)


@kernel
def compute_similar_items(graph: Adjacency, item_mask: BoolArray, n: int) -> NeighborLists:
    """Return the result of `find_similar_items` for each item in `item_mask` (n_items,)."""
    index_map = np.zeros(len(item_mask), np.int32)
    output = create_empty_lists(len(item_mask))
    for item in range(len(item_mask)):
        output.indptr[item + 1] = output.indptr[item]
        if item_mask[item]:
            neighbors, similarities = find_similar_items(graph, item, n, index_map)
            output = append_row(output, item, neighbors, similarities)
    return output


@kernel
def accumulate_terms(
    scores: ItemScores, source_item: int, items: IndexArray, weights: Float64Array
) -> None:
    """Add the terms that `source_item` gives `items` (m,), with `weights` (m,), to `scores`.

    Among equal weights, the earliest source remains the best.
    """
    for k in range(len(items)):
        item, rounded_weight = items[k], round_score(weights[k])
        if not scores.term_counts[item] or rounded_weight > scores.best_weights[item]:
            scores.best_sources[item], scores.best_weights[item] = source_item, rounded_weight
        scores.totals[item] += weights[k]
        scores.term_counts[item] += 1


@kernel
def find_top_rated_items(ratings: CSRMatrix, user: int, held_out_item: int) -> IndexArray:
    """Return the items to which `user` gave their own highest rating, ignoring `held_out_item`."""
    items = np.empty(get_row_length(ratings, user), np.int32)
    count, highest = 0, -np.inf
    for offset in range(*get_row_bounds(ratings, user)):
        if ratings.indices[offset] != held_out_item and ratings.values[offset] >= highest:
            if ratings.values[offset] > highest:
                count, highest = 0, ratings.values[offset]
            items[count] = ratings.indices[offset]
            count += 1
    return items[:count]


@kernel
def _get_item_neighbors(
    graph: Adjacency, similar: NeighborLists, item: int, user: int, held_out_item: int, n: int
) -> tuple[IndexArray, Float64Array]:
    """Return the `n` most similar items to `item`, without the rating of `held_out_item` by `user`.

    That rating changes one similarity, so each row of `similar` must hold `n + 1` entries if there
    are as many.
    """
    first, last = similar.indptr[item], similar.indptr[item + 1]
    if held_out_item < 0:
        last = min(last, first + n)
        return similar.indices[first:last], similar.values[first:last]
    neighbors, similarities = (
        np.full(last - first + 1, held_out_item, np.int32),
        np.zeros(last - first + 1),
    )
    for k in range(last - first):
        if similar.indices[first + k] != held_out_item:
            neighbors[k], similarities[k] = similar.indices[first + k], similar.values[first + k]
    correlation, overlap_count = correlate_pair(graph.raters, item, held_out_item, user)
    similarities[-1] = damp_correlation(correlation, overlap_count)
    return select_top_weighted(neighbors, similarities, n, graph.ratings.column_order)


@kernel
def rank_by_similar_items(
    graph: Adjacency,
    similar: NeighborLists,
    n_similar: int,
    unweighted: bool,
    users: IndexArray,
    held_out_items: IndexArray,
    allowed: BoolArray,
    n: int,
    index_map: IndexArray,
    output: tuple[Int64Array, IndexArray, Float64Array],
) -> None:
    """Write the top `n` items for each of `users` to `output`, by summed item similarity.

    `similar` needs a row for each top-rated item. `index_map` (n_items,) is all zero on entry and
    on return.
    """
    items, scores = np.empty(len(index_map), np.int32), np.empty(len(index_map))
    for row in range(len(users)):
        user, held_out_item = to_int64(users[row]), to_int64(held_out_items[row])
        mark_rated_items(graph.ratings, users[row], held_out_items[row], index_map, -1)
        count = 0
        for source_item in find_top_rated_items(graph.ratings, user, held_out_item):
            neighbors, similarities = _get_item_neighbors(
                graph, similar, to_int64(source_item), user, held_out_item, n_similar
            )
            for k in range(len(neighbors)):
                if index_map[neighbors[k]] == 0:
                    items[count], scores[count] = neighbors[k], 0.0
                    count += 1
                    index_map[neighbors[k]] = count
                if index_map[neighbors[k]] > 0:
                    scores[index_map[neighbors[k]] - 1] += 1.0 if unweighted else similarities[k]
        mark_rated_items(graph.ratings, users[row], held_out_items[row], index_map, 0)
        for k in range(count):
            index_map[items[k]] = 0
        append_ranked_list(
            output,
            row,
            (items[:count], scores[:count], scores[:count]),
            allowed,
            n,
            graph.ratings.column_order,
        )


@kernel
def rank_by_popularity(
    graph: Adjacency,
    popular_items: IndexArray,
    users: IndexArray,
    held_out_items: IndexArray,
    allowed: BoolArray,
    n: int,
    output: tuple[Int64Array, IndexArray, Float64Array],
) -> None:
    """Write the `n` most rated unseen items for each of `users` to `output`.

    `popular_items` holds the allowed items in rank order: `n + 1` more than any of `users` has
    rated, or all.
    """
    ratings, raters = graph.ratings, graph.raters
    for row in range(len(users)):
        user = users[row]
        items = popular_items[: n + 1 + get_row_length(ratings, user)]
        counts = np.empty(len(items))
        for k in range(len(items)):
            count = get_row_length(raters, items[k])
            if items[k] == held_out_items[row]:
                count -= 1
            elif find_entry(ratings, user, items[k]) >= 0:
                count = 0
            counts[k] = count if count else -np.inf
        append_ranked_list(
            output, row, (items, counts, counts), allowed, n, graph.ratings.column_order
        )
