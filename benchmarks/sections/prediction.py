"""Rating prediction beside Surprise, on one seeded random 80/20 split of the ratings.

Each side starts from the same DataFrames, fits, and predicts every test pair, in a process that has
already compiled or imported what it needs. Surprise's best model is the one of its grid with the
lowest RMSE on a tenth of the training ratings; `python -m benchmarks.sections.prediction` repeats
that search. Tenfold is tested on 100,000 pairs. One pair is a median over about 100 test pairs.
"""

import os
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd

import graphrec
from benchmarks.datasets import EPINIONS, FILMTRUST, MOVIELENS, TENFOLD, BenchmarkDataset
from benchmarks.measure import (
    GRAPHREC_EXECUTABLE,
    Measurement,
    measure_latencies_ms,
    measure_seconds,
    run_isolated,
    time_command,
)
from benchmarks.peers.environment import run_peer
from graphrec.methods.trust.reputation import count_reputation
from graphrec.runtime.paths import get_home_directory

DATASETS = (FILMTRUST, MOVIELENS, EPINIONS, TENFOLD)

_BEST_SURPRISE_MODELS = {
    FILMTRUST: "SVD factors=400 epochs=50 lr=0.01 reg=0.1",
    MOVIELENS: "SVD factors=150 epochs=50 lr=0.01 reg=0.1",
    EPINIONS: "BaselineOnly reg_u=10 reg_i=2",
}
_LATENCY_METHODS = (
    "auto",
    "citem",
    "tidaltrust",
    "moletrust",
    "trustwalker",
    "error-cf",
    "belief-cf",
)
_TENFOLD_TEST_SIZE = 100_000


def _load_split(dataset: BenchmarkDataset) -> list[pd.DataFrame]:
    """Return the training ratings, test ratings and trust, cached for other processes."""
    paths = [
        get_home_directory() / f"{dataset.name}-{part}.parquet"
        for part in ("train", "test", "trust")
    ]
    if not paths[-1].exists():
        ratings, trust, _ = dataset.load_graph().to_frames()
        is_test = np.random.default_rng(0).random(len(ratings)) < 0.2
        test = ratings[is_test]
        if dataset == TENFOLD:
            test = test.sample(_TENFOLD_TEST_SIZE, random_state=0)
        for path, frame in zip(paths, (ratings[~is_test], test, trust), strict=True):
            frame.to_parquet(path, index=False)
    return list(map(pd.read_parquet, paths))


def _compute_rmse(predicted: np.ndarray, test: pd.DataFrame) -> float:
    return float(np.sqrt(np.nanmean((predicted - test["rating"].to_numpy()) ** 2)))


def _measure_graphrec(dataset: BenchmarkDataset, method: str) -> tuple[float, float]:
    train, test, trust = _load_split(dataset)

    def predict(train: pd.DataFrame, trust: pd.DataFrame | None) -> np.ndarray:
        recommender = graphrec.Recommender(graphrec.Graph.from_frames(train, trust))
        return recommender.predict_pairs(test, method)["prediction"].to_numpy()

    predict(train[:1000], None)
    start = time.perf_counter()
    predicted = predict(train, trust)
    return time.perf_counter() - start, _compute_rmse(predicted, test)


def _export_split(dataset: BenchmarkDataset) -> dict[str, np.ndarray]:
    frames = dict(zip(("train", "test"), _load_split(dataset)[:2], strict=True))
    return {
        f"{part}_{name}": np.array(frame[name].tolist())
        for part, frame in frames.items()
        for name in ("user", "item", "rating")
    }


def _measure_surprise(
    dataset: BenchmarkDataset, label: str | None
) -> tuple[tuple[float, float], float]:
    """Return ((seconds, RMSE), peak MB) of the model `label`, or of KNNWithMeans for None."""
    result, peak_mb = run_peer(
        "surprise_models:time_predictions", _export_split(dataset), label=label
    )
    return (result["seconds"], _compute_rmse(result["predicted"], _load_split(dataset)[1])), peak_mb


