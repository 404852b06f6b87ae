"""Fetching the whole graph from Neo4j as columns, in chunks that bound the server's heap use.

Relationships are sent as internal node ids, which saves the server two property reads for each.
"""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from functools import partial
from operator import call
from typing import Any, NamedTuple

import numpy as np
from neo4j import Record

from graphrec.graph import Community, Edges, Graph
from graphrec.graph.malformed import MalformedRecord
from graphrec.graph.vocabulary import Vocabulary
from graphrec.runtime.dtypes import Int64Array
from graphrec.runtime.parallel import get_cpu_count, map_in_threads
from graphrec.runtime.progress import Advance, Progress
from graphrec.storage.neo4j import mapped_values, validation
from graphrec.storage.neo4j.connection import Connection
from graphrec.storage.neo4j.decoding import create_decoder
from graphrec.storage.neo4j.mapping import GraphMapping
from graphrec.storage.neo4j.nodes import NodeTable, read_nodes
from graphrec.storage.neo4j.schema import RELATION_TYPES

EDGE_CHUNK_SIZE = 40_000
_MAX_STRIPE_LENGTH = 32
_EDGE_QUERIES = {"RATED": "fetch/ratings", "TRUSTS": "fetch/trust"}


class _EdgeChunk(NamedTuple):
    """`edges` holds internal node ids. `problems` pairs a row's position with its fault."""

    edges: Edges
    problems: list[tuple[int, str]]
    # The internal node ids of the private ratings.
    private_pairs: list[list[int]]


def fetch_graph(connection: Connection, version: str, progress: Progress) -> Graph:
    """Return a graph that holds every commit up to `version`, and perhaps parts of later ones."""
    reader = _GraphReader(connection, version)
    had_community_data = reader.update_community_flag()
    graph = reader.read_graph(progress)
    # A private rating that was written meanwhile may have been read without its flag.
    if not had_community_data and reader.saw_later_commit and reader.update_community_flag():
        return reader.read_graph(progress)
    return graph


def fetch_nodes(connection: Connection) -> tuple[NodeTable, NodeTable]:
    """Return the users and the items, with an element for each node."""
    return _GraphReader(connection, None).read_users_and_items()


