"""Writing a load plan in batches, each safe to kill, to repeat and to run beside other writers.

A batch locks its users, lists their relationships, and creates only those that are missing.
"""

import math
from collections import Counter
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
from neo4j import Transaction

from graphrec.graph.vocabulary import Vocabulary
from graphrec.io.dataset import UNSTATED_FLAG
from graphrec.runtime.dtypes import IndexArray, Int64Array
from graphrec.runtime.limits import MAX_MAGNITUDE
from graphrec.runtime.parallel import map_in_threads, split_into_slices
from graphrec.runtime.progress import Advance, Progress
from graphrec.storage.neo4j.community_diff import NodeProperties, Relations
from graphrec.storage.neo4j.conflicts import is_superseded, is_written_since
from graphrec.storage.neo4j.connection import Connection, run_single
from graphrec.storage.neo4j.diff import DEFAULT_VALUE, EdgeRows, search_keys
from graphrec.storage.neo4j.planner import LoadJob, LoadPlan
from graphrec.storage.neo4j.queries import load_query
from graphrec.storage.neo4j.scheduling import run_schedule, schedule_links, schedule_ratings
from graphrec.storage.neo4j.schema import RATED, RELATION_TYPES, TRUSTS, EdgeType
from graphrec.storage.neo4j.tombstones import TombstoneIndex, UserForgottenError

NODE_BATCH_SIZE = 10_000
EDGE_BATCH_SIZE = 10_000
# Node numbers fit in this many bits, which leaves the rest of a key for a position in a batch.
NODE_NUMBER_BITS = 48

type LoadCounts = dict[str, dict[str, int]]


class _StaleNodeNumberError(Exception):
    """A target node was deleted after its number was read."""


def write_plan(connection: Connection, plan: LoadPlan, progress: Progress) -> LoadCounts:
    """Write the nodes, their fields and the edges of `plan`, then apply its deletions."""
    users = _NodeWriter(connection, TRUSTS.merge_targets_query, plan.users, plan.tombstones)
    items = _NodeWriter(connection, RATED.merge_targets_query, plan.items, None)
    is_user_needed, is_item_needed = plan.is_new_user.copy(), plan.is_new_item.copy()
    is_user_needed[plan.trusts.targets] = is_item_needed[plan.ratings.targets] = True
    node_count = int(is_user_needed.sum() + is_item_needed.sum())
    with progress.task("Loading users and items", node_count) as advance:
        users.merge_nodes(np.flatnonzero(is_user_needed).astype(np.int32), advance)
        items.merge_nodes(np.flatnonzero(is_item_needed).astype(np.int32), advance)
    # The fields come first, so that a private user's ratings are never public.
    changed_user_ids, changed_item_ids = write_node_fields(connection, plan, progress)
    created = Counter(users=len(users.created_ids), items=len(items.created_ids))
    updated = Counter(
        users=len(changed_user_ids - users.created_ids),
        items=len(changed_item_ids - items.created_ids),
    )

    edge_count = plan.ratings.row_count + plan.trusts.row_count
    with progress.task("Loading ratings and trust", edge_count) as advance:
        for edge_type, rows, targets in (
            (RATED, plan.ratings, items),
            (TRUSTS, plan.trusts, users),
        ):
            writer = _EdgeWriter(
                connection, edge_type, plan.job, plan.users, targets, plan.tombstones
            )
            key = edge_type.count_key
            created[key], updated[key] = writer.write_rows(rows, advance)
    created.update(write_relations(connection, plan.relations, progress))
    deleted = plan.deletion.delete_rows(connection, progress)
    if "trust" in plan.job.tables:
        record = connection.write_record("load/resolve_blocks", began=plan.job.start_time)
        deleted["blocks"] += record["deletedCount"]
    return build_load_counts(plan, created, updated, deleted)


def build_load_counts(
    plan: LoadPlan,
    created: Counter[str],
    updated: Counter[str],
    deleted: Counter[str],
) -> LoadCounts:
    """Return the created, updated, unchanged and deleted counts for each table."""
    input_counts = plan.input_counts | plan.relation_counts
    if deleted["blocks"]:
        input_counts.setdefault("blocks", 0)
    return {
        table: {
            "created": created[table],
            "updated": updated[table],
            "unchanged": input_count - created[table] - updated[table],
            "deleted": deleted[table],
        }
        for table, input_count in input_counts.items()
    }


