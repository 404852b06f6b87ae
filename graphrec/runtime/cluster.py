"""Running the same jobs on this machine's cores or on a Dask cluster."""

from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import CancelledError
from contextlib import contextmanager
from functools import partial
from pkgutil import resolve_name
from typing import Any

from graphrec.errors import GraphrecError, MissingExtraError
from graphrec.runtime.parallel import map_in_threads, map_ordered

_CONNECT_TIMEOUT_SECONDS = 5
_VERSION_NAME = "graphrec:__version__"


class _OpaquePayload[Shared]:
    """A wrapper that prevents Dask from traversing a tuple or a list."""

    def __init__(self, content: Shared) -> None:
        self.content = content


def run_jobs[Shared, Job, Result](
    function: Callable[[Shared, Job], Result],
    shared: Shared,
    jobs: Iterable[Job],
    cluster: str | None = None,
) -> Iterator[Result]:
    """Yield `function(shared, job)` for each of `jobs`, in order.

    `cluster` is a Dask scheduler's address, or None for local threads. `shared` is sent to each
    worker once.
    """
    if cluster is None:
        return map_in_threads(partial(function, shared), jobs)
    return _run_on_cluster(function, shared, jobs, cluster)


def validate_cluster(cluster: str | None) -> None:
    """Raise GraphrecError if `cluster` is unreachable or runs another version of graphrec."""
    if cluster is None:
        return
    with _connect_client(cluster) as client:
        versions = client.run(resolve_name, _VERSION_NAME, on_error="return")
    expected_version = resolve_name(_VERSION_NAME)
    for worker, worker_version in versions.items():
        if isinstance(worker_version, str | ImportError) and worker_version != expected_version:
            raise GraphrecError(
                f"The worker at {worker} needs graphrec {expected_version} installed; "
                f"it reports: {worker_version}"
            )


def _run_on_cluster[Shared, Job, Result](
    function: Callable[[Shared, Job], Result], shared: Shared, jobs: Iterable[Job], address: str
) -> Iterator[Result]:
    with _connect_client(address) as client:
        shared_future = client.scatter(_OpaquePayload(shared), hash=False)
        thread_counts = client.nthreads()
        # Dask keeps only one replica per pending dependent task, so an idle period would force a
        # second broadcast. These tasks pin the replicas: no worker has the resource they require.
        pinning_tasks = [
            client.submit(id, shared_future, resources={"graphrec-replica-pin": 1}, pure=False)
            for _ in thread_counts
        ]
        # Only now, or Dask could drop a replica before it is pinned, and a failure lose the last.
        client.replicate(shared_future)
        yield from map_ordered(
            lambda job: client.submit(
                _run_job, function, shared_future, _OpaquePayload(job), pure=False
            ),
            jobs,
            buffer_size=4 * sum(thread_counts.values()),
        )
        client.cancel(pinning_tasks)


@contextmanager
def _connect_client(address: str) -> Iterator[Any]:
    try:
        from distributed import Client, KilledWorker
        from distributed.client import ClosedClientError
    except ImportError:
        raise MissingExtraError("--cluster", "cluster") from None
    try:
        client = Client(address, timeout=_CONNECT_TIMEOUT_SECONDS, set_as_default=False)
    except (OSError, ValueError) as error:
        raise GraphrecError(
            f"No Dask scheduler answers at {address!r}. Give its address, such as "
            "tcp://127.0.0.1:8786, or start one with `dask scheduler`."
        ) from error
    with client:
        try:
            client.wait_for_workers(1, timeout=_CONNECT_TIMEOUT_SECONDS)
            yield client
        except (CancelledError, ClosedClientError, KilledWorker, OSError) as error:
            raise GraphrecError(
                f"The cluster at {address} has no workers, or lost them or its scheduler. "
                "Start what is missing (`dask scheduler`, `dask worker`) and run this again."
            ) from error


def _run_job[Shared, Job, Result](
    function: Callable[[Shared, Job], Result],
    shared: _OpaquePayload[Shared],
    job: _OpaquePayload[Job],
) -> Result:
    return function(shared.content, job.content)
