"""Time columns, as Unix seconds. A time with no zone is UTC."""

import time
from contextlib import suppress

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
lazy import pandas as pd

from graphrec.io.arrow import TEXT, cast_to_text, match_regex
from graphrec.io.inference.layout import TableLayout
from graphrec.io.table import RawTable
from graphrec.io.validation.numbers import cast_to_floats, is_numeric
from graphrec.runtime.dtypes import Float64Array
from graphrec.runtime.limits import MAX_FUTURE_SECONDS, MAX_MAGNITUDE, MIN_TIMESTAMP

_NULL_PATTERN = r"(?i)^\s*(nan?|n/a|nat|null|none|\\N|0000-00-00.*)?\s*$"
_YEAR_LAST_PATTERN = r"^([0-9]{1,2})[-/.]([0-9]{1,2})[-/.]([0-9]{4})\b"
_DATE_PATTERN = r"(?i)^[0-9]{4}-|\b(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)"
_DATE_FORMATS = ("%d %b %Y", "%d %B %Y", "%b %d %Y", "%B %d %Y", "%d-%b-%Y", "%Y-%m-%d")
_CLOCK_FORMATS = ("", " %H:%M:%S", " %H:%M", " %I:%M:%S %p", " %I:%M %p", " %H:%M:%S %z")
_TICKS_PER_SECOND = {"s": 1.0, "ms": 1e3, "us": 1e6, "ns": 1e9}
# As seconds this is the year 5138; as milliseconds, 1973.
_MIN_MILLISECONDS = 1e11
_YEAR_9999_SECONDS = range(253_370_764_800, 253_402_300_801)
_SPREADSHEET_EPOCH_DAYS = 25_569


def parse_times(table: RawTable, role: str) -> Float64Array:
    """Return the time of each code of column `role`, or NaN; reject unreadable times."""
    layout, column = table.layout, table.columns[role]
    cells = column.values
    if pa.types.is_date(cells.type):
        cells = cells.cast(pa.timestamp("ms"))
    if pa.types.is_timestamp(cells.type):
        seconds = _convert_timestamps(cells)
    elif is_numeric(cells):
        seconds = _convert_numbers(layout, role, cast_to_floats(cells))
    else:
        cells = pc.fill_null(cast_to_text(cells), "")
        seconds = _convert_numbers(layout, role, cast_to_floats(cells))
        is_text = np.isnan(seconds)
        is_text[is_text] = ~match_regex(cells.filter(is_text), _NULL_PATTERN)
        if is_text.any():
            dates = _parse_dates(layout, pc.utf8_trim_whitespace(cells.filter(is_text)))
            seconds[is_text] = np.where(np.isnan(dates), np.inf, dates)
    table.reject_values(
        role,
        np.abs(seconds) > MAX_MAGNITUDE,
        lambda code: (
            f"{column.quote_value(code)} is neither a Unix time nor a date like 2024-01-31"
        ),
    )
    if not layout.options.keep_impossible_times:
        remedy = " (--keep-impossible-times accepts it)" * layout.accepts_options
        is_early = seconds < MIN_TIMESTAMP

        def describe_error(code: int) -> str:
            cause = "before 1900" if is_early[code] else "more than a day in the future"
            return f"{column.quote_value(code)} is {cause}{remedy}"

        is_late = seconds > time.time() + MAX_FUTURE_SECONDS
        table.reject_values(role, is_early | is_late, describe_error)
    return seconds


def _convert_timestamps(timestamps: pa.Array) -> Float64Array:
    return cast_to_floats(timestamps.cast(pa.int64())) / _TICKS_PER_SECOND[timestamps.type.unit]


