"""Reading CSV files into a `Graph`, beside `pandas.read_csv` with text ids.

The data set is first rewritten as plain CSV with a header. Each reader runs in its own process,
after a small file has triggered its imports. Time is the median of five reads. Added memory is the
peak resident size during the first read, less the resident size before it.
"""

import os
import tempfile
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

import pandas as pd

from benchmarks.datasets import EPINIONS, BenchmarkDataset
from benchmarks.measure import Measurement, measure_seconds, read_peak_mb, run_isolated
from graphrec.graph import Graph
from graphrec.io import read_dataset

DATASETS = (EPINIONS,)
_ID_TYPES = dict.fromkeys(("user", "item", "truster", "trustee"), "str")


def run_benchmarks(dataset: BenchmarkDataset) -> Iterator[Measurement]:
    with tempfile.TemporaryDirectory() as directory:
        paths, warmup_paths = run_isolated(_write_csv_files, dataset, Path(directory)).value
        file_mb = sum(path.stat().st_size for path in paths) / 2**20
        (seconds, added_mb), (peer_seconds, peer_added_mb) = (
            run_isolated(_measure_reader, reader, paths, warmup_paths).value
            for reader in (_read_graph, _read_frames)
        )
    measurement = partial(Measurement, interface="Python", peer="pandas.read_csv")
    yield measurement(
        "Read CSV into a Graph", value=seconds, unit="s", peer_value=peer_seconds, target="0.67x"
    )
    yield measurement(
        "Added memory",
        value=added_mb / file_mb,
        unit="times the files' size",
        peer_value=peer_added_mb / file_mb,
        target="at most 4",
    )


def _write_csv_files(dataset: BenchmarkDataset, directory: Path) -> tuple[list[Path], list[Path]]:
    """Write the ratings and trust of `dataset`, and return their paths and those of their heads."""
    paths, warmup_paths = [], []
    for name, frame in zip(("ratings", "trust"), dataset.load_graph().to_frames(), strict=False):
        # Shuffled, since `to_frames` returns the rows in the order that reading must produce.
        rows = frame.iloc[:, :3].sample(frac=1, random_state=0)
        paths.append(directory / f"{name}.csv")
        warmup_paths.append(directory / f"{name}-head.csv")
        rows.to_csv(paths[-1], index=False, float_format="%g")
        rows.head(100).to_csv(warmup_paths[-1], index=False, float_format="%g")
    return paths, warmup_paths


def _read_graph(paths: list[Path]) -> object:
    return Graph.from_dataset(read_dataset(*paths))


def _read_frames(paths: list[Path]) -> object:
    return [pd.read_csv(path, dtype=_ID_TYPES) for path in paths]


def _measure_reader(
    read_files: Callable[[list[Path]], object], paths: list[Path], warmup_paths: list[Path]
) -> tuple[float, float]:
    """Return the seconds and the added megabytes of `read_files(paths)`."""
    read_files(warmup_paths)
    Path("/proc/self/clear_refs").write_text("5")  # Resets the peak to the resident size.
    baseline_mb = read_peak_mb(os.getpid())
    read_files(paths)
    added_mb = read_peak_mb(os.getpid()) - baseline_mb
    return measure_seconds(partial(read_files, paths), repeats=5), added_mb
