"""A ridge regression on the residuals of the bias baseline.

Every feature enters alone and multiplied by each of three gates, so its weight can vary with the
baseline and with the rating counts of the user and of the item.
"""

from dataclasses import dataclass, replace

import numpy as np

from graphrec.methods.ridge_predictor.config import CONFIG
from graphrec.methods.ridge_predictor.feature_kernels import BASELINE, ITEM, N_FEATURES, USER
from graphrec.runtime.dtypes import Float64Array
from graphrec.runtime.jit import kernel
from graphrec.runtime.parallel import split_into_slices

# The last column of the standardized features is a constant.
_GATES = (N_FEATURES, BASELINE, USER, ITEM)
_SHAPE = (len(_GATES), N_FEATURES + 1)
ROWS_PER_CHUNK = 2048


@dataclass(frozen=True)
class RidgeModel:
    """The fitted parameters. `low` and `high` clip each feature, which prevents extrapolation."""

    means: Float64Array
    stds: Float64Array
    low: Float64Array
    high: Float64Array
    weights: Float64Array

    @classmethod
    def create_baseline(cls) -> RidgeModel:
        """Return a model whose correction is zero."""
        zeros = np.zeros(N_FEATURES)
        return cls(zeros, np.ones(N_FEATURES), zeros, zeros, np.zeros(_SHAPE))

    def predict(self, features: Float64Array) -> Float64Array:
        """Return the standardized rating (n_pairs,) for `features` (n_pairs, N_FEATURES)."""
        standardized = self._expand(features, 1)
        # Unlike a matrix product, einsum sums a row alike however many rows come with it.
        by_gate = np.einsum("ps,gs->pg", standardized, self.weights)
        predictions: Float64Array = features[:, BASELINE] + (
            by_gate * standardized[:, list(_GATES)]
        ).sum(axis=1)
        return predictions

    def _expand(self, features: Float64Array, gate_count: int) -> Float64Array:
        # A saved model's arrays may be read-only, for which the kernel would be compiled again.
        bounds = np.array((self.low, self.high, self.means, 1 / self.stds))
        return _expand_features(features, bounds, gate_count)

    @classmethod
    def fit(cls, features: Float64Array, targets: Float64Array) -> RidgeModel:
        """Fit a model to `features` (n_pairs, N_FEATURES) and standardized `targets` (n_pairs,)."""
        minima, maxima, means, stds = _summarize_columns(features)
        unfitted = cls(
            means,
            np.maximum(stds, CONFIG.min_feature_std),
            np.maximum(minima, means - CONFIG.max_z_score * stds),
            np.minimum(maxima, means + CONFIG.max_z_score * stds),
            np.zeros(_SHAPE),
        )
        size = unfitted.weights.size
        gram, moments = np.zeros((size, size)), np.zeros(size)
        for rows in split_into_slices(len(features), ROWS_PER_CHUNK):
            terms = unfitted._expand(features[rows], len(_GATES))
            gram += terms.T @ terms
            moments += (targets[rows] - features[rows, BASELINE]) @ terms
        penalties = np.full(_SHAPE, CONFIG.gated_l2_penalty)
        penalties[0] = CONFIG.l2_penalty
        weights = np.linalg.solve(gram + np.diag(penalties.ravel()), moments).astype(np.float64)
        return replace(unfitted, weights=weights.reshape(_SHAPE))

    def scale_correction(self, factor: float) -> RidgeModel:
        """Return a model whose correction is multiplied by `factor`."""
        return replace(self, weights=self.weights * factor)


@kernel
def _summarize_columns(features: Float64Array) -> Float64Array:
    """Return the minimum, maximum, mean and standard deviation of each column, as 4 rows."""
    summary = np.zeros((4, N_FEATURES))
    for j in range(N_FEATURES):
        summary[0, j] = summary[1, j] = features[0, j]
    for row in range(len(features)):
        for j in range(N_FEATURES):
            value = features[row, j]
            summary[0, j], summary[1, j] = min(summary[0, j], value), max(summary[1, j], value)
            # Sums around the first row avoid cancellation in the variance.
            summary[2, j] += value - features[0, j]
            summary[3, j] += (value - features[0, j]) ** 2
    for j in range(N_FEATURES):
        shift = summary[2, j] / len(features)
        summary[2, j] = features[0, j] + shift
        summary[3, j] = max(summary[3, j] / len(features) - shift * shift, 0.0) ** 0.5
    return summary


@kernel
def _expand_features(features: Float64Array, bounds: Float64Array, gate_count: int) -> Float64Array:
    """Return the standardized `features` and a constant, times each of the first gates.

    `bounds` (4, N_FEATURES) holds the lower and upper clip, the mean and the reciprocal deviation.
    The result has shape (n_pairs, gate_count * (N_FEATURES + 1)).
    """
    terms = np.empty((len(features), gate_count * (N_FEATURES + 1)))
    for row in range(len(features)):
        for j in range(N_FEATURES):
            clipped = min(max(features[row, j], bounds[0, j]), bounds[1, j])
            terms[row, j] = (clipped - bounds[2, j]) * bounds[3, j]
        terms[row, N_FEATURES] = 1.0
        for gate_index in range(1, gate_count):
            gate, first = terms[row, _GATES[gate_index]], np.uint64(gate_index * (N_FEATURES + 1))
            for j in range(N_FEATURES + 1):
                terms[row, first + np.uint64(j)] = gate * terms[row, j]
    return terms
