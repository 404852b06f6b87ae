"""The dialect of delimited text: its separator, comments and declared conventions."""

import csv
import io
import re
from collections.abc import Iterator
from itertools import islice

from graphrec.errors import InputError
from graphrec.io.inference.header import find_named_header
from graphrec.io.inference.layout import TableLayout
from graphrec.io.inference.sampling import SAMPLE_ROW_COUNT, Row, get_modal_width, is_number_or_time
from graphrec.io.options import select_separator
from graphrec.io.readers.content import build_line_length_error, count_line_breaks
from graphrec.io.readers.normalization import QUOTED_FIELD, WHITESPACE, normalize_csv
from graphrec.io.schema import IDS, ITEMS, TRUST
from graphrec.runtime.limits import MAX_LINE_BYTES

_SEPARATORS = ("::", "\t", ";", ",", "|")
_COMMENT_MARKS = (b"#", b"%", b"//", b"```")
_COMMENT_PREFIX = re.compile(r"(#+|%+|//+)(\s+|$)|```")
# The last line gives the size of the matrix, and would pass for a rating.
_MATRIX_MARKET_PREAMBLE = re.compile(rb"%%MatrixMarket(.*)\n(?:(?:%.*|\s*?)\n)*+.*")
# The first line of an undirected graph from KONECT or SNAP.
_UNDIRECTED_COMMENT = re.compile(rb"%\s*sym\b|#\s*Undirected graph")
_HEAD_BYTES = 1 << 15


def iterate_rows(content: bytes, delimiter: str, source: str) -> Iterator[Row]:
    """Yield the non-empty rows of the result of `normalize_csv`. Too slow for whole tables."""
    csv.field_size_limit(max(csv.field_size_limit(), MAX_LINE_BYTES))
    stream = io.TextIOWrapper(io.BytesIO(content), "utf-8", newline="")
    reader, line = csv.reader(stream, delimiter=delimiter), 1
    try:
        for cells in reader:
            cells = [cell.strip(" \t") for cell in cells]
            if any(cells):
                yield Row(line, cells)
            line = reader.line_num + 1
    except csv.Error:
        raise build_line_length_error(source, line) from None


def apply_preamble(content: bytes, layout: TableLayout) -> bytes:
    """Set the separator and symmetry of `layout`, and return `content` without its preamble."""
    if declaration := re.match(rb'"?sep=([ !#-~\t])"?(?=[\r\n])', content):
        content = content[declaration.end() :]
    is_symmetric = bool(_UNDIRECTED_COMMENT.match(content))
    if preamble := _MATRIX_MARKET_PREAMBLE.match(content):
        qualifiers = preamble[1].decode().lower().split()
        is_symmetric = "symmetric" in qualifiers
        unsupported = {"array", "complex", "hermitian", "skew-symmetric"} & set(qualifiers)
        if unsupported or (is_symmetric and layout.schema is not TRUST):
            raise InputError(
                f"{layout.source}, line 1: a Matrix Market matrix that is "
                f"{min(unsupported, default='symmetric')} cannot be read as {layout.schema.name}. "
                "Save it in the form 'coordinate real general'."
            )
        content = b"\n" * preamble[0].count(b"\n") + content[preamble.end() :]
    if is_symmetric and layout.schema is TRUST:
        layout.is_symmetric = True
        layout.add_note("line 1 declares it symmetric, so each link counts both ways.")
    layout.separator = (
        _get_separator_option(content, layout)
        or (declaration[1].decode() if declaration else None)
        or _detect_separator(content, layout)
    )
    return content


def _get_separator_option(content: bytes, layout: TableLayout) -> str | None:
    separator = select_separator(layout.options.separator, layout.schema.name)
    if not separator:
        return None
    if re.search(r'["\r\n]', separator):
        raise InputError(f"--separator cannot be {separator!r}: it holds a quote or a line break.")
    # A separator with no table prefix that few of these lines contain is for another table.
    lines = content[:10_000].splitlines()
    is_frequent = 2 * sum(separator.encode() in line for line in lines) >= len(lines)
    has_prefix = separator != select_separator(layout.options.separator, "")
    return separator if has_prefix or is_frequent else None


def _detect_separator(content: bytes, layout: TableLayout) -> str:
    # At least `_HEAD_BYTES`, and 20 lines that are not comments.
    lines = re.match(rb"(?:(?:[#%][^\r\n]*+|[\r\n])*+[^\r\n]*+){20}", content)
    head_size = max(_HEAD_BYTES, lines.end() if lines else 0)
    line_break = re.compile(rb"[\r\n]").search(content, head_size)
    head = content[: line_break.start()] if line_break else content
    scores = {s: _score_separator(head, s, layout) for s in (*_SEPARATORS, WHITESPACE)}
    if layout.schema is IDS:
        # Unless a header names several columns, each whole line is an id.
        return next((s for s in _SEPARATORS if scores[s] and scores[s][0]), "\t")
    best = max(scores, key=scores.__getitem__)
    return best if scores[best] else ","


