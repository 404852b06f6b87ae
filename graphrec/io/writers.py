"""Table writers: streamed, atomic, and safe to open in a spreadsheet."""

import bz2
import gzip
import io
import json
import lzma
import os
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, nullcontext
from functools import partial
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
lazy import openpyxl
lazy import pandas as pd
lazy import pyarrow.parquet as pq
lazy from openpyxl.cell import WriteOnlyCell
lazy from openpyxl.utils.exceptions import IllegalCharacterError

from graphrec.errors import InputError, LimitError
from graphrec.io.arrow import (
    JSON_TAG,
    TEXT,
    cast_to_text,
    convert_to_arrow,
    decode_table,
    match_regex,
)
from graphrec.io.formulas import escape_formulas
from graphrec.runtime.atomic import open_atomic

type Writer = Callable[[BinaryIO, Iterable[pa.Table], pa.Schema], None]

MAX_WORKSHEET_ROWS = 1 << 20
_CSV_BATCH_ROWS = 100_000
# Text that graphrec's reader or a spreadsheet would otherwise split, trim or take for a comment.
_NEEDS_QUOTES = r'[,;"\t\r\n]|^( |#|%|//|```)| $'
_COMPRESSORS: dict[str, Callable[[BinaryIO], Any]] = {
    ".gz": lambda stream: gzip.GzipFile("", "wb", 6, stream, mtime=0),
    ".bz2": partial(bz2.BZ2File, mode="wb"),
    ".xz": partial(lzma.LZMAFile, mode="wb", preset=1),
}


def write_table(
    path: str | os.PathLike[str], tables: Iterable[pa.Table], schema: pa.Schema
) -> None:
    """Write `tables` in the format that the suffix of `path` names. `path` is opened first."""
    path = Path(path)
    compressor = _COMPRESSORS.get(path.suffix.lower())
    suffix = Path(path.stem if compressor else path.name).suffix.lower()
    with open_output(path) as file, (compressor or nullcontext)(file) as stream:
        _WRITERS.get(suffix, write_csv)(stream, (t.select(schema.names) for t in tables), schema)


@contextmanager
def open_output(path: Path) -> Iterator[BinaryIO]:
    """Open `path` for an atomic write, and raise InputError if that fails."""
    try:
        if path.is_dir():
            raise InputError(f"{path} is a directory. Name a file to write.")
        # A device or a pipe cannot be replaced, and a symlink keeps its target.
        is_special = path.exists() and not path.is_file()
        with path.open("wb") if is_special else open_atomic(path.resolve()) as stream:
            yield stream
    except BrokenPipeError:
        raise
    except OSError as error:
        raise InputError(
            f"Cannot write {path}: {error.strerror or error}. "
            "Check that its directory exists, is writable and has free space."
        ) from error


def format_csv(frame: pd.DataFrame) -> str:
    """Return `frame` as `write_table` would write it to a CSV file."""
    names = [str(name) for name in frame.columns]
    table = pa.table([convert_to_arrow(column) for _, column in frame.items()], names=names)
    stream = io.BytesIO()
    write_csv(stream, [table], table.schema)
    return stream.getvalue().decode()


def write_csv(
    stream: BinaryIO, tables: Iterable[pa.Table], schema: pa.Schema, separator: str = ","
) -> None:
    """Write `tables` with minimal quoting. Arrow's own CSV writer quotes all text or none."""
    header = separator.join(_format_csv_cells(pa.array(schema.names, TEXT)).to_pylist())
    stream.write(f"{header}\n".encode())
    dictionaries: dict[int, tuple[pa.Array, pa.Array]] = {}

    def format_column(index: int, column: pa.Array) -> pa.Array:
        if not pa.types.is_dictionary(column.type):
            return _format_csv_cells(column)
        if index not in dictionaries or not dictionaries[index][0].equals(column.dictionary):
            dictionaries[index] = column.dictionary, _format_csv_cells(column.dictionary)
        return dictionaries[index][1].take(column.indices)

    delimiter, newline, empty = (pa.scalar(text, TEXT) for text in (separator, "\n", ""))
    for table in tables:
        for batch in table.to_batches(_CSV_BATCH_ROWS):
            if not batch.num_rows or not batch.num_columns:
                continue
            *columns, last = (format_column(*column) for column in enumerate(batch.columns))
            last = pc.binary_join_element_wise(last, newline, empty, null_handling="replace")
            rows = pc.binary_join_element_wise(*columns, last, delimiter, null_handling="replace")
            offsets = np.frombuffer(rows.buffers()[1], np.int64, len(rows) + 1)
            stream.write(rows.buffers()[2][offsets[0] : offsets[-1]])


