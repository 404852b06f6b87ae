"""Sources whose columns have names and types: DataFrames, Parquet and JSON."""

import ast
import json
import re
from collections.abc import Iterable, Sequence
from contextlib import suppress
from itertools import batched
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
lazy import pandas as pd
lazy import pyarrow.parquet as pq

from graphrec.errors import InputError
from graphrec.io.arrow import JSON_TAG, convert_to_arrow, format_value
from graphrec.io.inference.layout import TableLayout
from graphrec.io.inference.roles import assign_roles
from graphrec.io.inference.sampling import SAMPLE_ROW_COUNT, Row
from graphrec.io.readers.content import check_line_lengths, check_size
from graphrec.io.report import BadRow
from graphrec.io.table import RawTable
from graphrec.io.validation.structured import PARSE_ERRORS

_JSON_BATCH_LINES = 20_000
_NO_RECORD = re.compile(rb"\s*(#|//|```|$)")


def assign_typed_columns(
    layout: TableLayout, names: list[str] | None, columns: Iterable[Sequence[Any]]
) -> None:
    """Assign roles from the column `names` and the first Python values of each of `columns`."""
    rows = zip(*(column[:SAMPLE_ROW_COUNT] for column in columns), strict=True)
    sample = [
        Row(number, [(format_value(value) or "").removeprefix(JSON_TAG) for value in row])
        for number, row in enumerate(rows, 1)
    ]
    assign_roles(layout, names, sample)


def read_frame(frame: pd.DataFrame, layout: TableLayout) -> RawTable:
    if not isinstance(frame, pd.DataFrame):
        raise InputError(
            f"The {layout.schema.name} must be a DataFrame; got a {type(frame).__name__}."
        )
    if levels := [n for n in frame.index.names if n is not None and n not in frame.columns]:
        frame = frame.reset_index(levels)
    has_names = any(isinstance(name, str) for name in frame.columns)
    if has_names or len(frame):
        sample = [column.tolist() for _, column in frame.head(SAMPLE_ROW_COUNT).items()]
        assign_typed_columns(layout, list(map(str, frame.columns)) if has_names else None, sample)
    arrays = {role: convert_to_arrow(frame.iloc[:, i]) for role, i in layout.indices.items()}
    return RawTable(layout, arrays, np.arange(len(frame)), unit="row at position")


def read_parquet(content: bytes, layout: TableLayout) -> RawTable:
    layout.format = "Parquet"
    try:
        metadata = pq.read_metadata(pa.BufferReader(content))
        groups = map(metadata.row_group, range(metadata.num_row_groups))
        size = sum(group.total_byte_size for group in groups) + 8 * metadata.num_rows
        check_size(layout.source, size, len(content))
        names = metadata.schema.to_arrow_schema().names
        leaf_paths = [column.path for column in metadata.schema]
        # As dictionaries, so that a long value repeated in every row is measured, not expanded.
        file = pq.ParquetFile(pa.BufferReader(content), read_dictionary=leaf_paths)
        head = next(file.iter_batches(SAMPLE_ROW_COUNT), None)
        assign_typed_columns(layout, names, [c.to_pylist() for c in head.columns] if head else [])
        table = file.read([names[index] for index in layout.indices.values()])
    except (pa.ArrowException, OSError) as error:
        raise InputError(
            f"{layout.source} is a damaged or truncated Parquet file ({error}). Write it again."
        ) from None
    arrays = {role: table[names[index]] for role, index in layout.indices.items()}
    check_size(layout.source, sum(map(_get_decoded_size, arrays.values())), len(content))
    return RawTable(layout, arrays, np.arange(1, metadata.num_rows + 1), "row")


def _get_decoded_size(column: pa.ChunkedArray) -> int:
    if not pa.types.is_dictionary(column.type) or column.type.value_type != pa.string():
        return int(column.nbytes)
    sizes = (pc.binary_length(chunk.dictionary).take(chunk.indices) for chunk in column.chunks)
    return sum(pc.sum(size).as_py() or 0 for size in sizes)


def read_json_lines(content: bytes, layout: TableLayout) -> RawTable:
    """Use Python's parser, since Arrow's rounds 20-digit ids and refuses mixed types."""
    layout.format = "JSON Lines"
    check_line_lengths(content, layout.source)
    lines = (
        (number, line)
        for number, line in enumerate(content.splitlines(), 1)
        if line.startswith(b"{") or not _NO_RECORD.match(line)
    )
    batches = (
        list(zip([number for number, _ in batch], _parse_lines([t for _, t in batch]), strict=True))
        for batch in batched(lines, _JSON_BATCH_LINES, strict=False)
    )
    return _read_records(batches, layout, "line")


def read_json_array(content: bytes, layout: TableLayout) -> RawTable:
    layout.format = "JSON"
    try:
        records = json.loads(content)
    except PARSE_ERRORS as error:
        raise InputError(
            f"{layout.source}, line {getattr(error, 'lineno', 1)}: not valid JSON "
            f"({getattr(error, 'msg', error)}). Write one JSON object a line."
        ) from None
    return _read_records([list(enumerate(records, 1))], layout, "record")


def _parse_lines(lines: list[bytes]) -> list[Any]:
    """Return the value of each line, as JSON or as a Python literal, or None if it is neither."""
    with suppress(*PARSE_ERRORS):
        values: list[Any] = json.loads(b"[%b]" % b",\n".join(lines))
        if len(values) == len(lines):
            return values
    if len(lines) > 1:
        return [_parse_lines([line])[0] for line in lines]
    with suppress(*PARSE_ERRORS):
        return [ast.literal_eval(lines[0].decode().strip())]
    return [None]


def _read_records(
    batches: Iterable[list[tuple[int, Any]]], layout: TableLayout, unit: str
) -> RawTable:
    """Build a table from `batches` of (number, record). A record that is no dict is a bad row."""
    columns: dict[Any, list[Any]] = {}
    numbers: list[int] = []
    bad_rows = []
    for batch in batches:
        records = [record for _, record in batch if isinstance(record, dict)]
        # The keys of the first records, and any later key that could have a role.
        first_keys = [] if numbers else [key for r in records[:SAMPLE_ROW_COUNT] for key in r]
        later_keys = [
            key
            for key in sorted(set().union(*records) - columns.keys(), key=str)
            if layout.schema.find_role(str(key)) or key in layout.overrides.columns.values()
        ]
        for key in [*list(dict.fromkeys(first_keys))[:SAMPLE_ROW_COUNT], *later_keys]:
            columns.setdefault(key, [None] * len(numbers))
        for key, values in columns.items():
            values += [record.get(key) for record in records]
        for number, record in batch:
            if isinstance(record, dict):
                numbers.append(number)
            else:
                bad_rows.append(BadRow(number, "it is not one valid JSON object"))
    value_lists = list(columns.values())
    assign_typed_columns(layout, list(map(str, columns)), value_lists)
    arrays = {role: convert_to_arrow(value_lists[i]) for role, i in layout.indices.items()}
    table = RawTable(layout, arrays, np.array(numbers, np.int64), unit)
    table.add_unparsed_rows(bad_rows)
    return table
