"""The benchmark data sets."""

import os
from dataclasses import dataclass
from pathlib import Path

lazy import pandas as pd

import graphrec
from graphrec.runtime.atomic import open_atomic
from graphrec.runtime.paths import get_cache_directory
lazy from graphrec.datasets.synthetic import TEN_TIMES_EPINIONS, generate_community

CACHE_DIRECTORY = get_cache_directory() / "benchmarks"
_DATA_DIRECTORY = Path(os.environ.get("GRAPHREC_DATA", Path(__file__).parents[2] / "shared/data"))


@dataclass(frozen=True)
class BenchmarkDataset:
    name: str
    ratings: Path
    trust: Path | None = None
    items: Path | None = None

    @property
    def files(self) -> dict[str, Path]:
        """The keyword arguments of `from_files` and `Database.load`."""
        paths = {"ratings": self.ratings, "trust": self.trust, "items": self.items}
        return {name: path for name, path in paths.items() if path}

    @property
    def cli_arguments(self) -> list[str]:
        """`files` as command-line options."""
        return [text for name, path in self.files.items() for text in (f"--{name}", str(path))]

    def load_graph(self) -> graphrec.Graph:
        return graphrec.from_files(**self.files).graph


def _define_public_dataset(name: str, directory: str, *file_names: str) -> BenchmarkDataset:
    return BenchmarkDataset(name, *(_DATA_DIRECTORY / directory / file for file in file_names))


FILMTRUST = _define_public_dataset("FilmTrust", "filmtrust", "ratings.txt", "trust.txt")
MOVIELENS = _define_public_dataset("MovieLens", "movielens-100k", "u.data")
CIAO = _define_public_dataset("Ciao", "ciao", "ratings.csv.gz", "trust.csv.gz", "items.csv.gz")
EPINIONS = _define_public_dataset(
    "Epinions", "epinions", "ratings_data.txt.bz2", "trust_data.txt.bz2"
)
LASTFM = BenchmarkDataset(
    "Last.fm",
    _DATA_DIRECTORY / "lastfm" / "user_artists.dat.gz",
    _DATA_DIRECTORY / "lastfm" / "user_friends.dat.gz",
    CACHE_DIRECTORY / "lastfm-items.csv",
)
# Signed trust links and no ratings, so only the section that parses this file can use it.
BITCOIN_OTC = _define_public_dataset("Bitcoin-OTC", "bitcoin-otc", "soc-sign-bitcoinotc.csv.gz")
TENFOLD = BenchmarkDataset(
    "Tenfold", CACHE_DIRECTORY / "ratings.csv", CACHE_DIRECTORY / "trust.csv"
)


def generate_missing_files(dataset: BenchmarkDataset) -> None:
    """Write the generated files of `dataset` to the cache directory, unless they exist."""
    if all(path.exists() for path in dataset.files.values()):
        return
    if dataset == TENFOLD:
        community = generate_community(TEN_TIMES_EPINIONS)
        _write_csv(community.ratings, dataset.ratings)
        _write_csv(community.trust, dataset.trust)
    elif dataset == LASTFM:
        _write_csv(_build_lastfm_items(), dataset.items)


def _build_lastfm_items() -> pd.DataFrame:
    """Return a row per artist and distinct tag. Who applied a tag, and how often, is dropped."""

    def read_table(name: str, encoding: str = "utf-8") -> pd.DataFrame:
        path = LASTFM.ratings.with_name(f"{name}.dat.gz")
        return pd.read_table(path, encoding=encoding, quoting=3, keep_default_na=False)

    tags = read_table("user_taggedartists").merge(read_table("tags", "latin-1"))
    items = read_table("artists").merge(tags, "left", left_on="id", right_on="artistID")
    columns = {"id": "item", "name": "title", "tagValue": "category"}
    return items[list(columns)].rename(columns=columns).drop_duplicates()


def _write_csv(frame: pd.DataFrame, path: Path) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    with open_atomic(path) as stream:
        frame.to_csv(stream, index=False)
