"""Compressed sparse row (CSR) matrices, as named tuples that numba kernels accept."""

from bisect import bisect_left
from typing import Any, NamedTuple

import numpy as np

from graphrec.graph.id_order import INDEX_ORDER, IdOrder
from graphrec.runtime.dtypes import Float64Array, IndexArray, Int64Array
lazy from graphrec.io.deduplication import encode_pairs, select_latest

_BLOCK_SIZE = 1 << 15


class CSRMatrix(NamedTuple):
    """Row r is entries `bounds[2 * r]:bounds[2 * r + 1]`, sorted by the keys of `column_order`.

    In a compact matrix the rows are adjacent and in order, so `indices` and `values` hold every
    entry once. After a write they also hold superseded rows, and must be read row by row.
    """

    bounds: IndexArray
    indices: IndexArray
    values: Float64Array
    column_order: IdOrder

    @property
    def row_count(self) -> int:
        return len(self.bounds) // 2

    def get_row_slice(self, row: int) -> slice:
        return slice(self.bounds.item(2 * row), self.bounds.item(2 * row + 1))

    def get_row_indices(self, row: int) -> IndexArray:
        return self.indices[self.get_row_slice(row)]

    def get_row_values(self, row: int) -> Float64Array:
        return self.values[self.get_row_slice(row)]

    def find(self, row: int, column: int) -> tuple[int, bool]:
        """Return the offset or insertion point of (`row`, `column`), and whether it exists."""
        start, end = self.bounds.item(2 * row), self.bounds.item(2 * row + 1)
        indices, get_key = self.indices.data, self.column_order.get_key
        offset = bisect_left(indices, get_key(column), start, end, key=get_key)
        return offset, offset < end and indices[offset] == int(column)

    def get_row_lengths(self, rows: IndexArray | slice = slice(None)) -> Int64Array:
        """Return the number of entries in each of `rows`, by default all."""
        return np.subtract(self.bounds[1::2][rows], self.bounds[::2][rows], dtype=np.int64)

    def get_entry_offsets(self, rows: IndexArray) -> Int64Array:
        """Return the offsets in `indices` and `values` of the entries of `rows`, row by row."""
        lengths = self.get_row_lengths(rows)
        offsets = np.repeat(self.bounds[1::2][rows] - np.cumsum(lengths), lengths)
        offsets += np.arange(len(offsets))
        return offsets

    def get_indptr(self) -> Int64Array:
        """Return the row offsets of a compact matrix, as scipy takes them."""
        indptr = np.concatenate(([0], self.bounds[1::2]), dtype=np.int64)
        if indptr[-1] != len(self.indices) or not np.array_equal(indptr[:-1], self.bounds[::2]):
            raise ValueError("The matrix is not compact. Call Graph.compact() first.")
        return indptr

    def get_entry_rows(self) -> IndexArray:
        """Return the row index of each entry of a compact matrix."""
        return np.repeat(np.arange(self.row_count, dtype=np.int32), np.diff(self.get_indptr()))

    def __reduce__(self) -> tuple[Any, ...]:
        return freeze_csr, (self.get_indptr(), self.indices, self.values)


class Adjacency(NamedTuple):
    """The rating and trust matrices, and their transposes."""

    ratings: CSRMatrix
    raters: CSRMatrix
    trusts: CSRMatrix
    trusters: CSRMatrix


def freeze_csr(indptr: Int64Array, indices: IndexArray, values: Float64Array) -> CSRMatrix:
    """Return a compact, read-only matrix of fixed dtypes, so that each kernel compiles once."""
    arrays = (
        np.repeat(indptr.astype(np.int32), 2)[1:-1],
        np.ascontiguousarray(indices, np.int32),
        np.ascontiguousarray(values, np.float64),
    )
    for array in arrays:
        array.flags.writeable = False
    return CSRMatrix(*arrays, INDEX_ORDER)


def build_indptr(rows: IndexArray, row_count: int) -> Int64Array:
    """Return the CSR row offsets for entries whose row indices are `rows`."""
    indptr = np.zeros(row_count + 1, np.int64)
    np.cumsum(np.bincount(rows, minlength=row_count), out=indptr[1:])
    return indptr


def coo_to_csr(
    rows: IndexArray, columns: IndexArray, values: Float64Array, row_count: int
) -> tuple[CSRMatrix, Int64Array]:
    """Return the CSR matrix, and the input index of each entry. The last duplicate wins."""
    order = select_latest(encode_pairs(rows, columns))
    return freeze_csr(build_indptr(rows[order], row_count), columns[order], values[order]), order


def transpose_csr(matrix: CSRMatrix, column_count: int) -> CSRMatrix:
    """Return the transpose of the compact `matrix`, which has `column_count` columns."""
    indptr = build_indptr(matrix.indices, column_count)
    # Sorting keys that contain their own offset is several times faster than a stable argsort.
    order = encode_pairs(matrix.indices, np.arange(len(matrix.indices), dtype=np.int32))
    order.sort()
    order &= 0xFFFFFFFF
    indices = matrix.get_entry_rows()[order]
    # The values overwrite `order` block by block, which saves an array of its size.
    values = order.view(np.float64)
    for start in range(0, len(order), _BLOCK_SIZE):
        block = slice(start, start + _BLOCK_SIZE)
        values[block] = matrix.values[order[block]]
    return freeze_csr(indptr, indices, values)


def compact_csr(
    matrix: CSRMatrix, rows: IndexArray, columns: IndexArray
) -> tuple[CSRMatrix, Int64Array]:
    """Return a compact copy of `matrix`, and the present offset of each of its entries.

    `rows` and `columns` list the present indices in their new order, which is id order.
    """
    offsets = matrix.get_entry_offsets(rows)
    new_columns = np.empty(columns.max(initial=-1) + 1, np.int32)
    new_columns[columns] = np.arange(len(columns), dtype=np.int32)
    indptr = np.concatenate(([0], np.cumsum(matrix.get_row_lengths(rows))))
    return freeze_csr(indptr, new_columns[matrix.indices[offsets]], matrix.values[offsets]), offsets
