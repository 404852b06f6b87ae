"""Id columns, including cells that hold a list of ids."""

import re
from collections.abc import Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from graphrec.errors import LimitError
from graphrec.io.arrow import (
    ERROR_TAG,
    JSON_TAG,
    TEXT,
    cast_to_text,
    format_value,
    match_regex,
    to_mask,
)
from graphrec.io.options import select_separator
from graphrec.io.schema import PLURAL, TRUST
from graphrec.io.table import Column, RawTable
from graphrec.io.validation.structured import describe_type, parse_structured
from graphrec.runtime.limits import MAX_ID_LENGTH

_LIST_SEPARATORS = ",;| "
_EMPTY_LIST = re.compile(r"(?i)\s*(none|null|nan)?\s*")
_MAX_SAMPLED_CELLS = 1000


def validate_ids(table: RawTable) -> None:
    """Convert the id columns to text, expand lists to one row per id, and reject invalid ids."""
    roles = table.layout.schema.id_roles
    for role in roles:
        _convert_to_text(table, role)
    if len(roles) == 2:
        # Only one column is expanded, so that a row never becomes a cross product.
        has_lists = _expand_lists(table, roles[1], roles[0])
        if not has_lists:
            _expand_lists(table, roles[0], roles[1])
    for role in roles:
        _reject_invalid_ids(table, role)


def _convert_to_text(table: RawTable, role: str) -> None:
    column = table.columns[role]
    if pa.types.is_floating(column.values.type):
        numbers = column.values.to_numpy(zero_copy_only=False)
        table.reject_values(
            role,
            np.abs(numbers) >= 2.0 ** (np.finfo(numbers.dtype).nmant + 1),
            lambda code: f"id {column.quote_value(code)} is a float that has lost digits",
        )
    table.columns[role] = column._replace(values=pc.fill_null(cast_to_text(column.values), ""))


def _reject_invalid_ids(table: RawTable, role: str) -> None:
    ids = table.columns[role].values
    table.reject_values(
        role,
        to_mask(pc.starts_with(ids, JSON_TAG)),
        lambda code: f"is {describe_type(parse_structured(ids[code].as_py()))}, not an id",
    )
    lengths = pc.utf8_length(ids).to_numpy()
    table.reject_values(
        role, (lengths == 0) | to_mask(pc.utf8_is_space(ids)), lambda _: "is missing"
    )

    def describe_length(code: int) -> str:
        table.error_type = LimitError
        return f"id has {lengths[code]:,} characters; the limit is {MAX_ID_LENGTH:,}"

    table.reject_values(role, lengths > MAX_ID_LENGTH, describe_length)


def _expand_lists(table: RawTable, role: str, other_role: str) -> bool:
    """Give each element of a list in column `role` its own row. Return whether there were lists."""
    layout, (cells, codes) = table.layout, table.columns[role]
    separator = select_separator(layout.options.list_separator, layout.schema.name)
    may_be_lists = separator != "" and not layout.is_export and len(cells) > 0
    parses_literals = may_be_lists and _are_literals(cells)
    if role != layout.schema.id_roles[1]:
        separator = None
    elif separator is None and may_be_lists and not parses_literals:
        separator = _detect_list_separator(table, role, other_role)
    if not (separator or parses_literals or to_mask(pc.starts_with(cells, f"{JSON_TAG}[")).any()):
        return False

    def split_cell(cell: str) -> Sequence[str | None]:
        value = parse_structured(cell) if parses_literals or cell.startswith(JSON_TAG) else None
        if value is not None:
            return [format_value(v) for v in (value if isinstance(value, list) else [value])]
        if _EMPTY_LIST.fullmatch(cell):
            return [] if separator or parses_literals or not cell else [cell]
        if not separator or cell.startswith(ERROR_TAG):
            return [cell]
        return [part.strip() for part in cell.split(separator) if part.strip()]

    lists = pa.array([split_cell(cell) for cell in cells.to_pylist()], pa.large_list(TEXT))
    lists = lists.take(codes)
    lengths = pc.list_value_length(lists).to_numpy()
    # A row that is already rejected stays one row, so that it is counted once.
    lists = pc.if_else(table.is_valid, lists, pa.scalar([""], lists.type))
    if empty_count := int((table.is_valid & (lengths == 0)).sum()):
        layout.add_note(f"rows skipped because their {role} list is empty: {empty_count:,}.")
    layout.add_note(f"the {role} column holds lists, so each element was read as a row.")
    table.take_rows(pc.list_parent_indices(lists).to_numpy())
    table.columns[role] = Column.encode(pc.fill_null(lists.flatten(), ""))
    table.reject_tagged_errors(role)
    return True


def _are_literals(cells: pa.Array) -> bool:
    """Return whether the first cells are all lists or objects as JSON or Python writes them."""
    sample = [c for c in cells[:_MAX_SAMPLED_CELLS].to_pylist() if not _EMPTY_LIST.fullmatch(c)]
    # `[]` and `[1]` alone may be ids.
    has_elements = any(re.search("[,'\"]", cell) for cell in sample)
    return has_elements and all(parse_structured(cell) is not None for cell in sample)


def _detect_list_separator(table: RawTable, role: str, other_role: str) -> str | None:
    """Return the separator that the column name implies. Refuse if only the cells imply one."""
    layout, cells = table.layout, table.columns[role].values
    name = layout.get_name(role)
    if name.endswith(":token_seq"):
        return " "
    compound_cells = cells.filter(match_regex(cells, f"^[^\\x00\\x01].*[{_LIST_SEPARATORS}]"))
    sample = compound_cells[:_MAX_SAMPLED_CELLS].to_pylist()
    separator = next(
        (s for s in _LIST_SEPARATORS if 2 * sum(s in c for c in sample) > len(sample)), None
    )
    if separator is None:
        return None
    if layout.schema.rank_name(role, name) == PLURAL and separator != " ":
        return separator
    single_ids = set(cells.to_pylist())
    if layout.schema is TRUST:
        trusters = set(table.columns[other_role].values.to_pylist())
        single_ids |= trusters
        sample = [cell for cell in sample if cell not in trusters]

    def is_list(cell: str) -> bool:
        parts = [part.strip() for part in cell.split(separator)]
        # Titles contain spaces, so a space needs evidence from every part.
        combine = all if separator == " " else any
        are_ids = combine(part in single_ids for part in parts) or all(map(str.isdecimal, parts))
        return len(parts) > 1 and are_ids

    examples = list(filter(is_list, sample))
    is_plural = layout.schema.rank_name(role, name) == PLURAL
    if 2 * len(examples) > len(sample) or is_plural:
        cause = f"the {role} {(examples or sample or [''])[0][:40]!r} may be a list of ids"
        if layout.accepts_options:
            prefix = f"--list-separator '{layout.schema.name}:"
            layout.refuse(
                cause,
                f"Pass {prefix}{separator}' to split such cells, or {prefix}none' to keep them.",
            )
        layout.add_note(f"{cause}, and was read as one id.")
    return None