def _measure_in_memory(dataset: BenchmarkDataset) -> tuple[float, float, dict[str, float]]:
    """Return seconds for all item trust and for fitting `auto`, and ms per pair by method."""
    train, test, trust = _load_split(dataset)
    graph = graphrec.Graph.from_frames(train, trust)
    recommender = graphrec.Recommender(graph)
    pairs = [
        (user, item)
        for user, item in zip(test["user"], test["item"], strict=True)
        if user in graph.users and item in graph.items
    ]
    pairs = pairs[:: len(pairs) // 100]
    fit_seconds = measure_seconds(lambda: recommender.predict(*pairs[0]))
    latency_by_method = {
        method: np.median(
            measure_latencies_ms(lambda p, m=method: recommender.predict(*p, m), pairs)
        )
        for method in _LATENCY_METHODS
    }
    full_graph = dataset.load_graph()
    return measure_seconds(lambda: count_reputation(full_graph), 3), fit_seconds, latency_by_method


def _compare_with_surprise(dataset: BenchmarkDataset) -> Iterator[Measurement]:
    (seconds, rmse), peak_mb = run_isolated(_measure_graphrec, dataset, "auto")
    if dataset in _BEST_SURPRISE_MODELS:
        (peer_seconds, peer_rmse), peer_peak_mb = _measure_surprise(
            dataset, _BEST_SURPRISE_MODELS[dataset]
        )
        name = f"Surprise {_BEST_SURPRISE_MODELS[dataset]}"
        yield Measurement("auto, RMSE", "Python", rmse, "", None, name, peer_rmse, None, "1.02x")
        yield Measurement(
            "auto, fit and predict",
            "Python",
            seconds,
            "s",
            peak_mb,
            name,
            peer_seconds,
            peer_peak_mb,
            "1x",
        )
    else:
        yield Measurement("auto, fit and predict", "Python", seconds, "s", peak_mb)

    # Surprise's dense matrix of users cannot hold the larger sets.
    peer: tuple[str, float, float] | tuple[()] = ()
    if dataset in (FILMTRUST, MOVIELENS):
        (peer_seconds, _), peer_peak_mb = _measure_surprise(dataset, None)
        peer = "Surprise KNNWithMeans", peer_seconds, peer_peak_mb
    for method, target in (("resnick", "10x"), ("citem", "5x")):
        (seconds, _), peak_mb = run_isolated(_measure_graphrec, dataset, method)
        target = target if dataset == MOVIELENS else ""
        yield Measurement(
            f"{method}, fit and predict", "Python", seconds, "s", peak_mb, *peer, target=target
        )


def run_benchmarks(dataset: BenchmarkDataset) -> Iterator[Measurement]:
    test = _load_split(dataset)[1]
    yield from _compare_with_surprise(dataset)
    (reputation_seconds, fit_seconds, latency_by_method), peak_mb = run_isolated(
        _measure_in_memory, dataset
    )
    growth_target = "at most 12 times Epinions" if dataset == TENFOLD else ""
    target = "under 1 s" if dataset == EPINIONS else growth_target
    yield Measurement("all item trust", "Python", reputation_seconds, "s", target=target)
    yield Measurement("auto, fit", "Python", fit_seconds, "s", peak_mb)
    for method, latency_ms in latency_by_method.items():
        target = growth_target if method == "trustwalker" else ""
        yield Measurement(
            f"{method}, one pair in memory", "Python", latency_ms, "ms", target=target
        )
    with tempfile.TemporaryDirectory() as directory:
        pairs, output_path = Path(directory, "pairs.csv"), Path(directory, "out.csv")
        test[["user", "item"]].to_csv(pairs, index=False)
        for label, arguments in (
            (
                "predict --pairs, from files, with the fit",
                ("predict", "--pairs", pairs, "--out", output_path),
            ),
            ("reputation, from files", ("reputation",)),
        ):
            seconds, peak_mb = time_command(GRAPHREC_EXECUTABLE, *arguments, *dataset.cli_arguments)
            yield Measurement(label, "CLI", seconds, "s", peak_mb)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as home:
        os.environ["GRAPHREC_HOME"] = home
        for dataset in _BEST_SURPRISE_MODELS:
            result = run_peer("surprise_models:select_model", _export_split(dataset))
            print(f"{dataset.name}: {result.value['label']}")
