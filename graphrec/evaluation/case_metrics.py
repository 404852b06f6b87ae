"""Metric values per test case, from which per-user means and pooled folds are computed."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from graphrec.evaluation import statistics
from graphrec.evaluation.metrics import ListMetricAccumulator, Scores, build_group_masks
from graphrec.evaluation.statistics import Estimate
from graphrec.runtime.dtypes import BoolArray, Float64Array, IndexArray

_ROOT_METRICS = ("rmse", "rmse_filled")


class CaseMetrics(NamedTuple):
    """Aligned arrays with an entry per case.

    `values` maps each metric to its values, with NaN where it is undefined. For an RMSE they are
    the squared errors.
    """

    users: IndexArray
    is_cold: BoolArray
    values: dict[str, Float64Array]

    def average_by_user(self, metric: str, mask: BoolArray | None = None) -> Float64Array:
        """Return `metric` over each user's cases in `mask`, by user index, with NaN for no case."""
        values, user_count = self.values[metric], int(self.users.max()) + 1
        is_counted = ~np.isnan(values) if mask is None else mask & ~np.isnan(values)
        users = self.users[is_counted]
        with np.errstate(invalid="ignore"):
            means = np.bincount(users, values[is_counted], user_count) / np.bincount(
                users, minlength=user_count
            )
        return np.sqrt(means) if metric in _ROOT_METRICS else means


class VariantResult(NamedTuple):
    """The metrics of one variant: as estimates over all cases, and per case."""

    scores: Scores
    cases: CaseMetrics


class CaseMetricAccumulator(ListMetricAccumulator):
    """A `ListMetricAccumulator` that also exposes the values behind its means."""

    def get_case_values(self) -> dict[str, Float64Array]:
        return {f"{name}@{self._n}": values for name, values in self._values.items()}


def compute_case_errors(
    ratings: Float64Array, predicted: Float64Array, fallback: Float64Array
) -> dict[str, Float64Array]:
    """Return the per-pair terms of `compute_rating_metrics`. `fallback` fills NaN predictions."""
    errors, is_predicted = predicted - ratings, ~np.isnan(predicted)
    return {
        "mae": np.abs(errors),
        "rmse": errors**2,
        "coverage": is_predicted.astype(np.float64),
        "rmse_filled": np.where(is_predicted, errors, fallback - ratings) ** 2,
    }


def pool_folds(folds: Sequence[VariantResult]) -> VariantResult:
    """Return the metrics over the cases of all `folds`, with standard errors clustered by user.

    A metric with no value per case, which is catalogue coverage, is averaged over the folds.
    """
    if len(folds) == 1:
        return folds[0]
    users, is_cold, values = zip(*(fold.cases for fold in folds), strict=True)
    cases = CaseMetrics(
        np.concatenate(users),
        np.concatenate(is_cold),
        {metric: np.concatenate([part[metric] for part in values]) for metric in values[0]},
    )
    scores = {
        group: {
            metric: _estimate_metric(metric, cases.values[metric][mask], cases.users[mask])
            if metric in cases.values
            else _average_estimates([fold.scores[group][metric] for fold in folds])
            for metric in folds[0].scores[group]
        }
        for group, mask in build_group_masks(cases.is_cold).items()
    }
    return VariantResult(scores, cases)


def _estimate_metric(metric: str, values: Float64Array, users: IndexArray) -> Estimate:
    if metric in _ROOT_METRICS:
        return statistics.estimate_root_mean_square(np.sqrt(values), users)
    if metric.startswith(("mae", "novelty")):
        return statistics.estimate_nonnegative_mean(values, users)
    return statistics.estimate_proportion(values, users)


def _average_estimates(estimates: Sequence[Estimate]) -> Estimate:
    """Return the mean value and bounds of those `estimates` that have a case."""
    columns = zip(*(estimate[:3] for estimate in estimates if estimate.case_count), strict=True)
    means = [None if None in column else float(np.mean(column)) for column in columns]
    value, low, high = means or (None, None, None)
    return Estimate(value, low, high, sum(estimate.case_count for estimate in estimates))
