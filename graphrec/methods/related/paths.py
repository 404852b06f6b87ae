"""Weighted path counts from one node, in time that does not depend on the size of the graph.

Rows are in id order and sampled by position, so no result depends on the value of an index.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from graphrec.graph.csr import CSRMatrix, freeze_csr
from graphrec.methods.related.path_kernels import accumulate_rows, intersect_rows
from graphrec.nn.dtypes import Float32Array, f32
from graphrec.runtime.dtypes import Float64Array, IndexArray, Int64Array

_MAX_NODES = 1 << 14
_MAX_ENTRIES_PER_STEP = 6_000
_MAX_INTERSECTION_LOOKUPS = 1_000
# The relative positions in a row at which its median is estimated.
_MEDIAN_FRACTIONS = (np.arange(15) + 0.5) / 15


class PathAccumulator:
    """Sums of path weights for the nodes reached, in `column_count` columns."""

    def __init__(self, column_count: int) -> None:
        self._size = 0
        self._table = (
            np.zeros(2 * _MAX_NODES, np.int32),
            np.empty(_MAX_NODES, np.int32),
            np.empty((_MAX_NODES, column_count), f32),
        )

    @property
    def nodes(self) -> IndexArray:
        """The nodes, in the order in which they were reached."""
        return self._table[1][: self._size]

    @property
    def sums(self) -> Float32Array:
        """The sums of `nodes`, with shape (node_count, column_count)."""
        return self._table[2][: self._size]

    def propagate(
        self,
        matrix: CSRMatrix,
        rows: IndexArray,
        first_column: int,
        *weights: ArrayLike,
        min_values: Float64Array | None = None,
    ) -> None:
        """Follow the entries of `rows` that reach `min_values`, adding `weights` to their targets.

        Each of `weights` is a scalar or one value per row, and fills one column.
        """
        if not len(rows):
            return
        columns = np.empty((len(rows), len(weights)), f32)
        for column, weight in enumerate(weights):
            columns[:, column] = weight
        self._size = accumulate_rows(
            self._table,
            self._size,
            matrix,
            np.array(rows, np.int32),
            columns,
            np.full(len(rows), -np.inf) if min_values is None else min_values,
            int(first_column),  # numba is slow to type an enum.
            _MAX_ENTRIES_PER_STEP,
        )

    def add_groups(self, groups: list[IndexArray], column: int, weights: ArrayLike) -> None:
        """Add to `column` of each node in `groups` its group's weight: a scalar, or one each."""
        if groups:
            nodes = np.concatenate(groups)
            matrix = freeze_csr(np.cumsum([0, *map(len, groups)]), nodes, np.zeros(len(nodes)))
            self.propagate(matrix, np.arange(len(groups), dtype=np.int32), column, weights)


class Intersection(NamedTuple):
    """`size` common columns, of which `first` sorts first. Inexact if both rows are very long."""

    size: int
    first: int
    is_exact: bool


def intersect(matrix: CSRMatrix, row: int, other_matrix: CSRMatrix, other_row: int) -> Intersection:
    """Return the columns common to `row` of `matrix` and `other_row` of `other_matrix`."""
    size, first = intersect_rows(matrix, row, other_matrix, other_row, _MAX_INTERSECTION_LOOKUPS)
    length = min(get_degree(matrix, row), get_degree(other_matrix, other_row))
    return Intersection(size, first, length <= _MAX_INTERSECTION_LOOKUPS)


def get_degree(matrix: CSRMatrix, row: int) -> int:
    """Return the number of entries in `row`."""
    row_slice = matrix.get_row_slice(row)
    return int(row_slice.stop - row_slice.start)


def sample_positions(length: int, max_count: int) -> Int64Array:
    """Return at most `max_count` equally spaced positions below `length`."""
    count = min(length, max_count)
    return (2 * np.arange(count) + 1) * length // max(2 * count, 1)


def sample_row(matrix: CSRMatrix, row: int, max_count: int) -> tuple[IndexArray, Float64Array]:
    """Return the indices and values of at most `max_count` equally spaced entries of `row`."""
    indices, values = matrix.get_row_indices(row), matrix.get_row_values(row)
    if len(indices) <= max_count:
        return indices, values
    positions = sample_positions(len(indices), max_count)
    return indices[positions], values[positions]


def estimate_row_medians(matrix: CSRMatrix, rows: IndexArray) -> Float64Array:
    """Return the median of an equally spaced sample of each of `rows`, or 0 if it is empty."""
    lengths, medians = matrix.get_row_lengths(rows), np.zeros(len(rows))
    has_entries = lengths > 0
    steps = (lengths[has_entries, None] * _MEDIAN_FRACTIONS).astype(np.int64)
    samples = matrix.values[matrix.bounds[2 * rows[has_entries], None] + steps]
    samples.sort()
    medians[has_entries] = samples[:, len(_MEDIAN_FRACTIONS) // 2]
    return medians


def select_top_positions(weights: NDArray[np.floating], n: int) -> Int64Array:
    """Return the positions of the `n` highest positive `weights`, best first, ties by position."""
    threshold = np.partition(weights, -n)[-n] if len(weights) > n else 0
    positions = np.flatnonzero(weights >= threshold if threshold > 0 else weights > 0)
    return positions[np.argsort(-weights[positions], kind="stable")[:n]]
