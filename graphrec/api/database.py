"""A recommender over Neo4j, which can also be loaded and written to."""

import dataclasses
import hashlib
import os
from collections.abc import Callable
from concurrent.futures import Future
from functools import partial
from pathlib import Path
from typing import Any, Literal, Self

from graphrec.api.loading import LoadReport, ParsedDataset
from graphrec.api.recommender import File, Id, Recommender
from graphrec.api.results import Explanation
from graphrec.api.server import get_local_server, resolve_connection, resolve_home_directory
from graphrec.api.subgraphs import fetch_pair_subgraph, fetch_user_subgraph
from graphrec.api.writing import WriteCommands
from graphrec.errors import DatabaseError, InputError
from graphrec.graph import Edges, Graph
from graphrec.graph.malformed import summarize_malformed
from graphrec.graph.mutations import (
    Forget,
    Mutation,
)
from graphrec.graph.rating_scale import RatingScale
from graphrec.methods.base import Predictor, Ranker
from graphrec.methods.registry import Method
from graphrec.methods.settings import MethodSettings
from graphrec.replication.model_cache import ModelCache
from graphrec.replication.replica import GraphReplica
from graphrec.runtime.limits import validate_id, validate_number
from graphrec.runtime.progress import SILENT, Progress
from graphrec.storage.local_server import LocalServer
from graphrec.storage.neo4j import Neo4jStore, WriteResult
from graphrec.storage.neo4j.bulk_import import Importer
from graphrec.storage.neo4j.config import DEFAULT_USERNAME, ConnectionConfig
from graphrec.storage.neo4j.inspection import validate_mapping
from graphrec.storage.neo4j.mapping import MAPPING_VARIABLE, MappingSource, load_mapping
from graphrec.storage.neo4j.planner import LoadOptions, LoadPlan
from graphrec.storage.snapshots import SnapshotStore
lazy from graphrec.api.reputation import write_reputation
lazy from graphrec.graph.export import export_graph
lazy from graphrec.io import Source
lazy from graphrec.storage.neo4j.inference import infer_mapping
lazy from graphrec.storage.neo4j.inferred_mapping import InferredMapping
lazy from graphrec.storage.neo4j.write_back import validate_write_back

MAX_DESCRIBED_RECORDS = 10
UNFINISHED_LOAD_MESSAGE = (
    "A load or reset is unfinished, so the graph may be incomplete. "
    "Unless it is still running, run the same command again."
)

UNMAPPED_GRAPH_MESSAGE = (
    "The database holds a graph with other labels. To use it, run "
    "`graphrec infer-mapping > mapping.toml`, then pass --mapping mapping.toml."
)


