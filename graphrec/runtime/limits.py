"""The stated limits, and the validation of single values that every interface shares."""

import math
import numbers
import time

from graphrec.errors import InputError, LimitError

MAX_ID_LENGTH = 1_000
# For titles, display names and category names.
MAX_NAME_LENGTH = 1_000
MAX_DESCRIPTION_LENGTH = 100_000
MAX_CATEGORY_COUNT = 1_000
# For event kinds and request ids.
MAX_LABEL_LENGTH = 200
MAX_BATCH_WRITES = 1_000
MAX_LINE_BYTES = 1 << 20
MAX_FILE_BYTES = 4 << 30
# A compressed file may expand this many times, or to FREE_EXPANSION_BYTES if that is more.
MAX_EXPANSION = 200
FREE_EXPANSION_BYTES = 32 << 20
MAX_LISTED_BAD_ROWS = 10_000
MAX_N = 10_000
MAX_DEPTH = 6
MAX_NEIGHBORS = 100_000
# Sums of squared ratings must stay finite and keep their precision.
MAX_MAGNITUDE = 1e12
# 1900-01-01, as Unix time.
MIN_TIMESTAMP = -2_208_988_800
# Allows for a local time that was recorded as UTC, and for clock skew.
MAX_FUTURE_SECONDS = 86_400


def validate_id(value: object, name: str) -> str:
    """Return `value` as a string id. An integer becomes its digits, as in a file."""
    if isinstance(value, numbers.Integral) and not isinstance(value, bool):
        return str(value)
    return validate_text(value, f"{name} id", MAX_ID_LENGTH)


def validate_text(value: object, name: str, max_length: int) -> str:
    """Return `value` if it is a non-blank string of at most `max_length` characters."""
    if not isinstance(value, str) or not value.strip():
        raise InputError(f"The {name} must be text that is not empty; got {value!r}.")
    if len(value) > max_length:
        raise LimitError(f"The {name} has {len(value):,} characters; the limit is {max_length:,}.")
    try:
        value.encode()
    except UnicodeEncodeError:
        raise InputError(f"The {name} {value!r} is not valid Unicode text.") from None
    return str(value)


def validate_flag(value: object, name: str) -> bool:
    """Return `value` if it is a bool. Truthiness would read the string "false" as true."""
    if not isinstance(value, bool):
        raise InputError(f"{name} must be true or false; got {value!r}.")
    return value


def validate_number(value: object, name: str) -> float:
    """Return `value` as a float, if it is finite and within `MAX_MAGNITUDE`."""
    if isinstance(value, bool) or not isinstance(value, numbers.Real):
        raise InputError(f"The {name} must be a number; got {value!r}.")
    if abs(value) > MAX_MAGNITUDE or math.isnan(value):  # type: ignore[operator]
        raise LimitError(f"The {name} must be a finite number within ±{MAX_MAGNITUDE:g}.")
    return float(value)


def validate_timestamp(value: object, name: str) -> float:
    """Return `value` as Unix seconds, if it lies between 1900 and one day from now."""
    latest = time.time() + MAX_FUTURE_SECONDS
    if isinstance(value, int | float) and value > latest:
        for unit, per_second in (("milli", 1e3), ("micro", 1e6), ("nano", 1e9)):
            if latest / 2 * per_second < value <= latest * per_second:
                raise InputError(
                    f"The {name} {value:.0f} looks like {unit}seconds. Give Unix time in seconds."
                )
    seconds = validate_number(value, name)
    if not MIN_TIMESTAMP <= seconds <= latest:
        problem = "before 1900" if seconds < MIN_TIMESTAMP else "more than a day in the future"
        raise InputError(f"The {name} {seconds:.0f} is {problem}. Give Unix time in seconds.")
    return seconds


def validate_count(value: object, name: str, maximum: int) -> int:
    """Return `value` as an int, if it lies between 1 and `maximum`."""
    if isinstance(value, bool) or not isinstance(value, numbers.Integral) or int(value) < 1:
        raise InputError(f"{name} must be a whole number of at least 1; got {value!r}.")
    if int(value) > maximum:
        raise LimitError(f"{name} is {int(value):,}; the limit is {maximum:,}.")
    return int(value)
