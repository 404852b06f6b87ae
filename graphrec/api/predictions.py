"""Rating prediction by user and item id."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, cast

import numpy as np
lazy import pandas as pd

from graphrec.graph.personalization import needs_personal_graph
from graphrec.methods.base import Predictor
from graphrec.methods.bulk_prediction import predict_all
from graphrec.methods.explainable_predictor import ExplainablePredictor
from graphrec.runtime.progress import SILENT, Progress

__all__ = ["Prediction", "predict_one", "predict_pairs"]


@dataclass(frozen=True)
class Prediction:
    """With no prediction, `basis` says why. `trustwalker` and `belief-cf` give a variance."""

    user: str
    item: str
    method: str
    prediction: float | None
    basis: str
    variance: float | None = None

    def to_dict(self) -> dict[str, Any]:
        return {
            "user": self.user,
            "item": self.item,
            "method": self.method,
            "prediction": self.prediction,
            "basis": self.basis,
            "variance": self.variance,
        }

    def to_frame(self) -> pd.DataFrame:
        return pd.DataFrame([self.to_dict()]).astype({"prediction": float, "variance": float})


def predict_one(predictor: Predictor, method_name: str, user_id: str, item_id: str) -> Prediction:
    """Predict the rating of `item_id` by `user_id`. Both must exist."""
    user, item = predictor.graph.get_user_index(user_id), predictor.graph.get_item_index(item_id)
    result = cast(ExplainablePredictor, predictor).explain_prediction(user, item)
    return Prediction(user_id, item_id, method_name, *result)


def predict_pairs(
    bind_predictor: Callable[[str | None], Predictor],
    pairs: pd.DataFrame,
    progress: Progress = SILENT,
) -> pd.DataFrame:
    """Return `pairs` in order with a `prediction` column, which is NaN where there is none.

    `bind_predictor` returns the predictor for a user id, or the shared one for None.
    """
    predictor = bind_predictor(None)
    users = predictor.graph.users.find_all(pairs["user"].tolist())
    items = predictor.graph.items.find_all(pairs["item"].tolist())
    predictions = predict_all(predictor, users, items, progress)
    if not predictor.graph.community.is_empty:
        for user_id, rows in pairs.groupby("user").indices.items():
            if needs_personal_graph(predictor.graph, str(user_id)):
                personal = bind_predictor(str(user_id))
                predictions[rows] = predict_all(
                    personal,
                    personal.graph.users.find_all([str(user_id)] * len(rows)),
                    personal.graph.items.find_all(pairs["item"].iloc[rows].tolist()),
                    SILENT,
                )

    is_unknown, is_missing = (users < 0) | (items < 0), np.isnan(predictions)
    if is_unknown.any():
        first_unknown = int(is_unknown.argmax())
        column = "user" if users[first_unknown] < 0 else "item"
        outcome = (
            "no prediction" if is_missing[first_unknown] else "a fallback, from whatever is known"
        )
        progress.note(
            f"{is_unknown.sum():,} of {len(pairs):,} pairs name an unknown user or item, such as "
            f"the {column} {pairs[column].iloc[first_unknown]!r}. They get {outcome}."
        )
    if uncovered_count := int((is_missing & ~is_unknown).sum()):
        progress.note(
            f"The method has no prediction for {uncovered_count:,} of {len(pairs):,} pairs. "
            "Asking for one pair alone says why."
        )
    return pairs[["user", "item"]].assign(prediction=predictions)
