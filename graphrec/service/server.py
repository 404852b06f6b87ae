"""Binding the listening socket, and running the coordinator and the workers on it."""

import asyncio
import ipaddress
import multiprocessing
import os
import signal
import socket
import threading
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, closing, contextmanager
from typing import Self

lazy from uvicorn.loops.auto import auto_loop_factory

from graphrec.errors import InputError
from graphrec.runtime.limits import validate_count, validate_number
from graphrec.runtime.parallel import get_cpu_count
from graphrec.runtime.progress import Progress
from graphrec.service.config import AccessPolicy, HttpConfig
lazy from graphrec.api.recommender import Recommender
lazy from graphrec.service.backend import LocalBackend
lazy from graphrec.service.coordinator import Coordinator
lazy from graphrec.service.http_server import HttpServer
lazy from graphrec.service.metrics import BYTES_PER_WORKER, RequestMetrics
lazy from graphrec.service.workers.pool import WorkerPool, start_template

MAX_WORKERS = 256
# Each worker applies every write and has caches of its own, so more is the operator's choice.
MAX_DEFAULT_WORKERS = 4
_LISTEN_BACKLOG = 2_048
_STOP_POLL_SECONDS = 0.05


class Server:
    """Listens on construction, so that an invalid address fails before any slow work.

    Connections wait until `run` has warmed up.

    Args:
        port: 0 selects a free port, which `url` then contains.
        token: The secret that clients must send. By default, GRAPHREC_TOKEN.
        allow_hosts: The host names that clients may use.
        workers: The number of worker processes. 0 serves from this process, and None selects
            one per CPU, up to MAX_DEFAULT_WORKERS.
        timeout: The seconds after which a request is cancelled.
        refit_delay: The seconds from a user's deletion to the refit that it causes.
    """

    def __init__(
        self,
        host: str = "127.0.0.1",
        port: int = 8000,
        *,
        token: str | None = None,
        allow_hosts: Iterable[str] = (),
        workers: int | None = 0,
        timeout: float = 30.0,
        refit_delay: float = 60.0,
    ) -> None:
        self._worker_count = _resolve_worker_count(workers)
        self._refit_delay_seconds = _validate_seconds(refit_delay, "refit delay")
        timeout_seconds = _validate_seconds(timeout, "timeout")
        token = (token or os.environ.get("GRAPHREC_TOKEN", "")).strip() or None
        allowed_hosts = frozenset(map(_validate_host_name, allow_hosts))
        try:
            # Prefer IPv4 among the host's addresses, since more clients can reach it.
            address_infos = socket.getaddrinfo(host, port, type=socket.SOCK_STREAM)
            family, socket_type, protocol, _, address = min(
                address_infos, key=lambda entry: entry[0]
            )
        except (OSError, UnicodeError) as error:
            raise InputError(f"Cannot resolve the host {host!r}: {error}") from error
        is_public = not ipaddress.ip_address(address[0]).is_loopback
        if (is_public or allowed_hosts) and not token:
            public_names = ", ".join(sorted(allowed_hosts)) or host
            raise InputError(
                f"Serving as {public_names} would let other machines read and "
                "delete your data. Set GRAPHREC_TOKEN to a secret that clients must send."
            )
        access_policy = AccessPolicy(token, allowed_hosts | {host.lower()}, is_public)
        self._config = HttpConfig(access_policy, timeout_seconds)
        self._is_stopping = False
        self._socket = socket.socket(family, socket_type, protocol)
        try:
            if os.name == "posix":
                self._socket.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
            self._socket.bind(address)
            # Until it listens, another service could bind the same port and warm up in vain.
            self._socket.listen(_LISTEN_BACKLOG)
        except OSError as error:
            self.close()
            raise InputError(
                f"Cannot listen on {host} port {port}: {error.strerror}. Try another --port."
            ) from error
        url_host = "localhost" if ipaddress.ip_address(address[0]).is_unspecified else host
        port = self._socket.getsockname()[1]
        self.url = f"http://[{url_host}]:{port}" if ":" in url_host else f"http://{url_host}:{port}"

    def run(self, source: Recommender) -> None:
        """Serve `source` until Ctrl-C, SIGTERM or `stop`. Only a `Database` can be written to."""
        if self._worker_count:
            start_template()
        serve = self._serve_from_workers if self._worker_count else self._serve_in_process
        with self._socket, asyncio.Runner(loop_factory=auto_loop_factory()) as runner:
            coordinator = Coordinator(source, self._refit_delay_seconds, self._worker_count > 0)
            serve(runner, coordinator, source.progress)

    def stop(self) -> None:
        """Make `run` return once the requests in progress are answered. Thread-safe."""
        self._is_stopping = True

    def close(self) -> None:
        self._socket.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _serve_in_process(
        self, runner: asyncio.Runner, coordinator: Coordinator, progress: Progress
    ) -> None:
        async def serve() -> None:
            serving = asyncio.create_task(server.serve([self._socket]))
            serving.add_done_callback(lambda _: self.stop())
            await self._wait_until_stopped(coordinator)
            server.should_exit = True
            await serving

        with closing(LocalBackend(coordinator)) as backend, coordinator.run(backend):
            server = HttpServer(
                backend, self._config, RequestMetrics(bytearray(BYTES_PER_WORKER), 0)
            )
            with self._stop_on_signals():
                self._note_url(progress)
                runner.run(serve())

    def _serve_from_workers(
        self, runner: asyncio.Runner, coordinator: Coordinator, progress: Progress
    ) -> None:
        async def serve() -> None:
            try:
                await pool.start()
                self._note_url(progress)
                await self._wait_until_stopped(coordinator)
            finally:
                await pool.stop()

        pool = WorkerPool(
            coordinator, self._config, self._socket, self._worker_count, runner.get_loop()
        )
        with coordinator.run(pool), self._stop_on_signals():
            runner.run(serve())

    def _note_url(self, progress: Progress) -> None:
        progress.note(
            f"Serving at {self.url}: the explorer is at / and the API docs at /docs. "
            "Ctrl-C stops it."
        )

    async def _wait_until_stopped(self, coordinator: Coordinator) -> None:
        while not self._is_stopping:
            coordinator.follow_replica()
            await asyncio.sleep(_STOP_POLL_SECONDS)

    @contextmanager
    def _stop_on_signals(self) -> Iterator[None]:
        """Call `stop` on SIGTERM or SIGINT. A second SIGINT ends the process at once."""

        def handle_signal(*_: object) -> None:
            self.stop()
            signal.signal(signal.SIGINT, signal.SIG_DFL)

        with ExitStack() as stack:
            if threading.current_thread() is threading.main_thread():
                for number in (signal.SIGINT, signal.SIGTERM):
                    stack.callback(signal.signal, number, signal.signal(number, handle_signal))
            yield


def _resolve_worker_count(workers: int | None) -> int:
    can_fork = "forkserver" in multiprocessing.get_all_start_methods()
    if workers is None:
        return min(get_cpu_count(), MAX_DEFAULT_WORKERS) if can_fork else 0
    if workers != 0 and not can_fork:
        raise InputError("Worker processes need Linux or macOS. Serve with --workers 0.")
    return 0 if workers == 0 else validate_count(workers, "workers", MAX_WORKERS)


def _validate_seconds(value: float, name: str) -> float:
    if (seconds := validate_number(value, name)) <= 0:
        raise InputError(f"The {name} must be above 0 seconds; got {value!r}.")
    return seconds


def _validate_host_name(name: str) -> str:
    if not name or set(name) & set("/:*"):
        raise InputError(f"An allowed host is a bare name, such as rec.example.org; got {name!r}.")
    return name.lower()
