"""The categories and descriptions of an items table."""

import csv
import re
from collections import Counter
from typing import Any

import numpy as np

from graphrec.io.arrow import JSON_TAG, cast_to_text, format_value
from graphrec.io.options import select_separator
from graphrec.io.table import RawTable
from graphrec.io.validation.structured import parse_structured

_NAME_KEYS = ("name", "title", "label", "category", "genre", "tag", "description")
_LITERAL_START = re.compile(r"""\[\s*[\[{"']|\{\s*["'][^"']*["']\s*:""")
_POSTGRES_ARRAY = re.compile(r"\{[^{}:\r\n]*\}")


def parse_descriptions(table: RawTable) -> list[str | None]:
    """Return the text of each code of the description column. A list of paragraphs is joined."""
    return [
        " ".join(_extract_names(parse_structured(cell)) or ())
        if cell and cell.startswith(JSON_TAG)
        else cell
        for cell in cast_to_text(table.columns["description"].values).to_pylist()
    ]


def parse_categories(table: RawTable) -> list[tuple[str, ...]]:
    """Return the names for each code of the categories column, and reject unreadable cells."""
    column = table.columns["categories"]
    cells = [cell or "" for cell in cast_to_text(column.values).to_pylist()]
    separator = select_separator(table.layout.options.list_separator, "items")
    if separator is None:
        separator = _detect_separator(table, cells)
    names = [split_categories(cell, separator, table.layout.is_export) for cell in cells]
    table.reject_values(
        "categories",
        np.array([entry is None for entry in names], bool),
        lambda code: f"{column.quote_value(code)} are neither names nor objects with a name",
    )
    return [entry or () for entry in names]


def split_categories(cell: str, separator: str, is_export: bool = False) -> tuple[str, ...] | None:
    """Return the distinct names in `cell`, or None for a structured value without names."""
    value = parse_structured(cell)
    names: list[str] | None
    if isinstance(value, list) or (value is not None and not is_export):
        names = _extract_names(value)
    elif not is_export and _LITERAL_START.match(cell):
        names = None
    elif not is_export and _POSTGRES_ARRAY.fullmatch(cell):
        names = next(csv.reader([cell[1:-1]], skipinitialspace=True), [])
    else:
        names = [name.strip() for name in (cell.split(separator) if separator else [cell])]
    return None if names is None else tuple(dict.fromkeys(filter(None, names)))


def _extract_names(value: Any) -> list[str] | None:
    """Flatten nested lists, and take each object's name. Return None if a value has no name."""
    names, stack = [], [value]
    while stack:
        element = stack.pop()
        if isinstance(element, list | tuple):
            stack += reversed(element)
        elif isinstance(element, dict):
            members = {str(key).lower(): member for key, member in element.items()}
            key = next((key for key in _NAME_KEYS if key in members), None)
            if key is None and members:
                return None
            stack += [members[key]] if key else []
        else:
            name = format_value(element) or ""
            if name[1:].startswith(JSON_TAG[1:]):  # A boolean, or invalid Unicode.
                return None
            names.append(name)
    return names


def _detect_separator(table: RawTable, cells: list[str]) -> str:
    """Return `|`, unless the header declares spaces, or the parts between commas recur."""
    layout = table.layout
    cells = [cell for cell in cells if not cell.startswith((JSON_TAG, "[", "{"))]
    if layout.is_export or any("|" in cell for cell in cells):
        return "|"
    if layout.get_name("categories").endswith(":token_seq"):
        return " "
    for separator in ";,":
        parts = {cell: set(split_categories(cell, separator) or ()) for cell in cells}
        frequencies = Counter(name for names in parts.values() for name in names)
        compound_cells = [cell for cell in cells if len(parts[cell]) > 1]
        if not compound_cells:
            continue
        recurring_count = sum(any(frequencies[n] > 1 for n in parts[c]) for c in compound_cells)
        is_list = 2 * recurring_count > len(compound_cells)
        verdict, alternative = ("split", "none") if is_list else ("not split", separator)
        layout.add_note(
            f"categories such as {compound_cells[0][:40]!r} were {verdict} at {separator!r}. "
            f"To change that, pass --list-separator 'items:{alternative}'."
        )
        if is_list:
            return separator
    return "|"
