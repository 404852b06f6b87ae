"""The ridge predictor, bound to one graph."""

from functools import cached_property

import numpy as np

from graphrec.graph import Graph
from graphrec.methods.base import Model
from graphrec.methods.explainable_predictor import (
    ExplainablePredictor,
    PredictionResult,
    format_count,
    to_index_array,
)
from graphrec.methods.outliers import drop_outliers
from graphrec.methods.ridge_predictor.features import FeatureExtractor
from graphrec.methods.ridge_predictor.model import RidgeModel
from graphrec.methods.ridge_predictor.training import fit_ridge_model
from graphrec.methods.settings import MethodSettings
from graphrec.runtime.dtypes import Float64Array, IndexArray
from graphrec.runtime.progress import SILENT, Progress


class RidgeRatingPredictor(ExplainablePredictor):
    """Predicts every pair, including indices of -1, if the graph has any rating."""

    model_format = 4
    reads_deltas = True
    pairs_per_chunk = 65_536

    def __init__(self, graph: Graph, settings: MethodSettings, model: Model | None = None) -> None:
        model = model or self.fit_model(graph)
        super().__init__(graph, settings, model)
        self._ridge = RidgeModel(**model.weights)

    @cached_property
    def _extractor(self) -> FeatureExtractor:
        return FeatureExtractor(self.inlier_graph, self.row_sums)

    @classmethod
    def fit_model(cls, graph: Graph, progress: Progress = SILENT) -> Model:
        return fit_ridge_model(drop_outliers(graph), progress)

    def predict(self, users: IndexArray, items: IndexArray) -> Float64Array:
        if not self.graph.n_ratings:
            return np.full(len(users), np.nan)
        standardized = self._ridge.predict(self._extractor.extract(users, items))
        return self.clip_to_range(
            self._extractor.global_mean + self._extractor.global_std * standardized
        )

    def _explain_prediction(self, user: int, item: int) -> PredictionResult:
        if not self.graph.n_ratings:
            return PredictionResult(None, "there are no ratings yet")
        (rating,) = self.predict(to_index_array([user]), to_index_array([item]))
        return PredictionResult(float(rating), self._describe_basis(user, item))

    def _describe_basis(self, user: int, item: int) -> str:
        graph = self.inlier_graph
        rating_count, rater_count = (
            self.count_other_ratings(user, item),
            self.count_other_raters(user, item),
        )
        evidence = []
        if rating_count:
            evidence.append(f"{format_count(rating_count, 'other rating')} by the user")
        if rater_count:
            evidence.append(f"{format_count(rater_count, 'rating')} of the item by others")
        # Trust plays no part in the baseline, which is all that a small graph gets.
        if self._ridge.weights.any() and len(trusted := graph.trusts.get_row_indices(user)):
            trusted_rater_count = int(np.isin(trusted, graph.raters.get_row_indices(item)).sum())
            evidence.append(
                f"{format_count(len(trusted), 'trusted user')} ({trusted_rater_count:,} rated it)"
            )
        basis = ", ".join(evidence) or "the typical rating"
        if rating_count and rater_count:
            return basis
        missing_history = " or ".join(
            ["by this user"] * (not rating_count) + ["of this item"] * (not rater_count)
        )
        return f"{basis}; a fallback, as there is no other rating {missing_history}"
