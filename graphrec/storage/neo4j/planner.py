"""Planning a load: validating it, and computing what to write and delete, without writing."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from graphrec.errors import InputError
from graphrec.graph import Catalog, Edges, Graph
from graphrec.graph.hashing import hash_graph
from graphrec.graph.persistent import Relation
from graphrec.graph.rating_scale import RatingScale, get_max_outlier_count, infer_rating_scale
from graphrec.graph.vocabulary import Vocabulary
from graphrec.io.dataset import UNSTATED_FLAG
from graphrec.runtime.dtypes import BoolArray, Float64Array
from graphrec.runtime.progress import Progress
from graphrec.storage.neo4j.community_diff import (
    NodeProperties,
    Relations,
    diff_item_fields,
    diff_private_flags,
    diff_user_fields,
    select_community_input,
    subtract_relations,
)
from graphrec.storage.neo4j.connection import Connection
from graphrec.storage.neo4j.deletion import (
    Deletion,
    EdgeDeletion,
    find_described_items,
    find_malformed_ids,
)
from graphrec.storage.neo4j.diff import EdgeRows, diff_edges
from graphrec.storage.neo4j.reader import fetch_graph
from graphrec.storage.neo4j.schema import (
    RATED,
    TRUSTS,
    DatabaseState,
    has_community_property,
    reject_shared_edges,
)
from graphrec.storage.neo4j.tombstones import TombstoneIndex
lazy from graphrec.io import Dataset

# Up to this many stored rows per input row, a bulk fetch is cheaper than comparing in batches.
MAX_DIFF_SIZE_RATIO = 5


class LoadOptions(NamedTuple):
    """`start_time` is when reading the input began, and `sources` holds the paths of its files."""

    start_time: float
    sources: Sequence[str] = ()
    replace: bool = False
    restore_forgotten: bool = False


class LoadJob(NamedTuple):
    """A load or reset, as the database records it until it is finished."""

    key: str
    start_time: float
    sources: Sequence[str] = ()
    tables: Sequence[str] = ()
    is_replace: bool = False

    def to_parameters(self) -> dict[str, Any]:
        return {
            "key": self.key,
            "began": self.start_time,
            "sources": list(self.sources),
            "tables": list(self.tables),
            "isReplace": self.is_replace,
        }


@dataclass(frozen=True)
class LoadPlan:
    """The writes of one load. Indices refer to `users` and `items`.

    Attributes:
        is_new_user, is_new_item: Masks of the nodes that may be missing from the database.
        ratings, trusts, catalog, profiles, relations: The rows that may differ from the database.
        input_counts: The size of the input, without the rows in `forgotten_counts`.
        relation_counts: The same for the events, dismissals and blocks, if the input has them.
        forgotten_counts: The rows that are skipped because of tombstones.
        restored_keys: The tombstones to delete.
    """

    job: LoadJob
    users: Vocabulary
    items: Vocabulary
    is_new_user: BoolArray
    is_new_item: BoolArray
    ratings: EdgeRows
    trusts: EdgeRows
    catalog: NodeProperties
    profiles: NodeProperties
    relations: Relations
    deletion: Deletion
    rating_scale: RatingScale | None
    is_scale_changed: bool
    tombstones: TombstoneIndex
    restored_keys: list[str]
    input_counts: dict[str, int]
    relation_counts: dict[str, int]
    forgotten_counts: dict[str, int]
    is_database_empty: bool

    @property
    def has_changes(self) -> bool:
        return bool(
            self.is_new_user.any()
            or self.is_new_item.any()
            or self.ratings.row_count + self.trusts.row_count
            or self.catalog
            or self.profiles
            or any(self.relations.values())
            or any(self.deletion.get_counts().values())
        )

    @property
    def has_community_properties(self) -> bool:
        """Whether this load must set `DatabaseState.has_community_data`."""
        node_properties = (*self.catalog.values(), *self.profiles.values())
        has_private_ratings = bool((self.ratings.private_flags == 1).any())
        return has_private_ratings or any(map(has_community_property, node_properties))


def plan_load(
    connection: Connection,
    state: DatabaseState,
    dataset: Dataset,
    options: LoadOptions,
    progress: Progress,
) -> LoadPlan:
    """Return the plan for loading `dataset`. Raise `InputError` if the load must be refused."""
    graph = Graph.from_dataset(dataset)
    users, items = graph.users, graph.items
    job = _create_job(connection, graph, dataset, options)
    replaced_tables = dataset.provided_tables if options.replace else frozenset()

    tombstones = TombstoneIndex(connection, users.ids, state.salt)
    forgotten_at = tombstones.forgotten_at
    if options.restore_forgotten:
        forgotten_at = np.full(len(users), np.nan)
    ratings, trusts, is_loaded_user = _select_input_rows(dataset, forgotten_at)
    forgotten_users = np.flatnonzero(~np.isnan(forgotten_at)).tolist()
    community = select_community_input(
        dataset, {users[k]: forgotten_at[k] for k in forgotten_users}
    )
    if forgotten_users and (events := community.relations.get("events")):
        is_loaded_user[users.find_all({event[0] for event in events})] = True
    input_counts = {
        "users": int(is_loaded_user.sum()),
        "items": len(items),
        "ratings": ratings.row_count,
        "trusts": trusts.row_count,
    }

    stored_counts = connection.read_record("schema/counts").data()
    stored_size = sum(stored_counts.values())
    is_diffed = options.replace or stored_size <= MAX_DIFF_SIZE_RATIO * sum(input_counts.values())
    stored = Graph.from_edges(Edges(), Edges())
    if is_diffed and stored_size:
        stored = fetch_graph(connection, state.version, progress)
    stored_rows = stored.community.to_rows()
    _reject_empty_tables(dataset, replaced_tables, stored, stored_rows)

    user_map, item_map = stored.users.find_all(users.ids), stored.items.find_all(items.ids)
    is_rating_changed, is_rating_absent = diff_edges(
        ratings, stored.ratings, stored.times, user_map, item_map
    )
    is_rating_changed |= diff_private_flags(ratings, users, items, stored)
    is_trust_changed, is_trust_absent = diff_edges(trusts, stored.trusts, None, user_map, user_map)

    scale = _choose_scale(
        state,
        ratings.values[~np.isnan(ratings.values)],
        stored.ratings.values if is_diffed else None,
        is_replace="ratings" in replaced_tables,
    )
    if scale is not None:
        is_written = is_rating_changed | ~np.isnan(ratings.values)
        values = ratings.fill_values()
        for row in np.flatnonzero(is_written & scale.find_outliers(values))[:1]:
            user_id, item_id = users[ratings.sources[row]], items[ratings.targets[row]]
            scale.validate_rating(values[row], user_id, item_id)

    rating_deletion = EdgeDeletion(connection, RATED, job.start_time, stored.users, stored.items)
    trust_deletion = EdgeDeletion(connection, TRUSTS, job.start_time, stored.users, stored.users)
    if "ratings" in replaced_tables:
        rating_deletion.add_entries(stored.ratings, is_rating_absent)
        if stored_counts["ratings"] != stored.n_ratings:
            is_rating_changed |= rating_deletion.add_unfetched(
                stored.ratings, ratings, users, items
            )
    if "trust" in replaced_tables:
        trust_deletion.add_entries(stored.trusts, is_trust_absent)
        if stored_counts["trusts"] != stored.n_trusts:
            is_trust_changed |= trust_deletion.add_unfetched(stored.trusts, trusts, users, users)
    elif stored_counts["trusts"]:
        trust_deletion.add_pairs(*map(users.take, dataset.revoked_trust))
    reject_shared_edges(
        {"RATED": len(rating_deletion.shared_edges), "TRUSTS": len(trust_deletion.shared_edges)}
    )
    deletion = Deletion(rating_deletion, trust_deletion)
    if options.replace:
        # A trust table with no negative weight may come from a source that knows no blocks.
        replaced_names = [
            n for n, rows in dataset.relations.items() if rows or n in replaced_tables
        ]
        replaced_rows = {name: stored_rows[name] for name in replaced_names}
        deletion.relations = subtract_relations(replaced_rows, dataset.relations)
        deletion.add_nodes(stored, stored_rows, user_map[is_loaded_user], item_map, replaced_tables)
        if (stored_counts["users"], stored_counts["items"]) != (
            len(stored.users),
            len(stored.items),
        ):
            deletion.add_node_ids(*find_malformed_ids(connection))

    return LoadPlan(
        job=job,
        users=users,
        items=items,
        is_new_user=is_loaded_user & (user_map < 0),
        is_new_item=item_map < 0,
        ratings=ratings.select_rows(is_rating_changed),
        trusts=trusts.select_rows(is_trust_changed),
        catalog=diff_item_fields(dataset, stored),
        profiles=diff_user_fields(community.user_fields, stored),
        relations=subtract_relations(community.relations, stored_rows),
        deletion=deletion,
        rating_scale=scale,
        is_scale_changed=scale != state.rating_scale,
        tombstones=tombstones,
        restored_keys=tombstones.keys if options.restore_forgotten else [],
        input_counts=input_counts,
        relation_counts={name: len(rows) for name, rows in community.relations.items()},
        forgotten_counts={
            "users": len(users) - input_counts["users"],
            "ratings": graph.n_ratings - ratings.row_count,
            "trusts": graph.n_trusts - trusts.row_count,
            **community.forgotten_counts,
        },
        is_database_empty=not stored_size,
    )


def _create_job(
    connection: Connection, graph: Graph, dataset: Dataset, options: LoadOptions
) -> LoadJob:
    """Return the job record. The repeat of an unfinished load keeps the first start time."""
    # Without what schema 1 ignored in the same files, the key equals that of its unfinished load.
    catalog = Catalog(graph.catalog.titles, graph.catalog.categories)
    community = replace(graph.community, private_ratings=Relation(), blocks=Relation())
    key = hash_graph(replace(graph, times=None, catalog=catalog, community=community))
    start_time = connection.read_record("load/start_time", key=key)["began"] or options.start_time
    tables = sorted(dataset.provided_tables)
    return LoadJob(key, start_time, options.sources, tables, options.replace)


def _select_input_rows(
    dataset: Dataset, forgotten_at: Float64Array
) -> tuple[EdgeRows, EdgeRows, BoolArray]:
    """Return the ratings, the links and a user mask, without rows that predate a tombstone."""
    raters, rated_items, values, times = dataset.ratings
    values = np.where(dataset.has_rating, values, np.nan)
    ratings = EdgeRows(raters, rated_items, values, times, dataset.private_flags)
    sources, targets, weights = dataset.trust
    weights = np.where(dataset.has_weight, weights, np.nan)
    no_flags = np.full(len(sources), UNSTATED_FLAG, np.int8)
    trusts = EdgeRows(sources, targets, weights, np.full(len(sources), np.nan), no_flags)
    is_loaded = np.isnan(forgotten_at)
    if not is_loaded.all():
        ratings = ratings.select_rows(is_loaded[raters] | (times > forgotten_at[raters]))
        trusts = trusts.select_rows(is_loaded[sources] & is_loaded[targets])
        is_loaded[ratings.sources] = True
    return ratings, trusts, is_loaded


def _reject_empty_tables(
    dataset: Dataset, replaced_tables: frozenset[str], stored: Graph, stored_rows: dict[str, Any]
) -> None:
    """Raise if a table with stored rows would be replaced by an input with no usable row."""
    stored_counts = (
        {
            "ratings": stored.n_ratings,
            "trust": stored.n_trusts,
            "items": len(find_described_items(stored.catalog)),
            "events": len(stored_rows["events"]),
            "dismissals": len(stored_rows["dismissals"]),
            "profiles": len({*stored_rows["names"], *stored_rows["private_users"]}),
        }
        if replaced_tables
        else {}
    )
    for table, counts in dataset.report.get_table_counts().items():
        input_count = counts.kept + (len(dataset.revoked_trust[0]) if table == "trust" else 0)
        if table in replaced_tables and (stored_count := stored_counts[table]) and not input_count:
            raise InputError(
                f"The {table} input has no usable rows, but the database holds {stored_count:,}, "
                f"so nothing was replaced. Omit --{table} to keep them, or run `graphrec db reset` "
                "first to delete them."
            )


def _choose_scale(
    state: DatabaseState,
    ratings: Float64Array,
    stored_ratings: Float64Array | None,
    *,
    is_replace: bool,
) -> RatingScale | None:
    """Return the scale after a load of `ratings`. `stored_ratings` is None if not fetched."""
    scale = state.rating_scale
    if state.is_scale_explicit or not len(ratings):
        return scale
    if is_replace:
        if scale is None:
            return infer_rating_scale(ratings)
        outlier_count = scale.find_outliers(ratings).sum()
        if outlier_count <= get_max_outlier_count(len(ratings)):
            return scale
        return infer_rating_scale(ratings)
    if scale is not None or stored_ratings is None:
        return scale
    scale = infer_rating_scale(np.concatenate((ratings, stored_ratings)))
    return None if scale is None or scale.find_outliers(stored_ratings).any() else scale
