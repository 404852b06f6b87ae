"""Tables and charts of metrics, shown by both the terminal and the HTML report."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

from graphrec.evaluation.accuracy import VariantScores
from graphrec.evaluation.config import SIGNIFICANCE_LEVEL, Task
from graphrec.evaluation.reporting.formatting import (
    format_difference,
    format_estimate,
    format_p_value,
    get_metric_label,
    get_metric_title,
    scale_for_display,
)
from graphrec.evaluation.results import Chart, Difference, Section
from graphrec.evaluation.statistics import Estimate
from graphrec.evaluation.variants import AlgorithmVariant


def build_accuracy_sections(
    task: Task, results: VariantScores, cutoffs: Sequence[int]
) -> Iterator[Section]:
    if task == "predict":
        metrics = ["mae", "rmse", "coverage", "rmse_filled"]
        yield from _build_group_sections(
            "Predicted ratings", results, metrics, ["rmse_filled", "coverage"]
        )
        return
    available_metrics = next(iter(results.values()))["all"]
    for n in cutoffs:
        metrics = [f"{name}@{n}" for name in ("recall", "precision", "ndcg", "mrr")]
        yield from _build_group_sections(
            f"Accuracy of the top {n:,}", results, metrics, metrics[::2]
        )
    for n in cutoffs:
        metrics = [f"{name}@{n}" for name in ("catalogue_coverage", "novelty", "diversity")]
        metrics = [metric for metric in metrics if metric in available_metrics]
        yield from _build_group_sections(f"Variety of the top {n:,}", results, metrics, metrics[:2])


def build_difference_sections(
    task: Task, differences: Sequence[Difference], cutoffs: Sequence[int]
) -> Iterator[Section]:
    """Yield tables of `differences` with three metrics each, which is as many as fit a page."""
    metric_sets = [(f"recall@{n}", f"ndcg@{n}", f"mrr@{n}") for n in cutoffs]
    for metrics in [("mae", "rmse_filled", "coverage")] if task == "predict" else metric_sets:
        shown = [row for metric in metrics for row in differences if row.metric == metric]
        yield from _build_difference_tables(shown, metrics[1])


def _build_difference_tables(
    differences: Sequence[Difference], plotted_metric: str
) -> Iterator[Section]:
    """Yield a table of `differences` per user group that has a user. The last carries a chart."""
    user_counts = {
        group: max(difference.user_count for difference in differences if difference.users == group)
        for group in dict.fromkeys(difference.users for difference in differences)
    }
    groups = [group for group, user_count in user_counts.items() if user_count]
    tables: dict[str, dict[str, dict[str, Difference]]] = {group: {} for group in groups}
    for difference in differences:
        if difference.users in tables:
            label = f"{difference.method} {difference.options}".strip()
            tables[difference.users].setdefault(label, {})[difference.metric] = difference
    title = f"Difference from {differences[0].baseline}"
    bars = {
        f"{group} users": {
            label: scale_for_display(plotted_metric, row[plotted_metric].estimate)
            for label, row in table.items()
        }
        for group, table in tables.items()
    }
    axis_label = f"difference in {_get_column_title(plotted_metric)}"
    chart = Chart(f"difference-{plotted_metric}", title, axis_label, bars)
    for group, table in tables.items():
        yield Section(
            f"{title}, {group} users ({user_counts[group]:,} users)",
            ("method", *map(_get_column_title, next(iter(table.values())))),
            [(label, *map(_format_difference_cell, row.values())) for label, row in table.items()],
            [chart] if group == groups[-1] else (),
        )


def build_fold_section(
    folds: Sequence[VariantScores], labels: Sequence[str], metric: str
) -> Section:
    """Build a table of `metric` with a row per entry of `labels`, and a column per fold."""
    columns = (
        [format_estimate(metric, scores["all"][metric]) for scores in fold.values()]
        for fold in folds
    )
    return Section(
        f"{_get_column_title(metric)} by fold, all users",
        ("method", *(f"fold {number}" for number in range(1, len(folds) + 1))),
        list(zip(labels, *columns, strict=True)),
    )


def build_sweep_section(
    validation: VariantScores,
    best_variants: Mapping[AlgorithmVariant, AlgorithmVariant],
    swept_options: Iterable[str],
    metric: str,
    fold_number: int | None,
) -> Section:
    """Build the validation table. `best_variants` maps each base variant to its best expansion."""
    selected = set(best_variants.values())
    cells = [
        (
            variant.label,
            format_estimate(metric, scores["all"][metric]),
            "picked" * (variant in selected),
        )
        for variant, scores in validation.items()
    ]
    charts, fold_suffix = [], f"-fold-{fold_number}" if fold_number else ""
    for option in swept_options:
        curves = {
            base_variant.label: _build_sweep_curve(option, best_variant, validation, metric)
            for base_variant, best_variant in best_variants.items()
            if base_variant.accepts_option(option) and option not in dict(base_variant.overrides)
        }
        if curves:
            title = f"Sweep of {option}, with other options at their best"
            name = f"sweep-{option}{fold_suffix}"
            charts.append(Chart(name, title, get_metric_label(metric), curves, option))
    return Section(
        f"Sweep on validation data{f' of fold {fold_number}' if fold_number else ''}, by {metric}",
        ("method", get_metric_label(metric), ""),
        cells,
        charts,
    )


def build_attack_section(
    task: Task, results_by_attack: Mapping[str, VariantScores], n: int
) -> Section:
    first_results = next(iter(results_by_attack.values()))
    metrics = list(next(iter(first_results.values()))["all"])
    cells = [
        (
            variant.label * (results is first_results),
            attack,
            *(format_estimate(metric, results[variant]["all"][metric]) for metric in metrics),
        )
        for variant in first_results
        for attack, results in results_by_attack.items()
    ]
    plotted = metrics[0] if task == "predict" else metrics[-1]
    bars = {
        attack: {
            variant.label: scale_for_display(plotted, scores["all"][plotted])
            for variant, scores in results.items()
        }
        for attack, results in results_by_attack.items()
    }
    subject = "predicted ratings" if task == "predict" else f"the top {n:,}"
    chart = Chart(
        f"attacks-{task}", f"Effect of each attack on {subject}", get_metric_label(plotted), bars
    )
    headers = ("method", "attack", *map(get_metric_label, metrics))
    return Section(f"Pushed items in {subject}, all users", headers, cells, [chart])


def _get_column_title(metric: str) -> str:
    return get_metric_title(metric) + " %" * get_metric_label(metric).endswith("%")


def _format_difference_cell(difference: Difference) -> str:
    text = format_difference(difference.metric, difference.estimate)
    if (p_value := difference.p_adjusted) is None:
        return text
    return f"{text}, {format_p_value(p_value)}{' *' * (p_value < SIGNIFICANCE_LEVEL)}"


def _build_sweep_curve(
    option: str, best_variant: AlgorithmVariant, validation: VariantScores, metric: str
) -> dict[Any, Estimate]:
    return {
        value: scale_for_display(metric, scores["all"][metric])
        for variant, scores in validation.items()
        if (value := dict(variant.overrides).get(option)) is not None
        and variant.method == best_variant.method
        and best_variant.with_options({option: value}) == variant
    }


def _build_group_sections(
    title: str, results: VariantScores, metrics: Sequence[str], plotted: Sequence[str]
) -> Iterator[Section]:
    """Yield a table per user group that has a case. The last carries the `plotted` charts."""
    case_counts = {
        group: max(estimate.case_count for estimate in scores.values())
        for group, scores in next(iter(results.values())).items()
    }
    nonempty_groups = [group for group, case_count in case_counts.items() if case_count]
    charts = [
        Chart(
            metric,
            title,
            get_metric_label(metric),
            {
                f"{group} users": {
                    variant.label: scale_for_display(metric, scores[group][metric])
                    for variant, scores in results.items()
                }
                for group in nonempty_groups
            },
        )
        for metric in plotted
    ]
    for group in nonempty_groups:
        yield Section(
            f"{title}, {group} users ({case_counts[group]:,} cases)",
            ("method", *map(get_metric_label, metrics)),
            [
                (
                    variant.label,
                    *(format_estimate(metric, scores[group][metric]) for metric in metrics),
                )
                for variant, scores in results.items()
            ],
            charts if group == nonempty_groups[-1] else (),
        )
