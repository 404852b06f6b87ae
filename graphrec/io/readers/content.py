"""A file's bytes: decompressed, checked against the limits and, for text, decoded."""

import bz2
import gzip
import io
import lzma
import re
import zlib
from pathlib import Path
from typing import Any

lazy from bs4 import UnicodeDammit

from graphrec.errors import InputError, LimitError
from graphrec.io.inference.layout import TableLayout
from graphrec.io.options import select_for_table
from graphrec.io.schema import ITEMS
from graphrec.runtime import limits

PARQUET_MAGIC, ZIP_MAGIC = b"PAR1", b"PK\x03\x04"
_BLOCK_BYTES = 1 << 20
_COMPRESSIONS: dict[str, tuple[bytes, Any]] = {
    "gzip": (rb"\x1f\x8b", gzip.open),
    "bzip2": (rb"BZh[1-9](1AY&SY|\x17rE8P)", bz2.open),
    "xz": (rb"\xfd7zXZ\x00", lzma.open),
}
# UTF-16 or UTF-32 text, with or without a byte order mark.
_WIDE_TEXT = re.compile(rb"\xff\xfe|\0{0,2}\xfe\xff|\0{0,3}(?:[\t-~](?:\0\0\0|\0)){4}")
# The signature of MATLAB, PDF, pickle or Zstandard, or a NUL byte in the first line.
_BINARY = re.compile(rb"MATLAB \d|%PDF-|\x80[\x02-\x05]|\x28\xb5\x2f\xfd|[^\r\n]{0,256}?\0")


def check_size(source: str, size: int, compressed_size: int) -> None:
    """Refuse `size` bytes of data that came from `compressed_size` bytes, if past a limit."""
    if size > limits.MAX_FILE_BYTES:
        raise LimitError(
            f"{source} holds more than the limit of {limits.MAX_FILE_BYTES:,} bytes. "
            "Split it, and load the parts one after another."
        )
    if size > max(limits.FREE_EXPANSION_BYTES, compressed_size * limits.MAX_EXPANSION):
        raise LimitError(
            f"{source} expands past the limit of {limits.MAX_EXPANSION} times its size. "
            "If you trust it, save it as plain text and load that."
        )


def read_content(path: Path) -> tuple[bytes, str | None]:
    """Return the decompressed bytes of `path`, and the name of their compression."""
    try:
        check_size(str(path), path.stat().st_size, path.stat().st_size)
        with path.open("rb") as stream:
            content = _read_stream(stream, str(path))
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}. Check the path.") from None
    for name, (magic, open_compressed) in _COMPRESSIONS.items():
        if re.match(magic, content):
            compressed = io.BytesIO(content)
            try:
                with open_compressed(compressed) as stream:
                    return _read_stream(stream, str(path), compressed), name
            except (OSError, EOFError, zlib.error, lzma.LZMAError) as error:
                raise InputError(
                    f"{path} is a damaged or truncated {name} file ({error}). Fetch it again."
                ) from None
    return content, None


def _read_stream(stream: Any, source: str, compressed: io.BytesIO | None = None) -> bytes:
    buffer = io.BytesIO()
    while block := stream.read(_BLOCK_BYTES):
        buffer.write(block)
        check_size(source, buffer.tell(), (compressed or buffer).tell())
        # An endless line is refused here, long before the size limit.
        if buffer.tell() == 3 * _BLOCK_BYTES and not re.search(
            rb"[\r\n]", head := buffer.getvalue()
        ):
            magics = (PARQUET_MAGIC, ZIP_MAGIC, rb"\s*\[", *(m for m, _ in _COMPRESSIONS.values()))
            if not re.match(b"|".join(magics), head):
                raise build_line_length_error(source, 1)
    return buffer.getvalue()


def count_line_breaks(text: bytes) -> int:
    return text.count(b"\n") + text.count(b"\r") - text.count(b"\r\n")


def check_line_lengths(content: bytes, source: str) -> None:
    start = 0
    while len(content) - start > limits.MAX_LINE_BYTES:
        end = start + limits.MAX_LINE_BYTES + 1
        last_break = max(content.rfind(b"\n", start, end), content.rfind(b"\r", start, end))
        if last_break < 0:
            raise build_line_length_error(source, count_line_breaks(content[:start]) + 1)
        start = last_break + 1


def build_line_length_error(source: str, line: int) -> LimitError:
    return LimitError(
        f"{source}, line {line}: it is longer than the limit of {limits.MAX_LINE_BYTES:,} bytes. "
        "A file needs one row a line."
    )


def transcode_to_utf8(content: bytes, layout: TableLayout) -> bytes:
    """Return text `content` as UTF-8 with no byte order mark. Refuse a binary file."""
    if encoding := select_for_table(layout.options.encoding, layout.schema.name):
        try:
            return content.decode(encoding).removeprefix("\ufeff").encode()
        except LookupError:
            raise InputError(f"--encoding {encoding!r} is not a known encoding.") from None
        except UnicodeError:
            raise _build_decoding_error(content, encoding, layout) from None
    if not _WIDE_TEXT.match(content) and _BINARY.match(content):
        raise _build_binary_error(layout)
    if content.isascii() and not _WIDE_TEXT.match(content):
        return content
    # A wrong encoding would change ids, so only a file of titles may be cp1252 by default.
    encodings = ["utf-8", "cp1252"] if layout.schema is ITEMS else ["utf-8"]
    decoded = UnicodeDammit(content, user_encodings=encodings)
    if _WIDE_TEXT.match(content):
        encodings = ["utf-16le", "utf-16be"] if b"\xfe" in content[:2] else []
    elif decoded.original_encoding != "utf-8" and b"\0" in content:
        raise _build_binary_error(layout)
    if decoded.original_encoding not in encodings or decoded.contains_replacement_characters:
        raise _build_decoding_error(content, "UTF-8", layout)
    if decoded.original_encoding == "cp1252":
        layout.add_note(
            "it is not UTF-8, and was read as cp1252. To change that, pass --encoding items:NAME."
        )
    return str(decoded.unicode_markup).encode()


def _build_decoding_error(content: bytes, encoding: str, layout: TableLayout) -> InputError:
    valid_prefix, replacement, _ = content.decode(encoding, "replace").partition("\ufffd")
    line = count_line_breaks(valid_prefix.encode()) + 1 if replacement else 1
    remedy = "Save it as UTF-8."
    if layout.accepts_options:
        example = "utf-16-le" if _WIDE_TEXT.match(content) else "cp1252"
        remedy = f"Name its encoding, as in --encoding {layout.schema.name}:{example}."
    return InputError(f"{layout.source}, line {line}: not {encoding} text. {remedy}")


def _build_binary_error(layout: TableLayout) -> InputError:
    return InputError(
        f"{layout.source} is a binary file, not a table that graphrec reads. "
        "Convert it to CSV, Parquet or JSON Lines."
    )
