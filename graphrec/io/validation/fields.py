"""Columns of plain text, event kinds and flags."""

import numpy as np
from numpy.typing import NDArray

from graphrec.io.arrow import JSON_TAG, cast_to_text
from graphrec.io.dataset import UNSTATED_FLAG
from graphrec.io.table import RawTable
from graphrec.io.validation.structured import describe_type, parse_structured
from graphrec.runtime.limits import MAX_LABEL_LENGTH

_INVALID_FLAG = -2
_FLAG_VALUES = (
    dict.fromkeys(("true", "t", "yes", "y", "1", "1.0"), 1)
    | dict.fromkeys(("false", "f", "no", "n", "0", "0.0"), 0)
    | dict.fromkeys(("", "null", "\\n"), UNSTATED_FLAG)
)


def parse_texts(table: RawTable, role: str) -> list[str | None]:
    """Return the text of each code of column `role`, and reject structured values."""
    texts: list[str | None] = cast_to_text(table.columns[role].values).to_pylist()
    table.reject_values(
        role,
        np.array([(text or "").startswith(JSON_TAG) for text in texts], bool),
        lambda code: f"is {describe_type(parse_structured(texts[code] or ''))}, not text",
    )
    return texts


def parse_kinds(table: RawTable) -> list[str | None]:
    """Return the event kind of each code of the kind column, and reject empty and long ones."""
    kinds = parse_texts(table, "kind")
    is_missing = np.array([not (kind or "").strip() for kind in kinds], bool)
    table.reject_values("kind", is_missing, lambda _: "is missing")
    is_long = np.array([len(kind or "") > MAX_LABEL_LENGTH for kind in kinds], bool)
    table.reject_values("kind", is_long, lambda _: f"has over {MAX_LABEL_LENGTH} characters")
    return kinds


def parse_flags(table: RawTable, role: str) -> NDArray[np.int8]:
    """Return 1, 0 or UNSTATED_FLAG for each code of column `role`, and reject other values."""
    column, layout = table.columns[role], table.layout
    cells = (cell or "" for cell in cast_to_text(column.values).to_pylist())
    flags = np.array(
        [_FLAG_VALUES.get(c.removeprefix(JSON_TAG).strip().lower(), _INVALID_FLAG) for c in cells],
        np.int8,
    )
    remedy = f" ({layout.format_option(f'{role}=none')} ignores the column)"
    table.reject_values(
        role,
        flags == _INVALID_FLAG,
        lambda code: (
            f"flag {column.quote_value(code)} is neither true nor false"
            + remedy * layout.accepts_options
        ),
    )
    return flags
