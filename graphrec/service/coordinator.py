"""The service's one client of Neo4j, which owns the replica and the models."""

import asyncio
import os
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager, nullcontext, suppress
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, NamedTuple, Protocol

from graphrec.api.recommender import Recommender
from graphrec.errors import GraphrecError, InputError, UnavailableError
from graphrec.graph import Graph
from graphrec.graph.malformed import summarize_malformed
from graphrec.graph.mutations import Batch, Mutation, RecordEvent
from graphrec.graph.rating_scale import RatingScale
from graphrec.methods.base import Model
from graphrec.methods.registry import RANKERS, Method
from graphrec.replication.fit_process import SubprocessFitter
from graphrec.replication.model_cache import fit_in_process
from graphrec.replication.refitter import ModelRefitter
from graphrec.replication.updates import GraphBase, ReplicaListener
from graphrec.runtime.progress import SILENT, Progress
from graphrec.service.errors import OverloadedError, ReadOnlyError
from graphrec.service.feedback import ClickCounter, ClickCounts
from graphrec.service.responses import SEQUENCE_HEADER, Health
from graphrec.storage.neo4j.mapping import READ_ONLY_MESSAGE
from graphrec.storage.snapshots import SnapshotStore
lazy from graphrec.api.database import UNFINISHED_LOAD_MESSAGE, Database
lazy from graphrec.replication.follower import ReplicaFollower
lazy from graphrec.replication.replica import GraphReplica
lazy from graphrec.storage.neo4j import Neo4jStore
lazy from graphrec.storage.neo4j.change_log import read_head
lazy from graphrec.storage.neo4j.migrations import SCHEMA_VERSION
lazy from graphrec.storage.neo4j.mutation_writer import plan_frequent_writes

# A suspended server or a network partition raises no error, so these timeouts stand for one.
PROBE_TIMEOUT_SECONDS = 2.5
WRITE_TIMEOUT_SECONDS = 10.0
MAX_PENDING_WRITES = 8_192
# With no worker processes, a graph with fewer ratings is fitted sooner than a subprocess starts.
MIN_SUBPROCESS_RATINGS = 10_000
_REFETCH_POLL_SECONDS = 0.05


class StateListener(ReplicaListener, Protocol):
    """Receives the graph and the models, on any thread."""

    def on_model(self, location: str, model: Model) -> None:
        """`model` is now that of the method with `location`."""


class ServiceStatus(NamedTuple):
    """`is_synchronized` says whether the last poll of Neo4j succeeded, or is None for files."""

    is_synchronized: bool | None
    process_ids: list[int]
    click_counts: ClickCounts


class DatasetInfo(NamedTuple):
    """`version` changes with the graph, the models and the stored `rating_scale`."""

    rating_scale: RatingScale | None
    is_demo: bool
    version: str


