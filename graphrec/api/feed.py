"""Building one page of recommendations."""

import secrets
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from graphrec.api.reasons import explain_items
from graphrec.api.results import Recommendations, Recommended, TrustedRatings
from graphrec.api.subgraphs import UserSubgraph
from graphrec.api.views import UserView
from graphrec.graph import Graph
from graphrec.graph.malformed import summarize_malformed
from graphrec.methods.base import Ranker
from graphrec.methods.explanations import compute_trusted_ratings
from graphrec.methods.registry import RANKERS, Method, get_method
from graphrec.methods.settings import MethodSettings
from graphrec.retrieval.cursor import MAX_CURSOR_ITEMS, Cursor, hash_item_id
from graphrec.retrieval.diversity import get_candidate_count
from graphrec.retrieval.filters import ItemFilter
from graphrec.runtime.dtypes import BoolArray, IndexArray
from graphrec.runtime.limits import MAX_N, validate_count


@dataclass(frozen=True)
class PageRequest:
    """The validated arguments of `recommend`.

    `diversity` is kept out of `settings`, so that one cached ranker serves every value of it.
    """

    method: Method[Ranker]
    settings: MethodSettings
    n: int
    item_filter: ItemFilter
    cursor: Cursor
    diversity: float

    @classmethod
    def from_options(
        cls,
        method_name: str,
        n: int,
        item_filter: ItemFilter,
        cursor: Cursor,
        options: Mapping[str, Any],
    ) -> PageRequest:
        n, method = validate_count(n, "n", MAX_N), get_method(RANKERS, method_name)
        settings = method.resolve_settings(options)
        if diversity := settings.diversity:
            settings = replace(settings, diversity=0.0)
        return cls(method, settings, n, item_filter, cursor, diversity)


def build_page(ranker: Ranker, view: UserView, user: int, request: PageRequest) -> Recommendations:
    """Return the next items of `ranker` for `user`, with reasons from `view`, and notes."""
    graph, n, cursor = ranker.graph, request.n, request.cursor
    notes = validate_categories(graph, request.item_filter)
    rating_graph = view.graph
    allowed = _build_mask(ranker, view.user_id, user, request)
    if isinstance(graph, UserSubgraph):
        items = ranker.rank(np.array([user]), n, allowed, diversity=request.diversity).items
        ranker, user = prepare_reasons(ranker, user, items)
        graph = rating_graph = ranker.graph
        allowed = _build_mask(ranker, view.user_id, user, request)
    if request.diversity or rating_graph is not graph:
        ranked = ranker.rank(np.array([user]), n, allowed, diversity=request.diversity)
        _, reasons = explain_items(ranker, rating_graph, user, ranked.items)
    else:
        ranked, reasons = ranker.recommend(user, n, allowed)
    item_ids, first_rank = graph.items.take(ranked.items), len(cursor.item_hashes) + 1
    viewer = user if graph.visitor_index is None else len(rating_graph.users) - 1
    entries = list(
        map(
            Recommended,
            range(first_rank, first_rank + len(item_ids)),
            item_ids,
            map(graph.catalog.titles.get, item_ids),
            ranked.scores.tolist(),
            reasons,
            map(TrustedRatings._make, compute_trusted_ratings(rating_graph, viewer, ranked.items)),
            strict=True,
        )
    )
    if graph.malformed:
        notes.append(summarize_malformed(graph.malformed))
    next_cursor = None
    if len(entries) < n:
        cause = _explain_short_page(ranker, view.user_id, user, request, len(entries))
        notes.append(f"Found {len(entries):,} of {n:,}. {cause}")
    elif (next_cursor := cursor.extend(item_ids).encode()) is None and cursor.item_hashes:
        notes.append(f"This is the last page: a cursor holds at most {MAX_CURSOR_ITEMS:,} items.")
    return Recommendations(
        view.user_id, request.method.name, entries, notes, secrets.token_hex(12), next_cursor
    )


def prepare_reasons(ranker: Ranker, user: int, items: IndexArray) -> tuple[Ranker, int]:
    """Rebind a `ranker` on a subgraph to a graph with all that the reasons for `items` count.

    Return it with the index of `user` in that graph.
    """
    subgraph = ranker.graph
    if not isinstance(subgraph, UserSubgraph):
        return ranker, user
    graph = subgraph.fetch_reason_ratings(user, items)
    user = graph.get_user_index(subgraph.users[user])
    return type(ranker)(graph, ranker.settings, ranker.model), user


def validate_categories(graph: Graph, item_filter: ItemFilter) -> list[str]:
    """Return a note about unknown categories in `item_filter`, or raise if all are unknown."""
    if not item_filter.categories:
        return []
    known_categories = graph.catalog.members
    if isinstance(graph, UserSubgraph) and not known_categories.keys() >= {*item_filter.categories}:
        return item_filter.validate_categories(graph.fetch_categories())
    return item_filter.validate_categories(known_categories)


def _build_mask(
    ranker: Ranker, user_id: str | None, user: int, request: PageRequest
) -> BoolArray | None:
    """Return the items that pass the filter, may be listed, and were on no earlier page."""
    graph, served_hashes = ranker.graph, set(request.cursor.item_hashes)
    mask = UserView(graph, user_id).restrict_mask(request.item_filter.build_mask(graph))
    if not served_hashes:
        return mask
    mask = np.ones(len(graph.items), np.bool_) if mask is None else mask
    # Only the top items are hashed. Masking some of them leaves the others in the same order.
    required_count = get_candidate_count(request.n) if request.diversity else request.n
    while True:
        count = required_count + len(served_hashes)
        items = ranker.rank(np.array([user]), count, mask).items
        is_served = [hash_item_id(id_) in served_hashes for id_ in graph.items.take(items)]
        mask[items[np.array(is_served, np.bool_)]] = False
        if sum(is_served) <= len(served_hashes):  # Otherwise hashes collided.
            return mask


def _explain_short_page(
    ranker: Ranker, user_id: str | None, user: int, request: PageRequest, entry_count: int
) -> str:
    def has_more_items(mask: BoolArray | None) -> bool:
        return len(ranker.rank(np.array([user]), request.n, mask).items) > entry_count

    view, filter_mask = (
        UserView(ranker.graph, user_id),
        request.item_filter.build_mask(ranker.graph),
    )
    if request.cursor.item_hashes and has_more_items(view.restrict_mask(filter_mask)):
        return "The other items were on earlier pages."
    if filter_mask is not None and has_more_items(view.allowed):
        return "The filters let no other item through."
    if view.allowed is not None:
        exists = np.ones(len(view.allowed), np.bool_)
        exists[list(ranker.graph.items.removed_indices)] = False
        if has_more_items(exists):
            return "The other items are unavailable or dismissed."
    return ranker.explain_short_list(user)
