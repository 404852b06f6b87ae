"""Selecting and deleting the edges and nodes that a load or a reset removes."""

from collections import Counter
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from neo4j import Record

from graphrec.graph import Catalog, Graph
from graphrec.graph.csr import CSRMatrix
from graphrec.graph.vocabulary import Vocabulary
from graphrec.io.deduplication import encode_pairs
from graphrec.runtime.dtypes import BoolArray, IndexArray
from graphrec.runtime.parallel import map_in_threads, split_into_slices
from graphrec.runtime.progress import Advance, Progress
from graphrec.storage.neo4j.community_diff import Relations, subtract_relations
from graphrec.storage.neo4j.conflicts import is_written_since
from graphrec.storage.neo4j.connection import Connection
from graphrec.storage.neo4j.diff import EdgeRows, search_keys
from graphrec.storage.neo4j.schema import MANAGED_KEYS, RATED, RELATION_TYPES, TRUSTS, EdgeType

DELETE_BATCH_SIZE = 20_000


@dataclass
class EdgeDeletion:
    """The relationships of one type that a load will delete.

    Attributes:
        start_time: Relationships written after this time are never deleted.
        sources, targets: The vocabularies of the stored graph.
        edges: By relationship number, the numbers of the relationship and its two nodes.
        shared_edges: The numbers of those that have foreign properties.
        is_deleted: Per stored entry, whether it is in `edges`. Set by `add_entries`.
    """

    connection: Connection
    edge_type: EdgeType
    start_time: float
    sources: Vocabulary
    targets: Vocabulary
    edges: dict[int, list[int]] = field(default_factory=dict)
    shared_edges: set[int] = field(default_factory=set)
    is_deleted: BoolArray | None = None

    def add_entries(self, stored: CSRMatrix, is_absent: BoolArray) -> None:
        """Add the entries of `stored` that the mask `is_absent` selects."""
        source_ids = self.sources.take(stored.get_entry_rows()[is_absent])
        target_ids = self.targets.take(stored.indices[is_absent])
        self.is_deleted = is_absent.copy()
        for source_id, target_id in self.add_pairs(source_ids, target_ids):
            source, target = self.sources.find(source_id), self.targets.find(target_id)
            if source is not None and target is not None:
                self.is_deleted[stored.find(source, target)[0]] = False

    def add_pairs(self, source_ids: list[str], target_ids: list[str]) -> list[tuple[str, str]]:
        """Add the relationships between pairs of ids. Return the pairs that are too recent."""

        def find_edges(batch: slice) -> list[Record]:
            parameters = {"sourceIds": source_ids[batch], "targetIds": target_ids[batch]}
            return self._read_edges(self.edge_type.find_query, parameters)

        batches = split_into_slices(len(source_ids), DELETE_BATCH_SIZE)
        return [
            (record["sourceId"], record["targetId"])
            for records in map_in_threads(find_edges, batches)
            for record in records
            if not self._add_edge(record)
        ]

    def add_unfetched(
        self, stored: CSRMatrix, rows: EdgeRows, sources: Vocabulary, targets: Vocabulary
    ) -> BoolArray:
        """Add the malformed and duplicate relationships that are missing from `stored`.

        Each of `rows`, which index `sources` and `targets`, keeps one relationship. Return a mask
        of the rows that must be compared again, since theirs may not be the fetched one.
        """
        degrees = dict(zip(self.sources, stored.get_row_lengths().tolist(), strict=True))
        records = self._read_edges(self.edge_type.find_unfetched_query, {"degrees": degrees})
        records.sort(key=lambda record: (not record["isShared"], -(record["writtenAt"] or 0)))
        source_indices, target_indices = (
            # No id is empty, so a malformed id matches no row.
            vocabulary.find_all([r[key] if isinstance(r[key], str) else "" for r in records])
            for vocabulary, key in ((sources, "sourceId"), (targets, "targetId"))
        )
        is_known = (source_indices >= 0) & (target_indices >= 0)
        keys = np.where(is_known, encode_pairs(source_indices, target_indices), -1)
        row_indices = search_keys(encode_pairs(rows.sources, rows.targets), keys)
        has_edge = np.zeros(rows.row_count, np.bool_)
        for record, row in zip(records, row_indices.tolist(), strict=True):
            if row < 0 or has_edge[row]:
                self._add_edge(record)
            else:
                has_edge[row] = True
        return has_edge

    def select_retained(self, stored: CSRMatrix) -> tuple[IndexArray, IndexArray]:
        """Return the sources and targets of the entries of `stored` that are not deleted."""
        selection = slice(None) if self.is_deleted is None else ~self.is_deleted
        return stored.get_entry_rows()[selection], stored.indices[selection]

    def delete_edges(self, advance: Advance) -> int:
        """Delete the relationships in batches, and return how many were deleted."""
        rows, deleted_count = list(self.edges.values()), 0
        for batch in split_into_slices(len(rows), DELETE_BATCH_SIZE):
            deleted_count += self.connection.write_record(
                "load/delete_edges",
                rows=rows[batch],
                began=self.start_time,
                managedKeys=self.edge_type.managed_keys,
            )["deletedCount"]
            advance(batch.stop - batch.start)
        return deleted_count

    def _read_edges(self, query_name: str, parameters: dict[str, Any]) -> list[Record]:
        parameters["managedKeys"] = self.edge_type.managed_keys
        return self.connection.read(query_name, parameters)[0]

    def _add_edge(self, record: Record) -> bool:
        """Add a relationship unless it was written after the load began. Return whether it was."""
        _, _, numbers, at, written_at, is_shared = record
        if is_written_since(self.start_time, at, written_at):
            return False
        self.edges[numbers[0]] = numbers
        if is_shared:
            self.shared_edges.add(numbers[0])
        return True


