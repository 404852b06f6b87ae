"""Paired differences between variants, with the user as the unit, and the verdict on trust."""

from collections.abc import Mapping, Sequence
from itertools import groupby

import numpy as np

from graphrec.evaluation import statistics
from graphrec.evaluation.case_metrics import CaseMetrics
from graphrec.evaluation.config import SIGNIFICANCE_LEVEL, Task
from graphrec.evaluation.metrics import build_group_masks
from graphrec.evaluation.reporting.formatting import (
    format_difference,
    format_p_value,
    get_metric_label,
    get_metric_title,
)
from graphrec.evaluation.results import Difference
from graphrec.evaluation.variants import AlgorithmVariant

type VariantCases = Mapping[AlgorithmVariant, CaseMetrics]

_GROUPS = ("all", "cold")


def list_compared_metrics(task: Task, cutoffs: Sequence[int]) -> list[str]:
    """Return the accuracy metrics of `task` that are tested against a baseline."""
    if task == "predict":
        return ["mae", "rmse", "coverage", "rmse_filled"]
    return [f"{name}@{n}" for n in cutoffs for name in ("recall", "precision", "ndcg", "mrr")]


def compare_with_baseline(
    cases: VariantCases, baseline: AlgorithmVariant, metrics: Sequence[str]
) -> list[Difference]:
    """Return each variant's differences from `baseline`.

    The variants of one metric and user group form a family for Holm's correction.
    """
    variants = [variant for variant in cases if variant != baseline]
    return [
        difference
        for group in _GROUPS
        for metric in metrics
        for difference in _adjust_family(
            [_compute_difference(cases, variant, baseline, group, metric) for variant in variants]
        )
    ]


def compare_with_ablation(
    cases: VariantCases, variant: AlgorithmVariant, ablation: AlgorithmVariant, metric: str
) -> list[Difference]:
    """Return `variant` minus its no-trust `ablation` per user group, corrected as one family."""
    return _adjust_family(
        [_compute_difference(cases, variant, ablation, group, metric) for group in _GROUPS]
    )


def format_verdict(effects: Sequence[Difference]) -> str:
    """Return one sentence on whether trust helps, from the result of `compare_with_ablation`."""
    effect = effects[0]
    label = f"{effect.method} {effect.options}".strip()
    clauses = [
        f"{outcome} {' and '.join(map(_format_group_effect, group))}"
        for outcome, group in groupby(effects, _classify_effect)
    ]
    return (
        f"Trust {' and '.join(clauses)}, "
        f"by the {get_metric_title(effect.metric)} of {label} with and without it."
    )


def _compute_difference(
    cases: VariantCases,
    variant: AlgorithmVariant,
    baseline: AlgorithmVariant,
    group: str,
    metric: str,
) -> Difference:
    """Test the users' means of `metric`, over the cases of `group` in which both define it."""
    own, other = cases[variant], cases[baseline]
    mask = build_group_masks(own.is_cold)[group] & ~np.isnan(
        own.values[metric] - other.values[metric]
    )
    differences = own.average_by_user(metric, mask) - other.average_by_user(metric, mask)
    estimate, p_value = statistics.run_paired_t_test(differences[~np.isnan(differences)])
    keys = variant.task, variant.name, variant.options, baseline.label, group, metric
    value, low, high, user_count = estimate.transform(lambda bound: round(bound, 9))
    return Difference(*keys, value, low, high, p_value, None, user_count)


def _adjust_family(family: Sequence[Difference]) -> list[Difference]:
    p_values = statistics.adjust_p_values([difference.p_value for difference in family])
    return [
        difference._replace(p_adjusted=p_value)
        for difference, p_value in zip(family, p_values, strict=True)
    ]


def _classify_effect(effect: Difference) -> str:
    if effect.difference is None or effect.p_adjusted is None:
        return "cannot be tested"
    if effect.p_adjusted >= SIGNIFICANCE_LEVEL:
        return "makes no detectable difference"
    is_error_metric = effect.task == "predict"
    return "helps" if (effect.difference < 0) == is_error_metric else "hurts"


def _format_group_effect(effect: Difference) -> str:
    if effect.p_adjusted is None:
        return f"for {effect.users} users (only {effect.user_count} in the test)"
    unit = " points" if get_metric_label(effect.metric).endswith("%") else ""
    difference = format_difference(effect.metric, effect.estimate)
    return f"for {effect.users} users ({difference}{unit}, {format_p_value(effect.p_adjusted)})"
