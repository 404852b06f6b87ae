"""The difference between a load and the stored fields, private flags, events and relations."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from graphrec.graph import Graph
from graphrec.graph.interchange import find_pairs
from graphrec.graph.vocabulary import Vocabulary
from graphrec.io.dataset import UNSTATED_FLAG, Dataset, RelationRow
from graphrec.io.deduplication import encode_pairs
from graphrec.runtime.dtypes import BoolArray
from graphrec.storage.neo4j.diff import EdgeRows
from graphrec.storage.neo4j.schema import encode_fields

# The properties to set, by node id.
type NodeProperties = dict[str, dict[str, Any]]
# The rows of events, dismissals and blocks, by those names.
type Relations = dict[str, list[RelationRow]]


class CommunityInput(NamedTuple):
    """A dataset's rows that do not predate a tombstone, and the nonzero counts of the others."""

    relations: Relations
    user_fields: dict[str, dict[str, Any]]
    forgotten_counts: dict[str, int]


def select_community_input(dataset: Dataset, forgotten_at: Mapping[str, float]) -> CommunityInput:
    """Drop the rows of the users in `forgotten_at`, except events after their deletion time."""

    def is_loaded(name: str, row: RelationRow) -> bool:
        if row[0] in forgotten_at:
            return name == "events" and row[3] is not None and row[3] > forgotten_at[row[0]]
        return name != "blocks" or row[1] not in forgotten_at

    relations = {
        name: [row for row in rows if is_loaded(name, row)]
        for name, rows in dataset.relations.items()
        if rows or name in dataset.provided_tables
    }
    user_fields = {
        field: {id_: value for id_, value in values.items() if id_ not in forgotten_at}
        for field, values in dataset.user_fields.items()
    }
    counts = {name: len(dataset.relations[name]) - len(rows) for name, rows in relations.items()}
    counts["profiles"] = len(forgotten_at.keys() & set().union(*dataset.user_fields.values()))
    return CommunityInput(relations, user_fields, {name: n for name, n in counts.items() if n})


def diff_item_fields(dataset: Dataset, stored: Graph) -> NodeProperties:
    catalog = stored.catalog
    columns: dict[str, Mapping[str, Any]] = {
        **dataset.item_fields,
        "title": dataset.titles,
        "categories": dataset.categories,
    }
    stored_columns: dict[str, Mapping[str, Any]] = {
        "title": catalog.titles,
        "categories": catalog.categories,
        "description": catalog.descriptions,
        "added_at": catalog.added_at,
    }
    if columns["available"]:
        stored_columns["available"] = {id_: id_ not in catalog.unavailable for id_ in stored.items}
    return _diff_fields(columns, stored_columns)


def diff_user_fields(columns: Mapping[str, Mapping[str, Any]], stored: Graph) -> NodeProperties:
    community = stored.community
    stored_columns: dict[str, Mapping[str, Any]] = {"name": community.names}
    if columns["private"]:
        stored_columns["private"] = {id_: id_ in community.private_users for id_ in stored.users}
    return _diff_fields(columns, stored_columns)


def diff_private_flags(
    ratings: EdgeRows, users: Vocabulary, items: Vocabulary, stored: Graph
) -> BoolArray:
    """Return a mask of the `ratings` whose flag is stated and differs from that in `stored`."""
    is_stated: BoolArray = ratings.private_flags != UNSTATED_FLAG
    if not is_stated.any():
        return is_stated
    # An unknown id makes its key negative, which matches no row.
    private_keys = encode_pairs(*find_pairs(stored.community.private_ratings, users, items))
    was_private = np.isin(encode_pairs(ratings.sources, ratings.targets), private_keys)
    return np.asarray(is_stated & (ratings.private_flags != was_private))


def subtract_relations(relations: Relations, other: Relations) -> Relations:
    """Return the rows of each of `relations` that `other` lacks."""
    row_sets = {name: set(other[name]) for name in relations}
    return {
        name: [row for row in rows if row not in row_sets[name]] for name, rows in relations.items()
    }


def _diff_fields(
    columns: Mapping[str, Mapping[str, Any]], stored_columns: Mapping[str, Mapping[str, Any]]
) -> NodeProperties:
    """Return the values in `columns`, by field and id, that differ from `stored_columns`."""
    fields_by_id: dict[str, dict[str, Any]] = {}
    for field, values in columns.items():
        for id_, value in values.items():
            if stored_columns[field].get(id_) != value:
                fields_by_id.setdefault(id_, {})[field] = value
    return {id_: encode_fields(fields_by_id[id_]) for id_ in sorted(fields_by_id)}
