"""TidalTrust (Golbeck 2005) and MoleTrust (Massa and Avesani 2007)."""

import math
from typing import ClassVar

from graphrec.methods.base import PairSubgraphRequirements
from graphrec.methods.explainable_predictor import (
    NO_OTHER_RATER,
    NO_OTHER_RATING,
    NO_TRUST_LINKS,
    ExplainablePredictor,
    PredictionResult,
    format_count,
    to_index_array,
)
from graphrec.methods.settings import MethodSettings
from graphrec.methods.trust.propagation_kernels import predict_along_trust
from graphrec.runtime.dtypes import Float64Array, IndexArray
from graphrec.runtime.limits import MAX_DEPTH


class _PropagationPredictor(ExplainablePredictor):
    reads_deltas = True
    is_tidal: ClassVar[bool]

    @property
    def depth(self) -> int:
        return MAX_DEPTH if self.is_tidal else int(self.settings.depth)

    def _predict_with_details(
        self, users: IndexArray, items: IndexArray
    ) -> tuple[Float64Array, IndexArray, IndexArray]:
        ratings, used_count, min_distance = predict_along_trust(
            self.inlier_graph.adjacency, self.rating_sums, users, items, self.depth, self.is_tidal
        )
        return self.clip_to_range(ratings), used_count, min_distance

    def predict(self, users: IndexArray, items: IndexArray) -> Float64Array:
        return self._predict_with_details(to_index_array(users), to_index_array(items))[0]

    def _explain_prediction(self, user: int, item: int) -> PredictionResult:
        if not self.count_other_raters(user, item):
            return PredictionResult(None, NO_OTHER_RATER)
        if not len(self.graph.trusts.get_row_indices(user)):
            return PredictionResult(None, NO_TRUST_LINKS)
        if not self.is_tidal and not self.count_other_ratings(user, item):
            return PredictionResult(None, NO_OTHER_RATING)
        (rating,), (used_count,), (min_distance,) = self._predict_with_details(
            to_index_array([user]), to_index_array([item])
        )
        range_text = f"within {format_count(self.depth, 'link')} of trust"
        if math.isnan(rating):
            return PredictionResult(None, f"nobody {range_text} has rated this item")
        distance_text = (
            f"{format_count(min_distance, 'link')} of trust away" if self.is_tidal else range_text
        )
        return PredictionResult(
            float(rating), f"{format_count(used_count, 'rater')} {distance_text}"
        )


class TidalTrust(_PropagationPredictor):
    """The trust-weighted mean rating of the nearest raters, along the strongest paths."""

    is_tidal = True
    uses_own_ratings = False

    @classmethod
    def get_subgraph_requirements(cls, settings: MethodSettings) -> PairSubgraphRequirements:
        return PairSubgraphRequirements(
            profiles=False, trust_depth=MAX_DEPTH, nearest_raters_only=True
        )


class MoleTrust(_PropagationPredictor):
    """Resnick's formula over the raters within `depth` links, weighted by decayed trust."""

    is_tidal = False

    @classmethod
    def get_subgraph_requirements(cls, settings: MethodSettings) -> PairSubgraphRequirements:
        return PairSubgraphRequirements(trust_depth=settings.depth)
