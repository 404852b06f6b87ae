"""Opening the data that a command works on: files, an SQL source or the database."""

import importlib
import sys
from pathlib import Path
from typing import Any, Literal

import typer

from graphrec.cli.options import FILE_FLAGS, READ_FLAGS
from graphrec.cli.progress import TerminalProgress
from graphrec.errors import InputError
from graphrec.io import ReadOptions
lazy from graphrec.api.database import Database, connect
lazy from graphrec.api.recommender import Recommender, from_files


def is_demo(context: typer.Context) -> bool:
    """Return whether `--demo` was passed before the command."""
    return bool(context.find_root().params.get("demo"))


def get_mapping_path(context: typer.Context) -> Path | None:
    """Return the `--mapping` that was passed before the command."""
    path = context.find_root().params.get("mapping_path")
    return None if path is None else Path(path)


def get_source_arguments(context: typer.Context) -> dict[str, Any]:
    """Return the values of `SOURCE_FLAGS` as keyword arguments of `from_files` and `load`."""
    return FILE_FLAGS.get_values(context) | READ_FLAGS.get_values(context)


def get_read_options(context: typer.Context) -> ReadOptions:
    return ReadOptions(**READ_FLAGS.get_values(context))


def has_external_source(context: typer.Context) -> bool:
    """Return whether the flags name input files or an SQL source."""
    return bool(FILE_FLAGS.get_values(context)) or get_read_options(context).has_sql_source


def open_recommender(context: typer.Context) -> Recommender:
    """Read the files or SQL source in `SOURCE_FLAGS`, or open the database if there is none."""
    if not has_external_source(context):
        return connect_database(context, get_mapping_path(context))
    if get_mapping_path(context):
        raise InputError("--mapping describes a graph in Neo4j. Pass either it or input files.")
    return from_files(progress=TerminalProgress(), **get_source_arguments(context))


def open_database(context: typer.Context) -> Database:
    """Connect to the database in order to write, or raise InputError if its graph is mapped."""
    database = connect_database(context, get_mapping_path(context))
    database.store.require_writable()
    return database


def connect_database(context: typer.Context, mapping: Path | Literal[False] | None) -> Database:
    """Connect with `mapping`, and close the connection when the command ends."""
    _import_driver_without_dataframes()
    database = connect(mapping=mapping, demo=is_demo(context), progress=TerminalProgress())
    return context.with_resource(database)


class _DataFrameImportBlocker:
    """A meta path finder that reports pandas and pyarrow as not installed."""

    def find_spec(self, name: str, *_: object) -> None:
        if name in ("pandas", "pyarrow"):
            raise ModuleNotFoundError(name=name)


def _import_driver_without_dataframes() -> None:
    """Import `neo4j` without its optional support for pandas and pyarrow values.

    No command sends such values, and the two imports would dominate the time of a short command.
    Lazy imports cannot defer them, because the driver reads `pandas.NA` while it is imported.
    """
    blocker = _DataFrameImportBlocker()
    sys.meta_path.insert(0, blocker)
    try:
        importlib.import_module("neo4j")
    finally:
        sys.meta_path.remove(blocker)
