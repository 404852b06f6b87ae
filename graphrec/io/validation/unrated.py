"""Sentinel values that mean "not rated", such as the 0 of Book-Crossing or the 99 of Jester."""

import numpy as np

from graphrec.errors import InputError
from graphrec.io.schema import COUNT_NAMES, PERSONAL_RATING_NAMES, normalize_name
from graphrec.io.table import RawTable
from graphrec.runtime.dtypes import BoolArray, Float64Array, Int64Array

MAX_SCALE_VALUE = 10
HIGH_SENTINELS = (99, 999)
# A 0 next to the scale is a sentinel if it is this frequent, and outnumbers the next value so.
MIN_SPIKE_COUNT, MIN_SPIKE_SHARE, MIN_SPIKE_RATIO = 10, 0.02, 3


def resolve_unrated(table: RawTable, ratings: Float64Array) -> BoolArray:
    """Apply `--unrated`, and return which codes are unrated interactions.

    `ratings` holds the value of each code of the rating column, with NaN for an empty cell.
    Rows to skip are dropped from `table`.
    """
    layout, codes = table.layout, table.columns["rating"].codes
    mode, name = layout.options.unrated, normalize_name(layout.get_name("rating"))
    is_personal = "user" not in layout.indices and layout.owner is not None
    is_unrated = np.isnan(ratings)
    row_counts = np.bincount(codes, minlength=len(ratings))
    is_used = (row_counts > 0) & ~is_unrated
    values, inverse = np.unique(ratings[is_used], return_inverse=True)
    sentinel = None
    if mode != "keep" and len(values) and not (mode == "auto" and layout.is_export):
        sentinel = _detect_sentinel(values, np.bincount(inverse, row_counts[is_used]).astype(int))
        if (
            sentinel is None
            and values[0] <= 0
            and (mode != "auto" or name in PERSONAL_RATING_NAMES)
        ):
            sentinel = values[0]
    if sentinel is not None and mode == "auto" and not is_personal:
        if name not in COUNT_NAMES.split():
            _report_ambiguity(table, sentinel, ratings[codes] == sentinel)
        sentinel = None
    if sentinel is not None:
        is_unrated |= ratings == sentinel
    if row_count := int(row_counts[is_unrated].sum()):
        cause = "empty" if sentinel is None else f"{sentinel:g} or empty"
        outcome = "read as interactions" if mode == "interaction" else "skipped"
        layout.add_note(f"unrated rows (the rating is {cause}) {outcome}: {row_count:,}.")
        if mode != "interaction":
            table.take_rows(~is_unrated[codes])
    return is_unrated


def _detect_sentinel(values: Float64Array, counts: Int64Array) -> float | None:
    """Return the one of the sorted distinct `values` that is not on the scale of the others."""
    if len(values) < 3:
        return None
    lowest, scale = float(values[0]), values[1:]
    if values[-1] in HIGH_SENTINELS and np.abs(values[:-1]).max() <= MAX_SCALE_VALUE:
        return float(values[-1]) if counts[-1] > 1 else None
    if lowest > 0 or scale[0] <= 0 or scale[-1] > MAX_SCALE_VALUE:
        return None
    if lowest < 0:
        return lowest if scale[-1] > -lowest or -lowest > MAX_SCALE_VALUE else None
    has_gap = scale[0] >= 3 and scale[0] > 2 * np.diff(scale).min()
    min_count = max(MIN_SPIKE_COUNT, MIN_SPIKE_SHARE * counts.sum(), MIN_SPIKE_RATIO * counts[1])
    # Counts fall from the lowest value on; ratings rise again.
    has_spike = counts[0] >= min_count and counts[2:].max() > counts[1]
    return lowest if has_gap or has_spike else None


def _report_ambiguity(table: RawTable, sentinel: float, is_sentinel: BoolArray) -> None:
    cause = (
        f"{table.unit} {table.lines[is_sentinel.argmax()]}: the rating {sentinel:g} "
        f"({is_sentinel.sum():,} of {len(is_sentinel):,} rows) lies apart from the other ratings, "
        "and may mean 'not rated'"
    )
    if not table.layout.accepts_options:
        table.layout.add_note(f"{cause}. It was read as a rating.")
        return
    raise InputError(
        f"{table.layout.source}, {cause}.\nPass --unrated skip to drop those rows, "
        "--unrated interaction to read them as rows without a rating (which count as 1), "
        f"or --unrated keep if {sentinel:g} is a real rating."
    )
