"""The whole graph in memory: a mapped snapshot, plus the change log applied as deltas."""

import threading
from collections.abc import Callable, Sequence
from concurrent.futures import Future
from contextlib import suppress
from dataclasses import dataclass, field

from graphrec.errors import GraphrecError
from graphrec.graph import Graph
from graphrec.graph.mutations import Forget, Mutation, Operation
from graphrec.replication.group_commit import GroupCommitter
from graphrec.replication.updates import GraphBase, GraphUpdate, ReplicaListener
from graphrec.runtime.progress import SILENT, Progress
from graphrec.storage.neo4j import Neo4jStore, WriteResult, change_log
from graphrec.storage.neo4j.change_log import LogEntry, LogHead
from graphrec.storage.neo4j.tombstones import hash_user_id
from graphrec.storage.snapshots import SnapshotStore, map_snapshot

# Compaction is due at any of these. The last keeps the snapshot within reach of the log.
MAX_FILL_RATIO = 0.5
MAX_DELTA_OPERATIONS = 50_000
MAX_DELTA_ENTRIES = change_log.MAX_LOG_ENTRIES // 2
# A process that replays more than this at startup saves the result for the next one.
MAX_STARTUP_OPERATIONS = 500


@dataclass(eq=False)
class _ReplicaState:
    """A base and the updates since. `position` also holds the base's count of external commits."""

    base: GraphBase
    graph: Graph
    position: LogHead
    # False if a load or reset was unfinished while the base was fetched.
    is_complete: bool
    updates: list[GraphUpdate] = field(default_factory=list)
    operation_count: int = 0
    # Set once there are commits that only a refetch can show.
    external_head: LogHead | None = None
    is_detached: bool = False

    @property
    def is_current(self) -> bool:
        return self.external_head is None and not self.is_detached

    def close(self) -> None:
        if self.base.snapshot_file:
            self.base.snapshot_file.close()


