"""The result of an evaluation: one row per metric value, and the tables and charts to display."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np
lazy import pandas as pd

from graphrec.evaluation.case_metrics import CaseMetrics
from graphrec.evaluation.metrics import Scores
from graphrec.evaluation.statistics import Estimate
from graphrec.evaluation.variants import AlgorithmVariant
from graphrec.graph.vocabulary import Vocabulary


class Row(NamedTuple):
    """One metric value. Shares are fractions, and `users` is all or cold.

    `stage` is test, validation or attack; or, with folds, fold-K or fold-K-validation.
    """

    task: str
    stage: str
    attack: str | None
    method: str
    options: str
    users: str
    metric: str
    value: float | None
    low: float | None
    high: float | None
    cases: int


class Difference(NamedTuple):
    """The mean over users of a method's metric minus the baseline's, with a paired t-test.

    `low` and `high` bound an uncorrected 95% interval. `p_adjusted` has Holm's correction.
    """

    task: str
    method: str
    options: str
    baseline: str
    users: str
    metric: str
    difference: float | None
    low: float | None
    high: float | None
    p_value: float | None
    p_adjusted: float | None
    user_count: int

    @property
    def estimate(self) -> Estimate:
        return Estimate(self.difference, self.low, self.high, self.user_count)


class Chart(NamedTuple):
    """A line chart, or a bar chart if `x_label` is None. Each series maps x to an estimate.

    `published` holds a paper's (x, y) by series, and `baselines` names the series to draw dashed.
    """

    name: str
    title: str
    y_label: str
    series: Mapping[str, Mapping[Any, Estimate]]
    x_label: str | None = None
    published: Mapping[str, tuple[float, float]] = {}
    baselines: Sequence[str] = ()


class Section(NamedTuple):
    title: str
    headers: Sequence[str]
    cells: Sequence[Sequence[str]]
    charts: Sequence[Chart] = ()


@dataclass
class Evaluation:
    """The result of `evaluate` or `reproduce`.

    Attributes:
        setup: The configuration and the data sizes.
        notes: The caveats.
        verdict: Whether trust helps, in one line per task, or None if no method uses it.
        trust_effects: The differences behind `verdict`.
        differences: Those from the baseline, if one was named.
        cases: Each tested variant's values per case, and the vocabulary of their users.
    """

    title: str
    setup: dict[str, Any]
    rows: list[Row] = field(default_factory=list, repr=False)
    notes: list[str] = field(default_factory=list)
    sections: list[Section] = field(default_factory=list, repr=False)
    verdict: str | None = None
    trust_effects: list[Difference] = field(default_factory=list, repr=False)
    differences: list[Difference] = field(default_factory=list, repr=False)
    cases: list[tuple[AlgorithmVariant, CaseMetrics, Vocabulary]] = field(
        default_factory=list, repr=False, compare=False
    )

    def to_dict(self) -> dict[str, Any]:
        return {
            **self.setup,
            "results": [row._asdict() for row in self.rows],
            "notes": self.notes,
            "verdict": self.verdict,
            "trust_effects": [effect._asdict() for effect in self.trust_effects],
            "differences": [difference._asdict() for difference in self.differences],
        }

    def to_frame(self) -> pd.DataFrame:
        """Return `rows`. With a baseline, each test row also has the columns of its difference."""
        frame = pd.DataFrame(self.rows, columns=list(Row._fields))
        frame = frame.astype(dict.fromkeys(("value", "low", "high"), "float64"))
        if not self.differences:
            return frame
        numeric_columns = ("difference", "low", "high", "p_value", "p_adjusted")
        differences = (
            pd.DataFrame(self.differences)
            .astype({**dict.fromkeys(numeric_columns, "float64"), "user_count": "Int64"})
            .rename(columns={"low": "difference_low", "high": "difference_high"})
        )
        return frame.merge(differences.assign(stage="test"), how="left")

    def to_user_frame(self) -> pd.DataFrame:
        """Return a row per tested method and user, with each metric over that user's cases."""
        frames = []
        for variant, cases, vocabulary in self.cases:
            case_counts = np.bincount(cases.users)
            users = np.flatnonzero(case_counts).astype(np.int32)
            columns = {
                "task": variant.task,
                "method": variant.name,
                "options": variant.options,
                "user": vocabulary.take(users),
                "cases": case_counts[users],
                "cold_cases": np.bincount(cases.users, cases.is_cold)[users].astype(np.int64),
            }
            metrics = {metric: cases.average_by_user(metric)[users] for metric in cases.values}
            frames.append(pd.DataFrame(columns | metrics))
        return pd.concat(frames, ignore_index=True) if frames else pd.DataFrame()


def build_rows(
    results: Mapping[AlgorithmVariant, Scores], stage: str = "test", attack: str | None = None
) -> Iterator[Row]:
    for variant, scores in results.items():
        for group, metrics in scores.items():
            for metric, estimate in metrics.items():
                keys = variant.task, stage, attack, variant.name, variant.options, group, metric
                yield Row(*keys, *estimate.transform(lambda bound: round(bound, 9)))
