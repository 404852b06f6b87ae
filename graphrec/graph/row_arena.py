"""Storage that lets a write replace one row of a matrix while readers keep earlier versions.

Entries live in an append-only arena: the compact matrix first, then a new copy of each changed
row. A version is only a table of row bounds. Tables are recycled: one that no reader holds is
brought up to date from a journal of changed rows, so a write never copies a whole table.
Readers take no lock; calls that create versions must be serialized.
"""

import math
import weakref
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from graphrec.graph.csr import CSRMatrix
from graphrec.graph.id_order import IdOrder
from graphrec.graph.patches import MatrixPatch, merge_rows
from graphrec.runtime.dtypes import Float64Array, IndexArray, Int64Array

_SPARE_ROWS = 4_096
_MAX_IDLE_TABLES = 4


def get_arena_capacity(entry_count: int) -> int:
    """Return the number of entries to reserve. Untouched pages take no memory."""
    spare_count = min(max(2 * entry_count, 1 << 20), 64 * entry_count + 4_096)
    return min(entry_count + spare_count, 2**31 - 1)


@dataclass(eq=False)
class BoundsTable:
    bounds: IndexArray
    # The journal length that `bounds` reflects, and the overlay or branch rows on top of that.
    journal_length: int
    overlay_rows: IndexArray | None = None
    # The part of the arena that holds this table's overlay row.
    overlay_entries: range = range(0)
    reader: weakref.ref[IndexArray] | None = None

    @property
    def is_idle(self) -> bool:
        return self.reader is None or self.reader() is None

    def publish(self, row_count: int) -> IndexArray:
        """Return a read-only view. The table is in use until it and all its slices are freed."""
        view = np.frombuffer(self.bounds.data.toreadonly(), np.int32)
        self.reader = weakref.ref(view)
        return view[: 2 * row_count]


