"""Queries for similar items and for users to trust, and their results."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple

lazy import pandas as pd

from graphrec.api.results import rows_to_dicts, rows_to_frame
from graphrec.api.views import UserView
from graphrec.graph import Graph
from graphrec.methods.base import Scorer
from graphrec.methods.registry import Method
from graphrec.methods.settings import MethodSettings
from graphrec.retrieval.filters import Ids, ItemFilter
from graphrec.runtime import limits
lazy from graphrec.methods.related.items import ItemQuery, SimilarItems
lazy from graphrec.methods.related.reasons import format_item_reasons, format_user_reason
lazy from graphrec.methods.related.users import SuggestedUsers

_SIMILAR_ITEMS: Method[SimilarItems] = Method(
    "similar-items", "related.items:SimilarItems", "Similar items", "graphrec", learns=True
)
_SUGGESTED_USERS: Method[SuggestedUsers] = Method(
    "suggested-users", "related.users:SuggestedUsers", "Users to trust", "graphrec", learns=True
)
_SETTINGS = MethodSettings()
# The public JSON keys and DataFrame columns, in the order of the fields that they name.
_SIMILAR_ITEM_KEYS = ("rank", "item", "title", "score", "reason")
_SUGGESTED_USER_KEYS = ("user", "score", "reason")


class SimilarItem(NamedTuple):
    rank: int
    item: str
    title: str | None
    score: float
    reason: str


@dataclass(frozen=True)
class SimilarItemList:
    """The neighbors of `item`, for `user` if that is not None. `notes` says why a list is short."""

    item: str
    user: str | None
    items: list[SimilarItem]
    notes: list[str]

    def __iter__(self) -> Iterator[SimilarItem]:
        return iter(self.items)

    def __len__(self) -> int:
        return len(self.items)

    def to_dict(self) -> dict[str, Any]:
        items = rows_to_dicts(self.items, _SIMILAR_ITEM_KEYS)
        return {"item": self.item, "user": self.user, "items": items, "notes": self.notes}

    def to_frame(self) -> pd.DataFrame:
        return rows_to_frame(self.items, _SIMILAR_ITEM_KEYS)


class SuggestedUser(NamedTuple):
    user: str
    score: float
    reason: str


@dataclass(frozen=True)
class SuggestedUserList:
    """The `users` whom `user` may want to trust, best first."""

    user: str
    users: list[SuggestedUser]

    def __iter__(self) -> Iterator[SuggestedUser]:
        return iter(self.users)

    def __len__(self) -> int:
        return len(self.users)

    def to_dict(self) -> dict[str, Any]:
        return {"user": self.user, "users": rows_to_dicts(self.users, _SUGGESTED_USER_KEYS)}

    def to_frame(self) -> pd.DataFrame:
        return rows_to_frame(self.users, _SUGGESTED_USER_KEYS)


class RelatedQueries(ABC):
    """The part of `Recommender` that relates items to items and users to users."""

    def recommend_similar(
        self,
        item: str | int,
        n: int = 10,
        *,
        user: str | int | None = None,
        category: Ids | None = None,
        exclude: Ids | None = None,
        allow: Ids | None = None,
    ) -> SimilarItemList:
        """Return the top `n` items related to `item` by raters or content, each with a reason.

        With `user`, omit what they rated or dismissed, and favor what their trusted users like.
        """
        n = limits.validate_count(n, "n", limits.MAX_N)
        item_id = limits.validate_id(item, "item")
        user_id = None if user is None else limits.validate_id(user, "user")
        item_filter = ItemFilter.from_options(category, exclude, allow)
        self._get_latest_graph().get_item_index(item_id)  # Refuses an unknown item before a fit.
        scorer, view = self._bind_for_user(_SIMILAR_ITEMS, user_id)
        graph = view.graph
        query, user_index = ItemQuery(graph.get_item_index(item_id), allowed=view.allowed), None
        if user_id is not None:
            user_index = graph.get_user_index(user_id)
            query = query._replace(
                trustees=graph.trusts.get_row_indices(user_index),
                excluded=graph.ratings.get_row_indices(user_index),
            )
        notes = (
            item_filter.validate_categories(graph.catalog.members) if item_filter.categories else []
        )
        if (mask := item_filter.build_mask(graph)) is not None:
            query = query._replace(
                allowed=view.restrict_mask(mask),
                extra_candidates=scorer.list_filter_candidates(item_filter),
            )
        items, scores = scorer.rank(query, n)
        reasons = format_item_reasons(graph, scorer.content, query.item, items.tolist(), user_index)
        rows = zip(graph.items.take(items), scores.tolist(), reasons, strict=True)
        entries = [
            SimilarItem(rank, id_, graph.catalog.titles.get(id_), score, reason)
            for rank, (id_, score, reason) in enumerate(rows, 1)
        ]
        if len(entries) < n:
            notes.append(
                f"Found {len(entries):,} of {n:,}. "
                "No other eligible item is related to it by raters, categories or words."
            )
        return SimilarItemList(item_id, user_id, entries, notes)

    def recommend_users(self, user: str | int, n: int = 10) -> SuggestedUserList:
        """Return the top `n` users for `user` to trust, each with a reason.

        Users whom `user` trusts or blocks, and users who block `user`, are never listed.
        """
        n = limits.validate_count(n, "n", limits.MAX_N)
        user_id = limits.validate_id(user, "user")
        scorer, view = self._bind_for_user(_SUGGESTED_USERS, user_id)
        graph = view.graph
        user_index = graph.get_user_index(user_id)
        users, scores = scorer.rank(user_index, n)
        entries = [
            SuggestedUser(
                graph.users[other],
                score,
                format_user_reason(graph, user_index, other, view.format_user),
            )
            for other, score in zip(users.tolist(), scores.tolist(), strict=True)
        ]
        return SuggestedUserList(user_id, entries)

    def _bind_for_user[ScorerT: Scorer](
        self, method: Method[ScorerT], user_id: str | None
    ) -> tuple[ScorerT, UserView]:
        """Return `method` on the graph that `user_id` sees, and the view on the same version."""
        graph = self._get_latest_graph()
        if user_id is not None:
            graph.get_user_index(user_id)  # Refuses an unknown user before a fit.
        scorer = self._bind_scorer(method, graph, _SETTINGS, user_id)
        return scorer, UserView(scorer.graph, user_id)

    @abstractmethod
    def _get_latest_graph(self) -> Graph: ...

    @abstractmethod
    def _bind_scorer[ScorerT: Scorer](
        self, method: Method[ScorerT], graph: Graph, settings: MethodSettings, user_id: str | None
    ) -> ScorerT: ...
