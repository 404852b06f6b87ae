import re
from dataclasses import replace

import numpy as np

from graphrec.evaluation.splits import list_pairs
from graphrec.graph.csr import freeze_csr, transpose_csr
from graphrec.io.deduplication import encode_pairs
from tests.subprocesses import PROJECT_ROOT


def get_ratings_by_id(graph, pairs=None):
    """Return {(user id, item id): rating} of the pairs, or of the whole graph."""
    users, items, ratings = pairs or list_pairs(graph)
    ids = zip(graph.users.take(users), graph.items.take(items), strict=True)
    return dict(zip(ids, ratings.tolist(), strict=True))


def perturb_ratings(graph, pairs):
    """Return `graph` with each of these ratings replaced by a different value from 1 to 5."""
    all_pairs = list_pairs(graph)
    is_perturbed = np.isin(encode_pairs(*all_pairs[:2]), encode_pairs(*pairs[:2]))
    values = np.where(is_perturbed, (all_pairs.ratings + 1) % 5 + 1, all_pairs.ratings)
    ratings = freeze_csr(graph.ratings.get_indptr(), all_pairs.items, values)
    return replace(graph, ratings=ratings, raters=transpose_csr(ratings, len(graph.items)))


def add_times(graph):
    return replace(
        graph, times=np.random.default_rng(0).permutation(graph.n_ratings) // 3 * 43_200.0
    )


def write_graph_files(graph, directory):
    """Write `graph` as CSV files, and return the command-line options that read them."""
    ratings, trust, _ = graph.to_frames()
    ratings.to_csv(directory / "ratings.csv", index=False)
    trust.to_csv(directory / "trust.csv", index=False)
    return "--ratings", directory / "ratings.csv", "--trust", directory / "trust.csv"


def get_result_row(evaluation, method, metric, **filters):
    filters = {"method": method, "metric": metric, "users": "all", "stage": "test", **filters}
    (row,) = (row for row in evaluation.rows if filters.items() <= row._asdict().items())
    return row


def read_documented_example(marker):
    """Return the one Python example in docs/evaluating.md that contains `marker`."""
    page = (PROJECT_ROOT / "docs" / "evaluating.md").read_text(encoding="utf-8")
    (example,) = (code for code in re.findall(r"```python\n(.*?)```", page, re.S) if marker in code)
    return example
