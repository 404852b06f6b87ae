"""The reading pipeline: read each source, validate its rows, and merge the tables."""

import os
from collections.abc import Callable, Iterator
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
lazy import pandas as pd

from graphrec.errors import InputError
from graphrec.io.arrow import (
    ERROR_TAG,
    JSON_TAG,
    cast_to_text,
    release_free_memory,
    use_system_allocator,
)
from graphrec.io.dataset import Dataset
from graphrec.io.inference.layout import TableLayout
from graphrec.io.merging import merge_tables
from graphrec.io.options import ReadOptions
from graphrec.io.readers.files import read_file
from graphrec.io.readers.records import read_frame
from graphrec.io.schema import DATASET_SCHEMAS, IDS, PAIRS, RATINGS, SCHEMAS, TableSchema
from graphrec.io.table import RawTable
from graphrec.io.validation.tables import ValidTable, validate_table
from graphrec.runtime.parallel import map_in_threads
from graphrec.runtime.progress import SILENT, Progress
lazy from graphrec.io.readers.sql import read_queries

type Source = str | os.PathLike[str] | pd.DataFrame

PREVIEW_ROW_COUNT = 5
_DEFAULT_OPTIONS = ReadOptions()


@dataclass(frozen=True)
class Preview:
    """How a source would be read. `columns` maps each role to its column's name or number."""

    kind: str
    source: str
    format: str
    separator: str | None
    header_line: int | None
    columns: dict[str, str]
    ignored: list[str]
    row_count: int
    rows: list[dict[str, str | None]]
    notes: list[str]

    def to_dict(self) -> dict[str, Any]:
        return asdict(self)


def read_dataset(
    ratings: Source | None,
    trust: Source | None = None,
    items: Source | None = None,
    options: ReadOptions = _DEFAULT_OPTIONS,
    progress: Progress = SILENT,
    *,
    events: Source | None = None,
    dismissals: Source | None = None,
    profiles: Source | None = None,
) -> Dataset:
    """Read, validate and merge the sources and queries. The caller shows `report.notes`."""
    with progress.task("Reading"), use_system_allocator():
        tables = _read_tables((ratings, trust, items, events, dismissals, profiles), options)
        provided_tables = frozenset(tables)
        valid_tables = {s.name: _validate_named_table(tables, s) for s in DATASET_SCHEMAS}
        return merge_tables(valid_tables, provided_tables)


def preview_tables(
    ratings: Source | None,
    trust: Source | None = None,
    items: Source | None = None,
    options: ReadOptions = _DEFAULT_OPTIONS,
    *,
    events: Source | None = None,
    dismissals: Source | None = None,
    profiles: Source | None = None,
) -> list[Preview]:
    """Return a preview of each source. Rows are not validated, so bad ones can be inspected."""
    tables = _read_tables((ratings, trust, items, events, dismissals, profiles), options)
    return [_build_preview(tables[name]) for name in SCHEMAS if name in tables]


def read_pairs(
    source: Source, options: ReadOptions = _DEFAULT_OPTIONS, progress: Progress = SILENT
) -> pd.DataFrame:
    """Return the user and item columns as text, keeping order and duplicates."""
    columns = _read_id_columns(source, PAIRS, options, progress)
    frame: pd.DataFrame = pa.table(columns, PAIRS.id_roles).to_pandas()
    return frame


def parse_pairs_frame(frame: pd.DataFrame) -> pd.DataFrame:
    """Like `read_pairs`, for a DataFrame."""
    return read_pairs(frame)


def read_ids(path: str | os.PathLike[str], progress: Progress = SILENT) -> list[str]:
    """Return the ids of a file with one id a line, or with an id column."""
    return list(_read_id_columns(path, IDS, _DEFAULT_OPTIONS, progress)[0].to_pylist())


def _read_id_columns(
    source: Source, schema: TableSchema, options: ReadOptions, progress: Progress
) -> list[pa.Array]:
    table = validate_table(_read_source(source, schema, options))
    for note in table.layout.notes:
        progress.note(note)
    return [table.columns[role].values.take(table.columns[role].codes) for role in schema.id_roles]


def _read_tables(sources: tuple[Source | None, ...], options: ReadOptions) -> dict[str, RawTable]:
    """Return the table of each source and query, by table name."""
    jobs, query_layouts = {}, {}
    for source, schema in zip(sources, DATASET_SCHEMAS, strict=True):
        name = schema.name
        layout = TableLayout(schema, f"--{name}-query", options)
        if name in options.queries:
            if source is not None:
                raise InputError(f"Pass either --{name} or --{name}-query, not both.")
            query_layouts[name] = layout
        elif source is not None:
            jobs[name] = source, schema
        elif layout.overrides.columns and schema is not RATINGS:
            raise InputError(f"--columns describes the {name} file; pass --{name} too.")
    # Threads add up the peak memory of the tables, so only decompression justifies them.
    is_compressed = any(
        isinstance(source, str | os.PathLike) and Path(source).suffix in (".gz", ".bz2", ".xz")
        for source in sources
    )
    map_jobs: Callable[..., Iterator[RawTable]] = map_in_threads if is_compressed else map
    tables = map_jobs(lambda job: _read_source(job[0], job[1], options), jobs.values())
    tables_by_name = dict(zip(jobs, tables, strict=True))
    return tables_by_name | (read_queries(options, query_layouts) if query_layouts else {})


def _read_source(source: Source, schema: TableSchema, options: ReadOptions) -> RawTable:
    if isinstance(source, str | os.PathLike):
        layout = TableLayout(schema, str(source), options, accepts_options=schema is not IDS)
        table = read_file(Path(source), layout)
    else:
        name = f"The {schema.name} DataFrame"
        table = read_frame(source, TableLayout(schema, name, options, accepts_options=False))
    release_free_memory()
    return table


def _validate_named_table(tables: dict[str, RawTable], schema: TableSchema) -> ValidTable:
    """Remove the table of `schema` from `tables` and validate it. An absent table is empty."""
    layout = TableLayout(schema, schema.name, _DEFAULT_OPTIONS)
    table = tables.pop(schema.name, None) or RawTable(layout, {}, np.empty(0, np.int64))
    return validate_table(table)


def _build_preview(table: RawTable) -> Preview:
    layout = table.layout
    labels = [layout.describe_column(index).strip("'") for index in range(layout.width)]
    roles = [role for role in layout.schema.roles if role in layout.indices]
    columns = [
        [
            cell and cell.removeprefix(JSON_TAG).removeprefix(ERROR_TAG)
            for cell in cast_to_text(values.take(codes[:PREVIEW_ROW_COUNT])).to_pylist()
        ]
        for values, codes in map(table.columns.__getitem__, roles)
    ]
    return Preview(
        layout.schema.name,
        layout.source,
        layout.format,
        layout.separator,
        layout.header_line,
        {role: labels[layout.indices[role]] for role in roles},
        [label for index, label in enumerate(labels) if index not in layout.indices.values()],
        len(table.lines),
        [dict(zip(roles, row, strict=True)) for row in zip(*columns, strict=True)],
        layout.notes,
    )