@dataclass
class Deletion:
    """The relationships, users and items that a load will delete."""

    ratings: EdgeDeletion
    trusts: EdgeDeletion
    user_ids: list[Any] = field(default_factory=list)
    item_ids: list[Any] = field(default_factory=list)
    relations: Relations = field(default_factory=dict)

    def add_nodes(
        self,
        stored: Graph,
        stored_rows: dict[str, Any],
        input_users: IndexArray,
        input_items: IndexArray,
        replaced_tables: frozenset[str],
    ) -> None:
        """Add the nodes of `stored` that neither the input nor a retained row refers to.

        `stored_rows` is `stored.community.to_rows()`. `input_users` and `input_items` are indices
        into `stored`, with -1 for a new node.
        """
        raters, rated_items = self.ratings.select_retained(stored.ratings)
        relations = {name: stored_rows[name] for name in RELATION_TYPES}
        relations |= subtract_relations({n: relations[n] for n in self.relations}, self.relations)
        if replaced_tables - {"items"}:
            retained_ids = {row[0] for rows in relations.values() for row in rows}
            retained_ids.update(row[1] for row in relations["blocks"])
            if "profiles" not in replaced_tables:
                retained_ids.update(stored_rows["names"], stored_rows["private_users"])
            linked_users = self.trusts.select_retained(stored.trusts)
            user_ids = _find_unreferenced(stored.users, input_users, raters, *linked_users)
            self.user_ids += [id_ for id_ in user_ids if id_ not in retained_ids]
        if replaced_tables - {"trust", "profiles"}:
            retained_ids = {row[1] for name in ("events", "dismissals") for row in relations[name]}
            if "items" not in replaced_tables:
                retained_ids |= find_described_items(stored.catalog)
            item_ids = _find_unreferenced(stored.items, input_items, rated_items)
            self.item_ids += [id_ for id_ in item_ids if id_ not in retained_ids]

    def add_node_ids(self, user_ids: list[Any], item_ids: list[Any]) -> None:
        """Add nodes by id. Any that still has a rating or a link is not deleted."""
        self.user_ids += user_ids
        self.item_ids += item_ids

    def get_counts(self) -> dict[str, int]:
        return {
            "users": len(self.user_ids),
            "items": len(self.item_ids),
            "ratings": len(self.ratings.edges),
            "trusts": len(self.trusts.edges),
            **{name: len(rows) for name, rows in self.relations.items() if rows},
        }

    def delete_rows(self, connection: Connection, progress: Progress) -> Counter[str]:
        """Delete the relationships, then the nodes, and return the counts that were deleted."""
        counts: Counter[str] = Counter()
        if not (total := sum(self.get_counts().values())):
            return counts
        with progress.task("Deleting absent rows", total) as advance:
            counts["ratings"] = self.ratings.delete_edges(advance)
            counts["trusts"] = self.trusts.delete_edges(advance)
            for name, rows in self.relations.items():
                for batch in split_into_slices(len(rows), DELETE_BATCH_SIZE):
                    counts[name] += connection.write_record(
                        "load/delete_relations",
                        type=RELATION_TYPES[name],
                        rows=rows[batch],
                        began=self.ratings.start_time,
                    )["deletedCount"]
                    advance(batch.stop - batch.start)
            if self.user_ids:
                connection.write("write_back/redact_reasons", {"users": self.user_ids})
            node_count = max(len(self.user_ids), len(self.item_ids))
            for batch in split_into_slices(node_count, DELETE_BATCH_SIZE):
                user_ids, item_ids = self.user_ids[batch], self.item_ids[batch]
                counts.update(_delete_nodes(connection, user_ids, item_ids))
                advance(len(user_ids) + len(item_ids))
        return counts


