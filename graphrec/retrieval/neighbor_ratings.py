"""Collecting the neighbors' ratings of the items to be scored."""

from typing import NamedTuple

import numpy as np

from graphrec.features.config import RATING_BIN_COUNT
from graphrec.features.graph_features import GraphFeatures, Workspace, sum_row_lengths
from graphrec.features.temporal import get_age_bucket, get_relative_time, get_tick
from graphrec.graph.csr_kernels import get_row_bounds
from graphrec.nn.dtypes import Float32Array, f32
from graphrec.runtime.dtypes import IndexArray
from graphrec.runtime.jit import inner_kernel


class NeighborRatings(NamedTuple):
    """Ratings of some items by some neighbors, as aligned columns."""

    neighbor_indices: IndexArray
    item_indices: IndexArray
    # Flat indices into RATING_CODE_SHAPE.
    codes: IndexArray
    sybil_weights: Float32Array
    # Offsets in `graph.ratings`.
    entries: IndexArray


@inner_kernel
def collect_neighbor_ratings(
    graph: GraphFeatures,
    now: f32,
    workspace: Workspace,
    neighbors: IndexArray,
    credits: Float32Array,
    proximity_codes: IndexArray,
    items: IndexArray,
    unverified_weights: Float32Array,
) -> NeighborRatings:
    """Return every rating of `items` (distinct) by `neighbors`.

    credits: (len(neighbors),).
    proximity_codes: as `compute_proximity_codes` returns them.
    unverified_weights: (len(items),), the weight of a rating of each by a neighbor with no credit.
        It is 0 only for an unrated item.
    """
    indices, values = graph.ratings.indices, graph.ratings.values
    index_map, bitset, one = workspace.item_index_map, workspace.item_bitset, np.uint64(1)
    for n in range(len(items)):
        item = items[n]
        index_map[item] = n
        bitset[item >> 6] |= one << np.uint64(item & 63)
    is_any_rated = False
    for n in range(len(items)):
        is_any_rated |= unverified_weights[n] > 0
    neighbors = neighbors[: len(neighbors) * is_any_rated]
    capacity = sum_row_lengths(graph.ratings, neighbors, len(items)) + 1
    neighbor_indices, entries = np.empty(capacity, np.int32), np.empty(capacity, np.int32)
    end = np.uint64(0)
    for k in range(len(neighbors)):
        start, (row_start, row_end) = end, get_row_bounds(graph.ratings, neighbors[k])
        for entry in range(np.uint64(row_start), np.uint64(row_end)):
            rated_item = np.uint64(indices[entry])
            entries[end] = entry
            end += (bitset[rated_item >> np.uint64(6)] >> (rated_item & np.uint64(63))) & one
        for position in range(start, end):
            neighbor_indices[position] = k
    for n in range(len(items)):
        bitset[items[n] >> 6] = 0

    count = np.int64(end)
    item_indices, codes = np.empty(count, np.int32), np.empty(count, np.int32)
    ratings, weights = np.empty(count), np.empty(count, f32)
    for k in range(count):
        source = np.uint32(entries[k])
        index = np.uint32(index_map[np.uint32(indices[source])])
        item_indices[k], ratings[k], codes[k] = index, values[source], 0
        credit = credits[np.uint32(neighbor_indices[k])]
        weights[k] = credit + (f32(1) - credit) * unverified_weights[index]
    for n in range(RATING_BIN_COUNT - 1):
        edge = graph.bin_edges[n]
        for k in range(count):
            codes[k] += ratings[k] >= edge
    times, timeline = graph.times, graph.timeline
    for k in range(count if len(times) else 0):
        age = max(now - get_relative_time(timeline, times[np.uint32(entries[k])]), f32(0))
        proximity_code = proximity_codes[np.uint32(get_tick(age, timeline.span))]
        codes[k] += RATING_BIN_COUNT * get_age_bucket(age) + proximity_code
    return NeighborRatings(neighbor_indices[:count], item_indices, codes, weights, entries[:count])
