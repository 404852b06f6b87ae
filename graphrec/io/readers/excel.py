"""Excel workbooks (xlsx)."""

import io
import warnings
import zipfile
from collections.abc import Iterator
from itertools import islice
from typing import Any

import numpy as np
import pyarrow as pa
lazy import openpyxl

from graphrec.errors import GraphrecError, InputError
from graphrec.io.arrow import ERROR_TAG, JSON_TAG, TEXT, format_value
from graphrec.io.inference.header import find_named_header, infer_layout
from graphrec.io.inference.layout import TableLayout
from graphrec.io.inference.sampling import SAMPLE_ROW_COUNT, Row
from graphrec.io.readers.content import check_size
from graphrec.io.table import RawTable
from graphrec.io.writers import MAX_WORKSHEET_ROWS

# Excel keeps 15 digits of a number.
_MIN_ROUNDED_NUMBER = 1e15


def read_workbook(content: bytes, layout: TableLayout) -> RawTable:
    layout.format = "xlsx"
    try:
        with zipfile.ZipFile(io.BytesIO(content)) as archive:
            # zipfile reads no more than each member's declared size.
            size = sum(member.file_size for member in archive.infolist())
        check_size(layout.source, size, len(content))
        with warnings.catch_warnings():
            # openpyxl warns of styles and extensions that it would lose on saving.
            warnings.filterwarnings("ignore", module="openpyxl")
            workbook = openpyxl.load_workbook(io.BytesIO(content), read_only=True, data_only=True)
            return _read_worksheet(_select_worksheet(workbook.worksheets, layout), layout)
    except GraphrecError:
        raise
    except Exception as error:  # openpyxl propagates whatever its parsers raise.
        raise InputError(
            f"{layout.source} is no readable xlsx workbook ({error}). "
            "If it is a zip archive, unpack it first; otherwise save it again as xlsx or CSV."
        ) from None


def _select_worksheet(worksheets: list[Any], layout: TableLayout) -> Any:
    """Return the worksheet named after the table, or else the one with the best header."""
    samples = {worksheet.title: _sample_rows(worksheet) for worksheet in worksheets}
    worksheets = [worksheet for worksheet in worksheets if samples[worksheet.title]] or worksheets

    def score_worksheet(worksheet: Any) -> tuple[bool, int]:
        header = find_named_header(layout, samples[worksheet.title])
        roles = set(map(layout.schema.find_role, header.cells)) - {None} if header else ()
        return worksheet.title.strip().casefold() == layout.schema.name, len(roles)

    best = max(worksheets, key=score_worksheet)
    if len(worksheets) > 1:
        layout.add_note(f"of its {len(worksheets)} worksheets, only {best.title!r} was read.")
    return best


def _iterate_rows(worksheet: Any) -> Iterator[tuple[Row, Any]]:
    """Yield each row that is neither empty nor a comment, as text and as openpyxl's cells."""
    # The declared dimensions are often wrong, which would truncate or pad rows.
    worksheet.reset_dimensions()
    for line, cells in enumerate(islice(worksheet.iter_rows(), MAX_WORKSHEET_ROWS), 1):
        texts = [_format_cell(cell) for cell in cells]
        if any(texts[1:]) or (any(texts) and not texts[0].startswith("# ")):
            yield Row(line, texts), cells


def _sample_rows(worksheet: Any) -> list[Row]:
    rows = [row for row, _ in islice(_iterate_rows(worksheet), SAMPLE_ROW_COUNT)]
    width = max((len(row.cells) for row in rows), default=0)
    return [
        Row(line, [cell.removeprefix(JSON_TAG) for cell in cells] + [""] * (width - len(cells)))
        for line, cells in rows
    ]


def _format_cell(cell: Any) -> str:
    text = (format_value(cell.value) or "").strip()
    # The number 7 in the format 000 is displayed as the id 007.
    if text.isdecimal() and cell.data_type == "n" and not cell.number_format.strip("0"):
        return text.zfill(len(cell.number_format))
    return text


def _format_id(cell: Any, text: str) -> str:
    if cell.data_type == "e":
        return f"{ERROR_TAG}id {text!r} is a spreadsheet error"
    if cell.data_type == "n" and cell.value and abs(cell.value) >= _MIN_ROUNDED_NUMBER:
        return (
            f"{ERROR_TAG}id {text!r} is a number, of which Excel keeps 15 digits; store it as text"
        )
    return text


def _read_worksheet(worksheet: Any, layout: TableLayout) -> RawTable:
    infer_layout(layout, _sample_rows(worksheet))
    columns: dict[str, list[str]] = {role: [] for role in layout.indices}
    lines = []
    for (line, texts), cells in _iterate_rows(worksheet):
        if line >= layout.first_data_line:
            lines.append(line)
            for role, index in layout.indices.items():
                text = texts[index] if index < len(texts) else ""
                is_id = text and role in layout.schema.id_roles
                columns[role].append(_format_id(cells[index], text) if is_id else text)
    arrays = {role: pa.array(texts, TEXT) for role, texts in columns.items()}
    return RawTable(layout, arrays, np.array(lines, np.int64), "row")