class Coordinator:
    """Workers call the coroutines. Unless `source` is a `Database`, the graph never changes."""

    def __init__(self, source: Recommender, refit_delay_seconds: float, has_workers: bool) -> None:
        """Load the graph of `source`. `has_workers` says whether other processes will serve it."""
        self._source, self._refit_delay_seconds = source, refit_delay_seconds
        self._has_workers = has_workers
        self._database = database = source if isinstance(source, Database) else None
        self._graph = (
            database.replica.synchronize(source.progress, prefer_complete=True)
            if database
            else source.graph
        )
        self._replica: GraphReplica | None = None
        self._follower: ReplicaFollower | None = None
        self._subscription = ExitStack()
        self._fitter = SubprocessFitter()
        self._refitters: dict[str, ModelRefitter] = {}
        self._model_loads: dict[str, asyncio.Future[None]] = {}
        self._probe_executor = ThreadPoolExecutor(1, "graphrec-probe")
        self._poll_executor = ThreadPoolExecutor(1, "graphrec-poll")
        self._pending_write_count = 0
        self.worker_ids: set[int] = set()
        self._clicks = ClickCounter()
        self._rating_scale = database.store.fetch_state().rating_scale if database else None
        self._is_demo = database is not None and database.store.is_demo
        # It starts from the clock, so that a restarted service does not repeat a version.
        self._version = time.time_ns()

    @property
    def is_read_only(self) -> bool:
        return self._database is None or self._database.store.mapping is not None

    def get_graph(self) -> Graph:
        """Return the latest graph, which holds every acknowledged write."""
        graph = self._database.replica.graph if self._database else None
        if graph is not None and graph is not self._graph:
            self._graph = graph
            self._version += 1
        return self._graph

    @contextmanager
    def run(self, listener: StateListener) -> Iterator[None]:
        """Send the graph and the ranker's model to `listener`, and then every change to them."""
        self._listener = listener
        try:
            if self._database:
                self.follow_replica()
                self._plan_writes(self._database.store)
            elif self._has_workers:
                self._publish_static_graph()
            self._start_refitter(RANKERS["auto"], self._source.progress)
            yield
        finally:
            for refitter in list(self._refitters.values()):
                refitter.stop()
            self._fitter.kill_processes()
            for executor in (self._probe_executor, self._poll_executor):
                executor.shutdown(wait=False, cancel_futures=True)
            self._subscription.close()

    def follow_replica(self) -> None:
        """Follow the database's replica, which a bulk load in this process replaces."""
        if self._database is None or self._database.replica is self._replica:
            return
        self._subscription.close()
        self._replica = replica = self._database.replica
        self._follower = ReplicaFollower(replica)
        replica.subscribe(self._listener)
        self._subscription.callback(replica.unsubscribe, self._listener)
        self._subscription.enter_context(self._follower.run())

    async def write(self, mutation: Mutation) -> tuple[bool, int]:
        """Commit `mutation`, and return whether it changed the graph, and its sequence."""
        if self._database is None:
            raise ReadOnlyError
        if self.is_read_only:
            raise ReadOnlyError(READ_ONLY_MESSAGE)
        if self._pending_write_count >= MAX_PENDING_WRITES:
            raise OverloadedError(f"{MAX_PENDING_WRITES:,} writes are waiting for Neo4j")
        self._pending_write_count += 1
        try:
            async with asyncio.timeout(WRITE_TIMEOUT_SECONDS):
                result = await asyncio.wrap_future(self._database.submit(mutation))
        except TimeoutError:
            raise UnavailableError(
                f"Neo4j did not confirm the write within {WRITE_TIMEOUT_SECONDS:g} s. It may or "
                "may not take effect, and is safe to send again."
            ) from None
        finally:
            self._pending_write_count -= 1
        mutations = mutation.mutations if isinstance(mutation, Batch) else [mutation]
        self._clicks.record_events(event for event in mutations if isinstance(event, RecordEvent))
        return result.changed, result.sequence

    async def wait_for_sequence(self, sequence: int) -> None:
        """Return once the graph holds the write numbered `sequence`, or raise if there is none."""
        deadline = time.monotonic() + WRITE_TIMEOUT_SECONDS
        try:
            async with asyncio.timeout(PROBE_TIMEOUT_SECONDS):
                latest_sequence = await asyncio.get_running_loop().run_in_executor(
                    self._poll_executor, self._poll_log, sequence
                )
        except TimeoutError:
            raise UnavailableError(_describe_probe_timeout()) from None
        if latest_sequence < sequence:
            raise InputError(
                f"{SEQUENCE_HEADER} is {sequence}, but the latest write to this service's database "
                f"is {latest_sequence}. Pass a value that a write to the same database returned."
            )
        while self.get_graph().sequence < sequence:
            if time.monotonic() > deadline:
                raise UnavailableError(
                    f"The write {sequence} will be visible once the graph has been fetched again. "
                    "Repeat the request."
                )
            await asyncio.sleep(_REFETCH_POLL_SECONDS)

    async def load_model(self, method: Method[Any]) -> None:
        """Return once the listener has a model of `method`. Concurrent callers share one fit."""
        load = self._model_loads.get(method.location)
        if load is None or (load.done() and load.exception()):
            load = self._model_loads[method.location] = asyncio.get_running_loop().run_in_executor(
                None, self._start_refitter, method, SILENT
            )
        await asyncio.shield(load)

    async def check_health(self) -> Health:
        """Probe Neo4j, and report the first problem found."""
        problems = [refitter.error for refitter in list(self._refitters.values())]
        if self._database and self._follower:
            try:
                async with asyncio.timeout(PROBE_TIMEOUT_SECONDS):
                    is_unfinished = await asyncio.get_running_loop().run_in_executor(
                        self._probe_executor, self._database.store.is_load_unfinished
                    )
            except TimeoutError:
                return Health("degraded", "down", _describe_probe_timeout())
            except UnavailableError as error:
                return Health("degraded", "down", str(error))
            except GraphrecError as error:
                return Health("degraded", "up", str(error))
            problems[:0] = UNFINISHED_LOAD_MESSAGE if is_unfinished else None, self._follower.error
            if malformed := self.get_graph().malformed:
                problems.append(f"{summarize_malformed(malformed)} {malformed[0].describe()}")
        detail = next(filter(None, problems), None)
        return Health("degraded" if detail else "ok", "up" if self._database else "none", detail)

    async def get_status(self) -> ServiceStatus:
        is_synchronized = self._follower.error is None if self._follower else None
        return ServiceStatus(is_synchronized, [os.getpid(), *self.worker_ids], self._clicks.counts)

    async def get_dataset_info(self) -> DatasetInfo:
        """Return what `/stats` needs besides the graph, without querying Neo4j."""
        self.get_graph()
        # Setting the scale is a commit outside the log, after which the replica reads the state.
        if self._database and self._database.store.rating_scale != self._rating_scale:
            self._rating_scale = self._database.store.rating_scale
            self._version += 1
        return DatasetInfo(self._rating_scale, self._is_demo, f"{self._version:x}")

    def _plan_writes(self, store: Neo4jStore) -> None:
        """Spare the first writes a wait. One that would be refused reports that itself."""
        with suppress(GraphrecError):
            state = store.fetch_state()
            # Before the first write migrates the schema, a plan would lack its indexes.
            if not self.is_read_only and state.schema_version == SCHEMA_VERSION:
                plan_frequent_writes(store.connection, state)

    def _publish_model(self, location: str, model: Model) -> None:
        self._listener.on_model(location, model)
        self._version += 1

    def _poll_log(self, sequence: int) -> int:
        """Poll unless the graph has `sequence`, and return the latest sequence known to exist."""
        if self._database and self.get_graph().sequence < sequence:
            self._database.replica.poll()
            if self._database.replica.is_detached:
                return read_head(self._database.store.connection).sequence
        return self.get_graph().sequence

    def _publish_static_graph(self) -> None:
        with TemporaryDirectory() as directory:
            snapshot_file = SnapshotStore(Path(directory)).save(
                self._graph, None, is_shareable=lambda: False
            )
        with snapshot_file or nullcontext():
            self._listener.on_reset(GraphBase(self._graph, snapshot_file), [])

    def _start_refitter(self, method: Method[Any], progress: Progress) -> None:
        refitter = self._refitters[method.location] = ModelRefitter(
            method,
            lambda: (self._source.models, self.get_graph()),
            self._fit_model,
            self._publish_model,
            self._refit_delay_seconds,
        )
        refitter.start(progress)

    def _fit_model(self, method: Method[Any], graph: Graph, progress: Progress) -> Model:
        is_isolated = self._has_workers or graph.n_ratings >= MIN_SUBPROCESS_RATINGS
        return (self._fitter if is_isolated else fit_in_process)(method, graph, progress)


def _describe_probe_timeout() -> str:
    return f"Neo4j did not answer within {PROBE_TIMEOUT_SECONDS:g} s."
