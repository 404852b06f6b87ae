"""Reproduction of the two papers' experiments, beside their published results."""

from collections.abc import Mapping, Sequence
from typing import Any

from graphrec.errors import InputError
from graphrec.evaluation.accuracy import VariantScores, evaluate_variants
from graphrec.evaluation.comparison import describe_setup
from graphrec.evaluation.config import EvaluationConfig, Task
from graphrec.evaluation.protocols import build_split
from graphrec.evaluation.reporting.formatting import (
    format_estimate,
    get_metric_label,
    scale_for_display,
)
from graphrec.evaluation.results import Chart, Evaluation, Section, build_rows
from graphrec.evaluation.runner import Runner
from graphrec.evaluation.variants import METHODS, AlgorithmVariant
from graphrec.graph import Graph

# By the paper's label, then by position on the x axis.
Curves = Mapping[str, Mapping[float, AlgorithmVariant]]

_NEIGHBORHOOD_SIZES = (10, 20, 30, 50, 70, 100)
_BEST_CURVES = ("CF-User", "CF-Item", "TrustWalkerList D2", "Trust-CF-RW")
_WALK_CURVES = ("CF-User", "TrustWalkerList D2", "TrustWalkerList D2-pure", "TrustWalkerList D3")
_COMBINED_CURVES = (
    "CF-User",
    "Trust-CF (k1=k2)",
    "Trust-CF (k1=70)",
    "Trust-CF Weighted",
    "Trust-CF-RW",
)
_UNWEIGHTED_CURVES = ("CF-User", "CF-User-0", "Trust-CF-RW", "Trust-CF-RW-0")
_FIGURES = (
    ("all", "the best methods", _BEST_CURVES),
    ("all", "random walks", _WALK_CURVES),
    ("all", "combined methods", _COMBINED_CURVES),
    ("cold", "the best methods", _BEST_CURVES),
    ("cold", "random walks", _WALK_CURVES),
    ("cold", "combined methods", _COMBINED_CURVES),
    ("all", "weighted and plain methods", _UNWEIGHTED_CURVES),
)
# (neighbourhood size, recall in percent). The paper gives CF-Item's best without its size.
_PUBLISHED_RECALL = {
    "all": {"CF-User": (70, 16.66), "Trust-CF-RW": (20, 19.26)},
    "cold": {"CF-User": (70, 8.38), "Trust-CF-RW": (20, 12.65)},
}
_PUBLISHED_BEST_CF_ITEM = 10.26

_THRESHOLDS = tuple(tenths / 10 for tenths in range(10))
_PUBLISHED_CITEM = {"mae": (0.2, 0.71), "coverage": (0.2, 85.0)}


def reproduce_jamali_ester(
    graph: Graph, config: EvaluationConfig, options: Mapping[str, Any], runner: Runner
) -> Evaluation:
    """Run the top-N experiments. Cold users have few pairs, so theirs are sampled separately."""
    if not graph.n_trusts:
        raise InputError("Jamali and Ester's experiments need trust links. Pass --trust.")
    curves, metric = _build_ranking_curves(options), "recall@100"
    full_split = build_split(graph, None, "recommend", EvaluationConfig("leave-one-out"))
    results: VariantScores = {
        variant: {} for curve in curves.values() for variant in curve.values()
    }
    for group, split in (
        ("all", full_split),
        ("cold", full_split.select_pairs(full_split.cold[full_split.users])),
    ):
        split = split.sample_cases(config.sample, config.seed)
        if not len(split.users):
            raise InputError("Jamali and Ester's experiments need users with under 5 ratings.")
        for variant, scores in evaluate_variants(
            runner, split, list(results), [100], f"Testing {group}"
        ).items():
            results[variant][group] = {metric: scores[group][metric]}

    evaluation = _build_evaluation(
        "Jamali and Ester 2009", "Epinions", graph, config, options, results
    )
    comparisons = [
        (f"{label}, size {size}", group, f"{recall:.2f}", curves[label][size])
        for group, points in _PUBLISHED_RECALL.items()
        for label, (size, recall) in points.items()
    ]
    cf_item = max(
        curves["CF-Item"].values(), key=lambda variant: results[variant]["all"][metric][0] or 0
    )
    comparisons.append(("CF-Item, best size", "all", f"{_PUBLISHED_BEST_CF_ITEM:.2f}", cf_item))
    comparisons += [("popular", group, "-", curves["popular"][70]) for group in _PUBLISHED_RECALL]
    evaluation.sections.append(
        Section(
            "Recall of the top 100 in percent, beside the paper's",
            ("method", "users", "paper", "here"),
            [
                (*row, format_estimate(metric, results[variant][row[1]][metric]))
                for *row, variant in comparisons
            ],
        )
    )
    for figure_number, (group, subject, labels) in enumerate(_FIGURES, 1):
        plotted = {label: curves[label] for label in (*labels, "popular")}
        chart = Chart(
            f"figure-{figure_number}",
            f"Figure {figure_number}: recall % of {subject}, {group} users",
            "recall %, top 100",
            {},
            "neighbourhood size",
            _PUBLISHED_RECALL[group] if labels == _BEST_CURVES else {},
        )
        evaluation.sections.append(_build_curve_section(chart, plotted, results, group, metric))
    return evaluation


