"""Delimited text: CSV and its variants, and adjacency lists."""

import re
from collections.abc import Sequence
from itertools import islice
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv as arrow_csv
from numpy.typing import NDArray

from graphrec.errors import LimitError
from graphrec.io.arrow import TEXT, match_regex, to_mask
from graphrec.io.formulas import unescape_formulas
from graphrec.io.inference.header import find_named_header, infer_layout
from graphrec.io.inference.layout import TableLayout
from graphrec.io.inference.sampling import SAMPLE_ROW_COUNT, Row, get_cells, is_small_number
from graphrec.io.readers.content import check_line_lengths, count_line_breaks
from graphrec.io.readers.dialect import apply_preamble, iterate_rows, remove_comments
from graphrec.io.readers.normalization import normalize_csv
from graphrec.io.report import BadRow
from graphrec.io.schema import ITEMS
from graphrec.io.table import RawTable
from graphrec.runtime.dtypes import BoolArray
from graphrec.runtime.limits import FREE_EXPANSION_BYTES, MAX_LINE_BYTES

# Rows may end in up to this many empty cells that the header does not have.
MAX_TRAILING_CELLS = 16
# Short rows are padded, which must not multiply the memory that a small file needs.
MAX_CELLS_PER_BYTE = 4


class DelimitedRows(NamedTuple):
    """Text `columns` with null where a row ends early, and the line of each row.

    `long_rows` holds the line and cell count of each row that has too many cells for `columns`.
    """

    columns: list[pa.ChunkedArray]
    lines: NDArray[np.uint32]
    long_rows: list[tuple[int, int]]


def parse_delimited(content: bytes, layout: TableLayout) -> DelimitedRows | RawTable:
    """Split UTF-8 `content`, detecting its separator, comments and header.

    An empty file or an adjacency list gives its table directly.
    """
    layout.format = "text"
    check_line_lengths(content, layout.source)
    content, delimiter = normalize_csv(apply_preamble(content, layout), str(layout.separator))
    content, comments = remove_comments(content, delimiter, layout)
    rows = iterate_rows(content, delimiter, layout.source)
    if layout.schema.name in layout.options.adjacency_list:
        return _read_adjacency_list(list(rows), layout)
    sample = list(islice(rows, SAMPLE_ROW_COUNT))
    _refuse_adjacency_list(sample, layout)
    infer_layout(layout, sample, comments)
    if not layout.width:
        return RawTable(layout, {}, np.empty(0, np.int64))

    sample_width = max(len(row.cells) for row in sample)
    width = max(layout.width, min(sample_width, layout.width + MAX_TRAILING_CELLS))
    columns, lines, long_rows = _parse_csv(content, delimiter, width, layout)
    if b'"' not in content and any(pad.encode() in content for pad in {" ", "\t"} - {delimiter}):
        columns = [pc.ascii_trim(column, " \t") for column in columns]
    return DelimitedRows(columns, lines, long_rows)


def build_delimited_table(rows: DelimitedRows, layout: TableLayout) -> RawTable:
    """Drop titles, headers and empty rows, and reject rows of the wrong width."""
    columns, lines, long_rows = rows
    is_data = (lines >= layout.first_data_line) & ~_match_rows(columns, [""] * len(columns))
    if layout.names and layout.width > 1:
        is_header = is_data & _match_rows(columns, layout.names)
        if is_header.any():
            layout.add_note(
                f"line {lines[is_header.argmax()]} repeats the header, and was skipped."
            )
            is_data &= ~is_header
    first_row, row_count = int(is_data.argmax()), int(is_data.sum())
    if is_data[first_row : first_row + row_count].all():  # Slicing needs no copy.
        columns = [column.slice(first_row, row_count) for column in columns]
    else:
        columns = [column.filter(is_data) for column in columns]

    table = RawTable(
        layout, {role: columns[i] for role, i in layout.indices.items()}, lines[is_data]
    )
    if layout.names:
        for role, column in table.columns.items():
            table.columns[role] = column._replace(values=unescape_formulas(column.values))
    _reject_wrong_widths(table, columns)
    table.add_unparsed_rows(
        [
            BadRow(line, _describe_width(cell_count, layout))
            for line, cell_count in long_rows
            if line >= layout.first_data_line
        ]
    )
    return table


