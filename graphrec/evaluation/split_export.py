"""A split as tables of ids, for models from outside graphrec."""

from collections.abc import Iterable
from contextlib import ExitStack
from pathlib import Path

import pyarrow as pa

from graphrec.errors import InputError
from graphrec.evaluation.config import SPLIT_FILE_NAMES
from graphrec.evaluation.splits import Pairs, Split, list_pairs
from graphrec.graph import Graph
from graphrec.graph.vocabulary import Vocabulary
from graphrec.io.export import create_directory
from graphrec.io.writers import open_output, write_csv
from graphrec.runtime.dtypes import IndexArray

_RATINGS_HEADER = b"user,item,rating"


def build_training_tables(graph: Graph) -> tuple[pa.Table, pa.Table]:
    """Return the ratings of `graph`, with a `time` column if it has times, and its trust links."""
    ratings, trusts = _build_ratings_table(graph, list_pairs(graph)), graph.trusts
    if graph.times is not None:
        ratings = ratings.append_column("time", pa.array(graph.times))
    trust = {
        "truster": _take_ids(graph.users, trusts.get_entry_rows()),
        "trustee": _take_ids(graph.users, trusts.indices),
        "weight": trusts.values,
    }
    return ratings, pa.table(trust)


def list_split_directories(directory: Path, fold_count: int | None) -> list[Path]:
    """Return `directory` or a subdirectory per fold. Refuse one where other data would be lost."""
    directories = [directory]
    if fold_count:
        directories = [directory / f"fold-{number}" for number in range(1, fold_count + 1)]
    for split_directory in directories:
        paths = [split_directory / name for name in SPLIT_FILE_NAMES]
        existing_path = next((path for path in paths if path.exists()), None)
        if existing_path and not all(map(_has_ratings_header, paths[:2])):
            raise InputError(
                f"{existing_path} exists, and is not part of an exported split. "
                "Name another directory."
            )
    return directories


def write_splits(splits: Iterable[Split], directories: Iterable[Path]) -> list[Path]:
    """Write each of `splits` to its entry of `directories`, replacing no file before the last."""
    paths = []
    with ExitStack() as stack:
        for split, directory in zip(splits, directories, strict=True):
            create_directory(directory)
            train, trust = build_training_tables(split.train)
            tables = train, _build_ratings_table(split.train, split.test), trust
            for name, table in zip(SPLIT_FILE_NAMES, tables, strict=True):
                paths.append(directory / name)
                stream = stack.enter_context(open_output(paths[-1]))
                write_csv(stream, [table], table.schema)
                stream.flush()
    return paths


def _build_ratings_table(graph: Graph, pairs: Pairs) -> pa.Table:
    users, items = _take_ids(graph.users, pairs.users), _take_ids(graph.items, pairs.items)
    return pa.table({"user": users, "item": items, "rating": pairs.ratings})


def _take_ids(vocabulary: Vocabulary, indices: IndexArray) -> pa.Array:
    return pa.array(vocabulary.ids, pa.large_string()).take(indices)


def _has_ratings_header(path: Path) -> bool:
    if not path.is_file():
        return False
    with path.open("rb") as stream:
        return stream.read(len(_RATINGS_HEADER)) == _RATINGS_HEADER