class Database(Recommender, WriteCommands):
    """A recommender whose results reflect every earlier commit to Neo4j, by any client."""

    replica: GraphReplica

    def __init__(
        self,
        store: Neo4jStore,
        home: Path,
        progress: Progress = SILENT,
        server: LocalServer | None = None,
    ) -> None:
        """Cache files go under `home`. `server` is the local server, if `store` is on it."""
        super().__init__(Graph.from_edges(Edges(), Edges()), progress=progress)
        self.store, self._home, self._server = store, home, server
        self._open_cache_directory()
        if store.mapping:
            validate_mapping(store.connection, store.mapping)
            for note in store.id_indexes.describe_missing():
                progress.note(note)

    def infer_mapping(self) -> InferredMapping:
        """Inspect the database, and return the most plausible mapping with its alternatives."""
        return infer_mapping(self.store.connection)

    def explain(self, user: Id, item: Id, method: str = "auto", **options: Any) -> Explanation:
        """Explain as `Recommender` does. The result's `to_cypher` uses this graph's labels."""
        explanation = super().explain(user, item, method, **options)
        return dataclasses.replace(explanation, _mapping=self.store.mapping)

    def refresh(self) -> bool:
        """Bring the graph in memory up to date, and return whether that changed it."""
        previous_graph = self.replica.graph
        return self._get_latest_graph() is not previous_graph

    def stats(self) -> dict[str, Any]:
        """Return the counts, the load status, the rating scale and the number of malformed records.

        Each of the first few malformed records is described in a note.
        """
        state, malformed = self.store.fetch_state(), None
        if state.unfinished:  # A load in progress would force a refetch at every call.
            counts = self.store.fetch_counts()
            self._note_unfinished()
        else:
            graph = self._get_latest_graph()
            counts, malformed = graph.get_sizes(), len(graph.malformed)
            for record in graph.malformed[:MAX_DESCRIBED_RECORDS]:
                self.progress.note(record.describe())
        return {
            **counts,
            "unfinished_load": state.unfinished,
            "rating_scale": state.rating_scale and list(state.rating_scale),
            "malformed": malformed,
        }

    def export(self, directory: File, user: Id | None = None) -> list[Path]:
        """Export as `Recommender` does, unless that could replace a backup by less."""
        if user is not None:
            return super().export(directory, user)
        was_unfinished = self.store.is_load_unfinished()
        graph = None if was_unfinished else self.graph
        if graph is None or self.store.is_load_unfinished():
            raise DatabaseError(
                "Nothing was exported, because a load or reset is unfinished. Wait for it or run "
                "it again, then export."
            )
        if not graph.users and not graph.items and _has_data_rows(Path(directory, "ratings.csv")):
            raise InputError(
                f"The database is empty, and {directory} holds an earlier export, so nothing was "
                "written. Check NEO4J_URI, or export to another directory."
            )
        return export_graph(graph, Path(directory))

    def load(
        self,
        ratings: Source | None = None,
        trust: Source | None = None,
        items: Source | None = None,
        *,
        events: Source | None = None,
        dismissals: Source | None = None,
        profiles: Source | None = None,
        replace: bool = False,
        restore_forgotten: bool = False,
        **read_options: Any,
    ) -> LoadReport:
        """Validate files or DataFrames, then merge their rows into the graph.

        With `replace`, also delete the rows that are absent from the tables given. With
        `restore_forgotten`, load the rows of forgotten users instead of skipping them.
        """
        self.store.require_writable()
        parsed = ParsedDataset.read(
            ratings,
            trust,
            items,
            events=events,
            dismissals=dismissals,
            profiles=profiles,
            progress=self.progress,
            **read_options,
        )
        return self.load_dataset(parsed, replace=replace, restore_forgotten=restore_forgotten)

    def load_dataset(
        self,
        parsed: ParsedDataset,
        *,
        replace: bool = False,
        restore_forgotten: bool = False,
        confirm_deletion: Callable[[dict[str, int]], None] | None = None,
    ) -> LoadReport:
        """Load `parsed`, as `load` does.

        If a replace would delete anything, `confirm_deletion` is first called with the counts of
        users, items, ratings, trusts and any other rows. It raises to abort the load.
        """
        if replace:
            parsed.validate_replacement()
        options = LoadOptions(parsed.start_time, parsed.paths, replace, restore_forgotten)
        plan = self.store.plan_load(parsed.dataset, options, self.progress)
        deletion_counts = plan.deletion.get_counts()
        if replace and confirm_deletion and any(deletion_counts.values()):
            confirm_deletion(deletion_counts)
        self._discard_import_files()
        written = self.store.apply_load(plan, self.progress, self._get_importer())
        if any(deletion_counts.values()):
            self._clear_caches()
        self._open_cache_directory()
        self._note_load_outcome(plan)
        return LoadReport(parsed.dataset.report, written, plan.forgotten_counts)

    def set_scale(self, minimum: float, maximum: float) -> None:
        """Refuse ratings outside [`minimum`, `maximum`]. Every stored rating must be inside."""
        scale = RatingScale(
            validate_number(minimum, "minimum"), validate_number(maximum, "maximum")
        )
        if scale.minimum >= scale.maximum:
            raise InputError(f"The scale's minimum must be below its maximum; got {scale}.")
        self.store.set_scale(scale)

    def clear_scale(self) -> None:
        """Accept any rating, and infer no scale until the next reset."""
        self.store.set_scale(None)

    def forget(self, user: Id) -> bool:
        """Delete `user` with everything stored about them, and return whether the user existed."""
        existed = self.write(Forget(validate_id(user, "user"))).changed
        self._discard_import_files()  # A killed import may hold a user who was never stored.
        return existed

    def write(self, mutation: Mutation) -> WriteResult:
        """Commit `mutation`. Concurrent calls share a transaction."""
        result = self.submit(mutation).result()
        if result.shared_edge_count:
            self.progress.note(
                f"{result.shared_edge_count:,} of the deleted ratings and links had properties "
                "that graphrec did not write. Those properties remain in Neo4j, on "
                "GRAPHREC_REMOVED relationships."
            )
        return result

    def submit(self, mutation: Mutation) -> Future[WriteResult]:
        """Queue `mutation` without blocking. The future completes once it is committed."""
        self.store.require_writable()
        return self.replica.submit(mutation)

    def write_reputation(self, *, epsilon: float | None = None) -> None:
        """Set `reputation` on every User and RATED, for Neo4j Browser."""
        self.store.require_writable()
        write_reputation(
            self.store, self.graph, MethodSettings(epsilon=epsilon).epsilon, self.progress
        )

    def deletion_counts(self, user: Id | None = None) -> dict[str, int]:
        """Return the counts that `reset` would delete, or that `forget(user)` would."""
        self.store.require_writable()
        return self.store.fetch_counts(None if user is None else validate_id(user, "user"))

    def reset(self) -> None:
        """Delete every user, item, rating and link, the tombstones and the rating scale."""
        self.store.delete_all(self.progress, self._get_importer())
        self._clear_caches()
        self._open_cache_directory()

    def close(self) -> None:
        self.replica.close()
        self.store.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _get_graph_for_user(
        self,
        user_id: str,
        method: Method[Ranker],
        settings: MethodSettings,
        list_length: int | None,
    ) -> Graph:
        return self._select_graph(
            partial(fetch_user_subgraph, self.store, user_id, method, settings, list_length)
        )

    def _get_graph_for_pair(
        self, user_id: str, item_id: str, method: Method[Predictor], settings: MethodSettings
    ) -> Graph:
        # A pair's subgraph holds the profiles of all the item's raters, and a snapshot maps sooner.
        self.replica.restore_snapshot()
        return self._select_graph(
            partial(fetch_pair_subgraph, self.store, user_id, item_id, method, settings)
        )

    def _get_write_back_store(self) -> Neo4jStore:
        validate_write_back(self.store)
        return self.store

    def _get_latest_graph(self) -> Graph:
        graph = self.replica.synchronize(self.progress)
        self._note_data_problems(graph)
        if not (graph.users.id_count or self.store.mapping) and self._has_foreign_relationships():
            self.progress.note(UNMAPPED_GRAPH_MESSAGE)
        return graph

    def _select_graph(self, fetch_subgraph: Callable[[], Graph | None]) -> Graph:
        """Return the replica if it needs no refetch, else a subgraph, else the whole graph."""
        try:
            graph = self.replica.graph if self.replica.poll() else None
            # A subgraph holds no community data. Its queries update the flag.
            if graph is None and not self.store.has_community_data:
                subgraph = fetch_subgraph()
                graph = None if self.store.has_community_data else subgraph
        finally:
            self._note_unfinished()
        if graph is None:
            return self._get_latest_graph()
        self._note_data_problems(graph)
        return graph

    def _has_foreign_relationships(self) -> bool:
        types = self.store.read("mapping/tokens")[0]["types"]
        return any(not name.startswith("GRAPHREC_") for name in types)

    def _get_importer(self) -> Importer | None:
        server = self._server
        return partial(server.import_store, progress=self.progress) if server else None

    def _open_cache_directory(self) -> None:
        """Open the caches for the database's id, which an import changes, and the mapping."""
        key = self.store.get_database_id()
        if mapping := self.store.mapping:
            key += repr(mapping)
        # Hashed, because the server chooses the id and it becomes a directory name.
        name = hashlib.sha256(key.encode()).hexdigest()[:32]
        if (directory := self._home / "databases" / name) != self.models.directory:
            if self.models.directory:
                self._clear_caches()
                self.replica.close()
            self.models = ModelCache(directory)
            self.replica = GraphReplica(
                self.store, SnapshotStore(directory), on_deletion=self._delete_saved_data
            )

    def _note_unfinished(self) -> None:
        if self.store.was_load_unfinished:
            self.progress.note(UNFINISHED_LOAD_MESSAGE)

    def _note_data_problems(self, graph: Graph) -> None:
        self._note_unfinished()
        if graph.malformed:
            self.progress.note(summarize_malformed(graph.malformed))

    def _note_load_outcome(self, plan: LoadPlan) -> None:
        if plan.is_scale_changed:
            self.progress.note(
                f"The rating scale is now {plan.rating_scale or 'unset'}, as inferred from the "
                "ratings. `graphrec set-scale MIN MAX` changes it."
            )
        if any((counts := plan.forgotten_counts).values()):
            names = [name for name in counts if name not in ("users", "ratings", "trusts")]
            other_rows = "".join(f", {counts[name]:,} {name}" for name in names)
            self.progress.note(
                f"Skipped {counts['ratings']:,} ratings{other_rows} and {counts['trusts']:,} trust "
                "links of forgotten users. To load them, pass --restore-forgotten."
            )
        if self.store.is_load_unfinished():
            self.progress.note(
                "Another load or reset is unfinished. Unless it is still running, run it again, "
                "or load every table with --replace."
            )

    def _clear_caches(self) -> None:
        self.replica.clear()
        self._delete_saved_data()
        self.models.clear()

    def _delete_saved_data(self) -> None:
        """Delete every file under the home directory that may hold a deleted user's data."""
        self._scorers.clear()
        # That includes the snapshot of a database that an import replaced.
        remaining = [
            path
            for directory in self._home.glob("databases/*/")
            for path in SnapshotStore(directory).delete()
        ]
        for path in remaining + self.models.invalidate():
            self.progress.note(f"Could not delete the cache file {path}. It may hold deleted data.")
        self._discard_import_files()

    def _discard_import_files(self) -> None:
        if self._server:
            self._server.delete_staging_files()


