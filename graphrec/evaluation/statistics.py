"""Point estimates with 95% confidence intervals, and significance tests.

One user's cases are correlated, so standard errors are clustered by user. `values` has an entry per
case, and `users` the user of each.
"""

import math
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
from scipy.special import stdtr, stdtrit

from graphrec.runtime.dtypes import Float64Array, IndexArray


class Estimate(NamedTuple):
    """A metric with bounds. `value` is None with no case, and the bounds with under 2 users."""

    value: float | None
    low: float | None
    high: float | None
    case_count: int

    def transform(self, function: Callable[[float], float]) -> Estimate:
        """Apply an increasing `function` to the value and to both bounds."""
        value, low, high = (None if bound is None else function(bound) for bound in self[:3])
        return Estimate(value, low, high, self.case_count)

    def scale(self, factor: float) -> Estimate:
        return self.transform(lambda bound: bound * factor)


def estimate_mean(values: Float64Array, users: IndexArray) -> Estimate:
    """Return the mean of the `values` that are not NaN, with Student's t interval."""
    value, standard_error, user_count, case_count = _compute_moments(values, users)
    if user_count < 2:
        return Estimate(value if case_count else None, None, None, case_count)
    margin = _get_t_quantile(user_count) * standard_error
    return Estimate(value, value - margin, value + margin, case_count)


def estimate_nonnegative_mean(values: Float64Array, users: IndexArray) -> Estimate:
    """Return `estimate_mean` with the bounds clipped at 0."""
    return estimate_mean(values, users).transform(lambda bound: max(bound, 0.0))


def estimate_root_mean_square(values: Float64Array, users: IndexArray) -> Estimate:
    return estimate_nonnegative_mean(values**2, users).transform(math.sqrt)


def estimate_proportion(values: Float64Array, users: IndexArray) -> Estimate:
    """Return the mean of `values` in [0, 1] with Wilson's interval, which is never zero-width."""
    value, standard_error, user_count, case_count = _compute_moments(values, users)
    if user_count < 2:
        return Estimate(value if case_count else None, None, None, case_count)
    # The number of independent trials that would give the observed variance.
    effective_size = (
        value * (1 - value) / standard_error**2 if standard_error > 1e-12 else user_count
    )
    correction = _get_t_quantile(user_count) ** 2 / effective_size
    center = (value + correction / 2) / (1 + correction)
    margin = math.sqrt(correction * value * (1 - value) + correction**2 / 4) / (1 + correction)
    low, high = max(center - margin, 0.0), min(center + margin, 1.0)
    return Estimate(value, min(low, value), max(high, value), case_count)


def estimate_distinct_share(
    distinct_count: int, total_count: int, exclusive_counts: Float64Array, case_count: int
) -> Estimate:
    """Return `distinct_count / total_count` with a jackknife interval.

    `exclusive_counts` holds, per user, the number of items that no other user contributes.
    """
    if len(exclusive_counts) < 2:
        return Estimate(
            distinct_count / total_count if case_count else None, None, None, case_count
        )
    margin = _get_t_quantile(len(exclusive_counts)) * math.sqrt(
        (len(exclusive_counts) - 1) * exclusive_counts.var()
    )
    low, high = max(distinct_count - margin, 0), min(distinct_count + margin, total_count)
    return Estimate(distinct_count / total_count, low / total_count, high / total_count, case_count)


def run_paired_t_test(differences: Float64Array) -> tuple[Estimate, float | None]:
    """Return the mean of `differences`, one per user, and the two-sided p-value of a mean of 0.

    The p-value is None with under 2 users. Where all differences are equal, t is undefined, and
    the p-value is that of the sign test.
    """
    users = np.arange(len(differences), dtype=np.int32)
    estimate = estimate_mean(differences, users)
    mean, standard_error, user_count, _ = _compute_moments(differences, users)
    if user_count < 2:
        return estimate, None
    if standard_error < 1e-12:
        return estimate, 1.0 if abs(mean) < 1e-12 else 0.5 ** (user_count - 1)
    return estimate, float(2 * stdtr(user_count - 1, -abs(mean) / standard_error))


def adjust_p_values(p_values: Sequence[float | None]) -> list[float | None]:
    """Return `p_values` with Holm's step-down correction. None stays None, and is not counted."""
    ascending = sorted((p, index) for index, p in enumerate(p_values) if p is not None)
    adjusted, running_max = list(p_values), 0.0
    for rank, (p_value, index) in enumerate(ascending):
        running_max = max(running_max, (len(ascending) - rank) * p_value)
        adjusted[index] = min(running_max, 1.0)
    return adjusted


def _compute_moments(values: Float64Array, users: IndexArray) -> tuple[float, float, int, int]:
    """Return the mean, its standard error clustered by user, and the numbers of users and cases."""
    is_defined = ~np.isnan(values)
    values, users = values[is_defined], users[is_defined]
    if not len(values):
        return math.nan, math.nan, 0, 0
    value, user_count = float(values.mean()), int(np.count_nonzero(np.bincount(users)))
    residuals = np.bincount(users, values - value)
    variance = np.square(residuals).sum() * user_count / max(user_count - 1, 1)
    return value, math.sqrt(variance) / len(values), user_count, len(values)


def _get_t_quantile(user_count: int) -> float:
    return float(stdtrit(user_count - 1, 0.975))
