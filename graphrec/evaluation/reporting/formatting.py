"""Text formatting of metrics and of an evaluation's setup."""

from collections.abc import Mapping
from typing import Any

from graphrec.evaluation.config import SIGNIFICANCE_LEVEL
from graphrec.evaluation.splits import MIN_WARM_RATING_COUNT
from graphrec.evaluation.statistics import Estimate

LEGEND = (
    f"± is the wider side of a 95% interval. Cold users have under {MIN_WARM_RATING_COUNT} ratings."
)
DIFFERENCE_LEGEND = (
    "Differences are means over users, with paired t-tests. p has Holm's correction within each "
    f"column, and * marks p < {SIGNIFICANCE_LEVEL}."
)

# Each metric's label and decimal places. A label that ends in % marks a proportion.
_METRIC_FORMATS = {
    "recall": ("recall %", 2),
    "precision": ("precision %", 2),
    "ndcg": ("nDCG %", 2),
    "mrr": ("MRR %", 2),
    "catalogue_coverage": ("catalogue coverage %", 2),
    "novelty": ("novelty, bits", 2),
    "diversity": ("category diversity %", 1),
    "mae": ("MAE", 3),
    "rmse": ("RMSE", 3),
    "coverage": ("coverage %", 1),
    "rmse_filled": ("RMSE, filled", 3),
    "prediction_shift": ("prediction shift", 3),
    "hit_rate": ("hit rate %", 2),
    "lists": ("lists entered", 1),
}


def format_setup(setup: Mapping[str, Any]) -> dict[str, str]:
    def format_value(value: Any) -> str:
        if isinstance(value, list):
            return " ".join(value)
        return f"{value:,}" if isinstance(value, int) else str(value)

    return {name.replace("_", " "): format_value(value) for name, value in setup.items()}


def get_metric_label(metric: str) -> str:
    return _METRIC_FORMATS[metric.partition("@")[0]][0]


def get_metric_title(metric: str) -> str:
    """Return `metric` for running text, such as nDCG@10."""
    name, at_sign, cutoff = metric.partition("@")
    label = "filled RMSE" if name == "rmse_filled" else get_metric_label(name).removesuffix(" %")
    return f"{label}{at_sign}{cutoff}"


def scale_for_display(metric: str, estimate: Estimate) -> Estimate:
    return estimate.scale(100 if get_metric_label(metric).endswith("%") else 1)


def format_estimate(metric: str, estimate: Estimate) -> str:
    value, low, high, _ = scale_for_display(metric, estimate)
    decimals = _METRIC_FORMATS[metric.partition("@")[0]][1]
    if value is None:
        return "-"
    if low is None or high is None:
        return f"{value:,.{decimals}f}"
    return f"{value:,.{decimals}f} ±{max(value - low, high - value):,.{decimals}f}"


def format_difference(metric: str, estimate: Estimate) -> str:
    """Return `format_estimate` with an explicit sign."""
    text = format_estimate(metric, estimate)
    return text if text.startswith("-") else f"+{text}"


def format_p_value(p_value: float) -> str:
    return "p < 0.001" if p_value < 0.001 else f"p = {p_value:.3f}"
