"""Detection of the header, and of title rows above it, in delimited text and worksheets."""

import re
from collections.abc import Sequence
from itertools import pairwise

from graphrec.io.inference.layout import TableLayout
from graphrec.io.inference.roles import assign_roles
from graphrec.io.inference.sampling import (
    MAX_INFERRED_COLUMNS,
    NULL_PATTERN,
    Row,
    get_cells,
    get_modal_width,
    is_number_or_time,
)
from graphrec.io.schema import IDS, PLURAL, normalize_name

MAX_TITLE_ROWS = 30


def infer_layout(layout: TableLayout, rows: Sequence[Row], comments: Sequence[Row] = ()) -> None:
    """Fill in `layout` from the first `rows`. The last of `comments` may be the header."""
    layout.sample = rows
    header = _find_header(layout, rows, comments)
    body = [row for row in rows if row.line > header.line] if header else _skip_titles(rows)
    layout.header_line = header.line if header else None
    layout.first_data_line = header.line + 1 if header else body[0].line if body else 0
    if titles := [row for row in rows if row.line < (layout.header_line or layout.first_data_line)]:
        lines = ", ".join(str(row.line) for row in titles)
        layout.add_note(f"skipped as a title above the table: line {lines}.")
    assign_roles(layout, header.cells if header else None, body)


def find_named_header(layout: TableLayout, rows: Sequence[Row]) -> Row | None:
    """Return the first row that names every id column, unless data precedes it."""
    schema, roles_by_name = layout.schema, layout.overrides.roles_by_name
    width = get_modal_width(rows)
    last_full_line = -1
    for row in rows[:MAX_TITLE_ROWS]:
        cells = [cell for cell in row.cells[:MAX_INFERRED_COLUMNS] if cell]
        roles = {roles_by_name.get(normalize_name(c)) or schema.find_role(c) for c in cells} - {
            None
        }
        has_values = any(map(is_number_or_time, cells))
        is_title = schema is not IDS and len(cells) == 1 and min(width, len(rows[-1].cells)) > 1
        # Next to possible data, a single known name is more likely an id or a title.
        min_role_count = 3 if has_values else 2 if row.line == last_full_line + 1 else 1
        has_names = roles >= set(schema.id_roles) and len(roles) >= min_role_count
        if has_names and not is_title and not _shares_id_prefix(row, rows):
            return row
        if has_values and len(cells) >= max(width, 3):
            break
        if len(cells) >= width:
            last_full_line = row.line
    return None


def _find_header(layout: TableLayout, rows: Sequence[Row], comments: Sequence[Row]) -> Row | None:
    if (line := layout.overrides.header_line) is not None:
        header = next((row for row in (*rows, *comments) if row.line == line), None)
        if line and not header:
            layout.refuse(
                f"line {line} holds no header", f"Pass {layout.format_option('header=N')}."
            )
        return header
    if not rows:
        return None
    comments = [
        c for c in comments if c.line < rows[0].line and len(c.cells) == get_modal_width(rows)
    ]
    if header := find_named_header(layout, rows) or find_named_header(layout, comments[-1:]):
        return header
    first, *rest = body = _skip_titles(rows)
    if layout.schema is IDS or _shares_id_prefix(first, body):
        return None
    if _is_pandas_header(layout, first, rest):
        return first
    if not _looks_like_names(layout, first, rest):
        return None
    if layout.overrides.positional_count:
        layout.add_note(
            f"line {first.line} was taken for a header. "
            f"If it is data, add {layout.format_option('header=none')}."
        )
    return first


def _is_pandas_header(layout: TableLayout, first: Row, rest: Sequence[Row]) -> bool:
    """Return whether `first` is `,0,1,2` or `0,1,2,3`, as pandas writes unnamed columns."""
    names = first.cells[1:] if first.cells[0] == "" else first.cells
    if len(names) < 2 or names != [str(index) for index in range(len(names))]:
        return False
    if first.cells[0] == "":
        return True
    if len(names) > 2 and layout.separator == "," and "0" not in get_cells(rest, 0):
        options = layout.format_option(f"header={first.line}", "header=none")
        layout.refuse(f"line {first.line} may be column numbers or data", f"Pass {options}.")
    return False


def _looks_like_names(layout: TableLayout, first: Row, rest: Sequence[Row]) -> bool:
    """Return whether `first` has no data-like cell, and a known name or text above numbers."""
    columns = [
        (name, get_cells(rest, index))
        for index, name in enumerate(first.cells[:MAX_INFERRED_COLUMNS])
        if name
    ]
    if any(is_number_or_time(n) or NULL_PATTERN.fullmatch(n) or n in cells for n, cells in columns):
        return False
    if any(
        normalize_name(name) in layout.overrides.roles_by_name
        or (
            (role := layout.schema.find_role(name)) not in (None, "time")
            and layout.schema.rank_name(str(role), name) != PLURAL
        )
        or (cells and sum(map(is_number_or_time, cells)) > 0.9 * len(cells))
        or (
            cells
            and {cell.lower() for cell in cells} <= {"true", "false"}
            and name.lower() not in ("true", "false")
        )
        for name, cells in columns
    ):
        return True
    if not layout.overrides.columns:
        layout.add_note(
            f"line {first.line} was read as data. "
            f"If it is a header, pass {layout.format_option(f'header={first.line}')}."
        )
    return False


def _shares_id_prefix(row: Row, rows: Sequence[Row]) -> bool:
    """Tell data from a header: `user1,user2` is data above `user2,user7`, not above `ana,bob`."""

    def get_prefixes(subset: Sequence[Row]) -> set[str]:
        matches = (re.fullmatch(r"(\D+)\d+", cell) for one in subset for cell in one.cells[:2])
        return {match[1] for match in matches if match}

    return bool(get_prefixes([row]) & get_prefixes([r for r in rows if r.cells != row.cells]))


def _skip_titles(rows: Sequence[Row]) -> Sequence[Row]:
    """Drop leading rows that have one cell, or another width and an empty line below them."""
    width = get_modal_width(rows)
    for index, (row, next_row) in enumerate(pairwise(rows[: MAX_TITLE_ROWS + 1])):
        cells = [cell for cell in row.cells if cell]
        is_single_cell = len(cells) == 1 < sum(map(bool, rows[-1].cells))
        is_detached = len(row.cells) != width and next_row.line > row.line + 1
        if not (is_single_cell or is_detached) or is_number_or_time(cells[0]):
            return rows[index:]
    return rows[min(len(rows) - 1, MAX_TITLE_ROWS) :]