def write_node_fields(
    connection: Connection, plan: LoadPlan, progress: Progress
) -> tuple[set[str], set[str]]:
    """Write the profiles and the catalog, and return the ids of the changed users and items."""

    def write_properties(query_name: str, properties: NodeProperties, task: str) -> set[str]:
        rows, changed_ids = list(properties.items()), set[str]()
        if rows:
            with progress.task(task, len(rows)) as advance:
                batches = [rows[batch] for batch in split_into_slices(len(rows), NODE_BATCH_SIZE)]
                records = map_in_threads(
                    lambda batch: connection.write_record(query_name, rows=batch), batches
                )
                for batch, record in zip(batches, records, strict=True):
                    changed_ids.update(record["changedIds"])
                    advance(len(batch))
        return changed_ids

    return (
        write_properties("load/update_profiles", plan.profiles, "Loading profiles"),
        write_properties("load/update_catalog", plan.catalog, "Loading titles and categories"),
    )


def write_relations(
    connection: Connection, relations: Relations, progress: Progress
) -> Counter[str]:
    """Create the missing events, dismissals and blocks, and return how many of each."""
    created: Counter[str] = Counter()
    for name, rows in relations.items():
        if rows:
            with progress.task(f"Loading {name}", len(rows)) as advance:
                for batch in split_into_slices(len(rows), EDGE_BATCH_SIZE):
                    created[name] += connection.write_record(
                        "load/create_relations", type=RELATION_TYPES[name], rows=rows[batch]
                    )["createdCount"]
                    advance(batch.stop - batch.start)
    return created


class _NodeWriter:
    """Merges users or items, and records their node numbers. Only users have `tombstones`."""

    def __init__(
        self,
        connection: Connection,
        query_name: str,
        vocabulary: Vocabulary,
        tombstones: TombstoneIndex | None,
    ) -> None:
        self._connection, self._query_name, self._tombstones = connection, query_name, tombstones
        self.vocabulary = vocabulary
        self.node_numbers = np.full(len(vocabulary), -1, np.int64)
        self.created_ids: set[str] = set()

    def merge_nodes(self, indices: IndexArray, advance: Advance) -> None:
        batches = [indices[batch] for batch in split_into_slices(len(indices), NODE_BATCH_SIZE)]
        for batch, _ in zip(batches, map_in_threads(self.merge_batch, batches), strict=True):
            advance(len(batch))

    def merge_batch(self, indices: IndexArray) -> None:
        while True:
            if self._tombstones:
                indices = indices[~self._tombstones.is_newly_forgotten[indices]]
            with suppress(UserForgottenError):
                (nodes, created_ids), _ = self._connection.transact(partial(self._merge, indices))
                self.node_numbers[indices] = nodes
                self.created_ids.update(created_ids)
                return

    def _merge(self, indices: IndexArray, transaction: Transaction) -> tuple[list[int], list[str]]:
        record = run_single(transaction, self._query_name, ids=self.vocabulary.take(indices))
        if self._tombstones:
            self._tombstones.validate_batch(transaction, indices)
        return record["nodes"], record["createdIds"]


