"""TrustWalker (Jamali and Ester 2009), computed exactly rather than by sampling walks."""

import math

from graphrec.methods.explainable_predictor import (
    NO_OTHER_RATER,
    NO_TRUST_LINKS,
    ExplainablePredictor,
    PredictionResult,
    to_index_array,
)
from graphrec.methods.trust.trustwalker_kernels import compute_expected_ratings
from graphrec.runtime.dtypes import Float64Array, IndexArray
from graphrec.runtime.limits import MAX_DEPTH


class TrustWalker(ExplainablePredictor):
    """The expected rating that a walk returns: of the item, or of a similar one."""

    reads_deltas = True

    def _predict_with_details(self, users: IndexArray, items: IndexArray) -> Float64Array:
        return compute_expected_ratings(
            self.inlier_graph.adjacency, self.row_sums.get("trusts"), users, items, MAX_DEPTH
        )

    def predict(self, users: IndexArray, items: IndexArray) -> Float64Array:
        return self.clip_to_range(
            self._predict_with_details(to_index_array(users), to_index_array(items))[:, 0]
        )

    def _explain_prediction(self, user: int, item: int) -> PredictionResult:
        if not self.count_other_raters(user, item):
            return PredictionResult(None, NO_OTHER_RATER)
        if not len(self.graph.trusts.get_row_indices(user)):
            return PredictionResult(None, NO_TRUST_LINKS)
        rating, variance, return_probability, direct_probability = self._predict_with_details(
            to_index_array([user]), to_index_array([item])
        )[0]
        if math.isnan(rating):
            return PredictionResult(
                None, f"nobody within {MAX_DEPTH} links of trust rated this item or a similar one"
            )
        remainder = ", the rest of similar ones" if direct_probability < return_probability else ""
        return PredictionResult(
            float(self.clip_to_range(rating)),
            f"{100 * return_probability:.3g}% of walks along trust return a rating; "
            f"{100 * direct_probability / return_probability:.3g}% of those "
            f"are of this item{remainder}",
            float(variance),
        )