def _format_csv_cells(column: pa.Array) -> pa.Array:
    if pa.types.is_floating(column.type):
        return pc.if_else(pc.is_nan(column), None, column).cast(TEXT)
    if pa.types.is_integer(column.type):
        return column.cast(TEXT)
    cells = cast_to_text(column) if pa.types.is_nested(column.type) else column.cast(TEXT)
    cells = escape_formulas(pc.replace_substring(cells, JSON_TAG, ""))
    needs_quotes = match_regex(cells, _NEEDS_QUOTES)
    if not needs_quotes.any():
        return cells
    quote, empty = pa.scalar('"', TEXT), pa.scalar("", TEXT)
    doubled = pc.replace_substring(cells, '"', '""')
    return pc.if_else(
        needs_quotes, pc.binary_join_element_wise(quote, doubled, quote, empty), cells
    )


def _write_parquet(stream: BinaryIO, tables: Iterable[pa.Table], schema: pa.Schema) -> None:
    # Left encoded, every row group would repeat its whole dictionary, and read back as categories.
    decoded_schema = pa.schema(
        field.with_type(field.type.value_type) if pa.types.is_dictionary(field.type) else field
        for field in schema
    )
    with pq.ParquetWriter(stream, decoded_schema) as writer:
        for table in tables:
            writer.write_table(table.cast(decoded_schema))


def _iterate_records(tables: Iterable[pa.Table]) -> Iterator[dict[str, Any]]:
    for table in tables:
        for record in decode_table(table).to_pylist():
            yield {key: None if value != value else value for key, value in record.items()}


def _write_json(
    stream: BinaryIO, tables: Iterable[pa.Table], schema: pa.Schema, as_array: bool = False
) -> None:
    encode = json.JSONEncoder(ensure_ascii=False, default=str).encode
    stream.write(b"[\n" * as_array)
    for number, record in enumerate(_iterate_records(tables)):
        stream.write(b"," * (as_array and number > 0) + encode(record).encode() + b"\n")
    stream.write(b"]\n" * as_array)


def _write_xlsx(stream: BinaryIO, tables: Iterable[pa.Table], schema: pa.Schema) -> None:
    def build_cell(value: Any) -> Any:
        if not isinstance(value, str):
            return value
        try:
            cell = WriteOnlyCell(worksheet, value)
        except IllegalCharacterError:
            raise InputError(f"xlsx cannot hold {value!r}. Write CSV or Parquet.") from None
        cell.data_type = "s"
        return cell

    # Buffered first, so that too many rows are refused before the slow part.
    buffered, row_count = [], 1
    for table in tables:
        buffered.append(table)
        row_count += table.num_rows
        if row_count > MAX_WORKSHEET_ROWS:
            raise LimitError(
                f"A worksheet holds {MAX_WORKSHEET_ROWS:,} rows. Write CSV or Parquet."
            )
    workbook = openpyxl.Workbook(write_only=True)
    worksheet = workbook.create_sheet()
    try:
        worksheet.append([build_cell(name) for name in schema.names])
        for record in _iterate_records(buffered):
            worksheet.append([build_cell(value) for value in record.values()])
    finally:
        workbook.save(stream)


_WRITERS: dict[str, Writer] = {
    ".tsv": partial(write_csv, separator="\t"),
    ".parquet": _write_parquet,
    ".pq": _write_parquet,
    ".jsonl": _write_json,
    ".ndjson": _write_json,
    ".json": partial(_write_json, as_array=True),
    ".xlsx": _write_xlsx,
}
