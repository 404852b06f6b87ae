"""A worker process: it serves HTTP from its copy of the supervisor's graph and models."""

import asyncio
import os
import signal
import socket
from typing import NamedTuple

from uvicorn.loops.auto import auto_loop_factory

from graphrec.service.config import HttpConfig
from graphrec.service.http_server import HttpServer
from graphrec.service.metrics import RequestMetrics
from graphrec.service.workers.acceptor import BalancingAcceptor
from graphrec.service.workers.backend import WorkerBackend
from graphrec.service.workers.channel import SharedMemory, encode_message

# Every write passes through the supervisor, which must not queue for a core behind the workers.
_NICENESS = 5


class WorkerArguments(NamedTuple):
    worker_index: int
    config: HttpConfig
    is_read_only: bool
    shared: SharedMemory
    listener: socket.socket
    channel_socket: socket.socket
    file_socket: socket.socket


def run_worker(arguments: WorkerArguments) -> None:
    """Serve until SIGTERM, or until the supervisor exits."""
    # Ctrl-C reaches the whole process group, and the supervisor handles it.
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    os.nice(_NICENESS)
    asyncio.run(_serve(arguments), loop_factory=auto_loop_factory())


async def _serve(arguments: WorkerArguments) -> None:
    index, shared = arguments.worker_index, arguments.shared
    backend = WorkerBackend(arguments.is_read_only, shared, index, arguments.file_socket)
    # Without the supervisor the graph would go stale, so no further request may be answered.
    backend.channel.closed.add_done_callback(lambda _: os._exit(1))
    await backend.channel.connect(arguments.channel_socket)
    await backend.is_initialized.wait()
    server = HttpServer(backend, arguments.config, RequestMetrics(shared.metrics, index))
    acceptor = BalancingAcceptor(arguments.listener, server, shared.connection_counts, index)

    def drain() -> None:
        acceptor.close()
        server.should_exit = True

    asyncio.get_running_loop().add_signal_handler(signal.SIGTERM, drain)
    acceptor.start()
    backend.channel.send(encode_message("ready"))
    await server.serve(sockets=[])
    # A normal exit would wait for the threads of cancelled queries.
    os._exit(0)
