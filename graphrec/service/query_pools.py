"""The bounded queues in which queries wait: for a thread, or for a turn on the event loop."""

import asyncio
import threading
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor

from graphrec.runtime.cancellation import cancellation_event
from graphrec.service.deadlines import await_while_connected, current_request
from graphrec.service.errors import DeadlineExceededError, OverloadedError

MAX_PENDING_QUERIES = 128
# A short query is shed if it has waited this long, behind more than MAX_PENDING_QUERIES others.
MAX_QUEUE_SECONDS = 1.0


class QueryPool:
    """A thread pool with a bounded queue. Use it from one event loop."""

    def __init__(self, name: str, thread_count: int) -> None:
        self._name = name
        self._executor = ThreadPoolExecutor(thread_count, f"graphrec-{name}")
        self._pending_count = 0

    async def run[Result](self, function: Callable[[], Result]) -> Result:
        """Return `function()`, which is cancelled at the deadline or if the client disconnects."""
        if self._pending_count >= MAX_PENDING_QUERIES:
            raise OverloadedError(f"{MAX_PENDING_QUERIES:,} {self._name} queries are pending")
        cancelled = threading.Event()

        def run_cancellable() -> Result:
            cancellation_event.set(cancelled)
            return function()

        self._pending_count += 1
        try:
            return await await_while_connected(
                asyncio.wrap_future(self._executor.submit(run_cancellable))
            )
        finally:
            cancelled.set()
            self._pending_count -= 1

    def close(self) -> None:
        self._executor.shutdown(wait=False, cancel_futures=True)


class InlinePool:
    """Runs short queries on the event loop, which handles I/O between any two of them.

    So a write or a health check waits for one query, not for all that arrived with it.
    """

    def __init__(self) -> None:
        self._lock = asyncio.Lock()
        self._pending_count = 0

    async def run[Result](self, function: Callable[[], Result]) -> Result:
        """Return `function()`, unless its turn comes too late."""
        loop, request = asyncio.get_running_loop(), current_request.get()
        queue_length = self._pending_count
        self._pending_count += 1
        try:
            await self._lock.acquire()
        finally:
            self._pending_count -= 1
        loop.call_soon(self._lock.release)
        queued_seconds = loop.time() - request.start_time
        if queue_length > MAX_PENDING_QUERIES and queued_seconds > MAX_QUEUE_SECONDS:
            raise OverloadedError(f"the request was queued for over {MAX_QUEUE_SECONDS:g} s")
        if queued_seconds > request.timeout_seconds:
            raise DeadlineExceededError(request.timeout_seconds)
        return function()
