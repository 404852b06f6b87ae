"""Cooperative cancellation, for computations whose time a caller's input can make long."""

import threading
from concurrent.futures import CancelledError
from contextvars import ContextVar

# Once this event is set, `raise_if_cancelled` raises in the current context.
cancellation_event = ContextVar[threading.Event | None]("cancellation_event", default=None)


def raise_if_cancelled() -> None:
    """Raise CancelledError if the caller no longer needs the result. Call it between steps."""
    event = cancellation_event.get()
    if event is not None and event.is_set():
        raise CancelledError
