"""Deshpande and Karypis's item kNN rankers, which read every rating as 1.

Both similarities have the form `count * source_factors[i] * target_factors[j]`, where `count` users
rated both the source item i and the target item j.
"""

import threading
from collections.abc import Iterator
from functools import cached_property
from typing import NamedTuple

import numpy as np

from graphrec.graph import Graph
from graphrec.graph.csr import Adjacency, CSRMatrix
from graphrec.graph.csr_kernels import find_entry, get_row_bounds, get_row_length
from graphrec.methods.base import OutputBuffers
from graphrec.methods.knn.item_knn import ItemKnnRanker
from graphrec.retrieval.top_k import append_ranked_list, mark_rated_items
from graphrec.runtime.cancellation import raise_if_cancelled
from graphrec.runtime.dtypes import BoolArray, Float64Array, IndexArray, Int64Array
from graphrec.runtime.jit import kernel, to_int64
from graphrec.runtime.parallel import map_in_threads, split_into_slices

# A batch of this many users computes the neighbors of all items once, instead of those it needs.
MIN_USERS_FOR_ALL_ITEMS = 100
NEIGHBORS_PER_JOB = 200_000
_MAX_ID_RANK = 2**31 - 1
_ALL_NEIGHBORS_LOCK = threading.Lock()


class ItemFactors(NamedTuple):
    """Per-item terms of the similarity, and each item's rank in id order. All are (n_items,).

    `held_out_factors` holds the target factor of an item with one rater fewer.
    """

    source_factors: Float64Array
    target_factors: Float64Array
    held_out_factors: Float64Array
    id_ranks: IndexArray
    items_by_id: IndexArray


class ItemNeighbors(NamedTuple):
    """Up to k + 1 neighbors of some items, with their co-rating counts, in CSR layout.

    `rows` (n_items,) maps an item to its row. A row is unordered, except that a full one ends with
    the spare neighbor, which replaces one whose similarity a held-out rating lowers.
    """

    rows: IndexArray
    indptr: Int64Array
    items: IndexArray
    counts: IndexArray


