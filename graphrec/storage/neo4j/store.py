"""The interface to one Neo4j database."""

import threading
import time
from collections import Counter
from collections.abc import Callable, Sequence
from functools import cached_property
from typing import Any

from neo4j import Record, Transaction

from graphrec.errors import DatabaseError, InputError, UnknownUserError
from graphrec.graph import Graph
from graphrec.graph.mutations import Batch, Mutation, Rate, build_batch_error
from graphrec.graph.rating_scale import RatingScale
from graphrec.runtime.progress import SILENT, Progress
from graphrec.storage.neo4j.bulk_import import Importer, import_empty_graph, import_plan
from graphrec.storage.neo4j.change_log import LogEntry, truncate_log
from graphrec.storage.neo4j.config import ConnectionConfig
from graphrec.storage.neo4j.connection import Connection, UriGetter, run_single
from graphrec.storage.neo4j.deletion import delete_graph
from graphrec.storage.neo4j.inspection import IdIndexes, find_id_indexes, reject_private_data
from graphrec.storage.neo4j.mapping import READ_ONLY_MESSAGE, GraphMapping
from graphrec.storage.neo4j.migrations import SCHEMA_VERSION, migrate_schema
from graphrec.storage.neo4j.mutation_writer import (
    StaleStateError,
    WriteResult,
    commit_mutations,
    commit_with_empty_entry,
)
from graphrec.storage.neo4j.planner import LoadJob, LoadOptions, LoadPlan, plan_load
from graphrec.storage.neo4j.queries import load_query
from graphrec.storage.neo4j.reader import fetch_graph
from graphrec.storage.neo4j.schema import MANAGED_KEYS, DatabaseState, reject_shared_edges
from graphrec.storage.neo4j.versions import is_next_version
from graphrec.storage.neo4j.writer import (
    LoadCounts,
    build_load_counts,
    write_node_fields,
    write_plan,
    write_relations,
)
lazy from graphrec.io import Dataset

RESET_JOB_KEY = "wipe"


