"""Top-N lists from a graph in memory, and whole commands on files.

A rate is of the top 100 on all cores. Ours includes writing Parquet, and is over every user for
`auto` and `trust-cf-rw`, and every fifth for the others. A peer's is over a random sample and
leaves its lists in memory. One user is the top 10 with reasons, over 300 random users. A command
includes starting, reading the files and writing CSV. Item kNN is timed from the graph to the top
100 of every user, with 70 neighbours an item on both sides.
"""

import tempfile
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np

import graphrec
from benchmarks.datasets import EPINIONS, FILMTRUST, TENFOLD, BenchmarkDataset
from benchmarks.measure import (
    GRAPHREC_EXECUTABLE,
    Measurement,
    measure_latencies_ms,
    measure_seconds,
    run_isolated,
    time_command,
)
from benchmarks.peers.environment import export_graph, run_peer
from benchmarks.peers.factor_models import PEERS
from graphrec.methods.registry import RANKERS
from graphrec.methods.settings import MethodSettings

DATASETS = (FILMTRUST, EPINIONS, TENFOLD)
_LATENCY_SAMPLE_SIZE = 300
_OTHER_METHODS_USER_STEP = 5
_MAIN_PEER = next(iter(PEERS))
_TARGETS = {"auto": "2x", "trust-cf-rw": "5x, 1 GB"}


def run_benchmarks(dataset: BenchmarkDataset) -> Iterator[Measurement]:
    def get_target(text: str) -> str:
        return text if dataset == EPINIONS else ""

    yield from _compare_item_knn(dataset)
    if dataset == FILMTRUST:
        run_isolated(_compile_kernels, dataset)
        yield Measurement("`--help`", "CLI", *_time_graphrec("--help", repeats=5), target="0.3 s")
    yield Measurement(
        "`fit`",
        "CLI",
        *_time_graphrec("fit", *dataset.cli_arguments),
        target=get_target("60 s, 2 GB"),
    )

    peers = {name: _measure_peer(dataset, name) for name in PEERS}
    (peer_rate, peer_latency), peer_peak = peers[_MAIN_PEER]
    for method in _TARGETS:
        (rate, latency, explain_latency), peak_mb = run_isolated(_measure_graphrec, dataset, method)
        batch = partial(Measurement, f"Batch, {method}", "Python", rate, "users/s", peak_mb)
        yield batch(_MAIN_PEER, peer_rate, peer_peak, get_target(_TARGETS[method]))
        if method == "auto":
            for name, ((other_rate, _), other_peak) in list(peers.items())[1:]:
                yield batch(name, other_rate, other_peak)
            yield Measurement("Explain, auto, median", "Python", explain_latency, "ms")
        latency_fields = f"One user, {method}, median", "Python", latency, "ms", None
        yield Measurement(
            *latency_fields,
            _MAIN_PEER,
            peer_latency,
            target=get_target("1 ms" * (method == "auto")),
        )

    with tempfile.TemporaryDirectory() as directory:
        arguments = "batch", *dataset.cli_arguments, "--out", Path(directory) / "lists.csv"
        yield Measurement(
            "`batch`", "CLI", *_time_graphrec(*arguments), target="4 GB" * (dataset == TENFOLD)
        )
    if dataset == EPINIONS:
        for method, rate in run_isolated(_measure_other_methods, dataset).value.items():
            yield Measurement(
                f"Batch, {method}", "Python", rate, "users/s", None, _MAIN_PEER, peer_rate
            )


def _compare_item_knn(dataset: BenchmarkDataset) -> Iterator[Measurement]:
    seconds, peak_mb = run_isolated(_time_item_knn, dataset)
    row = partial(Measurement, "item-cosine, fit and batch", "Python", seconds, "s", peak_mb)
    if dataset == TENFOLD:
        yield row()
        return
    arrays = export_graph(dataset.load_graph())
    timings, peer_peak_mb = run_peer(
        "item_knn:time_fit_and_lists", arrays, neighbor_count=MethodSettings.similar
    )
    yield row("implicit CosineRecommender", timings["seconds"], peer_peak_mb, "2x")


def _time_item_knn(dataset: BenchmarkDataset) -> float:
    graph = dataset.load_graph()
    with tempfile.TemporaryDirectory() as directory:

        def run_batch(users: str | None = None) -> None:
            path = Path(directory) / "lists.parquet"
            graphrec.Recommender(graph).batch(path, 100, "item-cosine", users=users)

        run_batch(graph.users[0])
        return measure_seconds(run_batch)


def _time_graphrec(*arguments: object, repeats: int = 1) -> tuple[float, str, float]:
    seconds, peak_mb = time_command(GRAPHREC_EXECUTABLE, *arguments, repeats=repeats)
    return seconds, "s", peak_mb


def _sample_users(graph: graphrec.Graph, count: int) -> np.ndarray:
    """Sample `count` users that have ratings, since the peers cannot serve others."""
    return np.random.default_rng(0).permutation(np.flatnonzero(graph.ratings.get_row_lengths()))[
        :count
    ]


def _compile_kernels(dataset: BenchmarkDataset) -> None:
    recommender = graphrec.from_files(**dataset.files)
    recommender.fit()
    for method in RANKERS:
        recommender.recommend(1, method=method)


def _measure_peer(dataset: BenchmarkDataset, name: str) -> tuple[tuple[float, float], float]:
    """Return ((users per second, median latency in ms), peak MB) of the peer `name`."""
    graph = dataset.load_graph()
    users = _sample_users(graph, 1_000 if dataset == TENFOLD else 5_000)
    arrays = export_graph(graph) | {"sample_users": users}
    timings, peak_mb = run_peer("factor_models:time_recommendations", arrays, name=name)
    return (timings["users_per_second"], timings["latency_ms"]), peak_mb


def _measure_graphrec(dataset: BenchmarkDataset, method: str) -> tuple[float, float, float]:
    recommender = graphrec.from_files(**dataset.files)
    users = recommender.graph.users.take(_sample_users(recommender.graph, 2 * _LATENCY_SAMPLE_SIZE))
    recommend = partial(recommender.recommend, method=method)
    top_pairs = [
        (result.user, result.items[0].item) for result in map(recommend, users[::2]) if result
    ]
    latency = np.median(measure_latencies_ms(recommend, users[1::2]))
    explain_latency = np.median(
        measure_latencies_ms(lambda pair: recommender.explain(*pair, method), top_pairs)
    )
    return _measure_batch_rate(recommender, method), latency, explain_latency


def _measure_other_methods(dataset: BenchmarkDataset) -> dict[str, float]:
    recommender = graphrec.from_files(**dataset.files)
    users = recommender.graph.users.ids[::_OTHER_METHODS_USER_STEP]
    return {
        method: _measure_batch_rate(recommender, method, users)
        for method in RANKERS
        if method not in (*_TARGETS, "item-cosine")
    }


def _measure_batch_rate(
    recommender: graphrec.Recommender, method: str, users: list[str] | None = None
) -> float:
    with tempfile.TemporaryDirectory() as directory:
        batch = partial(recommender.batch, Path(directory) / "lists.parquet", 100, method)
        batch(users=recommender.graph.users[0])
        return len(users or recommender.graph.users) / measure_seconds(partial(batch, users=users))
