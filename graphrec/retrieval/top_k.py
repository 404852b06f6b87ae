"""Top-k selection: by score, then by tie-breaker (both rounded, descending), then by id."""

import numpy as np

from graphrec.graph.csr import CSRMatrix
from graphrec.graph.csr_kernels import get_row_bounds, get_sort_key
from graphrec.graph.id_order import IdOrder
from graphrec.runtime.dtypes import BoolArray, Float64Array, IndexArray, Int64Array
from graphrec.runtime.jit import kernel, to_int64
from graphrec.runtime.numerics import round_score


@kernel
def _sift_down(
    heap: Float64Array, size: int, key: float, tie_breaker: float, id_: float, position: float
) -> None:
    """Replace the root of the min-heap `heap[:size]` with a new entry and restore heap order.

    `heap` has shape (capacity, 4), with columns key, tie-breaker, id and input position.
    """
    parent = 0
    while True:
        child = 2 * parent + 1
        if child >= size:
            break
        if child + 1 < size:
            child += _ranks_higher(
                heap[child, 0],
                heap[child, 1],
                heap[child, 2],
                heap[child + 1, 0],
                heap[child + 1, 1],
                heap[child + 1, 2],
            )
        if not _ranks_higher(key, tie_breaker, id_, heap[child, 0], heap[child, 1], heap[child, 2]):
            break
        for column in range(4):
            heap[parent, column] = heap[child, column]
        parent = child
    heap[parent, 0], heap[parent, 1] = key, tie_breaker
    heap[parent, 2], heap[parent, 3] = id_, position


@kernel
def _ranks_higher(
    key: float,
    tie_breaker: float,
    id_: float,
    other_key: float,
    other_tie_breaker: float,
    other_id: float,
) -> bool:
    """Return whether the first entry precedes the other, without branching."""
    wins_tie = (tie_breaker > other_tie_breaker) | (
        (tie_breaker == other_tie_breaker) & (id_ < other_id)
    )
    return (key > other_key) | ((key == other_key) & wins_tie)


@kernel
def select_top_k(
    ids: IndexArray, keys: Float64Array, seconds: Float64Array, n: int, id_order: IdOrder
) -> IndexArray:
    """Return the input positions of the top `n` entries, in rank order.

    `ids`, the primary sort `keys` and the secondary keys `seconds` have the same shape (m,) and
    hold no NaN. Entries whose key is -inf are skipped. `n` is at least 1 unless m is 0.
    `id_order` belongs to the vocabulary that `ids` index.
    """
    size = min(n, len(ids))
    heap = np.full((size, 4), -np.inf)
    insert_count = 0
    for position in range(len(ids)):
        key = round_score(keys[position])
        if key < heap[0, 0] or key == -np.inf:
            continue
        tie_breaker, id_ = (
            round_score(seconds[position]),
            get_sort_key(id_order, to_int64(ids[position])),
        )
        if _ranks_higher(key, tie_breaker, id_, heap[0, 0], heap[0, 1], heap[0, 2]):
            _sift_down(heap, size, key, tie_breaker, id_, float(position))
            insert_count += 1
    order = np.empty(size, np.int32)
    for last in range(size - 1, -1, -1):
        order[last] = int(max(heap[0, 3], 0.0))
        _sift_down(heap, last, heap[last, 0], heap[last, 1], heap[last, 2], heap[last, 3])
    return order[: min(insert_count, size)]


@kernel
def select_top_weighted(
    ids: IndexArray, weights: Float64Array, n: int, id_order: IdOrder
) -> tuple[IndexArray, Float64Array]:
    """Return the `n` of `ids` (m,) with the highest positive `weights` (m,), and those weights."""
    keys = np.empty(len(ids))
    for k in range(len(ids)):
        keys[k] = weights[k] if weights[k] > 0.0 else -np.inf
    order = select_top_k(ids, keys, keys, n, id_order)
    top_ids, top_weights = np.empty(len(order), np.int32), np.empty(len(order))
    for k in range(len(order)):
        top_ids[k], top_weights[k] = ids[order[k]], weights[order[k]]
    return top_ids, top_weights


@kernel
def mark_rated_items(
    ratings: CSRMatrix, user: int, held_out_item: int, index_map: IndexArray, marker: int
) -> None:
    """Set `index_map` (n_items,) to `marker` at the items `user` rated, except `held_out_item`."""
    for offset in range(*get_row_bounds(ratings, user)):
        if ratings.indices[offset] != held_out_item:
            index_map[ratings.indices[offset]] = marker


@kernel
def append_ranked_list(
    output: tuple[Int64Array, IndexArray, Float64Array],
    row: int,
    candidates: tuple[IndexArray, Float64Array, Float64Array],
    allowed: BoolArray,
    n: int,
    id_order: IdOrder,
) -> None:
    """Write the top `n` allowed `candidates` as list `row` of `output`.

    `output` is (indptr, items, scores), with `indptr[row]` set and capacity for `n` more entries.
    `candidates` is (items, scores, tie-breakers), each (m,); its scores are overwritten.
    `allowed` has shape (n_items,), or is empty to allow every item.
    """
    indptr, output_items, output_scores = output
    items, scores, tie_breakers = candidates
    if len(allowed):
        for k in range(len(items)):
            if not allowed[items[k]]:
                scores[k] = -np.inf
    end = indptr[row]
    for position in select_top_k(items, scores, tie_breakers, n, id_order):
        output_items[end], output_scores[end] = items[position], round_score(scores[position])
        end += 1
    indptr[row + 1] = end
