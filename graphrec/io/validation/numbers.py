"""Rating and weight columns."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from graphrec.io.arrow import JSON_TAG, cast_to_text, match_regex
from graphrec.io.table import RawTable
from graphrec.runtime.dtypes import BoolArray, Float64Array
from graphrec.runtime.limits import MAX_MAGNITUDE

_NUMBER_PATTERN = r"^[-+]?([0-9]+\.?[0-9]*|\.[0-9]+)([eE][-+]?[0-9]+)?$"
_DECIMAL_COMMA_PATTERN = r"^\s*[-+]?[0-9]*,[0-9]+([eE][-+]?[0-9]+)?\s*$"
_THOUSANDS_PATTERN = r"^[-+]?[1-9][0-9]{0,2}[.,][0-9]{3}$"


def is_numeric(cells: pa.Array) -> bool:
    return bool(pa.types.is_integer(cells.type) or pa.types.is_floating(cells.type))


def cast_to_floats(cells: pa.Array) -> Float64Array:
    """Return `cells` as a new array, with NaN where a cell is not a number."""
    try:
        numbers = cells.cast(pa.float64(), safe=False)
    except pa.ArrowException:
        cells = pc.replace_substring(pc.utf8_trim_whitespace(cells), "\N{MINUS SIGN}", "-")
        numbers = pc.if_else(match_regex(cells, _NUMBER_PATTERN), cells, None).cast(pa.float64())
    return np.array(numbers.to_numpy(zero_copy_only=False))


def parse_numbers(table: RawTable, role: str, allows_missing: bool = False) -> Float64Array:
    """Return the number for each code of column `role`, and reject the rows that have none.

    With `allows_missing`, an empty cell gives NaN and its row is not rejected.
    """
    column = table.columns[role]
    cells = column.values
    if is_numeric(cells):
        numbers = cast_to_floats(cells)
        is_missing: BoolArray = np.asarray(cells.is_null())
    else:
        cells = pc.fill_null(pc.replace_substring(cast_to_text(cells), JSON_TAG, ""), "")
        is_missing = match_regex(cells, r"^\s*$")
        if (is_missing | match_regex(cells, r"(?i)^(true|false)$")).all():
            numbers = np.where(is_missing, np.nan, match_regex(cells, "^[tT]"))
        else:
            numbers = cast_to_floats(_replace_decimal_commas(table, role, cells))

    def describe_error(code: int) -> str:
        if is_missing[code]:
            return "is missing"
        if np.isfinite(numbers[code]):
            return f"{column.quote_value(code)} is past the limit of ±{MAX_MAGNITUDE:g}"
        return f"{column.quote_value(code)} is not a finite number"

    is_invalid = ~(np.abs(numbers) <= MAX_MAGNITUDE)
    table.reject_values(role, is_invalid & ~(is_missing & allows_missing), describe_error)
    return numbers


def _replace_decimal_commas(table: RawTable, role: str, cells: pa.Array) -> pa.Array:
    """Reject `1,234` unless another cell, such as `4,5`, shows that its mark is a decimal mark."""
    has_comma = match_regex(cells, _DECIMAL_COMMA_PATTERN)
    if not has_comma.any() and table.layout.separator != ";":
        return cells
    is_ambiguous = match_regex(cells, _THOUSANDS_PATTERN)
    for has_mark in (has_comma, match_regex(cells, r"\.")):
        if (has_mark & ~is_ambiguous).any():
            is_ambiguous &= ~has_mark
    table.reject_values(
        role,
        is_ambiguous,
        lambda code: (
            f"{table.columns[role].quote_value(code)} may hold a decimal mark or a thousands mark "
            "(write 1234, or 1.2340)"
        ),
    )
    return pc.replace_substring(cells, ",", ".")
