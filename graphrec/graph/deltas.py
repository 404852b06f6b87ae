"""What a graph version knows about the writes that led to it."""

import math
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from graphrec.graph.row_arena import MatrixVersion
from graphrec.runtime.dtypes import Float64Array, Int64Array


class EdgeChange(NamedTuple):
    """One rating or trust link that was set or removed. NaN stands for an absent value or time."""

    is_rating: bool
    source: int
    target: int
    old_value: float
    new_value: float
    old_time: float
    new_time: float


class RatingHistogram(NamedTuple):
    """The distinct rating `values` in ascending order, and their positive `counts`."""

    values: Float64Array
    counts: Int64Array

    def replace_values(self, pairs: Iterable[tuple[float, float]]) -> RatingHistogram:
        """Return the histogram after each (old, new) of `pairs`, where NaN is no rating."""
        increments: dict[float, int] = defaultdict(int)
        for pair in pairs:
            for value, step in zip(pair, (-1, 1), strict=True):
                if not math.isnan(value):
                    increments[value] += step
        values, counts, added = self.values, self.counts.copy(), []
        for value, increment in increments.items():
            index = bisect_left(values.data, value)
            if index < len(values) and values.item(index) == value:
                counts[index] += increment
            else:
                added.append((value, index, increment))
        if added:
            added_values, indices, added_counts = zip(*sorted(added), strict=True)
            values = np.insert(values, indices, added_values)
            counts = np.insert(counts, indices, added_counts)
        if min(increments.values(), default=1) <= 0:
            values, counts = values[counts > 0], counts[counts > 0]
        return RatingHistogram(values, counts) if increments else self


@dataclass(eq=False)
class History:
    """The append-only record of a chain of versions that starts at a compact graph."""

    changes: list[EdgeChange] = field(default_factory=list)
    # The (user, item) pairs whose privacy or events changed.
    annotated_pairs: list[tuple[int, int]] = field(default_factory=list)
    latest_version: int = 0


@dataclass(eq=False)
class DeltaState:
    """The writable form of one graph version, which the first `change_count` changes led to.

    `matrices` is keyed by the field names of `Adjacency`.
    """

    matrices: dict[str, MatrixVersion]
    history: History = field(default_factory=History)
    version: int = 0
    change_count: int = 0
    annotated_count: int = 0
    # For a branch, which is outside every chain: the version under it, and how it differs.
    branch_origin: tuple[DeltaState, list[EdgeChange]] | None = None

    def descends_from(self, earlier: DeltaState) -> bool:
        if self.history is earlier.history:
            return self.version >= earlier.version
        return self.branch_origin is not None and self.branch_origin[0].descends_from(earlier)

    def get_changes(self, earlier: DeltaState) -> list[EdgeChange]:
        """Return the changes since `earlier`, from which this version must descend."""
        if self.branch_origin is not None and self.history is not earlier.history:
            origin, changes = self.branch_origin
            return origin.get_changes(earlier) + changes
        return self.history.changes[earlier.change_count : self.change_count]

    def get_annotated_pairs(self, earlier: DeltaState) -> list[tuple[int, int]]:
        """Return the pairs annotated since `earlier`, an earlier version of the same history."""
        return self.history.annotated_pairs[earlier.annotated_count : self.annotated_count]

    def extend(
        self,
        matrices: dict[str, MatrixVersion],
        changes: list[EdgeChange],
        annotated_pairs: list[tuple[int, int]],
    ) -> DeltaState:
        """Return the next version. If this one already has a successor, it starts a new history."""
        history = self.history if self.version == self.history.latest_version else History()
        history.changes += changes
        history.annotated_pairs += annotated_pairs
        history.latest_version += 1
        counts = len(history.changes), len(history.annotated_pairs)
        return DeltaState(matrices, history, history.latest_version, *counts)

    @property
    def fill_ratio(self) -> float:
        """The used share of the fullest arena. At 1, a write must copy the matrix."""
        arenas = [version.arena for version in self.matrices.values()]
        return max((arena.fill_ratio for arena in arenas if arena), default=0.0)