class Neo4jStore:
    """A thread-safe store, which connects on first use and reconnects after an outage."""

    def __init__(
        self,
        config: ConnectionConfig,
        get_local_uri: UriGetter | None = None,
        mapping: GraphMapping | None = None,
    ) -> None:
        """With a `mapping`, the store reads that graph, and refuses every write to it."""
        self.connection = Connection(config, get_local_uri, mapping)
        self.is_demo, self.mapping = config.is_demo, mapping
        self._state: DatabaseState | None = None
        self._state_time, self._state_lock = 0, threading.Lock()

    @cached_property
    def id_indexes(self) -> IdIndexes:
        """The indexes as of the first use. graphrec's own schema has its constraints."""
        return find_id_indexes(self.connection, self.mapping) if self.mapping else IdIndexes()

    def require_writable(self) -> None:
        """Raise `InputError` if the graph is mapped."""
        if self.mapping:
            raise InputError(READ_ONLY_MESSAGE)

    def get_database_id(self) -> str:
        return str(self.connection.read_record("schema/database_id")["id"])

    def fetch_state(self) -> DatabaseState:
        """Read graphrec's own records. Raise `DatabaseError` for an unknown schema version."""
        start_time = time.monotonic_ns()
        (record,), version = self.connection.read("schema/state", {})
        schema_version = record["schema"] or 0
        if schema_version not in range(SCHEMA_VERSION + 1):
            raise DatabaseError(
                f"This database has graphrec schema version {schema_version!r}, which is newer "
                f"than the version {SCHEMA_VERSION} that this graphrec knows. Upgrade graphrec."
            )
        state = DatabaseState(
            version=version,
            schema_version=schema_version,
            unfinished=bool(record["unfinished"]),
            rating_scale=record["ratingScale"] and RatingScale(*record["ratingScale"]),
            is_scale_explicit=bool(record["isScaleExplicit"]),
            salt=record["salt"] or "",
            has_community_data=bool(record["hasCommunityData"]),
        )
        with self._state_lock:
            if start_time >= self._state_time:  # A slow thread must not restore an older state.
                self._state, self._state_time = state, start_time
        return state

    def fetch_version(self) -> str:
        """Return an opaque value that changes with every client's commit."""
        return self.fetch_state().version

    def is_load_unfinished(self) -> bool:
        """Return whether a load or reset has begun and not ended."""
        return self.fetch_state().unfinished

    @property
    def was_load_unfinished(self) -> bool:
        """`unfinished_load` as of the latest read, with no round trip."""
        return self._state is not None and self._state.unfinished

    @property
    def rating_scale(self) -> RatingScale | None:
        """The stored scale as of the latest read, with no round trip."""
        return self._state and self._state.rating_scale

    @property
    def has_community_data(self) -> bool:
        """`DatabaseState.has_community_data` as of the latest read."""
        return (self._state or self.fetch_state()).has_community_data

    def read(
        self, query_name: str, with_precedence: bool = False, /, **parameters: Any
    ) -> list[Record]:
        """Return the records of `cypher/<query_name>.cypher`, as `Connection.read` does."""
        records, version = self.connection.read(query_name, parameters, None, with_precedence)
        # A mapped graph has no state of graphrec's that a commit could change.
        if self._state is None or (self._state.version != version and not self.mapping):
            self.fetch_state()
        return records

    def run_write(self, query_name: str, /, **parameters: Any) -> list[Record]:
        """Return the records of an idempotent write query."""
        self._ensure_schema()
        return self.connection.write(query_name, parameters)[0]

    def fetch_counts(self, user_id: str | None = None) -> dict[str, int]:
        """Return the number of users, items, ratings and links: in all, or of `user_id`."""
        if user_id is None:
            return self.read("schema/counts")[0].data()
        for record in self.read("schema/user_counts", user=user_id):
            return record.data()
        raise UnknownUserError(user_id)

    def fetch_graph(self, progress: Progress = SILENT) -> Graph:
        """Return a graph with every commit made before the call, and perhaps some later ones."""
        graph = fetch_graph(self.connection, self.fetch_version(), progress)
        if self.mapping:
            reject_private_data(self.connection, self.mapping)
        return graph

    def write(
        self, mutations: Sequence[Mutation]
    ) -> tuple[list[WriteResult | InputError], LogEntry | None]:
        """Commit `mutations` of one kind in one transaction, and return its log entry.

        A mutation that is refused gets an error as its result, and does not affect the others.
        """
        state = self._state
        # The cached state saves a round trip. The transaction checks it, but a refusal cannot.
        if not state or state.schema_version != SCHEMA_VERSION or _find_errors(state, mutations):
            state = self._ensure_schema()
        while True:
            errors = _find_errors(state, mutations)
            accepted = [mutation for k, mutation in enumerate(mutations) if k not in errors]
            try:
                results, entry = (
                    commit_mutations(self.connection, state, accepted) if accepted else ([], None)
                )
            except StaleStateError:
                state = self._ensure_schema()
                continue
            for index, error in errors.items():
                results.insert(index, error)
            return results, entry

    def transact_logged[T](self, function: Callable[[Transaction], T]) -> T:
        """Commit `function`, which must not change what replicas hold, and return its result.

        An empty entry in the change log tells replicas that the commit needs no refetch.
        """
        while True:
            state = self._state
            if not state or state.schema_version != SCHEMA_VERSION:
                state = self._ensure_schema()
            try:
                return commit_with_empty_entry(self.connection, state, function)
            except StaleStateError:
                self._ensure_schema()

    def set_scale(self, scale: RatingScale | None) -> None:
        """Store `scale` and disable inference. Raise `InputError` if a rating is outside it."""

        def write_scale(transaction: Transaction) -> None:
            parameters = {"ratingScale": scale and list(scale), "isExplicit": True}
            transaction.run(load_query("schema/set_scale"), parameters).consume()
            if scale is None:
                return
            outlier_count, example = run_single(
                transaction, "schema/find_outliers", minimum=scale.minimum, maximum=scale.maximum
            )
            if outlier_count:
                rating, user_id, item_id = example
                raise InputError(
                    f"{outlier_count:,} stored ratings are outside the scale {scale}, such as the "
                    f"rating {rating:.15g} of item {item_id!r} by user {user_id!r}. Correct or "
                    "delete them, or give a wider scale."
                )

        self._ensure_schema()
        self.connection.transact(write_scale)

    def plan_load(
        self, dataset: Dataset, options: LoadOptions, progress: Progress = SILENT
    ) -> LoadPlan:
        """Validate a load of `dataset`, and compute its writes without changing the graph."""
        return plan_load(self.connection, self._ensure_schema(), dataset, options, progress)

    def apply_load(
        self, plan: LoadPlan, progress: Progress = SILENT, importer: Importer | None = None
    ) -> LoadCounts:
        """Write `plan`. The database is marked as unfinished until the last commit."""
        connection, job_parameters = self.connection, plan.job.to_parameters()
        now = time.time()
        if plan.has_changes:
            connection.write("load/begin", job_parameters)
        if plan.has_community_properties:
            connection.write("schema/mark_community_data", {})
        if plan.restored_keys:
            connection.write("load/delete_tombstones", {"tombstoneKeys": plan.restored_keys})
        if plan.is_scale_changed:
            scale = plan.rating_scale and list(plan.rating_scale)
            connection.write("schema/set_scale", {"ratingScale": scale, "isExplicit": False})
        if importer and import_plan(connection, importer, self.fetch_state(), plan):
            with progress.task("Indexing"):
                self._ensure_schema()
            write_node_fields(connection, plan, progress)
            created = Counter(plan.input_counts) + write_relations(
                connection, plan.relations, progress
            )
            counts = build_load_counts(plan, created, Counter(), Counter())
        else:
            counts = write_plan(connection, plan, progress)
        if any(plan.deletion.get_counts().values()):
            truncate_log(connection)
        connection.write("load/finish", job_parameters | {"now": now})
        return counts

    def delete_all(self, progress: Progress = SILENT, importer: Importer | None = None) -> None:
        """Delete graphrec's data, tombstones and scale, unless foreign properties would be lost."""
        checked_version = self._ensure_schema().version
        records = self.read("delete/find_shared", managedKeys=MANAGED_KEYS)
        reject_shared_edges({record["type"]: record["edgeCount"] for record in records})
        job = LoadJob(RESET_JOB_KEY, time.time())
        _, version = self.connection.write("load/begin", job.to_parameters())
        state = self.fetch_state()
        # After another client's commit, only the batched deletes check for foreign properties.
        is_checked = state.version == version and is_next_version(checked_version, version)
        if importer and is_checked and import_empty_graph(self.connection, importer, state, job):
            self._ensure_schema()
        else:
            with progress.task(
                "Deleting the old graph", sum(self.fetch_counts().values())
            ) as advance:
                delete_graph(self.connection, advance)
        truncate_log(self.connection)
        self.connection.write("delete/finish", {})

    def close(self) -> None:
        self.connection.close()

    def _ensure_schema(self) -> DatabaseState:
        """Migrate the schema if it is out of date, and return the current state."""
        self.require_writable()
        state = self.fetch_state()
        if state.schema_version == SCHEMA_VERSION:
            return state
        migrate_schema(self.connection, state.schema_version)
        return self.fetch_state()


def _find_errors(state: DatabaseState, mutations: Sequence[Mutation]) -> dict[int, InputError]:
    """Return the error for each of `mutations` that the rating scale refuses, by index."""
    errors = {}
    for index, mutation in enumerate(mutations):
        if isinstance(mutation, Batch):
            if batch_errors := _find_errors(state, mutation.mutations):
                errors[index] = build_batch_error(*next(iter(batch_errors.items())))
        elif isinstance(mutation, Rate) and state.rating_scale is not None:
            try:
                state.rating_scale.validate_rating(mutation.rating, mutation.user, mutation.item)
            except InputError as error:
                errors[index] = error
    return errors