def reproduce_odonovan_smyth(
    graph: Graph, config: EvaluationConfig, options: Mapping[str, Any], runner: Runner
) -> Evaluation:
    curves = {
        label: {
            threshold: _build_variant("predict", label.lower(), {**options, "threshold": threshold})
            for threshold in _THRESHOLDS
        }
        for label in ("Resnick", "WItem", "FItem", "CItem", "popular")
    }
    variants = list(
        dict.fromkeys(variant for curve in curves.values() for variant in curve.values())
    )
    results = evaluate_variants(
        runner, build_split(graph, None, "predict", config), variants, config.cutoffs
    )

    def format_result(label: str, threshold: float, metric: str) -> str:
        return format_estimate(metric, results[curves[label][threshold]]["all"][metric])

    evaluation = _build_evaluation(
        "O'Donovan and Smyth 2005", "MovieLens", graph, config, options, results
    )
    evaluation.sections.append(
        Section(
            "Error and coverage, beside the paper's",
            ("method", "paper's error", "MAE here", "paper's coverage %", "coverage % here"),
            [
                (
                    name,
                    error,
                    format_result(label, threshold, "mae"),
                    coverage,
                    format_result(label, threshold, "coverage"),
                )
                for name, label, threshold, error, coverage in (
                    ("Resnick", "Resnick", 0.0, "22% above 0.71", "-"),
                    ("CItem at 0.2", "CItem", 0.2, "0.71", "85"),
                    ("CItem at 0.9", "CItem", 0.9, "up to 57% below Resnick", "under 10"),
                )
            ],
        )
    )
    for figure_number, (metric, point) in enumerate(_PUBLISHED_CITEM.items(), 1):
        title = f"Figure {figure_number}: {get_metric_label(metric)} by trust threshold"
        chart = Chart(
            f"figure-{figure_number}",
            title,
            get_metric_label(metric),
            {},
            "trust threshold",
            {"CItem": point},
        )
        evaluation.sections.append(_build_curve_section(chart, curves, results, "all", metric))
    return evaluation


def _build_ranking_curves(options: Mapping[str, Any]) -> Curves:
    def build_curve(
        name: str, *size_options: str, **fixed_options: Any
    ) -> dict[float, AlgorithmVariant]:
        return {
            size: _build_variant(
                "recommend", name, {**options, **fixed_options, **dict.fromkeys(size_options, size)}
            )
            for size in _NEIGHBORHOOD_SIZES
        }

    return {
        "CF-User": build_curve("cf-user", "similar"),
        "CF-Item": build_curve("cf-item", "similar"),
        "TrustWalkerList D2": build_curve("trustwalker-list", depth=2),
        "TrustWalkerList D2-pure": build_curve("trustwalker-list-pure", depth=2),
        "TrustWalkerList D3": build_curve("trustwalker-list", depth=3),
        "Trust-CF (k1=k2)": build_curve("trust-cf", "similar", "trusted"),
        "Trust-CF (k1=70)": build_curve("trust-cf", "trusted", similar=70),
        "Trust-CF Weighted": build_curve("trust-cf-weighted", "trusted", similar=70),
        "Trust-CF-RW": build_curve("trust-cf-rw", "trusted", similar=70),
        "CF-User-0": build_curve("cf-user", "similar", unweighted=True),
        "Trust-CF-RW-0": build_curve("trust-cf-rw", "trusted", similar=70, unweighted=True),
        "popular": build_curve("popular"),
    }


def _build_variant(task: Task, name: str, options: Mapping[str, Any]) -> AlgorithmVariant:
    base_variant = AlgorithmVariant(task, METHODS[task][name])
    return base_variant.with_options(
        {key: value for key, value in options.items() if base_variant.accepts_option(key)}
    )


def _build_evaluation(
    title: str,
    dataset_name: str,
    graph: Graph,
    config: EvaluationConfig,
    options: Mapping[str, Any],
    results: VariantScores,
) -> Evaluation:
    setup, note = (
        {**describe_setup(graph, config), **options},
        f"The paper's figures are from {dataset_name}.",
    )
    return Evaluation(title, setup, list(build_rows(results)), [note])


def _build_curve_section(
    chart: Chart, curves: Curves, results: VariantScores, group: str, metric: str
) -> Section:
    """Return a table with a row per x value of `curves`, and `chart` with those series."""
    estimates = {
        label: {x: results[variant][group][metric] for x, variant in curve.items()}
        for label, curve in curves.items()
    }
    series = {
        label: {x: scale_for_display(metric, point) for x, point in curve.items()}
        for label, curve in estimates.items()
    }
    baselines = [label for label, curve in curves.items() if next(iter(curve.values())).is_baseline]
    positions: Sequence[float] = list(next(iter(curves.values())))
    return Section(
        chart.title,
        (chart.x_label or "", *curves),
        [
            (f"{x:g}", *(format_estimate(metric, curve[x]) for curve in estimates.values()))
            for x in positions
        ],
        [chart._replace(series=series, baselines=baselines)],
    )