def find_described_items(catalog: Catalog) -> set[str]:
    """Return the ids of the items that have any field in `catalog`."""
    fields = catalog.titles, catalog.categories, catalog.descriptions, catalog.added_at
    return set(catalog.unavailable).union(*fields)


def find_malformed_ids(connection: Connection) -> tuple[list[Any], list[Any]]:
    """Return the user ids and the item ids that are not strings."""
    record = connection.read_record("load/find_malformed_ids")
    return record["users"], record["items"]


def delete_graph(connection: Connection, advance: Advance) -> None:
    """Delete every relationship, user and item of graphrec's in batches."""
    while connection.write_record("delete/relations", batchSize=DELETE_BATCH_SIZE)["deletedCount"]:
        advance(0)
    for edge_type in (RATED, TRUSTS):
        while deleted_count := connection.write_record(
            edge_type.deletion_query,
            batchSize=DELETE_BATCH_SIZE,
            managedKeys=edge_type.managed_keys,
        )["deletedCount"]:
            advance(deleted_count)
    while True:
        user_ids, item_ids = connection.read_record(
            "delete/select_nodes", batchSize=DELETE_BATCH_SIZE
        )
        if not (deleted_count := sum(_delete_nodes(connection, user_ids, item_ids).values())):
            return
        advance(deleted_count)


def _delete_nodes(
    connection: Connection, user_ids: list[Any], item_ids: list[Any]
) -> dict[str, int]:
    ids = {"users": user_ids, "items": item_ids}
    while (
        connection.write_record("delete/recommendations", batchSize=DELETE_BATCH_SIZE, **ids)[0]
        == DELETE_BATCH_SIZE
    ):
        pass
    return connection.write_record("delete/nodes", managedKeys=MANAGED_KEYS, **ids).data()


def _find_unreferenced(vocabulary: Vocabulary, *references: IndexArray) -> list[str]:
    """Return the ids whose index is in none of `references`."""
    is_unreferenced = np.ones(len(vocabulary), np.bool_)
    for indices in references:
        is_unreferenced[indices[indices >= 0]] = False
    return vocabulary.take(np.flatnonzero(is_unreferenced).astype(np.int32))
