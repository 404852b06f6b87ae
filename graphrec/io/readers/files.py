"""Selection of the reader for a file, by its content."""

import re
from pathlib import Path

from graphrec.errors import InputError
from graphrec.io.arrow import release_free_memory
from graphrec.io.export import is_export_file
from graphrec.io.inference.layout import TableLayout
from graphrec.io.readers.content import PARQUET_MAGIC, ZIP_MAGIC, read_content, transcode_to_utf8
from graphrec.io.readers.delimited import DelimitedRows, build_delimited_table, parse_delimited
from graphrec.io.readers.excel import read_workbook
from graphrec.io.readers.records import read_json_array, read_json_lines, read_parquet
from graphrec.io.table import RawTable

_OLE_MAGIC = b"\xd0\xcf\x11\xe0"
_JSON_LINES = re.compile(
    rb"""(\s*+(#|//|```)[^\r\n]*+)*+\s*+\{\s*+(("[^"\r\n]*+"|u?'[^'\r\n]*+')\s*+:|\})"""
)
_JSON_ARRAY = re.compile(rb"\s*+\[\s*+(\{|\]\s*+\Z)")
_OTHER_TEXT_FORMATS = {
    "XML or HTML": rb"(?i)\s*<(\?xml|!doctype|html)",
    "a Git LFS pointer": rb"version https://git-lfs",
    "a JSON array of arrays": rb"\s*\[\s*\[(?s:.*)\]\s*\]\s*\Z",
    "a GML, Pajek or ARFF file": rb"(?i)\s*(graph\s*\[|\*vertices\s|@relation\s)",
    "an SQL dump": rb"(?i)(--.*\s+)*(CREATE TABLE|INSERT INTO|PRAGMA|BEGIN TRANSACTION)\b",
}


def read_file(path: Path, layout: TableLayout) -> RawTable:
    content, compression = read_content(path)
    layout.is_export = is_export_file(path)
    parsed = _parse_content(content, layout)
    del content  # Dictionary encoding is the peak of memory use.
    release_free_memory()
    if compression:
        layout.format += f", {compression}"
    return parsed if isinstance(parsed, RawTable) else build_delimited_table(parsed, layout)


def _parse_content(content: bytes, layout: TableLayout) -> RawTable | DelimitedRows:
    is_parquet = content.endswith(PARQUET_MAGIC) or content[4:5] < b"\x20"
    if content.startswith(PARQUET_MAGIC) and is_parquet:
        return read_parquet(content, layout)
    if content.startswith(ZIP_MAGIC):
        return read_workbook(content, layout)
    if content.startswith(_OLE_MAGIC):
        raise InputError(f"{layout.source} is an old or locked workbook. Save it as xlsx or CSV.")
    if content.startswith(b"SQLite format 3\0"):
        raise InputError(
            f"{layout.source} is a binary SQLite database. "
            f"Pass --source sqlite:///{layout.source} and a query."
        )
    content = transcode_to_utf8(content, layout)
    if _JSON_LINES.match(content):
        return read_json_lines(content, layout)
    if _JSON_ARRAY.match(content):
        return read_json_array(content, layout)
    for name, pattern in _OTHER_TEXT_FORMATS.items():
        if re.match(pattern, content):
            raise InputError(f"{layout.source} is {name}, not a table. Pass the data as CSV.")
    return parse_delimited(content, layout)
