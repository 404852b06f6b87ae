"""Parsing of `--columns`."""

import re
from collections.abc import Iterable
from dataclasses import dataclass, field

from graphrec.errors import InputError
from graphrec.io.options import TABLE_PREFIX
from graphrec.io.schema import DATASET_SCHEMAS, SCHEMAS, TableSchema, normalize_name

_IGNORED = ("", "-", "_")
_SETTINGS = ("header", "dates")


@dataclass
class ColumnOverrides:
    """What `--columns` states about one table.

    Attributes:
        columns: For each role, a column name, a 0-based index, or None for no such column.
        positional_count: The length of a positional list, which leaves no role to infer.
        header_line: The line of the header, or 0 for no header.
    """

    columns: dict[str, str | int | None] = field(default_factory=dict)
    positional_count: int = 0
    header_line: int | None = None
    day_first: bool | None = None

    @property
    def roles_by_name(self) -> dict[str, str]:
        """The role of each normalized column name. A column number is not a name."""
        return {
            normalize_name(column): role
            for role, column in self.columns.items()
            if isinstance(column, str) and not column.isdecimal()
        }


def parse_overrides(schema: TableSchema, values: Iterable[str]) -> ColumnOverrides:
    """Return the overrides for `schema` among the `values` of `--columns`."""
    overrides = ColumnOverrides()
    for value in values:
        prefix = re.match(rf"\s*{TABLE_PREFIX}", value)
        parts = [
            entry.partition("=") for entry in value[prefix.end() if prefix else 0 :].split(",")
        ]
        entries = [(key.strip(), text.strip() if equals else None) for key, equals, text in parts]
        keys = [key for key, _ in entries if key not in (*_IGNORED, *_SETTINGS)]
        candidates = [SCHEMAS[prefix[1]]] if prefix else DATASET_SCHEMAS
        target = next((s for s in candidates if all(map(s.find_role, keys))), None)
        if target is None:
            roles = "; ".join(f"{', '.join(s.roles)} for {s.name}" for s in SCHEMAS.values())
            raise InputError(
                f"--columns {value!r} does not name the roles of one file. The roles are {roles}. "
                "Write - for a column to ignore."
            )
        if target is schema:
            _apply_entries(overrides, schema, entries, value)
    return overrides


def _apply_entries(
    overrides: ColumnOverrides,
    schema: TableSchema,
    entries: list[tuple[str, str | None]],
    value: str,
) -> None:
    roles = [schema.find_role(key) for key, _ in entries]
    index = 0
    for role, (key, text) in zip(roles, entries, strict=True):
        if role and roles.count(role) > 1:
            raise InputError(f"--columns {value!r} names {role} twice. Name each role once.")
        if text is None and key not in _SETTINGS:
            if role:
                overrides.columns[role] = index
            overrides.positional_count = index = index + 1
        elif role:
            overrides.columns[role] = None if text in (*_IGNORED, "none") else text
        elif key == "header" and text and (text == "none" or text.isdecimal()):
            overrides.header_line = 0 if text == "none" else int(text)
        elif key == "dates" and text in ("day-first", "month-first"):
            overrides.day_first = text == "day-first"
        else:
            raise InputError(
                f"--columns {value!r} is invalid. header takes a line number or none, "
                "as in header=3; dates takes day-first or month-first."
            )
