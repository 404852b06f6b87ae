"""Reputation: how often each user's ratings predicted those of others."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
lazy import pandas as pd

from graphrec.api.results import rows_to_dicts, rows_to_frame
from graphrec.graph import Graph
from graphrec.methods.trust.reputation import count_reputation
from graphrec.runtime.dtypes import Float64Array, Int64Array
from graphrec.runtime.progress import SILENT, Progress
lazy from graphrec.storage.neo4j import Neo4jStore

WRITE_BATCH_SIZE = 10_000
# The public JSON keys and DataFrame columns, in the order of the fields that they name.
_USER_KEYS = ("user", "ratings", "made", "correct", "trust")
_ITEM_KEYS = ("item", "title", "rating", "made", "correct", "trust")


class UserRecord(NamedTuple):
    """`trust` is correct / made, and 0 where no prediction was made."""

    user: str
    ratings: int
    made: int
    correct: int
    trust: float


class ItemRecord(NamedTuple):
    item: str
    title: str | None
    rating: float
    made: int
    correct: int
    trust: float


@dataclass(frozen=True)
class Reputation:
    """Every user's record, or one user's with their `items`. The most trusted come first."""

    epsilon: float
    users: list[UserRecord]
    items: list[ItemRecord] | None = None

    def to_dict(self) -> dict[str, Any]:
        users = rows_to_dicts(self.users, _USER_KEYS)
        if self.items is None:
            return {"epsilon": self.epsilon, "users": users}
        return {**users[0], "epsilon": self.epsilon, "items": rows_to_dicts(self.items, _ITEM_KEYS)}

    def to_frame(self) -> pd.DataFrame:
        if self.items is None:
            return rows_to_frame(self.users, _USER_KEYS)
        return rows_to_frame(self.items, _ITEM_KEYS)


def compute_reputation(graph: Graph, user_id: str | None, epsilon: float | None) -> Reputation:
    """Return every user's profile trust or, given `user_id`, that user's item trust too."""
    users = np.arange(len(graph.users), dtype=np.int32)
    if user_id is not None:
        users = users[[graph.get_user_index(user_id)]]
    counts = count_reputation(graph, epsilon)
    user_records = _build_records(
        UserRecord,
        [graph.users.take(users), graph.ratings.get_row_lengths()[users].tolist()],
        counts.prediction_counts_by_user[users],
        counts.correct_counts_by_user[users],
    )
    if user_id is None:
        return Reputation(counts.epsilon, user_records)
    offsets = np.flatnonzero(graph.raters.indices == users[0])
    item_ids = graph.items.take(graph.ratings.get_row_indices(int(users[0])))
    titles = list(map(graph.catalog.titles.get, item_ids))
    item_records = _build_records(
        ItemRecord,
        [item_ids, titles, graph.raters.values[offsets].tolist()],
        counts.prediction_counts[offsets],
        counts.correct_counts[offsets],
    )
    return Reputation(counts.epsilon, user_records, item_records)


def write_reputation(
    store: Neo4jStore, graph: Graph, epsilon: float | None, progress: Progress = SILENT
) -> None:
    """Set `reputation` on each User (profile trust) and each RATED (item trust)."""
    counts = count_reputation(graph, epsilon)
    profile_trust = _compute_trust(
        counts.prediction_counts_by_user, counts.correct_counts_by_user
    ).tolist()
    item_trust = _compute_trust(counts.prediction_counts, counts.correct_counts)[
        np.argsort(graph.raters.indices, kind="stable")
    ]
    rows, write_count = [], 0
    with progress.task("Writing reputations", len(graph.users) + graph.n_ratings) as advance:
        for user, user_id in enumerate(graph.users):
            item_ids = graph.items.take(graph.ratings.get_row_indices(user))
            items = dict(
                zip(item_ids, item_trust[graph.ratings.get_row_slice(user)].tolist(), strict=True)
            )
            rows.append({"id": user_id, "reputation": profile_trust[user], "items": items})
            write_count += 1 + len(items)
            if write_count >= WRITE_BATCH_SIZE or user == len(graph.users) - 1:
                store.run_write("predict/write_reputation", users=rows)
                advance(write_count)
                rows, write_count = [], 0


def _compute_trust(prediction_counts: Int64Array, correct_counts: Int64Array) -> Float64Array:
    return correct_counts / np.maximum(prediction_counts, 1)


def _build_records(
    record_type: Any,
    columns: list[list[Any]],
    prediction_counts: Int64Array,
    correct_counts: Int64Array,
) -> list[Any]:
    """Return records by descending trust, then by prediction count, then in input order."""
    trust = _compute_trust(prediction_counts, correct_counts)
    records = list(
        map(
            record_type,
            *columns,
            prediction_counts.tolist(),
            correct_counts.tolist(),
            trust.tolist(),
            strict=True,
        )
    )
    return [records[k] for k in np.lexsort((-prediction_counts, -trust.round(9))).tolist()]
