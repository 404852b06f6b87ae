"""Setting and removing many entries of a matrix at once."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from graphrec.graph.csr import CSRMatrix
from graphrec.runtime.dtypes import Float64Array, IndexArray, Int64Array


class MatrixPatch(NamedTuple):
    """Distinct entries as aligned columns. A NaN value removes its entry; a NaN time is unknown."""

    rows: IndexArray
    columns: IndexArray
    values: Float64Array
    times: Float64Array

    @classmethod
    def from_entries(cls, entries: list[tuple[int, int, float, float]]) -> MatrixPatch:
        rows, columns, values, times = np.array(entries, np.float64).reshape(-1, 4).T
        return cls(rows.astype(np.int32), columns.astype(np.int32), values, times)

    @property
    def has_times(self) -> bool:
        return not np.isnan(self.times).all()

    def transpose(self) -> MatrixPatch:
        """Return the patch of the transposed matrix, which holds no times."""
        return MatrixPatch(self.columns, self.rows, self.values, np.full(len(self.rows), np.nan))


def merge_rows(
    matrix: CSRMatrix, times: Float64Array | None, rows: IndexArray, patch: MatrixPatch
) -> tuple[Int64Array, list[NDArray[Any]]]:
    """Return the lengths of `rows` under `patch`, and their indices, values and times, row by row.

    `rows` ascends and includes every row of `patch`. The times are omitted if there are none.
    """
    offsets, lengths = matrix.get_entry_offsets(rows), matrix.get_row_lengths(rows)
    columns: list[NDArray[Any]] = [matrix.indices[offsets], matrix.values[offsets]]
    if times is not None or patch.has_times:
        columns.append(np.full(len(offsets), np.nan) if times is None else times[offsets])
    # Complex numbers compare lexicographically: by row, then by the column's sort key.
    keys = np.repeat(rows, lengths) + 1j * matrix.column_order.get_keys(columns[0])
    patch_keys = patch.rows + 1j * matrix.column_order.get_keys(patch.columns)
    order = np.argsort(patch_keys)
    positions = keys.searchsorted(patch_keys[order])
    exists = keys.searchsorted(patch_keys[order], side="right") > positions
    is_set = ~np.isnan(patch.values[order])
    np.add.at(lengths, rows.searchsorted(patch.rows[order]), is_set.astype(np.int64) - exists)
    removed = positions[exists]
    insertions = positions[is_set] - removed.searchsorted(positions[is_set])
    new_columns: list[NDArray[Any]] = [patch.columns, patch.values, patch.times]
    return lengths, [
        np.insert(np.delete(column, removed), insertions, new_column[order[is_set]])
        for column, new_column in zip(columns, new_columns, strict=False)
    ]
