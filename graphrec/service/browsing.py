"""Read-only queries on a graph: totals, searches, and one user's records."""

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from itertools import chain, islice

import numpy as np

from graphrec.graph import Graph
from graphrec.graph.csr import CSRMatrix
from graphrec.graph.vocabulary import Vocabulary
from graphrec.methods.registry import RANKERS
from graphrec.runtime.dtypes import IndexArray
from graphrec.service.coordinator import DatasetInfo
from graphrec.service.search import IdSearcher

MAX_RATING_VALUES = 10
MAX_CATEGORIES = 500


@dataclass(frozen=True)
class MethodSummary:
    name: str
    summary: str


@dataclass(frozen=True)
class GraphOverview:
    """`rating_values` and `categories` list the most frequent, at most 10 and 500.

    `malformed` counts the records in Neo4j that were skipped. `rating_scale` is the stored
    minimum and maximum, or null. `version` changes whenever any result may have.
    """

    users: int
    items: int
    ratings: int
    trusts: int
    malformed: int
    read_only: bool
    rating_values: list[float]
    categories: list[str]
    methods: list[MethodSummary]
    rating_scale: list[float] | None
    demo: bool
    version: str


@dataclass(frozen=True)
class UserSummary:
    user: str
    ratings: int
    trusts: int
    trusted_by: int
    blocks: int
    dismissals: int
    name: str | None
    private: bool


@dataclass(frozen=True)
class ItemSummary:
    item: str
    title: str | None
    ratings: int


@dataclass(frozen=True)
class UserRating:
    item: str
    title: str | None
    rating: float
    at: float | None
    private: bool


@dataclass(frozen=True)
class TrustLink:
    user: str
    weight: float


@dataclass(frozen=True)
class BlockedUser:
    user: str


@dataclass(frozen=True)
class DismissedItem:
    item: str
    title: str | None


def build_overview(graph: Graph, read_only: bool, info: DatasetInfo) -> GraphOverview:
    values, counts = graph.rating_histogram
    values_by_frequency = values[np.argsort(-counts, kind="stable")]
    members = graph.catalog.members
    categories_by_size = sorted(members, key=lambda name: -len(members[name]))
    return GraphOverview(
        **graph.get_sizes(),
        malformed=len(graph.malformed),
        read_only=read_only,
        rating_values=sorted(values_by_frequency[:MAX_RATING_VALUES].tolist()),
        categories=sorted(categories_by_size[:MAX_CATEGORIES]),
        methods=[MethodSummary(method.name, method.summary) for method in RANKERS.values()],
        rating_scale=None if info.rating_scale is None else list(info.rating_scale),
        demo=info.is_demo,
        version=info.version,
    )


def summarize_user(graph: Graph, user_id: str) -> UserSummary:
    user_index = graph.get_user_index(user_id)
    matrices = (graph.ratings, graph.trusts, graph.trusters)
    ratings, trusts, trusted_by = (len(matrix.get_row_indices(user_index)) for matrix in matrices)
    community = graph.community
    return UserSummary(
        user_id,
        ratings,
        trusts,
        trusted_by,
        blocks=len(community.get_blocked(user_id)),
        dismissals=len(community.get_dismissed(user_id)),
        name=community.names.get(user_id),
        private=user_id in community.private_users,
    )


def search_users(searcher: IdSearcher, graph: Graph, text: str, limit: int) -> list[UserSummary]:
    """Return up to `limit` users matching `text` by id or name; if blank, the most trusted."""
    if text.strip():
        user_ids = _take_distinct(searcher.search(graph.users, graph.community.names, text), limit)
    else:
        user_ids = _select_by_degree(graph.users, graph.trusters, limit)
    return [summarize_user(graph, user_id) for user_id in user_ids]


def search_items(searcher: IdSearcher, graph: Graph, text: str, limit: int) -> list[ItemSummary]:
    """Return up to `limit` items matching `text` by id or title; if blank, the most rated."""
    if text.strip():
        item_ids = _take_distinct(searcher.search(graph.items, graph.catalog.titles, text), limit)
    else:
        item_ids = _select_by_degree(graph.items, graph.raters, limit)
    return [
        ItemSummary(
            item_id,
            graph.catalog.titles.get(item_id),
            len(graph.raters.get_row_indices(graph.get_item_index(item_id))),
        )
        for item_id in item_ids
    ]


