"""Keeping a replica up to date in the background, for a process that answers from memory."""

import logging
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from graphrec.replication.replica import GraphReplica

POLL_SECONDS = 0.125
# The share of one core that rebuilds may use. A refetch keeps this process and Neo4j busy.
REFETCH_CPU_SHARE, REFETCH_CORE_COUNT = 0.05, 2
COMPACTION_CPU_SHARE = 0.2
# Once external commits have paused this long, the budget for this many refetches may be borrowed.
QUIET_SECONDS, MAX_BORROWED_REFETCHES = 3.0, 3
THREAD_NAME = "graphrec-follower"
# A refetch, or a poll of a server that does not respond, is not waited for.
_JOIN_TIMEOUT_SECONDS = 1.0

_logger = logging.getLogger("graphrec.replication")


class RefetchPacer:
    """Spaces refetches by their own cost, so that steady external commits use little CPU."""

    def __init__(self) -> None:
        self._due_time = self._interval_seconds = 0.0

    def is_due(self, now: float, last_commit_time: float) -> bool:
        is_quiet = now - last_commit_time >= QUIET_SECONDS
        credit_seconds = is_quiet * MAX_BORROWED_REFETCHES * self._interval_seconds
        return now >= self._due_time - credit_seconds

    def record_refetch(self, start_time: float, end_time: float) -> None:
        self._interval_seconds = (end_time - start_time) * REFETCH_CORE_COUNT / REFETCH_CPU_SHARE
        self._due_time = max(self._due_time, start_time) + self._interval_seconds


class ReplicaFollower:
    """One thread applies the log, and another refetches and compacts, so neither delays the other.

    While a load is unfinished, the replica keeps the last complete graph and follows the log.
    """

    def __init__(self, replica: GraphReplica) -> None:
        self._replica, self._pacer = replica, RefetchPacer()
        self._stopped = threading.Event()
        self._errors: dict[object, str | None] = {}
        self._external_commit_count: int | None = None
        self._last_commit_time = self._compaction_time = 0.0

    @property
    def error(self) -> str | None:
        """Why the last poll or rebuild failed, or None if both succeeded."""
        return next(filter(None, list(self._errors.values())), None)

    @contextmanager
    def run(self) -> Iterator[None]:
        threads = [
            threading.Thread(target=self._repeat, name=THREAD_NAME, args=(step,), daemon=True)
            for step in (self._poll_log, self._rebuild_if_due)
        ]
        for thread in threads:
            thread.start()
        try:
            yield
        finally:
            self._stopped.set()
            # The caller may now close the driver, which must not be in use.
            for thread in threads:
                thread.join(_JOIN_TIMEOUT_SECONDS)

    def _poll_log(self) -> None:
        self._replica.poll()
        head = self._replica.external_head
        if head and head.external_commit_count != self._external_commit_count:
            self._external_commit_count = head.external_commit_count
            self._last_commit_time = time.monotonic()

    def _rebuild_if_due(self) -> None:
        replica, now = self._replica, time.monotonic()
        is_outdated = replica.external_head is not None and not replica.store.was_load_unfinished
        if replica.is_detached or (is_outdated and self._pacer.is_due(now, self._last_commit_time)):
            replica.refetch(prefer_complete=True)
            self._pacer.record_refetch(now, time.monotonic())
        elif replica.is_compaction_due and now >= self._compaction_time:
            replica.compact()
            self._compaction_time = now + (time.monotonic() - now) / COMPACTION_CPU_SHARE

    def _repeat(self, step: Callable[[], None]) -> None:
        while not self._stopped.wait(POLL_SECONDS):
            previous_error = self.error
            try:
                step()
                self._errors[step] = None
            except Exception as error:  # Whatever the cause, the next attempt may succeed.
                self._errors[step] = str(error) or repr(error)
            if self.error != previous_error and not self._stopped.is_set():
                _logger.warning(
                    f"Answering from the last graph known. {self.error}"
                    if self.error
                    else "Synchronized with Neo4j again."
                )