class _GraphReader:
    def __init__(self, connection: Connection, version: str | None) -> None:
        self._connection, self._version = connection, version
        self._mapping, self._decoder = connection.mapping, create_decoder(connection.mapping)
        self.saw_later_commit = self._has_community_data = False

    def update_community_flag(self) -> bool:
        """Read whether there is community data, which the other queries otherwise skip."""
        self._has_community_data = bool(self._read_record("schema/state")["hasCommunityData"])
        return self._has_community_data

    def read_users_and_items(self) -> tuple[NodeTable, NodeTable]:
        sizes = self._read_record("fetch/sizes")
        users, items = map_in_threads(
            lambda name: self._read_nodes(f"fetch/{name}", sizes[name]), ("users", "items")
        )
        return users, items

    def read_graph(self, progress: Progress) -> Graph:
        sizes = self._read_record("fetch/sizes")
        with progress.task("Fetching the graph", sum(sizes.values())) as advance:
            users = self._read_nodes("fetch/users", sizes["users"], advance)
            item_job = partial(self._read_nodes, "fetch/items", sizes["items"], advance)
            rating_jobs, trust_jobs = (
                [
                    partial(self._read_chunk, kind, nodes, advance)
                    for nodes in _split_users(users, n)
                ]
                for kind, n in (("RATED", sizes["ratings"]), ("TRUSTS", sizes["trusts"]))
            )
            # Unbounded buffering, or the long item job would stall the chunks behind it.
            with ThreadPoolExecutor(get_cpu_count()) as executor:
                items, *chunks = executor.map(call, [item_job, *rating_jobs, *trust_jobs])
            relations = self._read_relations(users, sizes["relations"], advance)
            malformed = []
            if len(users.ids) < sizes["users"] or len(items.ids) < sizes["items"]:
                malformed = self._find_invalid_ids()
            removed = self._read_record("fetch/removed")["nodes"]
            users, items = (
                table.filter(~np.isin(table.node_ids, removed)) for table in (users, items)
            )
            if self.saw_later_commit:
                users = users.intersect(self._read_nodes("fetch/users", sizes["users"]))
                items = items.intersect(self._read_nodes("fetch/items", sizes["items"]))
            rating_chunks, trust_chunks = chunks[: len(rating_jobs)], chunks[len(rating_jobs) :]
            if self._mapping:
                users, items = users.merge_duplicates(), items.merge_duplicates()
            graph = _assemble_graph(
                users, items, rating_chunks, trust_chunks, malformed, self._mapping
            )
            if not (self._has_community_data or relations):
                return graph
            private_pairs = [pair for chunk in rating_chunks for pair in chunk.private_pairs]
            return _add_community(graph, users, items, private_pairs, relations)

    def _read_records(
        self, query_name: str, with_precedence: bool = False, **parameters: Any
    ) -> list[Record]:
        parameters["hasCommunityData"] = self._has_community_data
        records, version = self._connection.read(
            query_name, parameters, self._version, with_precedence
        )
        if version != self._version:
            self.saw_later_commit = True
        return records

    def _read_record(self, query_name: str, **parameters: Any) -> Record:
        (record,) = self._read_records(query_name, **parameters)
        return record

    def _read_relations(self, users: NodeTable, edge_count: int, advance: Advance) -> list[Record]:
        """Return the records of fetch/relations for all `users`."""
        if not edge_count:
            return []
        relations = []
        for records in map_in_threads(
            lambda nodes: self._read_records("fetch/relations", nodes=nodes.tolist()),
            _split_users(users, edge_count),
        ):
            relations += records
            advance(sum(len(record["sources"]) for record in records))
        return relations

    def _read_nodes(
        self, query_name: str, node_count: int, advance: Advance = lambda _: None
    ) -> NodeTable:
        read_page = partial(self._read_record, query_name)
        return read_nodes(read_page, node_count, self._mapping, advance)

    def _find_invalid_ids(self) -> list[MalformedRecord]:
        decoder, records = self._decoder, []
        for kind, id_, element_id in self._read_record("fetch/invalid_ids")["nodes"]:
            key = decoder.get_property_key(kind, "id")
            problem = (
                f"{validation.describe_property(key, id_, decoder.id_description)}. This query "
                f"finds it: MATCH (n) WHERE elementId(n) = '{element_id}' RETURN n"
            )
            records.append(decoder.build_malformed_record(kind, (), problem))
        return records

    def _read_chunk(self, kind: str, user_nodes: Int64Array, advance: Advance) -> _EdgeChunk:
        decoder, mapping = self._decoder, self._mapping
        # Ratings always come with their times.
        with_precedence = bool(kind == "TRUSTS" and mapping and mapping.needs_precedence(kind))
        (record,) = self._read_records(
            _EDGE_QUERIES[kind], with_precedence, nodes=user_nodes.tolist()
        )
        stored_values, times, invalid_times = record["values"], None, list[int]()
        if with_precedence:
            stored_values, times = mapped_values.split_precedence(stored_values)
        elif kind == "RATED":
            times, invalid_times = decoder.parse_times(record["times"])
        values = validation.parse_numbers(stored_values)
        problems = [
            (row, decoder.describe_invalid_value(kind, stored_values[row]))
            for row in np.flatnonzero(np.isnan(values)).tolist()
        ]
        time_key = decoder.get_property_key("RATED", "at")
        problems += [
            (row, validation.describe_property(time_key, record["times"][row], "a time"))
            for row in invalid_times
            if not np.isnan(values[row])
        ]
        advance(len(values))
        sources, targets = _to_int64(record["sources"]), _to_int64(record["targets"])
        private_pairs = record.get("privatePairs", [])
        return _EdgeChunk(Edges(sources, targets, values, times), problems, private_pairs)


