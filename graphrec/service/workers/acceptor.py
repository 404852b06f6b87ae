"""Accepting connections from a shared socket, so that every worker gets as many."""

import asyncio
import logging
import socket
from ctypes import Array, c_int64

import uvicorn

from graphrec.service.workers.channel import NOT_ACCEPTING

# How long a worker leaves a new connection to one that has fewer, which may be busy.
_YIELD_SECONDS = 0.005
_RETRY_SECONDS = 0.5

_logger = logging.getLogger("graphrec.service")


class BalancingAcceptor:
    """Hands connections from `listener` to `server`.

    The kernel would give most of a burst to whichever worker wakes first, and a client's
    connection pool would then keep one worker busy and the rest idle.
    """

    def __init__(
        self,
        listener: socket.socket,
        server: uvicorn.Server,
        connection_counts: Array[c_int64],
        worker_index: int,
    ) -> None:
        self._listener, self._server = listener, server
        self._counts, self._index = connection_counts, worker_index
        self._loop = asyncio.get_running_loop()
        self._timer: asyncio.TimerHandle | None = None
        self._tasks: set[asyncio.Task[None]] = set()
        server.config.load()

        class CountedProtocol(server.config.http_protocol_class):  # type: ignore[misc,name-defined]
            def connection_lost(self, error: Exception | None) -> None:
                connection_counts[worker_index] -= 1
                super().connection_lost(error)

        self._protocol_class = CountedProtocol

    def start(self) -> None:
        self._listener.setblocking(False)
        self._counts[self._index] = 0
        self._loop.add_reader(self._listener, self._accept_or_yield)

    def close(self) -> None:
        if self._listener.fileno() >= 0:
            self._counts[self._index] = NOT_ACCEPTING
            if self._timer:
                self._timer.cancel()
            self._loop.remove_reader(self._listener)
            self._listener.close()

    def _accept_or_yield(self) -> None:
        while self._counts[self._index] <= min(self._counts):
            if not self._accept():
                return
        self._pause(_YIELD_SECONDS)

    def _pause(self, seconds: float) -> None:
        self._loop.remove_reader(self._listener)
        self._timer = self._loop.call_later(seconds, self._resume)

    def _resume(self) -> None:
        self._loop.add_reader(self._listener, self._accept_or_yield)
        self._accept()

    def _accept(self) -> bool:
        """Accept one connection, and return whether there was one."""
        try:
            connection, _ = self._listener.accept()
        except BlockingIOError, ConnectionAbortedError:
            return False
        except OSError as error:  # Usually the limit on open files.
            _logger.warning(f"Cannot accept a connection: {error}")
            self._pause(_RETRY_SECONDS)
            return False
        self._counts[self._index] += 1
        task = self._loop.create_task(self._serve_connection(connection))
        self._tasks.add(task)
        task.add_done_callback(self._tasks.discard)
        return True

    async def _serve_connection(self, connection: socket.socket) -> None:
        server = self._server
        await self._loop.connect_accepted_socket(
            lambda: self._protocol_class(server.config, server.server_state, {}), connection
        )
