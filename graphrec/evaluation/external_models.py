"""The adapters through which models from outside graphrec are evaluated."""

import math
from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Iterable, Sequence
from itertools import islice
from numbers import Real
from typing import Any, NoReturn

import numpy as np

from graphrec.errors import InputError
from graphrec.evaluation.config import Task
from graphrec.evaluation.split_export import build_training_tables
from graphrec.evaluation.splits import Split
from graphrec.graph import Graph
from graphrec.methods.base import RankedLists
from graphrec.runtime.dtypes import BoolArray, Float64Array, IndexArray


class ExternalModel(ABC):
    """A stateful stand-in for a `Ranker` and a `Predictor`, called from one thread.

    Attributes:
        tasks: The tasks that it can serve.
        uses_trust: Whether it also gets a no-trust ablation.
        graph: The graph of the current cases, which the runner sets.
    """

    tasks: Sequence[Task]
    uses_trust = False
    graph: Graph

    def __init__(self, name: str) -> None:
        self.name = name

    @abstractmethod
    def prepare_split(self, split: Split, fold_number: int, task: Task, n: int) -> list[str]:
        """Get ready to serve `split` with lists of `n` items, and return notes for the user."""

    def fit(self, graph: Graph) -> None:  # noqa: B027
        """Fit the model to `graph` alone."""

    def update(self, graph: Graph) -> None:  # noqa: B027
        """Pass on `graph`, a later snapshot of the graph of the last `fit`."""

    def rank(
        self, users: IndexArray, n: int, allowed: BoolArray | None = None, _: None = None
    ) -> RankedLists:
        """Return up to `n` items in `allowed` for each of `users`. All scores are 0."""
        lists = []
        for user in users.tolist():
            items = self._list_items(user, n)
            lists.append((items if allowed is None else items[allowed[items]])[:n])
        indptr = np.cumsum([0, *map(len, lists)], dtype=np.int64)
        return RankedLists(indptr, np.concatenate(lists), np.zeros(indptr[-1]))

    @abstractmethod
    def predict(self, users: IndexArray, items: IndexArray) -> Float64Array:
        """Return a rating or NaN for each pair of `users` and `items`."""

    @abstractmethod
    def _list_items(self, user: int, n: int) -> IndexArray:
        """Return distinct items that `user` has not rated in rank order, `n` or more if it can."""


class PythonModel(ExternalModel):
    """An object with `fit(ratings, trust)`, and `recommend(user, n)` or `predict(user, item)`."""

    def __init__(self, name: str, model: Any) -> None:
        super().__init__(name)
        self._model, self.uses_trust = model, bool(getattr(model, "uses_trust", False))
        tasks: tuple[Task, ...] = ("recommend", "predict")
        self.tasks = [task for task in tasks if callable(getattr(model, task, None))]
        if isinstance(model, type):
            self._refuse(f"is the class {model.__name__}. Pass an instance of it")
        if not callable(getattr(model, "fit", None)) or not self.tasks:
            self._refuse("needs fit(ratings, trust), and recommend(user, n) or predict(user, item)")

    def prepare_split(self, split: Split, fold_number: int, task: Task, n: int) -> list[str]:
        if split.is_leave_one_out:
            return [
                f"{self.name} is fitted up to 5 times, each without a part of the test ratings, "
                "so it sees fewer ratings than the built-in methods do."
            ]
        if split.timeline is not None and not hasattr(self._model, "update"):
            return [f"{self.name} has no update method, so it sees no rating between two fits."]
        return []

    def fit(self, graph: Graph) -> None:
        self._model.fit(*(table.to_pandas() for table in build_training_tables(graph)))

    def update(self, graph: Graph) -> None:
        if hasattr(self._model, "update"):
            self._model.update(*(table.to_pandas() for table in build_training_tables(graph)))

    def predict(self, users: IndexArray, items: IndexArray) -> Float64Array:
        ids = self.graph.users.take(users), self.graph.items.take(items)
        return np.fromiter(map(self._predict_pair, *ids, strict=True), np.float64, len(users))

    def _predict_pair(self, user_id: str, item_id: str) -> float:
        rating = self._model.predict(user_id, item_id)
        if rating is None:
            return math.nan
        if not isinstance(rating, Real) or math.isinf(rating):
            self._refuse(
                f"predicted {rating!r} for the user {user_id!r} and the item {item_id!r}. "
                "Return a finite number, or None for no prediction"
            )
        return float(rating)

    def _list_items(self, user: int, n: int) -> IndexArray:
        graph, user_id = self.graph, self.graph.users[user]
        rated_items = graph.ratings.get_row_indices(user)
        # The surplus replaces the rated items, whether or not the model leaves them out.
        requested_count = min(n + len(rated_items), len(graph.items))
        result = self._model.recommend(user_id, requested_count)
        if isinstance(result, str) or not isinstance(result, Iterable):
            self._refuse(f"returned {result!r} for the user {user_id!r}. Return a list of item ids")
        item_ids = list(islice(result, requested_count))
        for item_id in item_ids:
            if not isinstance(item_id, str):
                self._refuse(
                    f"listed {item_id!r} for the user {user_id!r}. List item ids as text, as fit "
                    "receives them, and not indices or scores"
                )
        items = graph.items.find_all(item_ids)
        if (items < 0).any():
            unknown_id = item_ids[items.argmin()]
            self._refuse(f"listed the unknown item {unknown_id!r} for the user {user_id!r}")
        if len(set(item_ids)) < len(item_ids):
            ((repeated_id, _),) = Counter(item_ids).most_common(1)
            self._refuse(f"listed the item {repeated_id!r} twice for the user {user_id!r}")
        return items[~np.isin(items, rated_items)]

    def _refuse(self, cause: str) -> NoReturn:
        raise InputError(f"The model {self.name!r} {cause}.")