def _split_users(users: NodeTable, edge_count: int) -> list[Int64Array]:
    """Return the node ids of `users` in chunks with about EDGE_CHUNK_SIZE of `edge_count` edges.

    Short stripes of users are assigned round-robin, since heavy users are often adjacent.
    """
    chunk_count = edge_count // EDGE_CHUNK_SIZE + 1
    stripe = min(_MAX_STRIPE_LENGTH, len(users.ids) // chunk_count // _MAX_STRIPE_LENGTH + 1)
    chunk_by_user = np.arange(len(users.ids)) // stripe % chunk_count
    node_ids = np.sort(users.node_ids)[np.argsort(chunk_by_user, kind="stable")]
    return np.split(node_ids, np.cumsum(np.bincount(chunk_by_user))[:-1])


def _to_int64(column: list[int]) -> Int64Array:
    return np.fromiter(column, np.int64, len(column))


def _assemble_graph(
    users: NodeTable,
    items: NodeTable,
    rating_chunks: list[_EdgeChunk],
    trust_chunks: list[_EdgeChunk],
    malformed: list[MalformedRecord],
    mapping: GraphMapping | None,
) -> Graph:
    """Build the rating and the trust matrices in parallel."""
    ratings, trust = map_in_threads(
        lambda arguments: _build_partial_graph(*arguments, users, items, mapping),
        [("RATED", rating_chunks), ("TRUSTS", trust_chunks)],
    )
    catalog, invalid_fields = create_decoder(mapping).parse_catalog(items.catalog_rows)
    return replace(
        ratings,
        trusts=trust.trusts,
        trusters=trust.trusters,
        catalog=catalog,
        community=trust.community,
        malformed=(*ratings.malformed, *trust.malformed, *malformed, *invalid_fields),
    )


def _add_community(
    graph: Graph,
    users: NodeTable,
    items: NodeTable,
    private_pairs: list[list[int]],
    relations: list[Record],
) -> Graph:
    """Return `graph` with the nodes' `field_rows`, its private ratings and `relations`."""
    catalog, malformed = validation.parse_item_fields(graph.catalog, items.field_rows)
    names, private_users, invalid_profiles = validation.parse_profiles(users.field_rows)
    malformed += invalid_profiles

    def find_pairs(sources: Any, targets: Any, table: NodeTable) -> list[tuple[int, int, int]]:
        """Return (row, source index, target index) of the rows whose nodes are in the tables."""
        sources, targets = users.find_indices(sources), table.find_indices(targets)
        is_valid = (sources >= 0) & (targets >= 0) & ((sources != targets) | (table is items))
        columns = np.flatnonzero(is_valid), sources[is_valid], targets[is_valid]
        return list(zip(*(column.tolist() for column in columns), strict=True))

    private_sources, private_targets = np.array(private_pairs, np.int64).reshape(-1, 2).T
    private_ratings = [
        (users.ids[user], items.ids[item])
        for _, user, item in find_pairs(private_sources, private_targets, items)
        if graph.ratings.find(user, item)[1]
    ]
    rows: dict[str, Any] = {}
    for name, type_name in RELATION_TYPES.items():
        table, rows[name] = users if name == "blocks" else items, []
        records = [record for record in relations if record["type"] == type_name]
        sources, targets, times = (
            [value for record in records for value in record[key]]
            for key in ("sources", "targets", "times")
        )
        kinds = [record["kind"] for record in records for _ in record["sources"]]
        for row, source, target in find_pairs(_to_int64(sources), _to_int64(targets), table):
            pair = users.ids[source], table.ids[target]
            rows[name].append((*pair, kinds[row], times[row]) if name == "events" else pair)
    rows["events"], invalid_events = validation.parse_events(rows["events"])
    community = Community.from_rows(
        names=names, private_users=private_users, private_ratings=private_ratings, **rows
    )
    all_malformed = (*graph.malformed, *malformed, *invalid_events)
    return replace(graph, catalog=catalog, community=community, malformed=all_malformed)


def _build_partial_graph(
    kind: str,
    chunks: list[_EdgeChunk],
    users: NodeTable,
    items: NodeTable,
    mapping: GraphMapping | None,
) -> Graph:
    """Return a graph with only the valid relationships of type `kind`.

    Those that end at another kind of node, or at one created during the fetch, are ignored.
    """
    target_table, decoder = items if kind == "RATED" else users, create_decoder(mapping)
    sources, targets, values, times = (
        None if parts[0] is None else np.concatenate(parts)
        for parts in zip(*(chunk.edges for chunk in chunks), strict=True)
    )
    assert sources is not None and targets is not None
    edges = Edges(users.find_indices(sources), target_table.find_indices(targets), values, times)
    del sources, targets
    is_relevant = (edges.sources >= 0) & (edges.targets >= 0)
    if kind == "TRUSTS":
        is_relevant &= edges.sources != edges.targets
        if not mapping:
            is_relevant &= ~(edges.values <= 0)

    def make_record(row: int, problem: str) -> MalformedRecord:
        ids = users.ids[edges.sources[row]], target_table.ids[edges.targets[row]]
        return decoder.build_malformed_record(kind, ids, problem)

    def build_graph() -> Graph:
        empty = Edges(np.empty(0, np.int32), np.empty(0, np.int32), np.empty(0))
        halves = (edges, empty) if kind == "RATED" else (empty, edges)
        return Graph.from_indices(Vocabulary(users.ids), Vocabulary(items.ids), *halves)

    offsets = np.cumsum([0, *(len(chunk.edges.values) for chunk in chunks[:-1])]).tolist()
    malformed = [
        make_record(offset + row, problem)
        for offset, chunk in zip(offsets, chunks, strict=True)
        for row, problem in chunk.problems
        if is_relevant[offset + row]
    ]
    if not (is_valid := is_relevant & ~np.isnan(edges.values)).all():
        edges = validation.filter_edges(edges, is_valid)
    graph = build_graph()
    # Some edges are repeats or, in a mapped graph, links with no positive weight.
    if graph.n_ratings + graph.n_trusts < len(edges.values):
        if mapping:
            edges = mapped_values.merge_repeats(edges, mapping.sums_repeats(kind))
        else:
            is_duplicate = validation.mark_duplicates(edges)
            for row in np.flatnonzero(is_duplicate).tolist():
                malformed.append(make_record(row, validation.DUPLICATE_PROBLEM))
            edges = validation.filter_edges(edges, ~is_duplicate)
        graph = build_graph()
        if kind == "TRUSTS" and (is_block := edges.values < 0).any():
            pairs = (graph.users.take(column[is_block]) for column in edges[:2])
            graph = replace(graph, community=Community.from_rows(blocks=zip(*pairs, strict=True)))
    return replace(graph, malformed=tuple(sorted(malformed)))
