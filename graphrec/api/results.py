"""The results of the top-N calls, each convertible to JSON-ready data and to a DataFrame."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

lazy import pandas as pd

lazy from graphrec.storage.neo4j.browser import build_explanation_query
lazy from graphrec.storage.neo4j.mapping import GraphMapping

# The public JSON keys and DataFrame columns, in the order of the fields that they name.
_RECOMMENDED_COLUMNS = (
    "rank",
    "item",
    "title",
    "score",
    "reason",
    "trusted_count",
    "trusted_mean_rating",
)
_NEIGHBOR_KEYS = ("user", "weight", "depth")
_CONTRIBUTOR_KEYS = ("user", "rating", "share", "tie", "path", "co_rated", "n_co_rated")


def rows_to_dicts(rows: Sequence[tuple[Any, ...]], keys: Sequence[str]) -> list[dict[str, Any]]:
    """Return each of `rows` as a JSON object with `keys`."""
    return [dict(zip(keys, row, strict=True)) for row in rows]


def rows_to_frame(rows: Sequence[tuple[Any, ...]], columns: Sequence[str]) -> pd.DataFrame:
    """Return `rows` as a DataFrame with `columns`."""
    return pd.DataFrame(list(rows), columns=list(columns))


class TrustedRatings(NamedTuple):
    """All ratings of an item by directly trusted users. With none, `mean_rating` is None."""

    count: int  # type: ignore[assignment]  # Shadows tuple.count.
    mean_rating: float | None


class Recommended(NamedTuple):
    rank: int
    item: str
    title: str | None
    score: float
    reason: str
    trusted: TrustedRatings


@dataclass(frozen=True)
class Recommendations:
    """`user` is None for a visitor. `notes` says why a list is short, or what was ignored.

    `request_id` is random, for events to refer to. `next_cursor` is None on the last page.
    """

    user: str | None
    method: str
    items: list[Recommended]
    notes: list[str]
    request_id: str = field(compare=False)
    next_cursor: str | None

    def __iter__(self) -> Iterator[Recommended]:
        return iter(self.items)

    def __len__(self) -> int:
        return len(self.items)

    def to_dict(self) -> dict[str, Any]:
        items = [
            {
                "rank": rank,
                "item": item,
                "title": title,
                "score": score,
                "reason": reason,
                "trusted": {"count": count, "mean_rating": mean_rating},
            }
            for rank, item, title, score, reason, (count, mean_rating) in self.items
        ]
        return {
            "user": self.user,
            "method": self.method,
            "items": items,
            "notes": self.notes,
            "request_id": self.request_id,
            "next_cursor": self.next_cursor,
        }

    def to_frame(self) -> pd.DataFrame:
        rows = [(*entry[:-1], *entry.trusted) for entry in self.items]
        return rows_to_frame(rows, _RECOMMENDED_COLUMNS).astype({"trusted_mean_rating": float})


class Neighbor(NamedTuple):
    """`depth` is the fewest trust links to this user, and None for a similar user."""

    user: str
    weight: float
    depth: int | None


@dataclass(frozen=True)
class Neighbors:
    user: str
    by: str
    neighbors: list[Neighbor]

    def to_dict(self) -> dict[str, Any]:
        neighbors = rows_to_dicts(self.neighbors, _NEIGHBOR_KEYS)
        return {"user": self.user, "by": self.by, "neighbors": neighbors}

    def to_frame(self) -> pd.DataFrame:
        return rows_to_frame(self.neighbors, _NEIGHBOR_KEYS).astype({"depth": "Int64"})


class Contributor(NamedTuple):
    """A user whose rating contributed to a score.

    `path` runs from the user to them along trust links; for `trusts_user` and `same_circle` a link
    may point either way. `co_rated` holds some of the `n_co_rated` items that both rated.
    """

    user: str
    rating: float
    share: float
    tie: str
    path: list[str]
    co_rated: list[str]
    n_co_rated: int


@dataclass(frozen=True)
class Explanation:
    """`people` holds the top of `n_people` contributors. With no score, `reason` says why."""

    user: str
    item: str
    title: str | None
    method: str
    score: float | None
    reason: str
    n_people: int
    people: list[Contributor]
    # The names that `to_cypher` uses, if they are not graphrec's own.
    _mapping: GraphMapping | None = field(default=None, compare=False, repr=False)

    def to_dict(self) -> dict[str, Any]:
        return {
            "user": self.user,
            "item": self.item,
            "title": self.title,
            "method": self.method,
            "score": self.score,
            "reason": self.reason,
            "n_people": self.n_people,
            "people": rows_to_dicts(self.people, _CONTRIBUTOR_KEYS),
        }

    def to_frame(self) -> pd.DataFrame:
        return rows_to_frame(self.people, _CONTRIBUTOR_KEYS)

    def to_cypher(self) -> str:
        """Return a query that draws this explanation in Neo4j Browser."""
        return build_explanation_query(
            self.user,
            self.item,
            [person.path for person in self.people if person.path],
            [person.user for person in self.people],
            sorted({item for person in self.people for item in person.co_rated}),
            self._mapping,
        )
