"""The four predictors of O'Donovan and Smyth 2005."""

from functools import cached_property
from typing import ClassVar

import numpy as np

from graphrec.graph import Graph
from graphrec.methods.base import Model, PairSubgraphRequirements
from graphrec.methods.explainable_predictor import (
    NO_OTHER_RATER,
    NO_OTHER_RATING,
    ExplainablePredictor,
    PredictionResult,
    format_count,
    to_index_array,
)
from graphrec.methods.knn.resnick_kernels import TrustWeighting, predict_from_producers
from graphrec.methods.settings import MethodSettings
from graphrec.methods.trust.reputation import count_reputation
from graphrec.methods.trust.reputation_kernels import ReputationCounts
from graphrec.runtime.dtypes import BoolArray, Float64Array, IndexArray

_NO_COUNTS = np.empty(0, np.int64)
_NO_REPUTATION = ReputationCounts(_NO_COUNTS, _NO_COUNTS, _NO_COUNTS, _NO_COUNTS, 0.0)


class Resnick(ExplainablePredictor):
    """Resnick's formula. Users outside `producers` neither predict nor count towards trust."""

    reads_deltas = True
    weighs_by_trust: ClassVar[bool] = False
    filters_by_trust: ClassVar[bool] = False

    def __init__(
        self,
        graph: Graph,
        settings: MethodSettings,
        model: Model | None = None,
        *,
        producers: BoolArray | None = None,
    ) -> None:
        super().__init__(graph, settings, model)
        all_users = np.ones(len(graph.users), np.bool_)
        self._producers = all_users if producers is None else all_users & producers
        self._weighting = TrustWeighting(
            self.weighs_by_trust,
            round(float(settings.threshold), 9) if self.filters_by_trust else 0.0,
            settings.trust_level == "profile",
        )

    @cached_property
    def _reputation(self) -> ReputationCounts:
        return count_reputation(self.inlier_graph, self.settings.epsilon, self._producers)

    def _get_reputation(self, items: IndexArray) -> ReputationCounts:
        """Return counts that cover `items`. Any write can change those of every other item."""
        if not (self.weighs_by_trust or self.filters_by_trust):
            return _NO_REPUTATION
        if self._weighting.by_profile or len(items) > 1 or "_reputation" in vars(self):
            return self._reputation
        return count_reputation(
            self.inlier_graph, self.settings.epsilon, self._producers, items[items >= 0]
        )

    @classmethod
    def get_subgraph_requirements(cls, settings: MethodSettings) -> PairSubgraphRequirements | None:
        # Profile trust depends on every rating of every item that a producer has rated.
        return None if settings.trust_level == "profile" else PairSubgraphRequirements()

    def _predict_with_details(
        self, users: IndexArray, items: IndexArray
    ) -> tuple[Float64Array, IndexArray, IndexArray]:
        ratings, correlated_count, used_count = predict_from_producers(
            self.inlier_graph.adjacency,
            self.rating_sums,
            self._producers,
            self._get_reputation(items),
            self._weighting,
            users,
            items,
        )
        return self.clip_to_range(ratings), correlated_count, used_count

    def predict(self, users: IndexArray, items: IndexArray) -> Float64Array:
        return self._predict_with_details(to_index_array(users), to_index_array(items))[0]

    def _explain_prediction(self, user: int, item: int) -> PredictionResult:
        rater_count = self.count_other_raters(user, item)
        if not rater_count:
            return PredictionResult(None, NO_OTHER_RATER)
        if not self.count_other_ratings(user, item):
            return PredictionResult(None, NO_OTHER_RATING)
        (rating,), (correlated_count,), (used_count,) = self._predict_with_details(
            to_index_array([user]), to_index_array([item])
        )
        if not correlated_count:
            return PredictionResult(
                None, "no other rater of this item has a correlation with the user"
            )
        if not used_count:
            return PredictionResult(
                None, "no rater who is correlated with the user was right often enough"
            )
        weight = "correlation and trust" if self.weighs_by_trust else "correlation"
        return PredictionResult(
            float(rating),
            f"{used_count:,} of {format_count(rater_count, 'other rater')}, weighted by {weight}",
        )


class WItem(Resnick):
    weighs_by_trust = True


class FItem(Resnick):
    filters_by_trust = True


class CItem(Resnick):
    weighs_by_trust = filters_by_trust = True