@dataclass
class _EdgeWriter:
    """Creates and updates the relationships of one type."""

    connection: Connection
    edge_type: EdgeType
    job: LoadJob
    users: Vocabulary
    targets: _NodeWriter
    tombstones: TombstoneIndex

    def write_rows(self, rows: EdgeRows, advance: Advance) -> tuple[int, int]:
        """Write `rows`, and return how many were created and how many were updated."""
        if rows.row_count <= EDGE_BATCH_SIZE:
            schedule = [[np.arange(rows.row_count)]]
        elif self.edge_type is RATED:
            schedule = schedule_ratings(rows.sources)
        else:
            schedule = schedule_links(rows.sources, rows.targets)
        batch_counts: list[tuple[int, int]] = []

        def write_batch(row_indices: Int64Array) -> None:
            batch_counts.append(self._commit_batch(rows.select_rows(row_indices)))
            advance(len(row_indices))

        run_schedule(schedule, EDGE_BATCH_SIZE, write_batch)
        return sum(count for count, _ in batch_counts), sum(count for _, count in batch_counts)

    def _commit_batch(self, rows: EdgeRows) -> tuple[int, int]:
        while True:
            is_forgotten = self.tombstones.is_newly_forgotten[self._get_endpoint_users(rows)]
            rows = rows.select_rows(~is_forgotten.any(axis=0))
            try:
                return self.connection.transact(partial(self._write_batch, rows))[0]
            except UserForgottenError:
                continue
            except _StaleNodeNumberError:
                self.targets.merge_batch(np.unique(rows.targets))

    def _get_endpoint_users(self, rows: EdgeRows) -> IndexArray:
        """Return the users at the ends of `rows`, with shape (1 or 2, row_count)."""
        return np.stack([rows.sources] if self.edge_type is RATED else [rows.sources, rows.targets])

    def _write_batch(self, rows: EdgeRows, transaction: Transaction) -> tuple[int, int]:
        users, user_positions = np.unique(rows.sources, return_inverse=True)
        locked = run_single(transaction, self.edge_type.lock_query, ids=self.users.take(users))
        source_nodes, edge_positions, edge_targets, edges = (
            np.array(column, np.int64) for column in locked
        )
        target_nodes = self.targets.node_numbers[rows.targets]
        keys = user_positions << NODE_NUMBER_BITS | target_nodes
        order = keys.argsort()
        matches = search_keys(keys[order], edge_positions << NODE_NUMBER_BITS | edge_targets)
        row_by_edge = dict(
            zip(edges[matches >= 0].tolist(), order[matches[matches >= 0]].tolist(), strict=True)
        )
        is_missing = np.ones(rows.row_count, np.bool_)
        is_missing[list(row_by_edge.values())] = False

        updated_count = self._update_edges(transaction, rows, row_by_edge) if row_by_edge else 0
        if is_missing.any():
            self._create_edges(
                transaction,
                rows.select_rows(is_missing),
                source_nodes[user_positions[is_missing]],
                target_nodes[is_missing],
            )
        self.tombstones.validate_batch(transaction, self._get_endpoint_users(rows))
        return int(is_missing.sum()), updated_count

    def _create_edges(
        self,
        transaction: Transaction,
        rows: EdgeRows,
        source_nodes: Int64Array,
        target_nodes: Int64Array,
    ) -> None:
        is_untimed = np.isnan(rows.times)
        times = None if is_untimed.all() else np.where(is_untimed, np.array(None), rows.times)
        is_private = rows.private_flags == 1
        summary = transaction.run(
            load_query(self.edge_type.create_query),
            sources=source_nodes.tolist(),
            targets=target_nodes.tolist(),
            ids=self.targets.vocabulary.take(rows.targets),
            values=rows.fill_values().tolist(),
            times=None if times is None else times.tolist(),
            privateFlags=[flag or None for flag in is_private.tolist()]
            if is_private.any()
            else None,
        ).consume()
        if summary.counters.relationships_created < rows.row_count:
            raise _StaleNodeNumberError

    def _update_edges(
        self, transaction: Transaction, rows: EdgeRows, row_by_edge: dict[int, int]
    ) -> int:
        """Update the relationships that differ from their row, and return the number of rows."""
        stored_edges = run_single(
            transaction,
            "load/read_edges",
            edges=list(row_by_edge),
            valueKey=self.edge_type.value_key,
        )["rows"]
        target_ids = self.targets.vocabulary.take(rows.targets)
        columns = rows.values.tolist(), rows.times.tolist(), rows.private_flags.tolist()
        row_values = list(zip(*columns, strict=True))
        updates = []
        for edge, target_id, *stored_properties in stored_edges:
            row = row_by_edge[edge]
            if target_id != target_ids[row]:
                raise _StaleNodeNumberError
            if properties := self._diff_properties(row_values[row], *stored_properties):
                updates.append((edge, properties))
        if updates:
            transaction.run(load_query("load/update_edges"), rows=updates).consume()
        return len({row_by_edge[edge] for edge, _ in updates})

    def _diff_properties(
        self,
        row: tuple[float, float, int],
        stored_value: Any,
        stored_at: Any,
        written_at: float | None,
        stored_flag: Any,
    ) -> dict[str, float | None]:
        """Return the properties to set for a `row` of (value, time, private flag).

        A property that the row lacks is never cleared.
        """
        value, at, private_flag = row
        # A row with no time, and every row of a replace, dates from the start of the load.
        if self.job.is_replace or math.isnan(at):
            if is_written_since(self.job.start_time, stored_at, written_at):
                return {}
        elif is_superseded(at, stored_at):
            return {}
        properties: dict[str, float | None] = {}
        is_valid = (
            type(stored_value) in (int, float)
            and abs(stored_value) <= MAX_MAGNITUDE
            and (self.edge_type is RATED or stored_value > 0)
        )
        if not is_valid or not (math.isnan(value) or value == stored_value):
            properties[self.edge_type.value_key] = DEFAULT_VALUE if math.isnan(value) else value
        if not math.isnan(at) and at != stored_at:
            properties["at"] = at
        if private_flag != UNSTATED_FLAG and stored_flag is not (bool(private_flag) or None):
            properties["graphrecPrivate"] = bool(private_flag) or None
        return properties
