"""The last-writer-wins rule, which cypher/write/rate.cypher also applies on the server."""

import time

from graphrec.runtime.limits import MAX_FUTURE_SECONDS
from graphrec.storage.neo4j.validation import to_unix_seconds

# A write whose time is this close to the clock counts as made now.
MAX_CLOCK_SKEW_SECONDS = 60


def get_horizon(at: float, now: float) -> float:
    """Return the latest stored time that can supersede a write with time `at`.

    An impossible stored time supersedes nothing, and no future time supersedes a write made now.
    """
    return now if abs(at - now) <= MAX_CLOCK_SKEW_SECONDS else now + MAX_FUTURE_SECONDS


def is_superseded(at: float, stored_at: object) -> bool:
    """Return whether the stored `at` property is later than a write with time `at`."""
    return _is_in_interval(stored_at, at, get_horizon(at, time.time()))


def is_written_since(start_time: float, stored_at: object, written_at: float | None) -> bool:
    """Return whether a relationship was written after `start_time`.

    `written_at` is set by graphrec's single writes. Other clients set only `stored_at`.
    """
    if written_at is not None and written_at > start_time:
        return True
    return _is_in_interval(stored_at, start_time, time.time())


def _is_in_interval(stored_at: object, start: float, end: float) -> bool:
    seconds = to_unix_seconds(stored_at)
    return isinstance(seconds, int | float) and start < seconds <= end
