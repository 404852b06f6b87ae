"""The connection between the supervisor and one worker."""

import asyncio
import pickle
import socket
from collections.abc import Callable
from ctypes import Array, c_char, c_int64
from dataclasses import dataclass
from typing import Any, cast

from graphrec.service.transport import CoalescingTransport

_LENGTH_BYTES = 8


@dataclass(frozen=True)
class SharedMemory:
    """What the supervisor and all workers map.

    Attributes:
        published_count: Its one element counts the graph resets and updates sent to the workers.
        generations: Each worker's `Backend.generation`.
        connection_counts: Each worker's open connections, or NOT_ACCEPTING.
        metrics: The buffer of `RequestMetrics`.
    """

    published_count: Array[c_int64]
    generations: Array[c_int64]
    connection_counts: Array[c_int64]
    metrics: Array[c_char]


NOT_ACCEPTING = 1 << 62


def encode_message(*message: object) -> bytes:
    """Return the frame for `message`: the name of a handler, and its arguments."""
    payload = pickle.dumps(message, pickle.HIGHEST_PROTOCOL)
    return len(payload).to_bytes(_LENGTH_BYTES) + payload


class Channel(asyncio.Protocol):
    """Calls `handlers[name](*arguments)` for each message received, in order.

    Messages are pickled, which is safe because only this service holds the two sockets.
    """

    def __init__(self, handlers: dict[str, Callable[..., object]]) -> None:
        self._handlers, self._buffer = handlers, bytearray()
        self.closed = asyncio.get_running_loop().create_future()

    async def connect(self, stream_socket: socket.socket) -> None:
        await asyncio.get_running_loop().create_unix_connection(lambda: self, sock=stream_socket)

    def send(self, frame: bytes) -> None:
        """Queue `frame` without blocking. It is dropped if the channel has closed."""
        self.transport.write(frame)

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self.transport = CoalescingTransport(cast(asyncio.Transport, transport))

    def data_received(self, data: bytes) -> None:
        buffer = self._buffer
        buffer += data
        while len(buffer) >= (end := _LENGTH_BYTES + int.from_bytes(buffer[:_LENGTH_BYTES])):
            message: tuple[Any, ...] = pickle.loads(buffer[_LENGTH_BYTES:end])
            del buffer[:end]
            self._handlers[message[0]](*message[1:])

    def connection_lost(self, error: Exception | None) -> None:
        if not self.closed.done():
            self.closed.set_result(None)
