"""The supervisor's side: starting and replacing workers, and sending them the graph and models."""

import asyncio
import logging
import multiprocessing
import os
import signal
import socket
from collections.abc import Callable, Sequence
from contextlib import suppress
from ctypes import c_char, c_int64
from multiprocessing import forkserver
from typing import Any, BinaryIO, NamedTuple

from graphrec.errors import GraphrecError
from graphrec.methods.base import Model
from graphrec.replication.updates import GraphBase, GraphUpdate
from graphrec.service.config import HttpConfig
from graphrec.service.coordinator import Coordinator
from graphrec.service.metrics import BYTES_PER_WORKER
from graphrec.service.workers.channel import NOT_ACCEPTING, Channel, SharedMemory, encode_message
from graphrec.service.workers.shared_models import write_model
from graphrec.service.workers.worker import WorkerArguments, run_worker

# A worker that falls this far behind is unresponsive, and is replaced.
MAX_BACKLOG_BYTES = 64 << 20
_RESTART_DELAY_SECONDS = 1.0
_EXIT_TIMEOUT_SECONDS = 2.0

_logger = logging.getLogger("graphrec.service")


def start_template() -> None:
    """Start the process from which workers are forked. It warms up in the background."""
    # Each worker would otherwise import the main module for itself.
    forkserver.set_forkserver_preload(["__main__", f"{__package__}.template"], on_error="warn")
    forkserver.ensure_running()


class _Publication(NamedTuple):
    """A message to every worker, and the file that it refers to."""

    frame: bytes
    file: BinaryIO | None = None


class _WorkerHandle:
    """The supervisor's connection to one worker process."""

    def __init__(self, coordinator: Coordinator, process_id: int, file_socket: socket.socket):
        self._coordinator, self.process_id, self._file_socket = coordinator, process_id, file_socket
        self._call_tasks: set[asyncio.Task[None]] = set()
        self._backlog_limit = MAX_BACKLOG_BYTES
        self.ready: asyncio.Future[None] = asyncio.get_running_loop().create_future()
        self.channel = Channel(
            {"ready": lambda: self.ready.set_result(None), "call": self._start_call}
        )

    def send(self, publication: _Publication) -> None:
        try:
            if publication.file:
                socket.send_fds(self._file_socket, [b"f"], [publication.file.fileno()])
        except OSError:
            self.send_signal(signal.SIGKILL)
        self._backlog_limit = max(self._backlog_limit, 4 * len(publication.frame))
        self.channel.send(publication.frame)
        if self.channel.transport.get_write_buffer_size() > self._backlog_limit:
            self.send_signal(signal.SIGKILL)

    def send_signal(self, signal_number: int) -> None:
        # While the channel is open, the process id cannot have been reused.
        if not self.channel.closed.done():
            with suppress(ProcessLookupError):
                os.kill(self.process_id, signal_number)

    def _start_call(self, call_id: int, method_name: str, arguments: tuple[Any, ...]) -> None:
        task = asyncio.create_task(self._reply_to_call(call_id, method_name, arguments))
        self._call_tasks.add(task)
        task.add_done_callback(self._call_tasks.discard)

    async def _reply_to_call(
        self, call_id: int, method_name: str, arguments: tuple[Any, ...]
    ) -> None:
        try:
            result = await getattr(self._coordinator, method_name)(*arguments)
        except GraphrecError as error:
            result = error
        except Exception as error:  # It may not be picklable.
            _logger.exception(f"{method_name} failed.")
            result = RuntimeError(repr(error))
        self.channel.send(encode_message("reply", call_id, result))


