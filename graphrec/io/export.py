"""The CSV files of `export`, which load back as the same graph."""

import json
import os
import re
from contextlib import ExitStack
from pathlib import Path

import pyarrow as pa

from graphrec.errors import InputError
from graphrec.io.arrow import TEXT
from graphrec.io.writers import open_output, write_csv

# A name that reading could split, trim or parse as a structured value.
_AMBIGUOUS_CATEGORY = re.compile(r"[|,;]|^[\s\[{]|\s$")
_REQUIRED_TABLES = ("ratings", "trust", "items")
_HEADER_PATTERNS = {
    "ratings": rb"user,item,rating,time(,private)?",
    "trust": rb"truster,trustee,weight",
    "items": rb"item,title,categories(,description)?(,available)?(,added_at)?",
    "events": rb"user,item,kind,time",
    "dismissals": rb"user,item",
    "profiles": rb"user,name,private",
}


def is_export_file(path: Path) -> bool:
    """Return whether `path` is a file of an export, by its name and by the headers beside it."""

    def has_header(table_name: str) -> bool:
        if not (table_path := path.with_name(f"{table_name}.csv")).is_file():
            return False
        with table_path.open("rb") as stream:
            header = stream.readline(100).rstrip(b"\r\n")
        return re.fullmatch(_HEADER_PATTERNS[table_name], header) is not None

    try:
        has_export_name = path.suffix == ".csv" and path.stem in _HEADER_PATTERNS
        return has_export_name and all(map(has_header, {path.stem, *_REQUIRED_TABLES}))
    except OSError:
        return False


def create_directory(directory: Path) -> None:
    try:
        directory.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise InputError(
            f"Cannot create the directory {directory}: {error.strerror}. Name another."
        ) from None


def export_tables(tables: dict[str, pa.Table], directory: Path) -> list[Path]:
    """Write each of `tables` as `<name>.csv`. No file is replaced until all are on disk.

    An optional table with no rows is written only over the file of an earlier export, whose rows
    would otherwise outlive their deletion.
    """
    create_directory(directory)
    items = tables["items"]
    categories = pa.array(map(_format_categories, items["categories"].to_pylist()), TEXT)
    items = items.set_column(items.column_names.index("categories"), "categories", categories)
    tables_by_path = {
        path: table
        for name, table in (tables | {"items": items}).items()
        if is_export_file(path := directory / f"{name}.csv")
        or name in _REQUIRED_TABLES
        or len(table)
    }
    with ExitStack() as stack:
        for path, table in tables_by_path.items():
            stream = stack.enter_context(open_output(path))
            write_csv(stream, [table], table.schema)
            # A full disk must raise here, before the first file is replaced.
            stream.flush()
            os.fsync(stream.fileno())
    return list(tables_by_path)


def _format_categories(names: list[str]) -> str:
    if any(map(_AMBIGUOUS_CATEGORY.search, names)):
        return json.dumps(names, ensure_ascii=False)
    return "|".join(names)