def _convert_numbers(layout: TableLayout, role: str, numbers: Float64Array) -> Float64Array:
    """Convert `numbers` in place from YYYYMMDD, spreadsheet days or sub-second units."""
    is_finite = np.isfinite(numbers)
    if not is_finite.any():
        return numbers
    low, high = numbers[is_finite].min(), numbers[is_finite].max()
    label = layout.describe_column(layout.indices[role])
    is_named_date = "date" in label.casefold() or "day" in label.casefold()
    # `export` writes seconds under the role's name.
    may_be_date = label != repr(role)
    if (may_be_date and 19e6 < low <= high < 21e6) or 19e12 < low <= high < 21e12:
        digits = pa.array(numbers[is_finite].astype(np.int64)).cast(TEXT)
        dates = _parse_format(digits, "%Y%m%d" if high < 21e6 else "%Y%m%d%H%M%S")
        if is_named_date or high > 21e6 or not np.isnan(dates).any():
            numbers[is_finite] = np.where(np.isnan(dates), np.inf, dates)
    elif 20_000 < low <= high < 80_000:
        if is_named_date or (may_be_date and (numbers[is_finite] % 1).any()):
            layout.add_note(f"{label} was read as a spreadsheet's day numbers.")
            return np.round((numbers - _SPREADSHEET_EPOCH_DAYS) * 86_400, 3)
        layout.add_note(f"{label} was read as Unix seconds. If it holds day numbers, call it date.")
    elif high >= _MIN_MILLISECONDS:
        # These are far-future seconds, which must not pass for milliseconds before 2001.
        has_seconds = (
            (numbers > _MIN_MILLISECONDS / 1e3) & (numbers < _MIN_MILLISECONDS / 10)
        ).any()
        if high <= MAX_MAGNITUDE and (
            layout.is_export or has_seconds or int(high) in _YEAR_9999_SECONDS
        ):
            return numbers
        magnitudes = np.abs(numbers) / _MIN_MILLISECONDS
        for power, unit in enumerate(("milliseconds", "microseconds", "nanoseconds")):
            mask = (magnitudes >= 1e3**power) & (magnitudes < 1e3 ** (power + 1))
            if mask.any():
                layout.add_note(f"times such as {numbers[mask][0]:.0f} were read as Unix {unit}.")
                numbers[mask] /= 1e3 ** (power + 1)
    return numbers


def _parse_dates(layout: TableLayout, cells: pa.Array) -> Float64Array:
    for zone in ("UTC", None):
        with suppress(pa.ArrowInvalid):
            return _convert_timestamps(cells.cast(pa.timestamp("us", zone)))
    cells = _move_year_first(layout, cells)
    cells = pc.replace_substring_regex(cells, r"^(\d{4})/(\d+)/", r"\1-\2-")
    cells = pc.replace_substring_regex(cells, r" ?(UTC|GMT)$", "")
    seconds = cast_to_floats(pc.replace_substring(cells, ",", "."))
    is_date = match_regex(cells, _DATE_PATTERN)
    cells = pc.replace_substring(cells, ", ", " ")
    for pattern in ("ISO8601", *(d + clock for clock in _CLOCK_FORMATS for d in _DATE_FORMATS)):
        is_pending = np.isnan(seconds) & is_date
        if not is_pending.any():
            break
        seconds[is_pending] = _parse_format(cells.filter(is_pending), pattern)
    return seconds


def _parse_format(cells: pa.Array, pattern: str) -> Float64Array:
    timestamps = pd.to_datetime(cells.to_pandas(), format=pattern, utc=True, errors="coerce")
    return _convert_timestamps(pa.array(timestamps))


def _move_year_first(layout: TableLayout, cells: pa.Array) -> pa.Array:
    """Rewrite 31/01/2024 and 1/31/2024, if the column or `--columns` determines their order."""
    dates = cells.filter(match_regex(cells, _YEAR_LAST_PATTERN))
    day_first = layout.overrides.day_first
    if day_first is None and len(dates):
        first, second = (
            cast_to_floats(pc.replace_substring_regex(dates, f"(?s){_YEAR_LAST_PATTERN}.*", group))
            for group in (r"\1", r"\2")
        )
        first_is_day, second_is_day = (first > 12).any(), (second > 12).any()
        has_default = match_regex(dates, r"^[0-9]+\.").all() or (first == second).all()
        if first_is_day == second_is_day and (first_is_day or not has_default):
            layout.refuse(
                f"dates such as {dates[np.argmax(first != second)].as_py()[:40]!r} may have the "
                "day or the month first; dates like 2024-01-31 leave no doubt",
                f"Pass {layout.format_option('dates=day-first', 'dates=month-first')}.",
            )
        day_first = not second_is_day
    replacement = r"\3-\2-\1" if day_first else r"\3-\1-\2"
    return pc.replace_substring_regex(cells, _YEAR_LAST_PATTERN, replacement)
