"""Progress reporting on stderr."""

import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager

lazy from numba.core import event
lazy from rich.console import Console
lazy from rich.markup import escape
lazy from rich.progress import Progress as ProgressBars

from graphrec.cli.output import escape_control_characters, print_note
from graphrec.runtime.progress import Advance, Progress

_LOG_INTERVAL_SECONDS = 3.0


class TerminalProgress(Progress):
    """Progress bars on a terminal, and periodic log lines if stderr is redirected."""

    def __init__(self) -> None:
        self._printed_notes: set[str] = set()
        if sys.stderr.isatty() and "numba" in sys.modules:
            _register_compilation_note(self)

    @contextmanager
    def task(self, description: str, total: int | None = None) -> Iterator[Advance]:
        if not sys.stderr.isatty():
            yield _create_log_callback(description, total)
            return
        console = Console(stderr=True)
        with ProgressBars(console=console, transient=True, redirect_stdout=False) as bars:
            task_id = bars.add_task(escape(escape_control_characters(description)), total=total)
            yield lambda amount: bars.advance(task_id, amount)

    def note(self, message: str) -> None:
        if message not in self._printed_notes:
            self._printed_notes.add(message)
            print_note(message)


def _register_compilation_note(progress: Progress) -> None:
    """Report numba's compilation to `progress`, since it delays the first run by seconds."""

    class CompilationListener(event.Listener):  # type: ignore[misc]
        def on_start(self, _: object) -> None:
            progress.note("Compiling for this machine. That takes some seconds, once.")

        def on_end(self, _: object) -> None:
            pass

    event.register("numba:compile", CompilationListener())


def _create_log_callback(description: str, total: int | None) -> Advance:
    """Return a callback that logs the completed amount at most once per log interval."""
    completed, last_log_time = 0, time.monotonic()

    def advance(amount: int) -> None:
        nonlocal completed, last_log_time
        completed += amount
        if time.monotonic() - last_log_time > _LOG_INTERVAL_SECONDS:
            last_log_time = time.monotonic()
            status = f"{completed / total:.0%}" if total else f"{completed:,}"
            print_note(f"{description}: {status}")

    return advance