class ItemCosine(ItemKnnRanker):
    """Ranks items by their summed cosine with the user's items."""

    reason_template = "among the closest in shared raters to {sources} of your items"
    _recent_neighbors: tuple[bytes, ItemNeighbors] | None = None
    _all_neighbors: ItemNeighbors | None = None

    def explain_short_list(self, user: int) -> str:
        if not len(self.graph.ratings.get_row_indices(user)):
            return "The user has rated nothing."
        return "No other item is among the closest to any of the user's items."

    @property
    def _exponents(self) -> tuple[float, float]:
        """The powers of the source's and the target's frequency that divide the count."""
        return 0.5, 0.5

    def _rank_batch(
        self,
        users: IndexArray,
        held_out_items: IndexArray,
        allowed: BoolArray,
        n: int,
        lists: OutputBuffers,
    ) -> None:
        rank_by_co_ratings(
            self.graph.ratings,
            self._factors,
            self._get_neighbors(users),
            int(self.settings.similar),
            self.settings.unweighted,
            users,
            held_out_items,
            allowed,
            n,
            lists,
        )

    def _iterate_terms(self, user: int) -> Iterator[tuple[int, IndexArray, Float64Array]]:
        factors, neighbors = self._factors, self._get_neighbors(np.array([user], np.int32))
        for source in self.graph.ratings.get_row_indices(user).tolist():
            start, end = neighbors.indptr[neighbors.rows[source] :][:2]
            entries = slice(start, min(end, start + self.settings.similar))
            items, counts = neighbors.items[entries], neighbors.counts[entries]
            weights = counts * factors.source_factors[source] * factors.target_factors[items]
            yield source, items, np.ones(len(items)) if self.settings.unweighted else weights

    @cached_property
    def _factors(self) -> ItemFactors:
        frequencies, (source_exponent, target_exponent) = count_raters(self.graph), self._exponents
        items = np.arange(len(frequencies), dtype=np.int32)
        items_by_id = self.graph.items.order.get_keys(items).argsort(kind="stable").astype(np.int32)
        id_ranks = np.empty_like(items)
        id_ranks[items_by_id] = items
        return ItemFactors(
            compute_frequency_factors(frequencies, source_exponent),
            compute_frequency_factors(frequencies, target_exponent),
            compute_frequency_factors(frequencies - 1, target_exponent),
            id_ranks,
            items_by_id,
        )

    def _get_neighbors(self, users: IndexArray) -> ItemNeighbors:
        """Return neighbors that cover every item of `users`, cached for the next call."""
        if self._all_neighbors is None and len(users) >= MIN_USERS_FOR_ALL_ITEMS:
            with _ALL_NEIGHBORS_LOCK:
                if self._all_neighbors is None:
                    rated_items = np.flatnonzero(count_raters(self.graph)).astype(np.int32)
                    self._all_neighbors = self._compute_neighbors(rated_items)
        if self._all_neighbors is not None:
            return self._all_neighbors
        recent, key, ratings = self._recent_neighbors, users.tobytes(), self.graph.ratings
        if recent is None or recent[0] != key:
            items = np.unique(ratings.indices[ratings.get_entry_offsets(users)])
            recent = self._recent_neighbors = key, self._compute_neighbors(items)
        return recent[1]

    def _compute_neighbors(self, sources: IndexArray) -> ItemNeighbors:
        adjacency, factors, visitor = self.graph.adjacency, self._factors, get_visitor(self.graph)
        size = min(int(self.settings.similar) + 1, len(self.graph.items))
        top_raters = find_top_raters(adjacency, sources, visitor)
        order = top_raters.argsort(kind="stable")
        sources, top_raters = sources[order], top_raters[order]

        def select_chunk(chunk: slice) -> tuple[IndexArray, IndexArray, IndexArray]:
            return select_item_neighbors(
                adjacency, factors, sources[chunk], top_raters[chunk], visitor, size
            )

        chunks = split_into_slices(len(sources), max(1, NEIGHBORS_PER_JOB // max(size, 1)))
        results = []
        if len(chunks) < 2:
            results.append(select_chunk(slice(None)))
        else:
            for result in map_in_threads(select_chunk, chunks):
                raise_if_cancelled()
                results.append(result)
        lengths, items, counts = map(np.concatenate, zip(*results, strict=True))
        rows = np.empty(len(self.graph.items), np.int32)
        rows[sources] = np.arange(len(sources))
        return ItemNeighbors(rows, np.append(0, lengths.cumsum(dtype=np.int64)), items, counts)


class ItemProbability(ItemCosine):
    """Ranks items by P(item | the user's item), divided by the item's frequency to `damping`."""

    @property
    def _exponents(self) -> tuple[float, float]:
        return 1.0, float(self.settings.damping)


def get_visitor(graph: Graph) -> int:
    """Return the index of the visitor of `graph`, or -1."""
    return -1 if graph.visitor_index is None else graph.visitor_index


def count_raters(graph: Graph) -> Int64Array:
    """Return each item's number of raters. A visitor counts, as a stored user would."""
    frequencies = graph.raters.get_row_lengths()
    if graph.visitor_index is not None:
        frequencies[graph.ratings.get_row_indices(graph.visitor_index)] += 1
    return frequencies


def compute_frequency_factors(frequencies: Int64Array, exponent: float) -> Float64Array:
    """Return `frequencies` to the power of minus `exponent`, with 1 where there is no rater."""
    factors: Float64Array = (np.arange(frequencies.max(initial=1)) + 1.0) ** -exponent
    return factors.take(frequencies - 1, mode="clip")


@kernel
def list_raters(graph: Adjacency, item: int, visitor: int) -> IndexArray:
    """Return the raters of `item`, followed by `visitor` (-1 for none) if they rated it."""
    start, end = get_row_bounds(graph.raters, item)
    has_visitor = visitor >= 0 and find_entry(graph.ratings, visitor, item) >= 0
    raters = np.empty(end - start + has_visitor, np.int32)
    for k in range(len(raters)):
        raters[k] = graph.raters.indices[start + k] if start + k < end else visitor
    return raters


@kernel
def find_top_raters(graph: Adjacency, items: IndexArray, visitor: int) -> IndexArray:
    """Return, for each of the rated `items` (m,), its rater with the most ratings."""
    top_raters = np.empty(len(items), np.int32)
    for k in range(len(items)):
        max_length = 0
        for rater in list_raters(graph, to_int64(items[k]), visitor):
            if get_row_length(graph.ratings, rater) > max_length:
                top_raters[k], max_length = rater, get_row_length(graph.ratings, rater)
    return top_raters


@kernel
def _encode_key(similarity: float, id_rank: int) -> int:
    """Return an integer that rises with `similarity`, from 0 to 1 to 9 decimals, then by id."""
    return to_int64(np.rint(similarity * 1e9)) << 32 | (_MAX_ID_RANK - id_rank)


@kernel
def _decode_id_rank(key: int) -> int:
    return _MAX_ID_RANK - (key & _MAX_ID_RANK)


@kernel
def _partition_keys(keys: Int64Array, length: int, count: int) -> int:
    """Move the `count` highest of the distinct `keys[:length]` to the front, the lowest last.

    Return `min(count, length)`. With fewer than `count` keys, their order is unchanged.
    """
    low, high = 0, length - 1
    while low < high and count <= length:
        middle = (low + high) >> 1
        pivot, keys[middle] = keys[middle], keys[high]
        boundary = low
        # The swap is unconditional, which avoids an unpredictable branch.
        for position in range(np.uint64(low), np.uint64(high)):
            key, keys[position] = keys[position], keys[np.uint64(boundary)]
            keys[np.uint64(boundary)] = key
            boundary += key > pivot
        keys[high], keys[boundary] = keys[boundary], pivot
        if boundary >= count - 1:
            high = boundary - 1
        if boundary <= count - 1:
            low = boundary + 1
    return min(count, length)


@kernel
def select_item_neighbors(
    graph: Adjacency,
    factors: ItemFactors,
    sources: IndexArray,
    top_raters: IndexArray,
    visitor: int,
    size: int,
) -> tuple[IndexArray, IndexArray, IndexArray]:
    """Return the row lengths (m,), items and counts of up to `size` neighbors of `sources` (m,).

    The longest profile among a source's raters, that of its entry of `top_raters`, is not scanned:
    only its `size + 1` rarest items can be neighbors through that rater alone. Adjacent sources
    with the same top rater share that shortlist.
    """
    ratings, target_factors, id_ranks = graph.ratings, factors.target_factors, factors.id_ranks
    item_count, capacity = len(id_ranks), len(sources) * size
    lengths = np.empty(len(sources), np.int32)
    neighbors, neighbor_counts = np.empty(capacity, np.int32), np.empty(capacity, np.int32)
    # An entry of `counts` is twice the count among the scanned raters, plus 1 for the top rater.
    counts, candidates = np.zeros(item_count, np.int32), np.empty(item_count + 1, np.uint32)
    keys, shortlist = np.empty(item_count + 1, np.int64), np.empty(size + 1, np.int32)
    end = shortlist_length = top_start = top_end = 0
    for row in range(len(sources)):
        source, top_rater = to_int64(sources[row]), top_raters[row]
        if row == 0 or top_rater != top_raters[row - 1]:
            for offset in range(top_start, top_end):
                counts[ratings.indices[offset]] = 0
            top_start, top_end = get_row_bounds(ratings, top_rater)
            for k in range(top_end - top_start):
                item = ratings.indices[top_start + k]
                counts[item], keys[k] = 1, _encode_key(target_factors[item], id_ranks[item])
            shortlist_length = _partition_keys(keys, top_end - top_start, size + 1)
            for k in range(shortlist_length):
                shortlist[k] = factors.items_by_id[_decode_id_rank(keys[k])]

        # Unsigned indices spare the hot loops numba's check for negative ones.
        candidate_count = np.uint64(0)
        for rater in list_raters(graph, source, visitor):
            if rater != top_rater:
                first, last = get_row_bounds(ratings, rater)
                for offset in range(np.uint64(first), np.uint64(last)):
                    target = candidates[candidate_count] = np.uint32(ratings.indices[offset])
                    candidate_count += np.uint64(counts[target] < 2)
                    counts[target] += 2
        source_factor, min_key = factors.source_factors[source], np.iinfo(np.int64).max
        for item in shortlist[:shortlist_length]:
            candidates[candidate_count] = item
            candidate_count += np.uint64(counts[item] < 2)
            min_key = min(
                min_key, _encode_key(source_factor * target_factors[item], id_ranks[item])
            )
        if shortlist_length <= size:
            min_key = 0

        key_count = np.uint64(0)
        for position in range(candidate_count):
            target = candidates[position]
            similarity = ((counts[target] + 1) >> 1) * source_factor * target_factors[target]
            key = keys[key_count] = _encode_key(similarity, id_ranks[target])
            key_count += np.uint64((key >= min_key) & (target != source))
        lengths[row] = _partition_keys(keys, to_int64(key_count), size)
        for k in range(lengths[row]):
            item = factors.items_by_id[_decode_id_rank(keys[k])]
            neighbors[end], neighbor_counts[end] = item, (counts[item] + 1) >> 1
            end += 1
        for position in range(candidate_count):
            counts[candidates[position]] &= 1
    return lengths, neighbors[:end], neighbor_counts[:end]


@kernel
def sum_similarities(
    ratings: CSRMatrix,
    factors: ItemFactors,
    neighbors: ItemNeighbors,
    neighbor_count: int,
    unweighted: bool,
    user: int,
    held_out_item: int,
    index_map: IndexArray,
) -> tuple[IndexArray, Float64Array]:
    """Return the unrated neighbors (m,) of the items of `user`, and their summed similarities.

    `held_out_item` is -1, or an item of `user` that counts as unrated. `index_map` (n_items,) is
    all zero on entry and on return.
    """
    rows, indptr, targets, counts = neighbors
    target_factors, id_ranks = factors.target_factors, factors.id_ranks
    capacity = min(get_row_length(ratings, user) * neighbor_count, len(index_map))
    items, scores, count = np.empty(capacity, np.int32), np.empty(capacity), 0
    mark_rated_items(ratings, user, held_out_item, index_map, -1)
    for offset in range(*get_row_bounds(ratings, user)):
        source = ratings.indices[offset]
        if source == held_out_item:
            continue
        first, last = indptr[rows[source]], indptr[rows[source] + 1]
        source_factor, has_spare = factors.source_factors[source], last - first > neighbor_count
        dropped = last - 1 if has_spare else -1
        for entry in range(first, last):
            target = targets[np.uint64(entry)]
            similarity = (
                counts[np.uint64(entry)] * source_factor * target_factors[np.uint32(target)]
            )
            if target == held_out_item:
                similarity = (counts[entry] - 1) * source_factor * factors.held_out_factors[target]
                spare = targets[last - 1]
                spare_key = _encode_key(
                    counts[last - 1] * source_factor * target_factors[spare], id_ranks[spare]
                )
                if counts[entry] == 1 or (
                    has_spare and _encode_key(similarity, id_ranks[target]) < spare_key
                ):
                    dropped = entry
            slot = index_map[np.uint32(target)]
            if entry == dropped or slot < 0:
                continue
            if slot == 0:
                items[count], scores[count] = target, 0.0
                count += 1
                index_map[np.uint32(target)] = slot = count
            scores[slot - 1] += 1.0 if unweighted else similarity
    mark_rated_items(ratings, user, held_out_item, index_map, 0)
    for item in items[:count]:
        index_map[item] = 0
    return items[:count], scores[:count]


@kernel
def rank_by_co_ratings(
    ratings: CSRMatrix,
    factors: ItemFactors,
    neighbors: ItemNeighbors,
    neighbor_count: int,
    unweighted: bool,
    users: IndexArray,
    held_out_items: IndexArray,
    allowed: BoolArray,
    n: int,
    output: tuple[Int64Array, IndexArray, Float64Array],
) -> None:
    """Write the top `n` items of `sum_similarities` for each of `users` to `output`."""
    index_map = np.zeros(len(factors.id_ranks), np.int32)
    for row in range(len(users)):
        user, held_out_item = to_int64(users[row]), to_int64(held_out_items[row])
        items, scores = sum_similarities(
            ratings, factors, neighbors, neighbor_count, unweighted, user, held_out_item, index_map
        )
        append_ranked_list(output, row, (items, scores, scores), allowed, n, ratings.column_order)
