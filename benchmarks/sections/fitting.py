"""Fitting `auto` and listing the top 100 for every user, against implicit's ALS doing the same.

Both start from data in memory, with their code compiled, and use every core. ALS has its default
number of iterations, and the factor count of the accuracy benchmark for sparse or dense data.
"""

from collections.abc import Iterator
from functools import partial

import graphrec
from benchmarks.datasets import CIAO, EPINIONS, FILMTRUST, LASTFM, BenchmarkDataset
from benchmarks.measure import Measurement, measure_seconds, run_isolated
from benchmarks.peers.environment import export_graph, run_peer
from graphrec.methods.registry import RANKERS

# The factor count of ALS, the target ratio, and the target of the fit alone.
_ROWS = {
    FILMTRUST: (64, "1x", "3 s, 500 MB"),
    LASTFM: (64, "1x", ""),
    CIAO: (256, "2x", ""),
    EPINIONS: (256, "2x", "1 GB"),
}
DATASETS = tuple(_ROWS)


def run_benchmarks(dataset: BenchmarkDataset) -> Iterator[Measurement]:
    factors, ratio_target, fit_target = _ROWS[dataset]
    # Compiles the kernels, so that the measured process only loads them.
    run_isolated(_time_auto, FILMTRUST)
    (fit_seconds, list_seconds), peak_mb = run_isolated(_time_auto, dataset)
    arrays = export_graph(dataset.load_graph())
    peer, peer_peak_mb = run_peer("factor_models:time_fit_and_lists", arrays, factors=factors)
    yield Measurement("Fit", "Python", fit_seconds, "s", peak_mb, target=fit_target)
    yield Measurement(
        "Fit and top 100 for all",
        "Python",
        fit_seconds + list_seconds,
        "s",
        peak_mb,
        f"implicit ALS, {factors} factors",
        peer["seconds"],
        peer_peak_mb,
        ratio_target,
    )


def _time_auto(dataset: BenchmarkDataset) -> tuple[float, float]:
    """Return the seconds to fit a model to `dataset`, and then to list for every user."""
    recommender = graphrec.Recommender(dataset.load_graph())
    fit_ranker = partial(recommender.models.fit, RANKERS["auto"], recommender.graph)
    return measure_seconds(fit_ranker), measure_seconds(partial(recommender.batch, n=100))
