"""Progress reporting. Library code prints nothing unless the caller passes a reporter."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager

Advance = Callable[[int], None]


class Progress:
    """The no-op reporter. The CLI passes a subclass that writes to stderr."""

    @contextmanager
    def task(self, description: str, total: int | None = None) -> Iterator[Advance]:
        """Start a task of `total` units, and yield a callback that takes each increment."""
        yield lambda amount: None

    def note(self, message: str) -> None:
        """Report the informational `message` to the user."""


SILENT = Progress()
