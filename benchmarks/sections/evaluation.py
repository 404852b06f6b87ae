"""Evaluating, as a whole command and as a call on a graph that is already in memory.

Each run scores the method, its no-trust ablation and `popular`, with every metric and interval and
the verdict on trust. One per user also tests the differences from `popular`.
Leave-one-out takes every top-rated pair, or a seeded sample of them on the tenfold graph. A short
run beforehand compiles the kernels. No peer can hide one rating at a time without refitting.
"""

from collections.abc import Iterator

import graphrec
from benchmarks.datasets import EPINIONS, FILMTRUST, TENFOLD, BenchmarkDataset
from benchmarks.measure import (
    GRAPHREC_EXECUTABLE,
    Measurement,
    measure_seconds,
    run_isolated,
    time_command,
)

DATASETS = (FILMTRUST, EPINIONS, TENFOLD)
_METHOD = "trust-cf-rw"
_SAMPLE = 20_000


def run_benchmarks(dataset: BenchmarkDataset) -> Iterator[Measurement]:
    sample = _SAMPLE if dataset == TENFOLD else None
    sample_label = f"{_SAMPLE:,}" if sample else "all"
    seconds, peak_mb = run_isolated(_time_one_per_user, dataset, sample)
    yield Measurement(
        f"One per user, {_METHOD}, {sample_label} users", "Python", seconds, "s", peak_mb
    )

    arguments = ["--method", _METHOD, "--protocol", "leave-one-out", "-n", 100]
    arguments += ["--sample", sample] if sample else []
    seconds, peak_mb = time_command(
        GRAPHREC_EXECUTABLE, "evaluate", *dataset.cli_arguments, *arguments
    )
    target = "120 s, 1 GB" if dataset == EPINIONS else ""
    yield Measurement(
        f"Leave-one-out, {_METHOD}, {sample_label} pairs",
        "CLI",
        seconds,
        "s",
        peak_mb,
        target=target,
    )


def _time_one_per_user(dataset: BenchmarkDataset, sample: int | None) -> float:
    recommender = graphrec.from_files(**dataset.files)
    recommender.evaluate(_METHOD, sample=1)
    return measure_seconds(
        lambda: recommender.evaluate(_METHOD, n=100, sample=sample, baseline="popular")
    )
