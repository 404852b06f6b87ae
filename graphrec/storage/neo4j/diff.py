"""The difference between the edges in a load and the stored edges."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from graphrec.graph.csr import CSRMatrix
from graphrec.io.deduplication import encode_pairs
from graphrec.runtime.dtypes import BoolArray, Float64Array, IndexArray, Int64Array

DEFAULT_VALUE = 1.0


class EdgeRows(NamedTuple):
    """Ratings or links, sorted by (source, target). NaN marks a value or time that a row lacks."""

    sources: IndexArray
    targets: IndexArray
    values: Float64Array
    times: Float64Array
    # As `Dataset.private_flags`.
    private_flags: NDArray[np.int8]

    @property
    def row_count(self) -> int:
        return len(self.sources)

    def select_rows(self, selection: BoolArray | Int64Array) -> EdgeRows:
        return EdgeRows(
            self.sources[selection],
            self.targets[selection],
            self.values[selection],
            self.times[selection],
            self.private_flags[selection],
        )

    def fill_values(self) -> Float64Array:
        """Return the values of these rows as new edges, with the default where one is missing."""
        return np.where(np.isnan(self.values), DEFAULT_VALUE, self.values)


def search_keys(sorted_keys: Int64Array, keys: Int64Array) -> Int64Array:
    """Return the position of each of `keys` in `sorted_keys`, or -1."""
    if not len(sorted_keys):
        return np.full(len(keys), -1)
    positions = sorted_keys.searchsorted(keys).clip(max=len(sorted_keys) - 1)
    return np.where(sorted_keys[positions] == keys, positions, -1)


def diff_edges(
    rows: EdgeRows,
    stored: CSRMatrix,
    stored_times: Float64Array | None,
    source_map: IndexArray,
    target_map: IndexArray,
) -> tuple[BoolArray, BoolArray]:
    """Return a mask of the new or different `rows`, and one of the `stored` entries with no row.

    `source_map` and `target_map` translate indices in `rows` to indices in `stored`, or to -1.
    """
    sources, targets = source_map[rows.sources], target_map[rows.targets]
    keys = np.where((sources >= 0) & (targets >= 0), encode_pairs(sources, targets), -1)
    positions = search_keys(encode_pairs(stored.get_entry_rows(), stored.indices), keys)
    is_stored = positions >= 0
    entries, values, times = positions[is_stored], rows.values[is_stored], rows.times[is_stored]
    entry_times = np.nan if stored_times is None else stored_times[entries]
    is_changed = ~is_stored
    is_changed[is_stored] = (~np.isnan(values) & (values != stored.values[entries])) | (
        ~np.isnan(times) & (times != entry_times)
    )
    is_absent = np.ones(len(stored.values), np.bool_)
    is_absent[entries] = False
    return is_changed, is_absent