class GraphReplica:
    """Thread-safe. Reading `graph` takes no lock, and a rebuild delays no reader or writer."""

    def __init__(
        self, store: Neo4jStore, snapshots: SnapshotStore, on_deletion: Callable[[], None]
    ) -> None:
        """`on_deletion` is called once this process has deleted a user, or learns of a deletion."""
        self.store, self.snapshots, self._on_deletion = store, snapshots, on_deletion
        self._state: _ReplicaState | None = None
        self._listeners: list[ReplicaListener] = []
        self._apply_lock, self._rebuild_lock = threading.RLock(), threading.RLock()
        self._committer = GroupCommitter(self._commit_group)

    @property
    def graph(self) -> Graph | None:
        """The latest version known, with every write acknowledged here. It may not be compact."""
        state = self._state
        return state.graph if state else None

    @property
    def is_detached(self) -> bool:
        """Whether the last poll found that the log no longer continues from this replica."""
        state = self._state
        return state is None or state.is_detached

    @property
    def external_head(self) -> LogHead | None:
        """Set if the last poll found commits that the log does not explain."""
        state = self._state
        return state.external_head if state else None

    @property
    def is_compaction_due(self) -> bool:
        state = self._state
        if state is None or state.graph is state.base.graph or state.is_detached:
            return False
        return (
            state.graph.deletion_sequence != state.base.graph.deletion_sequence
            or state.graph.deltas.fill_ratio > MAX_FILL_RATIO
            or state.operation_count > MAX_DELTA_OPERATIONS
            or state.graph.sequence - state.base.graph.sequence > MAX_DELTA_ENTRIES
        )

    def subscribe(self, listener: ReplicaListener) -> None:
        """Call `listener.on_reset` with the present graph, then notify it of every change."""
        with self._apply_lock:
            self._listeners.append(listener)
            if self._state:
                listener.on_reset(self._state.base, list(self._state.updates))

    def unsubscribe(self, listener: ReplicaListener) -> None:
        with self._apply_lock:
            self._listeners.remove(listener)

    def submit(self, mutation: Mutation) -> Future[WriteResult]:
        """Queue `mutation`. The future completes once it is committed and in `graph`."""
        return self._committer.submit(mutation)

    def poll(self) -> bool:
        """Apply new log entries, and return whether `graph` now holds every earlier commit."""
        with self._apply_lock:
            if self._state is None:
                return False
            self._catch_up(self._state)
            return self._state.is_current

    def synchronize(self, progress: Progress = SILENT, prefer_complete: bool = False) -> Graph:
        """Return a graph with every commit made before the call, fetching it only if necessary.

        With `prefer_complete`, an unfinished load is left out if an earlier graph is available.
        """
        if not self.poll() or self.is_compaction_due:
            with self._rebuild_lock:
                is_starting = self.restore_snapshot()
                if not self.poll():
                    self.refetch(progress, prefer_complete)
                assert self._state is not None
                is_far_behind = self._state.operation_count > MAX_STARTUP_OPERATIONS
                if self.is_compaction_due or (is_starting and is_far_behind):
                    self.compact()
                return self._state.graph
        return self.graph or self.synchronize(progress, prefer_complete)

    def restore_snapshot(self) -> bool:
        """If there is no graph yet, start from the saved snapshot, and return whether it did."""
        if self._state is not None:
            return False
        with self._rebuild_lock:
            if self._state is not None or (snapshot := self.snapshots.load()) is None:
                return False
            graph, metadata, snapshot_file = snapshot
            base = GraphBase(graph, snapshot_file)
            return self._install(_ReplicaState(base, graph, LogHead(*metadata), is_complete=True))

    def refetch(self, progress: Progress = SILENT, prefer_complete: bool = False) -> None:
        """Replace the graph by one fetched from Neo4j. `prefer_complete` is as in `synchronize`."""
        with self._rebuild_lock:
            while True:
                head = change_log.read_head(self.store.connection)
                is_complete = not self.store.is_load_unfinished()
                if not is_complete and prefer_complete and self._has_complete_graph():
                    return
                graph = self.store.fetch_graph(progress)
                is_complete = is_complete and not self.store.is_load_unfinished()
                if not is_complete and prefer_complete and self._has_complete_graph():
                    return
                if self._rebase(graph, head, is_complete):
                    return

    def compact(self) -> None:
        """Merge the deltas into a new snapshot, and continue from that."""
        with self._rebuild_lock:
            with self._apply_lock:
                if (state := self._state) is None:
                    return
                graph, position = state.graph, state.position
            self._rebase(graph.compact(), position, state.is_complete)

    def clear(self) -> None:
        """Drop the graph from memory."""
        with self._rebuild_lock, self._apply_lock:
            if self._state:
                self._state.close()
            self._state = None

    def close(self) -> None:
        self._committer.close()
        if state := self._state:
            state.close()

    def _has_complete_graph(self) -> bool:
        return self._state is not None and self._state.is_complete and not self._state.is_detached

    def _rebase(self, graph: Graph, position: LogHead, is_complete: bool) -> bool:
        """Save and map the compact `graph` at `position`, and return whether it was installed."""

        def is_shareable() -> bool:
            head = change_log.read_head(self.store.connection)
            return is_complete and head.deletion_sequence == position.deletion_sequence

        graph = graph.derive(
            sequence=position.sequence, deletion_sequence=position.deletion_sequence
        )
        if snapshot_file := self.snapshots.save(graph, list(position), is_shareable):
            graph, _ = map_snapshot(snapshot_file.fileno())
        base = GraphBase(graph, snapshot_file)
        return self._install(_ReplicaState(base, graph, position, is_complete))

    def _install(self, state: _ReplicaState) -> bool:
        """Bring `state` up to date and publish it, unless the log does not continue from it."""
        discarded: _ReplicaState | None = state
        try:
            self._catch_up(state)
            with self._apply_lock:
                # Writes were acknowledged meanwhile, and must not disappear.
                if self._state and self._state.graph.sequence != state.graph.sequence:
                    self._catch_up(state)
                if state.is_detached:
                    return False
                discarded, self._state = self._state, state
                for listener in self._listeners:
                    listener.on_reset(state.base, list(state.updates))
                return True
        finally:
            if discarded:
                discarded.close()

    def _catch_up(self, state: _ReplicaState) -> None:
        entries, external_head = change_log.read_tail(
            self.store.connection, state.position, state.external_head
        )
        if external_head != state.external_head or entries is None:
            self.store.fetch_state()  # Refuses a newer schema, and notices an unfinished load.
        state.external_head, state.is_detached = external_head, entries is None
        for entry in entries or ():
            self._apply_entry(state, entry)

    def _commit_group(self, mutations: Sequence[Mutation]) -> Sequence[WriteResult | GraphrecError]:
        if isinstance(mutations[0], Forget) and self._state is None:
            self.snapshots.delete()  # First, in case this process is killed after the commit.
        results, entry = self.store.write(mutations)
        if isinstance(mutations[0], Forget) and entry and entry.operations:
            self._on_deletion()
        with self._apply_lock:
            if entry is None or (state := self._state) is None:
                return results
            if state.position.token != entry.previous_token:
                with suppress(GraphrecError):
                    self._catch_up(state)
            if state.position.token == entry.previous_token:
                self._apply_entry(state, entry)
            elif state.is_detached or state.position.sequence < entry.sequence:
                # Earlier entries are missing. Replaying this one after them does no harm.
                self._apply_operations(state, entry.operations, entry.sequence)
        return results

    def _apply_entry(self, state: _ReplicaState, entry: LogEntry) -> None:
        operations = entry.operations
        if operations and operations[0][0] == change_log.REMOVE_HASHED_USER:
            salt, user_hash = self.store.fetch_state().salt, operations[0][1]
            user_ids = (id_ for id_ in state.graph.users if hash_user_id(id_, salt) == user_hash)
            operations = [("remove_user", next(user_ids, ""))]
            if state is self._state:
                self._on_deletion()
        self._apply_operations(state, operations, entry.sequence)
        state.position = state.position._replace(
            sequence=entry.sequence,
            token=entry.token,
            deletion_sequence=state.graph.deletion_sequence,
        )

    def _apply_operations(
        self, state: _ReplicaState, operations: list[Operation], sequence: int
    ) -> None:
        deletion_sequence = state.graph.deletion_sequence
        if operations and operations[0][0] == "remove_user":
            deletion_sequence = sequence
        update = GraphUpdate(operations, max(sequence, state.graph.sequence), deletion_sequence)
        state.graph = update.apply_to(state.graph)
        state.updates.append(update)
        state.operation_count += len(operations)
        if state is self._state:
            for listener in self._listeners:
                listener.on_update(update)
