"""Conversion of a graph's components to Arrow, DataFrames and networkx, and from a dataset."""

from typing import Any

import numpy as np
lazy import networkx as nx
lazy import pandas as pd
lazy import pyarrow as pa

from graphrec.graph.catalog import Catalog
from graphrec.graph.community import EMPTY_COMMUNITY, Community
from graphrec.graph.csr import Adjacency
from graphrec.graph.persistent import Relation
from graphrec.graph.vocabulary import Vocabulary
from graphrec.runtime.dtypes import Float64Array, IndexArray
lazy from graphrec.io import Dataset
lazy from graphrec.io.arrow import decode_table
lazy from graphrec.io.deduplication import encode_pairs

BLOCK_WEIGHT = -1.0


def build_catalog(dataset: Dataset) -> Catalog:
    fields = dataset.item_fields
    unavailable = frozenset(id_ for id_, flag in fields["available"].items() if not flag)
    return Catalog(
        dataset.titles, dataset.categories, fields["description"], fields["added_at"], unavailable
    )


def build_community(dataset: Dataset) -> Community:
    private_rows = np.flatnonzero(dataset.private_flags == 1)
    raters, rated_items = (column[private_rows].tolist() for column in dataset.ratings[:2])
    rows: dict[str, Any] = {
        "names": dataset.user_fields["name"],
        "private_users": [id_ for id_, flag in dataset.user_fields["private"].items() if flag],
        "private_ratings": [
            (dataset.users[user], dataset.items[item])
            for user, item in zip(raters, rated_items, strict=True)
        ],
        **dataset.relations,
    }
    return Community.from_rows(**rows) if any(rows.values()) else EMPTY_COMMUNITY


def build_community_tables(community: Community) -> dict[str, pa.Table]:
    """Return the events, dismissals and profiles tables."""
    text, rows = pa.large_string(), community.to_rows()
    rows["profiles"] = [
        (user_id, rows["names"].get(user_id), user_id in community.private_users)
        for user_id in sorted({*rows["names"], *rows["private_users"]})
    ]
    column_types = {
        "events": {"user": text, "item": text, "kind": text, "time": pa.float64()},
        "dismissals": {"user": text, "item": text},
        "profiles": {"user": text, "name": text, "private": pa.bool_()},
    }
    return {
        name: pa.table(
            {
                column: pa.array([row[index] for row in rows[name]], column_type)
                for index, (column, column_type) in enumerate(types.items())
            }
        )
        for name, types in column_types.items()
    }


def build_arrow_tables(
    users: Vocabulary,
    items: Vocabulary,
    adjacency: Adjacency,
    times: Float64Array | None,
    catalog: Catalog,
    community: Community,
) -> tuple[pa.Table, pa.Table, pa.Table]:
    """Return the ratings, trust and items tables, with only the optional columns that are in use.

    An isolated user gets a self-link of weight 0, and a block is a link of BLOCK_WEIGHT.
    """
    text = pa.large_string()
    user_ids, item_ids = pa.array(users.ids, text), pa.array(items.ids, text)

    def build_id_column(ids: pa.Array, *indices: IndexArray) -> pa.Array:
        return pa.DictionaryArray.from_arrays(np.concatenate(indices), ids)

    ratings, _, trusts, trusters = adjacency
    degrees = ratings.get_row_lengths() + trusts.get_row_lengths() + trusters.get_row_lengths()
    isolated_users = np.flatnonzero(degrees == 0).astype(np.int32)
    rating_columns = {
        "user": build_id_column(user_ids, ratings.get_entry_rows()),
        "item": build_id_column(item_ids, ratings.indices),
        "rating": ratings.values,
        "time": np.full(len(ratings.values), np.nan) if times is None else times,
    }
    if community.private_ratings:
        rating_columns["private"] = np.isin(
            encode_pairs(ratings.get_entry_rows(), ratings.indices),
            encode_pairs(*find_pairs(community.private_ratings, users, items)),
        )
    blockers, blocked_users = find_pairs(community.blocks, users, users)
    weights = trusts.values, np.full(len(blockers), BLOCK_WEIGHT), np.zeros(len(isolated_users))
    trust_columns = {
        "truster": build_id_column(user_ids, trusts.get_entry_rows(), blockers, isolated_users),
        "trustee": build_id_column(user_ids, trusts.indices, blocked_users, isolated_users),
        "weight": np.concatenate(weights),
    }
    item_columns = {
        "item": item_ids,
        "title": pa.array([catalog.titles.get(item) for item in items], text),
        "categories": pa.array([catalog.categories.get(i, ()) for i in items], pa.list_(text)),
    }
    if catalog.descriptions:
        item_columns["description"] = pa.array(map(catalog.descriptions.get, items), text)
    if catalog.unavailable:
        item_columns["available"] = pa.array([item not in catalog.unavailable for item in items])
    if catalog.added_at:
        item_columns["added_at"] = pa.array(map(catalog.added_at.get, items), pa.float64())
    return pa.table(rating_columns), pa.table(trust_columns), pa.table(item_columns)


def find_pairs(
    relation: Relation[Any], sources: Vocabulary, targets: Vocabulary
) -> tuple[IndexArray, IndexArray]:
    """Return the indices of the sorted pairs of `relation`, with -1 for an unknown id."""
    pairs = relation.list_pairs()
    return sources.find_all([pair[0] for pair in pairs]), targets.find_all([p[1] for p in pairs])


def convert_to_frames(*tables: pa.Table) -> tuple[pd.DataFrame, pd.DataFrame, pd.DataFrame]:
    """Convert the result of `build_arrow_tables`, with string ids and tuples of categories."""
    ratings, trust, items = (decode_table(table).to_pandas() for table in tables)
    items["categories"] = pd.Series(map(tuple, items["categories"]), dtype=object)
    return ratings, trust, items


def build_networkx_graph(
    users: Vocabulary,
    items: Vocabulary,
    adjacency: Adjacency,
    times: Float64Array | None,
    catalog: Catalog,
) -> nx.DiGraph:
    """Return a DiGraph with `title` and `categories` on items, and `rating`, `at` or `weight`."""
    digraph = nx.DiGraph()
    user_nodes = [("user", user) for user in users]
    item_nodes = [("item", item) for item in items]
    digraph.add_nodes_from(user_nodes, kind="user")
    digraph.add_nodes_from(item_nodes, kind="item")
    for name, values in (("title", catalog.titles), ("categories", catalog.categories)):
        nx.set_node_attributes(digraph, {("item", item): values[item] for item in values}, name)
    for kind, name, matrix, target_nodes, edge_times in (
        ("RATED", "rating", adjacency.ratings, item_nodes, times),
        ("TRUSTS", "weight", adjacency.trusts, user_nodes, None),
    ):
        attributes: list[dict[str, Any]] = [{"kind": kind, name: v} for v in matrix.values.tolist()]
        if edge_times is not None:
            for entry in np.flatnonzero(~np.isnan(edge_times)).tolist():
                attributes[entry]["at"] = float(edge_times[entry])
        sources = map(user_nodes.__getitem__, matrix.get_entry_rows().tolist())
        targets = map(target_nodes.__getitem__, matrix.indices.tolist())
        digraph.add_edges_from(zip(sources, targets, attributes, strict=True))
    return digraph
