"""The graph-wide arrays that the feature and retrieval kernels take."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from graphrec.features.config import TERM_COUNT, FeatureConfig
from graphrec.features.schema import ITEM_FEATURE_COUNT
from graphrec.features.temporal import Timeline
from graphrec.graph.csr import CSRMatrix
from graphrec.graph.csr_kernels import get_row_length
from graphrec.nn.dtypes import Float32Array, f32
from graphrec.nn.simd import LANE_COUNT
from graphrec.runtime.dtypes import Float64Array, IndexArray, Int64Array
from graphrec.runtime.jit import inner_kernel


class GraphFeatures(NamedTuple):
    """The ratings of one graph version, and the frozen values that interpret them."""

    ratings: CSRMatrix
    raters: CSRMatrix
    # Unix times aligned with `ratings`. Empty if the timeline is unused.
    times: Float64Array
    # The same aligned with `raters`, where rows are sorted by time. Otherwise empty.
    rater_times: Float64Array
    # (at least user_count, len(USER))
    user_features: Float32Array
    # (RATING_BIN_COUNT - 1,). A rating's bin is the number of edges at or below it.
    bin_edges: Float64Array
    timeline: Timeline
    # The unverified weight per verified weight, over all ratings.
    unverified_ratio: float
    config: FeatureConfig


class Workspace(NamedTuple):
    """One thread's scratch arrays, then its cache. Scratch is zero between kernel calls."""

    user_index_map: IndexArray
    # It may hold stale values.
    item_index_map: IndexArray
    # One bit per item, which fits in the L1 cache where `item_index_map` does not.
    item_bitset: NDArray[np.uint64]
    item_scores: Float32Array
    # (TERM_COUNT, LANE_COUNT)
    term_weights: Float32Array
    # A direct-mapped cache of item features. Entries are append-only, so the bounds of an item's
    # row identify its content, and serve as the tag: no write has to invalidate anything.
    cache_tags: Int64Array
    cached_features: Float32Array


def allocate_workspace(user_count: int, item_count: int, max_cached_items: int) -> Workspace:
    """Return a zeroed workspace for at most `user_count` users and `item_count` items."""
    cache_size = min(max_cached_items, 1 << item_count.bit_length())
    return Workspace(
        np.zeros(user_count, np.int32),
        np.zeros(item_count, np.int32),
        np.zeros(item_count // 64 + 1, np.uint64),
        np.zeros(item_count, f32),
        np.zeros((TERM_COUNT, LANE_COUNT), f32),
        np.zeros(cache_size, np.int64),
        np.zeros((cache_size, ITEM_FEATURE_COUNT), f32),
    )


@inner_kernel
def sum_row_lengths(matrix: CSRMatrix, rows: IndexArray, max_length: int) -> int:
    """Return the number of entries in `rows` of `matrix`, counting at most `max_length` per row."""
    total = 0
    for k in range(len(rows)):
        total += min(get_row_length(matrix, rows[k]), max_length)
    return total
