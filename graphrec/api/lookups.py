"""The results of `get_item`, `get_trusted_ratings` and `export_user`."""

import math
from dataclasses import asdict, dataclass
from statistics import fmean
from typing import Any, NamedTuple

import numpy as np
lazy import pandas as pd

from graphrec.api.results import rows_to_dicts, rows_to_frame
from graphrec.api.views import UserView
from graphrec.graph import Graph
from graphrec.graph.projection import resolve_entry


@dataclass(frozen=True)
class Item:
    """An item's catalog fields. `n_ratings` and `mean_rating` cover its public ratings."""

    item: str
    title: str | None
    categories: list[str]
    description: str | None
    available: bool
    added_at: float | None
    n_ratings: int
    mean_rating: float | None

    def to_dict(self) -> dict[str, Any]:
        return asdict(self)

    def to_frame(self) -> pd.DataFrame:
        return pd.DataFrame([self.to_dict()]).astype({"added_at": float, "mean_rating": float})


class TrustedRating(NamedTuple):
    """A rating by a trusted `user`, whose display name is `name`. `weight` is that of the link."""

    user: str
    name: str
    rating: float
    at: float | None
    weight: float


@dataclass(frozen=True)
class TrustedRatingList:
    """The public `ratings` of `item` by the users whom `user` trusts, the most trusted first."""

    user: str
    item: str
    count: int
    mean_rating: float | None
    ratings: list[TrustedRating]

    def to_dict(self) -> dict[str, Any]:
        return vars(self) | {"ratings": rows_to_dicts(self.ratings, TrustedRating._fields)}

    def to_frame(self) -> pd.DataFrame:
        return rows_to_frame(self.ratings, TrustedRating._fields).astype({"at": float})


@dataclass(frozen=True)
class UserExport:
    """Everything held about `user`, except who blocks them. Each list holds one dict per record."""

    user: str
    name: str | None
    private: bool
    ratings: list[dict[str, Any]]
    trusts: list[dict[str, Any]]
    trusted_by: list[dict[str, Any]]
    dismissals: list[dict[str, Any]]
    blocks: list[dict[str, Any]]
    events: list[dict[str, Any]]

    def to_dict(self) -> dict[str, Any]:
        return dict(vars(self))

    def to_frame(self) -> pd.DataFrame:
        """Return one row for the profile and one for each record. `record` names its list."""
        rows = [
            {"record": "profile", "user": self.user, "name": self.name, "private": self.private}
        ]
        for name, records in vars(self).items():
            if isinstance(records, list):
                rows += [{"record": name, **record} for record in records]
        return pd.DataFrame(rows)


def build_item(public_graph: Graph, item_id: str) -> Item:
    ratings = public_graph.raters.get_row_values(public_graph.get_item_index(item_id))
    return Item(
        item_id,
        **public_graph.catalog.get_fields(item_id),
        n_ratings=len(ratings),
        mean_rating=round(float(ratings.mean()), 9) if len(ratings) else None,
    )


def list_trusted_ratings(view: UserView, user_id: str, item_id: str) -> TrustedRatingList:
    graph = view.graph
    user, item = graph.get_user_index(user_id), graph.get_item_index(item_id)
    trustees, weights = graph.trusts.get_row_indices(user), graph.trusts.get_row_values(user)
    ratings = []
    for other, weight in zip(trustees.tolist(), weights.tolist(), strict=True):
        rating, time = resolve_entry(graph, other, item, None)
        if not math.isnan(rating):
            names = graph.users[other], view.format_user(other)
            ratings.append(TrustedRating(*names, rating, _replace_nan(time), weight))
    ratings.sort(key=lambda entry: -entry.weight)
    mean_rating = round(fmean(entry.rating for entry in ratings), 9) if ratings else None
    return TrustedRatingList(user_id, item_id, len(ratings), mean_rating, ratings)


def build_user_export(graph: Graph, user_id: str) -> UserExport:
    user, rows = graph.get_user_index(user_id), graph.community.get_user_rows(user_id)
    private_ids = graph.community.private_ratings.get_targets(user_id)
    items, row = graph.ratings.get_row_indices(user), graph.ratings.get_row_slice(user)
    times = np.full(len(items), np.nan) if graph.times is None else graph.times[row]
    columns = graph.items.take(items), graph.ratings.values[row].tolist(), times.tolist()
    trusts, trusted_by = (
        [
            {"user": other_id, "weight": weight}
            for other_id, weight in zip(
                graph.users.take(matrix.get_row_indices(user)),
                matrix.get_row_values(user).tolist(),
                strict=True,
            )
        ]
        for matrix in (graph.trusts, graph.trusters)
    )
    return UserExport(
        user_id,
        rows["names"].get(user_id),
        bool(rows["private_users"]),
        [
            {"item": id_, "rating": rating, "at": _replace_nan(time), "private": id_ in private_ids}
            for id_, rating, time in zip(*columns, strict=True)
        ],
        trusts,
        trusted_by,
        [{"item": item_id} for _, item_id in rows["dismissals"]],
        [{"user": other_id} for _, other_id in rows["blocks"]],
        [{"item": item_id, "kind": kind, "at": at} for _, item_id, kind, at in rows["events"]],
    )


def _replace_nan(time: float) -> float | None:
    return None if math.isnan(time) else time