def list_ratings(graph: Graph, user_id: str, text: str, limit: int) -> list[UserRating]:
    """Return up to `limit` of the user's ratings that match `text`, by time and then by value."""
    row = graph.ratings.get_row_slice(graph.get_user_index(user_id))
    values = graph.ratings.values[row]
    times = np.full(len(values), np.nan) if graph.times is None else graph.times[row]
    # A missing time is NaN, which sorts last.
    order = np.lexsort((-values, -times))
    item_ids, titles = graph.items.take(graph.ratings.indices[row][order]), graph.catalog.titles
    private_ids = graph.community.private_ratings.get_targets(user_id)
    return [
        UserRating(
            item_id,
            titles.get(item_id),
            float(values[order[index]]),
            None if math.isnan(time := float(times[order[index]])) else time,
            item_id in private_ids,
        )
        for index, item_id in _filter_ids(item_ids, titles, text, limit)
    ]


def list_trust_links(graph: Graph, user_id: str, text: str, limit: int) -> list[TrustLink]:
    """Return up to `limit` of the user's outgoing links whose trustee matches `text`."""
    return _list_links(graph, graph.trusts, user_id, text, limit)


def list_followers(graph: Graph, user_id: str, text: str, limit: int) -> list[TrustLink]:
    """Return up to `limit` of the user's incoming links whose truster matches `text`."""
    return _list_links(graph, graph.trusters, user_id, text, limit)


def list_blocks(graph: Graph, user_id: str, text: str, limit: int) -> list[BlockedUser]:
    """Return up to `limit` of the users whom `user_id` blocks that match `text`, by id."""
    graph.get_user_index(user_id)
    user_ids, names = sorted(graph.community.get_blocked(user_id)), graph.community.names
    return [BlockedUser(id_) for _, id_ in _filter_ids(user_ids, names, text, limit)]


def list_dismissals(graph: Graph, user_id: str, text: str, limit: int) -> list[DismissedItem]:
    """Return up to `limit` of the items that `user_id` dismissed that match `text`, by id."""
    graph.get_user_index(user_id)
    item_ids, titles = sorted(graph.community.get_dismissed(user_id)), graph.catalog.titles
    matches = _filter_ids(item_ids, titles, text, limit)
    return [DismissedItem(item_id, titles.get(item_id)) for _, item_id in matches]


def sort_links(graph: Graph, links: CSRMatrix, user_index: int) -> tuple[IndexArray, list[float]]:
    """Return row `user_index` of `links` as (users, weights), by weight and then rating count."""
    neighbors = links.get_row_indices(user_index)
    weights = links.values[links.get_row_slice(user_index)]
    rating_counts = graph.ratings.get_row_lengths(neighbors)
    order = np.lexsort((-rating_counts, -weights))
    return neighbors[order], weights[order].tolist()


def _list_links(
    graph: Graph, links: CSRMatrix, user_id: str, text: str, limit: int
) -> list[TrustLink]:
    neighbors, weights = sort_links(graph, links, graph.get_user_index(user_id))
    matches = _filter_ids(graph.users.take(neighbors), graph.community.names, text, limit)
    return [TrustLink(other_id, weights[index]) for index, other_id in matches]


def _filter_ids(
    ids: Sequence[str], labels: Mapping[str, str], text: str, limit: int
) -> list[tuple[int, str]]:
    """Return up to `limit` (index, id) whose id or label contains `text`, an equal id first."""
    folded_text = text.strip().casefold()
    exact_matches = [(ids.index(text), text)] if text in ids else []
    other_matches = (
        (index, id_)
        for index, id_ in enumerate(ids)
        if id_ != text and folded_text in f"{id_}\n{labels.get(id_) or ''}".casefold()
    )
    return list(islice(chain(exact_matches, other_matches), limit))


def _select_by_degree(vocabulary: Vocabulary, matrix: CSRMatrix, limit: int) -> list[str]:
    """Return the ids of the `limit` longest rows of `matrix`."""
    rows = np.delete(np.arange(len(vocabulary), dtype=np.int32), list(vocabulary.removed_indices))
    lengths = matrix.get_row_lengths(rows)
    if len(rows) > limit:
        rows = rows[lengths >= np.partition(lengths, -limit)[-limit]]
    order = np.lexsort((vocabulary.order.get_keys(rows), -matrix.get_row_lengths(rows)))
    return vocabulary.take(rows[order[:limit]])


def _take_distinct(ids: Iterable[str], limit: int) -> list[str]:
    """Return the first `limit` distinct values of `ids`, consuming no more than necessary."""
    distinct_ids: dict[str, None] = {}
    for id_ in ids:
        distinct_ids[id_] = None
        if len(distinct_ids) == limit:
            break
    return list(distinct_ids)