class WorkerPool:
    """A `StateListener` that keeps `worker_count` processes serving `listener`.

    Publications and replies pass through `loop` in order. So a write is counted in shared memory
    before it is acknowledged, and every worker waits for it before answering its next request.
    """

    def __init__(
        self,
        coordinator: Coordinator,
        config: HttpConfig,
        listener: socket.socket,
        worker_count: int,
        loop: asyncio.AbstractEventLoop,
    ) -> None:
        self._coordinator, self._config, self._listener = coordinator, config, listener
        self._worker_count, self._loop = worker_count, loop
        self._context = context = multiprocessing.get_context("forkserver")
        self._shared = SharedMemory(
            context.RawArray(c_int64, 1),
            context.RawArray(c_int64, worker_count),
            context.RawArray(c_int64, [NOT_ACCEPTING] * worker_count),
            context.RawArray(c_char, BYTES_PER_WORKER * worker_count),
        )
        self._workers: dict[int, _WorkerHandle] = {}
        self._tasks: list[asyncio.Task[None]] = []
        # Counts the resets and the replaced models.
        self._generation = 0
        # What a new worker needs: the last reset, the updates since, and each model.
        self._graph_publications: list[_Publication] = []
        self._model_publications: dict[str, _Publication] = {}

    def on_reset(self, base: GraphBase, updates: Sequence[GraphUpdate]) -> None:
        file = base.snapshot_file and os.fdopen(os.dup(base.snapshot_file.fileno()), "rb")
        self._call_soon(self._publish_reset, file, None if file else base.graph, updates)

    def on_update(self, update: GraphUpdate) -> None:
        self._call_soon(self._publish_graph, None, "update", update)

    def on_model(self, location: str, model: Model) -> None:
        try:
            self._call_soon(self._publish_model, location, *write_model(model))
        except OSError:  # With no disk space, each worker gets a copy.
            self._call_soon(self._publish_model, location, None, model)

    async def start(self) -> None:
        """Start the workers, and return once all have warmed up."""
        await asyncio.gather(*map(self._start_worker, range(self._worker_count)))
        self._tasks = [
            asyncio.create_task(self._supervise_worker(index))
            for index in range(self._worker_count)
        ]

    async def stop(self) -> None:
        """Let the workers finish their requests in progress, and kill any that do not."""
        for task in self._tasks:
            task.cancel()
        self._listener.close()
        workers = list(self._workers.values())
        for signal_number, timeout_seconds in (
            (signal.SIGTERM, self._config.timeout_seconds + _EXIT_TIMEOUT_SECONDS),
            (signal.SIGKILL, _EXIT_TIMEOUT_SECONDS),
        ):
            for worker in workers:
                worker.send_signal(signal_number)
            if workers:
                await asyncio.wait([w.channel.closed for w in workers], timeout=timeout_seconds)
        _close_files([*self._graph_publications, *self._model_publications.values()])

    def _call_soon(self, function: Callable[..., None], *arguments: object) -> None:
        with suppress(RuntimeError):  # The loop has closed.
            self._loop.call_soon_threadsafe(function, *arguments)

    def _publish_reset(self, file: BinaryIO | None, *arguments: object) -> None:
        _close_files(self._graph_publications)
        self._graph_publications = []
        self._generation += 1
        self._publish_graph(file, "reset", self._generation, *arguments)

    def _publish_graph(self, file: BinaryIO | None, kind: str, *arguments: object) -> None:
        count = self._shared.published_count[0] + 1
        publication = _Publication(encode_message(kind, count, *arguments), file)
        self._graph_publications.append(publication)
        self._broadcast(publication)
        self._shared.published_count[0] = count

    def _publish_model(self, location: str, file: BinaryIO | None, model: object) -> None:
        if previous := self._model_publications.get(location):
            _close_files([previous])
            self._generation += 1
        publication = _Publication(encode_message("model", self._generation, location, model), file)
        self._model_publications[location] = publication
        self._broadcast(publication)

    def _broadcast(self, publication: _Publication) -> None:
        for worker in self._workers.values():
            worker.send(publication)

    async def _supervise_worker(self, index: int) -> None:
        while True:
            if worker := self._workers.get(index):
                await asyncio.shield(worker.channel.closed)
            _logger.warning(f"Worker {index} exited. Starting another.")
            while index not in self._workers:
                try:
                    await self._start_worker(index)
                except (GraphrecError, OSError, EOFError) as error:
                    _logger.warning(f"Cannot start a worker: {error}")
                    await asyncio.sleep(_RESTART_DELAY_SECONDS)

    async def _start_worker(self, index: int) -> None:
        """Start worker `index`, and return once it has warmed up."""
        channel_socket, child_channel_socket = socket.socketpair()
        file_socket, child_file_socket = socket.socketpair()
        file_socket.setblocking(False)
        arguments = WorkerArguments(
            index,
            self._config,
            self._coordinator.is_read_only,
            self._shared,
            self._listener,
            child_channel_socket,
            child_file_socket,
        )
        process = self._context.Process(target=run_worker, args=(arguments,), daemon=True)
        with child_channel_socket, child_file_socket:
            await asyncio.to_thread(process.start)  # Waits for the template to warm up.
        assert process.pid is not None
        worker = _WorkerHandle(self._coordinator, process.pid, file_socket)

        def remove_worker(_: object) -> None:
            file_socket.close()
            self._workers.pop(index, None)
            self._coordinator.worker_ids.discard(worker.process_id)
            self._shared.connection_counts[index] = NOT_ACCEPTING

        await worker.channel.connect(channel_socket)
        self._workers[index] = worker
        worker.channel.closed.add_done_callback(remove_worker)
        for publication in (*self._graph_publications, *self._model_publications.values()):
            worker.send(publication)
        worker.channel.send(encode_message("initialized"))
        await asyncio.wait(
            (worker.ready, worker.channel.closed), return_when=asyncio.FIRST_COMPLETED
        )
        if worker.channel.closed.done():
            raise GraphrecError("A worker process exited while starting. The log has the cause.")
        self._coordinator.worker_ids.add(worker.process_id)


def _close_files(publications: Sequence[_Publication]) -> None:
    for publication in publications:
        if publication.file:
            publication.file.close()
