"""Rewriting of lenient delimited text as standard CSV, which Arrow's parser then splits.

Arrow takes a one-byte delimiter, keeps the padding around quotes, and lets an unclosed quote
consume the following lines. Line numbers are preserved.
"""

import re

from graphrec.io.arrow import ERROR_TAG

WHITESPACE = " "
QUOTED_FIELD = rb'"(?:[^"]++|"")*+"'
_BACKSLASH_QUOTED_FIELD = rb'"(?:[^"\\]++|\\.)*+"'
_UNCLOSED_QUOTE = f"{ERROR_TAG}is unreadable: a quote is opened and never closed".encode()


def normalize_csv(content: bytes, separator: str) -> tuple[bytes, str]:
    """Return `content` as standard CSV, and its delimiter.

    If `content` has quotes, the padding around each field is removed as well.
    """
    delimiter = separator
    if len(separator.encode()) > 1:
        unused = (chr(code) for code in range(31, 13, -1) if code not in content)
        delimiter = next(unused, "\x1f")
    if b'"' in content:
        return _normalize_quoted(content, separator, delimiter.encode()), delimiter
    if separator == WHITESPACE:
        content = content.replace(b"\t", b" ")
        while b"  " in content:
            content = content.replace(b"  ", b" ")
        for line_break in (b"\n", b"\r"):
            if line_break in content:
                content = content.replace(line_break + b" ", line_break)
                content = content.replace(b" " + line_break, line_break)
        return content.strip(b" "), delimiter
    return content.replace(separator.encode(), delimiter.encode()), delimiter


def _normalize_quoted(content: bytes, separator: str, delimiter: bytes) -> bytes:
    boundary = rb"[ \t]++" if separator == WHITESPACE else re.escape(separator.encode())
    inner_padding = rb"(?:(?!%b)[ \t])*+" % boundary
    padding = rb"[ \t]*+" if separator == WHITESPACE else inner_padding
    field_end = rb"(?:%b(?:[\r\n]|\Z)|%b%b)" % (padding, inner_padding, boundary)
    # `\"` in the middle of a field does not occur in standard CSV.
    uses_backslashes = b'\\"' in content and re.search(rb'\\"(?!"|%b)' % field_end, content)
    standard_fields = b""
    if delimiter == separator.encode() and separator != WHITESPACE:
        quoted = rb'"(?:[^"\\]++|"")*+"' if uses_backslashes else QUOTED_FIELD
        bare = rb'[^" \t\r\n%b][^\r\n%b]*+(?<![ \t])' % (boundary, boundary)
        standard_fields = rb"(?:(?:%b|%b|)[\r\n%b])*+" % (quoted, bare, boundary)
    # Each match skips a run of standard fields, and captures the one field that follows it.
    pattern = b"".join(
        [
            rb"(%b)%b" % (standard_fields, padding),
            rb"(?:(%b)(?=%b)"
            % (_BACKSLASH_QUOTED_FIELD if uses_backslashes else b"(?!)", field_end),
            rb"|(%b)(?=%b)" % (QUOTED_FIELD, field_end),
            rb"|((?:(?!%b)[^\r\n])*+))" % boundary,
            rb"(?:%b([\r\n]|\Z)|%b%b)" % (padding, inner_padding, boundary),
        ]
    )

    def rewrite_field(match: re.Match[bytes]) -> bytes:
        prefix, backslash_quoted, field, bare_field, line_end = match.groups()
        if backslash_quoted:
            field = _quote(re.sub(rb"""\\(["'\\])""", rb"\1", backslash_quoted[1:-1]))
        elif not field:
            field = bare_field.rstrip(b" \t")
            if field.startswith(b'"'):
                field = _quote(field if field.count(b'"') > 1 else _UNCLOSED_QUOTE)
        return bytes(prefix + field + (delimiter if line_end is None else line_end))

    return re.sub(pattern, rewrite_field, content)


def _quote(text: bytes) -> bytes:
    return b'"' + text.replace(b'"', b'""') + b'"'