def connect(
    uri: str | None = None,
    *,
    username: str | None = None,
    password: str | None = None,
    database: str | None = None,
    mapping: MappingSource | Literal[False] | None = None,
    demo: bool = False,
    progress: Progress = SILENT,
) -> Database:
    """Connect to `uri`, else to NEO4J_URI, else to the local server, starting it if needed.

    `mapping` is a mapping file, or a dictionary of its tables, for reading an existing graph. It
    defaults to GRAPHREC_MAPPING. False selects graphrec's own graph, whatever that variable says.
    """
    if mapping is None:
        mapping = not demo and (os.environ.get(MAPPING_VARIABLE) or False)
    elif demo and mapping is not False:
        raise InputError("The demo has a graph of its own. Pass either --mapping or --demo.")
    graph_mapping = None if mapping is False else load_mapping(mapping)
    if uri is None:
        defaults = resolve_connection(demo=demo, progress=progress)
    elif demo:
        raise InputError("The demo has a database of its own. Pass either a URI or demo=True.")
    else:
        defaults = ConnectionConfig(uri, DEFAULT_USERNAME, "")
    config = ConnectionConfig(
        defaults.uri,
        username or defaults.username,
        password or defaults.password,
        database or defaults.database,
        demo,
    )
    server = None if uri else get_local_server(demo)
    get_local_uri = (lambda: server.get_status().bolt_uri) if server else None
    store = Neo4jStore(config, get_local_uri, graph_mapping)
    try:
        return Database(store, resolve_home_directory(demo), progress, server)
    except BaseException:
        store.close()
        raise


def _has_data_rows(csv_path: Path) -> bool:
    if not csv_path.is_file():
        return False
    with csv_path.open("rb") as stream:
        return bool(stream.readline() and stream.readline())