def _score_separator(head: bytes, separator: str, layout: TableLayout) -> tuple[float, ...]:
    """Prefer a known header, then numbers in the third column, then rows of equal width."""
    if separator.encode() not in head:
        return ()
    all_rows = iterate_rows(*normalize_csv(head, separator), layout.source)
    data_rows = (row for row in all_rows if not _COMMENT_PREFIX.match(row.cells[0]))
    rows = list(islice(data_rows, SAMPLE_ROW_COUNT))
    split_rows = [row for row in rows if len(row.cells) > 1]
    header = find_named_header(layout, rows)
    has_header = header is not None and len(header.cells) > 1
    if not split_rows or (not has_header and 2 * len(split_rows) < len(rows)):
        return ()
    width = get_modal_width(split_rows)
    regularity = sum(len(row.cells) == width for row in rows) / len(rows)
    value_count = sum(len(row.cells) > 2 and is_number_or_time(row.cells[2]) for row in rows)
    has_values = layout.schema is not ITEMS and value_count > 0.7 * len(rows)
    if separator == WHITESPACE:
        # Spaces also occur between the words of a name or a title.
        if all(any(s in cell for cell in row.cells[:2] for s in _SEPARATORS) for row in rows):
            has_values = False
        if not has_values:
            has_other_separator = any(s.encode() in head[:1000] for s in _SEPARATORS)
            has_header = has_header and not has_other_separator
            has_numeric_ids = re.search(r"\d", rows[-1].cells[0])
            if layout.schema is ITEMS and not (has_header or has_numeric_ids):
                return ()
            if regularity < 0.5 and (layout.schema is ITEMS or has_other_separator):
                return ()
    return (has_header, has_values, separator != WHITESPACE, round(regularity, 1), width)


def remove_comments(content: bytes, delimiter: str, layout: TableLayout) -> tuple[bytes, list[Row]]:
    """Blank the comments in the result of `normalize_csv`, and return those above the table.

    `# text` is a comment. `#42,book,5` has the table's width, so it is a row.
    """
    last_mark = max(content.rfind(mark) if mark[:1] in content else -1 for mark in _COMMENT_MARKS)
    if last_mark < 0:
        return content, []
    quoted = rb"(?<![^\r\n%b])%b" % (re.escape(delimiter.encode()), QUOTED_FIELD)
    marks = b"|".join(_COMMENT_MARKS)
    marked_rows, line, offset = [], 1, 0
    if re.match(rb" *(?:%b)" % marks, content) or re.search(rb"[\r\n] *(?:%b)" % marks, content):
        pattern = rb"%b|(?<![^\r\n])( *(?:%b)(?:%b|[^\r\n])*+)" % (quoted, marks, quoted)
        for match in re.finditer(pattern, content):
            if match[1]:
                line += count_line_breaks(content[offset : match.start()])
                offset = match.start()
                row = next(iterate_rows(match[1], delimiter, layout.source))
                marked_rows.append((match, Row(line, row.cells)))
            if match.end() > last_mark:
                break
    if not marked_rows:
        return content, []

    marked_lines = {row.line for _, row in marked_rows}
    rows = (
        r for r in iterate_rows(content, delimiter, layout.source) if r.line not in marked_lines
    )
    sample = list(islice(rows, SAMPLE_ROW_COUNT)) or [row for _, row in marked_rows]
    width = get_modal_width(sample)
    pieces, comments, offset = [], [], 0
    lines_by_verdict: dict[str, list[int]] = {}
    for match, (line, cells) in marked_rows:
        fits = len(cells) == width
        is_name = fits and delimiter not in " \t" and not cells[0].strip("#%/")
        has_prefix = bool(_COMMENT_PREFIX.match(cells[0])) and not is_name
        if fits and not has_prefix:
            verdict = "looks like a comment but fits the table, so it was read as a row"
            lines_by_verdict.setdefault(verdict, []).append(line)
            continue
        pieces += [content[offset : match.start()], b"\n" * count_line_breaks(match[1])]
        offset = match.end()
        if line < sample[0].line:
            first_cell = _COMMENT_PREFIX.sub("", cells[0], count=1)
            comments.append(Row(line, [first_cell, *cells[1:]] if first_cell else cells[1:]))
        elif fits or not has_prefix:
            lines_by_verdict.setdefault("was skipped as a comment", []).append(line)
    for verdict, lines in lines_by_verdict.items():
        others = f" (and {len(lines) - 1:,} more like it)" * (len(lines) > 1)
        layout.add_note(f"line {lines[0]}{others} {verdict}.")
    return b"".join([*pieces, content[offset:]]), comments
