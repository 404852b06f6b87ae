"""Lists and objects in cells."""

import ast
import json
import re
from contextlib import suppress
from typing import Any

from graphrec.io.arrow import JSON_TAG

PARSE_ERRORS = (ValueError, SyntaxError, TypeError, RecursionError, MemoryError)


def parse_structured(cell: str) -> Any:
    """Return the value of a tagged cell, or of a JSON or Python literal; otherwise None."""
    if cell.startswith(JSON_TAG):
        return json.loads(cell.removeprefix(JSON_TAG))
    if cell[:1] + cell[-1:] not in ("[]", "{}"):
        return None
    with suppress(*PARSE_ERRORS):
        return json.loads(cell)
    with suppress(*PARSE_ERRORS):
        # numpy prints `['a' 'b']`, which Python would parse as one string.
        value = ast.literal_eval(re.sub(r"(?<=[^\s,:\[]['\"])\s+(?=['\"][^\s,:\]])", ", ", cell))
        return sorted(value) if isinstance(value, set) else value
    return None


def describe_type(value: Any) -> str:
    """Name the JSON type of a structured `value`."""
    return {bool: "a boolean", dict: "an object"}.get(type(value), "a list")