def _parse_csv(content: bytes, delimiter: str, width: int, layout: TableLayout) -> DelimitedRows:
    """Split standard CSV into `width` columns."""
    has_quotes = b'"' in content
    cell_count = width * (content.count(b"\n") or content.count(b"\r")) if width > 4 else 0
    if cell_count > max(FREE_EXPANSION_BYTES, MAX_CELLS_PER_BYTE * len(content)):
        raise LimitError(
            f"{layout.source}: most of its lines have far fewer than its {width:,} columns. "
            "Remove the empty lines or the unused columns."
        )
    long_rows: list[arrow_csv.InvalidRow] = []

    def collect_long_row(row: arrow_csv.InvalidRow) -> str:
        long_rows.append(row)
        return "skip"

    try:
        columns = arrow_csv.read_csv(
            pa.BufferReader(content),
            # With one thread, Arrow gives `collect_long_row` the row numbers.
            arrow_csv.ReadOptions(
                use_threads=False,
                block_size=MAX_LINE_BYTES + 2,
                column_names=list(map(str, range(width))),
            ),
            arrow_csv.ParseOptions(
                delimiter=delimiter,
                quote_char=has_quotes and '"',
                newlines_in_values=has_quotes,
                ignore_empty_lines=False,
                pad_short_rows=True,
                invalid_row_handler=collect_long_row,
            ),
            arrow_csv.ConvertOptions(default_column_type=pa.string(), check_utf8=False),
        ).columns
    except pa.ArrowInvalid as error:
        raise LimitError(
            f"{layout.source}: a row is longer than the limit of {MAX_LINE_BYTES:,} bytes, "
            f"or is not valid CSV ({str(error)[:100]})."
        ) from None
    is_parsed = np.ones(len(columns[0]) + len(long_rows), bool)
    is_parsed[[row.number - 1 for row in long_rows]] = False
    lines = np.arange(1, len(is_parsed) + 1, dtype=np.uint32)
    if has_quotes and count_line_breaks(content) + (content[-1] not in b"\r\n") > len(lines):
        line_breaks = np.zeros(len(lines), np.uint32)
        for column in columns:
            counts = pc.count_substring_regex(column, r"\r\n|\r|\n")
            line_breaks[is_parsed] += pc.fill_null(counts, 0).to_numpy().astype(np.uint32)
        line_breaks[~is_parsed] = [count_line_breaks(row.text.encode()) for row in long_rows]
        lines[1:] += np.cumsum(line_breaks[:-1], dtype=np.uint32)
    long_row_widths = [
        (int(lines[row.number - 1]), row.actual_columns)
        for row in long_rows
        if row.text.strip(f" \t{delimiter}")
    ]
    return DelimitedRows(columns, lines[is_parsed], long_row_widths)


def _match_rows(columns: list[pa.ChunkedArray], cells: Sequence[str]) -> BoolArray:
    """Return which rows start with `cells`. An absent cell matches the empty string."""
    # Each of several concatenated files may start with a byte order mark.
    first_cells = (cells[0], f"\ufeff{cells[0]}") if cells[0] else ("",)
    mask: BoolArray = np.logical_or.reduce([to_mask(pc.equal(columns[0], c)) for c in first_cells])
    for column, cell in zip(columns[1:], cells[1:], strict=False):
        if mask.any():
            mask[mask] = to_mask(pc.equal(pc.fill_null(column.filter(mask), ""), cell))
    return mask


def _reject_wrong_widths(table: RawTable, columns: list[pa.ChunkedArray]) -> None:
    layout = table.layout
    # An item may end before its title; a short rating may have lost any of its cells.
    last_index = layout.indices["item"] if layout.schema is ITEMS else max(layout.indices.values())
    is_wrong = to_mask(columns[last_index].is_null())
    for column in columns[layout.width :]:
        is_wrong = is_wrong | match_regex(column, "(?s).")
    if is_wrong.any():
        widths = np.zeros(len(is_wrong), np.int32)
        for column in columns:
            widths += to_mask(column.is_valid())
        table.reject_rows(is_wrong, lambda row: _describe_width(int(widths[row]), layout))


def _describe_width(width: int, layout: TableLayout) -> str:
    cause = f"it has {width} cell{'s' * (width != 1)} where the table has {layout.width}"
    if missing := [role for role, index in layout.indices.items() if index >= width]:
        return f"{cause}, so the {missing[0]} is missing"
    return f"{cause} (a cell that holds the separator needs quotes)"


def _refuse_adjacency_list(rows: Sequence[Row], layout: TableLayout) -> None:
    """Refuse ragged rows of ids with one row per user, which are not a table with bad rows."""
    widths = {len(row.cells) for row in rows}
    if not layout.schema.value_role or len(widths) < 2 or find_named_header(layout, rows):
        return
    cells = [cell for row in rows for cell in row.cells[1:] if cell]
    # Ids of one kind have one shape, such as `12` or `b12`; columns of a table do not.
    has_one_shape = len({re.sub(r"\D+", "a", re.sub(r"\d+", "0", cell)) for cell in cells}) == 1
    has_one_row_per_user = len({row.cells[0] for row in rows}) == len(rows)
    has_ratings = all(map(is_small_number, get_cells(rows, 2)))
    evidence = (len(widths) > 2) + (len(widths) > 3) + has_one_row_per_user + (not has_ratings)
    if has_one_shape and evidence >= 2 and (has_one_row_per_user or len(widths) > 3):
        layout.sample = rows
        layout.refuse(
            f"its rows have {min(widths)} to {max(widths)} cells, as in an adjacency list",
            f"If each line is a user and then their {layout.schema.id_roles[1]}s, pass "
            f"--adjacency-list {layout.schema.name}. Otherwise give all rows the same columns.",
        )


def _read_adjacency_list(rows: Sequence[Row], layout: TableLayout) -> RawTable:
    user_role, neighbor_role = layout.schema.id_roles
    layout.width, layout.indices = 2, {user_role: 0, neighbor_role: 1}
    rows = [row for row in rows if row.line > (layout.overrides.header_line or 0)]
    neighbors = pa.array([list(filter(None, row.cells[1:])) for row in rows], pa.large_list(TEXT))
    if empty_count := sum(not any(row.cells[1:]) for row in rows):
        layout.add_note(f"lines skipped because they list no {neighbor_role}: {empty_count:,}.")
    parents = pc.list_parent_indices(neighbors).to_numpy()
    users = pa.array([row.cells[0] for row in rows], TEXT).take(parents)
    lines = np.array([row.line for row in rows], np.int64)[parents]
    return RawTable(layout, {user_role: users, neighbor_role: neighbors.flatten()}, lines)