class RowArena:
    """`columns` are writable arrays of equal length: indices, values and optionally times."""

    def __init__(self, columns: Sequence[NDArray[Any]], used_count: int) -> None:
        self.columns = columns
        self.views = [np.frombuffer(column.data.toreadonly(), column.dtype) for column in columns]
        # Short slices of a memoryview are copied several times faster than those of an array.
        self.buffers = [column.data for column in columns]
        self.initial_count = self.used_count = used_count
        self.journal: list[int] = []
        self._tables: list[BoundsTable] = []

    @property
    def spare_count(self) -> int:
        return len(self.columns[0]) - self.used_count

    @property
    def fill_ratio(self) -> float:
        """The share of the space after the compact matrix that has been used."""
        written_count = self.used_count - self.initial_count
        return written_count / max(written_count + self.spare_count, 1)

    def allocate(self, entry_count: int) -> int:
        self.used_count += entry_count
        return self.used_count - entry_count

    def acquire_table(self, bounds: IndexArray, journal_length: int, row_count: int) -> BoundsTable:
        """Return an idle table equal to `bounds`, the version at `journal_length`, then zeros."""
        table, distance, idle_count = None, math.inf, 0
        for candidate in tuple(self._tables):
            if not candidate.is_idle:
                continue
            if (idle_count := idle_count + 1) > _MAX_IDLE_TABLES:
                self._tables.remove(candidate)
            elif abs(candidate.journal_length - journal_length) < distance:
                table, distance = candidate, abs(candidate.journal_length - journal_length)
        if table is None:
            table = BoundsTable(np.empty(0, np.int32), journal_length)
            self._tables.append(table)
        first, last = sorted((table.journal_length, journal_length))
        # Replaying one row costs about as much as copying 1,024 bounds.
        if len(table.bounds) < 2 * row_count:
            table.bounds = np.zeros(2 * (row_count + _SPARE_ROWS + row_count // 8), np.int32)
            table.bounds[: len(bounds)] = bounds
        elif last - first > 16 + len(bounds) // 1_024:
            table.bounds[: len(bounds)], table.bounds[len(bounds) :] = bounds, 0
        else:
            overlay = () if table.overlay_rows is None else table.overlay_rows.tolist()
            source, target = bounds.data, table.bounds.data
            for row in (*self.journal[first:last], *overlay):
                exists = 2 * row < len(source)
                target[2 * row] = source[2 * row] if exists else 0
                target[2 * row + 1] = source[2 * row + 1] if exists else 0
        table.journal_length, table.overlay_rows = journal_length, None
        return table


class MatrixVersion(NamedTuple):
    """One immutable version of a matrix. `arena` is None until it is first written to."""

    matrix: CSRMatrix
    times: Float64Array | None
    entry_count: int
    arena: RowArena | None = None
    journal_length: int = 0

    def overlay_row(self, columns: IndexArray, values: Float64Array) -> MatrixVersion:
        """Return this matrix with one more row, whose storage is reused once it is freed.

        `columns` must be in key order. The result must not be written to.
        """
        version, arena = self.reserve(2 * len(columns))
        matrix, row = version.matrix, version.matrix.row_count
        table = arena.acquire_table(matrix.bounds, version.journal_length, row + 1)
        if len(table.overlay_entries) < len(columns):
            start = arena.allocate(2 * len(columns))
            table.overlay_entries = range(start, start + 2 * len(columns))
        start = table.overlay_entries.start
        for array, field in zip(arena.columns, (columns, values, np.nan), strict=False):
            array[start : start + len(columns)] = field
        table.bounds[2 * row], table.bounds[2 * row + 1] = start, start + len(columns)
        table.overlay_rows = np.array([row], np.int32)
        return version.publish(arena, table.publish(row + 1), matrix.column_order)

    def create_branch(self, patch: MatrixPatch) -> tuple[MatrixVersion, MatrixVersion]:
        """Return this version, moved to another arena if necessary, and a branch with `patch`.

        Later versions never see the branch. Its entries are not reused, so that the bounds of a row
        still identify its content.
        """
        if not len(patch.rows):
            return self, self
        rows = np.unique(patch.rows)
        lengths, columns = merge_rows(self.matrix, self.times, rows, patch)
        entry_count = len(columns[0])
        if patch.has_times and self.times is None:
            version, arena = self.copy_to_new_arena(entry_count, has_times=True)
        else:
            version, arena = self.reserve(entry_count)
        matrix, start = version.matrix, arena.allocate(entry_count)
        for array, column in zip(arena.columns, columns, strict=True):
            array[start : start + entry_count] = column
        table = arena.acquire_table(matrix.bounds, version.journal_length, matrix.row_count)
        ends = start + np.cumsum(lengths)
        table.bounds[2 * rows], table.bounds[2 * rows + 1] = ends - lengths, ends
        table.overlay_rows = rows
        branch = version.publish(arena, table.publish(matrix.row_count), matrix.column_order)
        added_count = entry_count - int(matrix.get_row_lengths(rows).sum())
        # With no arena, a write to the branch copies it.
        return version, MatrixVersion(branch.matrix, branch.times, self.entry_count + added_count)

    def copy_with_patch(self, patch: MatrixPatch) -> MatrixVersion:
        """Return this matrix with `patch`, in a new arena whose rows are adjacent."""
        rows = np.arange(self.matrix.row_count, dtype=np.int32)
        return self._create_arena(*merge_rows(self.matrix, self.times, rows, patch), 0)[0]

    def reserve(self, entry_count: int) -> tuple[MatrixVersion, RowArena]:
        """Return this version in an arena with space for `entry_count`, copying it if necessary."""
        if self.arena is not None and self.arena.spare_count >= entry_count:
            return self, self.arena
        return self.copy_to_new_arena(entry_count, self.times is not None)

    def copy_to_new_arena(
        self, extra_count: int, has_times: bool
    ) -> tuple[MatrixVersion, RowArena]:
        """Return this version in a new arena, with space for `extra_count` more entries."""
        matrix = self.matrix
        offsets = matrix.get_entry_offsets(np.arange(matrix.row_count, dtype=np.int32))
        sources: list[Any] = [matrix.indices[offsets], matrix.values[offsets]]
        if has_times:
            sources.append(np.float64(np.nan) if self.times is None else self.times[offsets])
        return self._create_arena(matrix.get_row_lengths(), sources, extra_count)

    def _create_arena(
        self, lengths: Int64Array, sources: list[Any], extra_count: int
    ) -> tuple[MatrixVersion, RowArena]:
        """Return a version with rows of `lengths`, filled from the entry columns `sources`."""
        entry_count = len(sources[0])
        capacity = get_arena_capacity(entry_count + extra_count)
        arena = RowArena([np.empty(capacity, source.dtype) for source in sources], entry_count)
        for array, source in zip(arena.columns, sources, strict=True):
            array[:entry_count] = source
        ends = np.cumsum(lengths)
        bounds = np.column_stack((ends - lengths, ends)).astype(np.int32).ravel()
        bounds.flags.writeable = False
        version = self._replace(entry_count=entry_count, arena=arena, journal_length=0)
        return version.publish(arena, bounds, self.matrix.column_order), arena

    def publish(self, arena: RowArena, bounds: IndexArray, order: IdOrder) -> MatrixVersion:
        """Return this version with the rows of `arena` that `bounds` delimits."""
        indices, values, *times = arena.views
        matrix = CSRMatrix(bounds, indices, values, order)
        return MatrixVersion(
            matrix, times[0] if times else None, self.entry_count, arena, self.journal_length
        )
