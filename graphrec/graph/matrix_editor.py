"""Writing to the rows of one matrix, with one table of bounds for any number of writes."""

import math

from graphrec.graph.csr import CSRMatrix
from graphrec.graph.id_order import IdOrder
from graphrec.graph.row_arena import BoundsTable, MatrixVersion, RowArena


class MatrixEditor:
    """Derives the successor of `version`, which itself never changes.

    `matrix` and `times` show each write at once, so they must not escape before `build`.
    """

    __slots__ = ("_arena", "_entry_count", "_table", "_version", "matrix", "times")
    _arena: RowArena

    def __init__(self, version: MatrixVersion) -> None:
        self._version, self._entry_count = version, version.entry_count
        self.matrix, self.times = version.matrix, version.times
        self._table: BoundsTable | None = None

    def resize(self, row_count: int, column_order: IdOrder) -> None:
        """Append empty rows up to `row_count`, and set `column_order`."""
        matrix = self.matrix
        bounds = matrix.bounds
        if row_count > matrix.row_count:
            if self._table and len(self._table.bounds) < 2 * row_count:
                self._version, self._table = self.build(), None
            bounds = self._reserve(0, row_count).publish(row_count)
            matrix = self.matrix
        self.matrix = CSRMatrix(bounds, matrix.indices, matrix.values, column_order)

    def set_entry(
        self, row: int, column: int, value: float | None, time: float | None = None
    ) -> None:
        """Set (`row`, `column`), or remove it if `value` is None."""
        old, (offset, exists) = self.matrix.get_row_slice(row), self.matrix.find(row, column)
        head_length, tail_length = offset - old.start, old.stop - offset - exists
        length = head_length + (value is not None) + tail_length
        table = self._reserve(length, self.matrix.row_count, time is not None)
        old, start = self.matrix.get_row_slice(row), self._arena.allocate(length)
        middle, end = start + head_length, start + length
        entry = column, value, math.nan if time is None else time
        for buffer, field in zip(self._arena.buffers, entry, strict=False):
            buffer[start:middle] = buffer[old.start : old.start + head_length]
            buffer[end - tail_length : end] = buffer[old.stop - tail_length : old.stop]
            if value is not None:
                buffer[middle] = field  # type: ignore[call-overload]
        self._set_bounds(table, row, start, end)

    def clear_row(self, row: int) -> None:
        self._set_bounds(self._reserve(0, self.matrix.row_count), row, 0, 0)

    def build(self) -> MatrixVersion:
        """Return the edited version. The editor must not be used afterwards."""
        version = self._version
        if self.matrix is version.matrix and self._table is None:
            return version
        journal_length = self._table.journal_length if self._table else version.journal_length
        arena = self._arena if self._table else version.arena
        return MatrixVersion(self.matrix, self.times, self._entry_count, arena, journal_length)

    def _reserve(self, entry_count: int, row_count: int, needs_times: bool = False) -> BoundsTable:
        """Return this edit's table, in an arena with space for `entry_count` more entries."""
        lacks_times = needs_times and self.times is None
        if self._table and self._arena.spare_count >= entry_count and not lacks_times:
            return self._table
        version = self.build()
        arena = version.arena
        if (
            arena is None
            or lacks_times
            or arena.spare_count < entry_count
            or version.journal_length < len(arena.journal)  # It already has a successor.
        ):
            has_times = needs_times or self.times is not None
            version, arena = version.copy_to_new_arena(entry_count, has_times)
        matrix = version.matrix
        table = arena.acquire_table(matrix.bounds, version.journal_length, row_count)
        self._version, self._arena, self._table = version, arena, table
        self.matrix, self.times, *_ = version.publish(
            arena, table.publish(row_count), matrix.column_order
        )
        return table

    def _set_bounds(self, table: BoundsTable, row: int, start: int, end: int) -> None:
        bounds = table.bounds.data
        self._entry_count += (end - start) - (bounds[2 * row + 1] - bounds[2 * row])
        bounds[2 * row], bounds[2 * row + 1] = start, end
        self._arena.journal.append(row)
        table.journal_length += 1
