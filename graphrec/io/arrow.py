"""Conversions between Arrow, numpy and Python values."""

import datetime
import decimal
import json
import secrets
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
lazy import pandas as pd

from graphrec.runtime.dtypes import BoolArray

TEXT = pa.large_string()
# In a text column, a cell with this prefix holds the JSON of a list, an object or a boolean.
# It is random, so that no input text can be mistaken for one.
JSON_TAG = f"\0{secrets.token_hex(8)}"
# In a text column, a cell with this prefix stands for an unreadable one, and holds the cause.
ERROR_TAG = f"\1{JSON_TAG[1:]}"
_STRUCTURED_TYPES = (list, tuple, set, frozenset, np.ndarray, dict, bool, np.bool_)


@contextmanager
def use_system_allocator() -> Iterator[None]:
    """Make Arrow allocate with malloc, so that numpy can reuse the memory that it frees."""
    previous_pool = pa.default_memory_pool()
    pa.set_memory_pool(pa.system_memory_pool())
    try:
        yield
    finally:
        release_free_memory()
        pa.set_memory_pool(previous_pool)


def release_free_memory() -> None:
    pa.default_memory_pool().release_unused()


def to_mask(array: pa.Array) -> BoolArray:
    """Convert a boolean Arrow array to numpy, with False for null."""
    return np.asarray(pc.fill_null(array, False).to_numpy(zero_copy_only=False))


def match_regex(cells: pa.Array, pattern: str) -> BoolArray:
    return to_mask(pc.match_substring_regex(cells, pattern))


def decode_dictionary(array: pa.Array | pa.ChunkedArray) -> pa.Array:
    """Return `array` in one chunk, without dictionary encoding."""
    if pa.types.is_dictionary(array.type):
        value_type = array.type.value_type
        array = array.cast(TEXT if pa.types.is_string(value_type) else value_type)
    return array.combine_chunks() if isinstance(array, pa.ChunkedArray) else array


def decode_table(table: pa.Table) -> pa.Table:
    return pa.table([decode_dictionary(column) for column in table.columns], table.column_names)


def format_value(value: Any) -> str | None:
    """Return a Python value as a file would spell it. A structured value gets `JSON_TAG`."""
    if isinstance(value, _STRUCTURED_TYPES):
        return JSON_TAG + json.dumps(_convert_to_json(value))
    if isinstance(value, bytes | memoryview):
        value = bytes(value).decode(errors="surrogateescape")
    if isinstance(value, str):
        try:
            value.encode()
        except UnicodeEncodeError:
            return f"{ERROR_TAG}is not valid Unicode text"
        return value
    if value is None or pd.isna(value):
        return None
    is_fractional_type = isinstance(value, float | np.floating | decimal.Decimal)
    limit = 1e38 if isinstance(value, decimal.Decimal) else 2**53
    if is_fractional_type and abs(float(value)) < limit and value == int(value):
        return str(int(value))
    return value.isoformat() if isinstance(value, datetime.date) else str(value)


def _convert_to_json(value: Any) -> Any:
    if isinstance(value, bool | np.bool_):
        return bool(value)
    if isinstance(value, dict):
        return {str(key): _convert_to_json(member) for key, member in value.items()}
    if isinstance(value, _STRUCTURED_TYPES):
        return [_convert_to_json(element) for element in value]  # type: ignore[union-attr]
    return format_value(value)


def convert_to_arrow(values: Any) -> pa.Array:
    """Convert a list or Series: typed if its values have one scalar type, otherwise as text."""
    is_typed = getattr(values, "dtype", np.dtype(object)) != np.dtype(object)
    with suppress(pa.ArrowException, OverflowError, TypeError, UnicodeError):
        if is_typed or pd.api.types.infer_dtype(values) in ("string", "integer", "floating"):
            return decode_dictionary(pa.array(values, from_pandas=True))
    return pa.array([format_value(value) for value in values], TEXT)


def cast_to_text(array: pa.Array) -> pa.Array:
    """Return `array` as `format_value` would spell its values."""
    if array.type in (pa.string(), TEXT) or pa.types.is_integer(array.type):
        return array.cast(TEXT)
    if pa.types.is_floating(array.type):
        with suppress(pa.ArrowInvalid):
            return array.cast(pa.float64()).cast(pa.int64()).cast(TEXT)
    return pa.array([format_value(value) for value in array.to_pylist()], TEXT)
