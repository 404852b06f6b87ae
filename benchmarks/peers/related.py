"""The peers for similar items and users to trust. Runs in the peer environment.

Each function returns, by configuration, the (queries, n) top nodes for `arrays["queries"]`.
Equal scores go by popularity, so a peer with no evidence falls back on the most popular nodes.
"""

from collections.abc import Iterator, Mapping, Sequence
from itertools import batched, product

import numpy as np
import scipy.sparse as sp

from benchmarks.peers.rankers import Interactions, build_binary_matrix, select_top_n, train_als

_BATCH_SIZE = 100
_SHRINKAGES = (0, 10, 100, 1_000, 10_000, 100_000)
_ALS_GRID = list(product((16, 64), (30, 100), (3, 10)))
_DAMPING_FACTORS = (0.3, 0.6, 0.85)
_PAGERANK_ITERATIONS = 12

type Arrays = Mapping[str, np.ndarray]
type NamedScores = Iterator[tuple[str, np.ndarray]]


def rank_similar_items(arrays: Arrays, n: int, names: Sequence[str] | None = None) -> Arrays:
    """Run cosine kNN, co-rating counts, and ALS `similar_items` as in `names` or else all."""
    interactions, queries = Interactions(arrays), arrays["queries"]
    popularity = interactions.binary.getnnz(axis=0)
    by_popularity = np.argsort(-popularity, kind="stable")
    is_liked = arrays["is_liked"]
    liked = build_binary_matrix(
        arrays["users"][is_liked], arrays["items"][is_liked], arrays["shape"]
    )
    lists: dict[str, list[np.ndarray]] = {}
    for label, matrix in (("all", interactions.binary), ("liked", liked)):
        norms = np.sqrt(matrix.getnnz(axis=0))
        for item, row in zip(queries, (matrix[:, queries].T @ matrix).tocsr(), strict=True):
            for shrinkage in _SHRINKAGES:
                scores = row.data / (norms[item] * norms[row.indices] + shrinkage)
                ranked = row.indices[np.lexsort((-popularity[row.indices], -scores))]
                name = f"Cosine kNN: {label} ratings, shrinkage {shrinkage}"
                lists.setdefault(name, []).append(_pad_list(ranked, by_popularity, item, n))
            ranked = row.indices[np.lexsort((-popularity[row.indices], -row.data))]
            name = f"Co-rating count: {label} ratings"
            lists.setdefault(name, []).append(_pad_list(ranked, by_popularity, item, n))
    for parameters in _ALS_GRID:
        name = f"ALS: {'/'.join(map(str, parameters))}"
        if names is None or name in names:
            model = train_als(interactions, *parameters)
            rated = np.flatnonzero(popularity)
            neighbors, _ = model.similar_items(
                queries, n + 1, filter_items=np.flatnonzero(popularity == 0)
            )
            lists[name] = [
                _pad_list(row if item in rated else row[:0], by_popularity, item, n)
                for item, row in zip(queries, neighbors, strict=True)
            ]
    return {name: np.array(rows) for name, rows in lists.items()}


def _pad_list(ranked: np.ndarray, fallback: np.ndarray, query: int, n: int) -> np.ndarray:
    nodes = dict.fromkeys([*ranked[: n + 1], *fallback[: n + 1]])
    return np.array([node for node in nodes if node != query][:n])


def rank_users(arrays: Arrays, n: int, names: Sequence[str] | None = None) -> Arrays:
    """Run PageRank, Adamic-Adar and resource allocation, on directed and on symmetric links.

    None lists the user, a trustee or a pair in `arrays["blocks"]`. Each also has a configuration
    that omits the user's followers, who are never the answer if both directions are withheld.
    """
    trust = Interactions(arrays).trust
    blocks = build_binary_matrix(*arrays["blocks"], trust.shape)
    excluded = trust + blocks + blocks.T + sp.identity(trust.shape[0], format="csr")
    by_popularity = np.argsort(-trust.getnnz(axis=0), kind="stable")
    masks = {
        "": excluded[:, by_popularity],
        ", no followers": (excluded + trust.T)[:, by_popularity],
    }
    lists: dict[str, list[np.ndarray]] = {}
    for label, links in (("directed", trust), ("symmetric", trust.maximum(trust.T))):
        if names is not None and not any(label in name for name in names):
            continue
        for users in map(list, batched(arrays["queries"], _BATCH_SIZE, strict=False)):
            for method, scores in _score_users(links, users):
                scores = scores[:, by_popularity]
                for suffix, mask in masks.items():
                    scores[mask[users].nonzero()] = -np.inf
                    rows = lists.setdefault(f"{method}{label}{suffix}", [])
                    rows += [by_popularity[select_top_n(row, n)] for row in scores]
    return {name: np.array(rows) for name, rows in lists.items()}


def _score_users(links: sp.csr_matrix, users: list[int]) -> NamedScores:
    degrees = np.maximum(links.getnnz(axis=1), 1).astype(np.float32)
    transitions = sp.diags(1 / degrees) @ links
    yield "Adamic-Adar: ", (links[users] @ sp.diags(1 / np.log(degrees + 1)) @ links).toarray()
    yield "Resource allocation: ", (links[users] @ transitions).toarray()
    transposed, walk = transitions.T.tocsr(), transitions[users].T.toarray(order="C")
    ranks = {damping: walk.copy() for damping in _DAMPING_FACTORS}
    for step in range(1, _PAGERANK_ITERATIONS):
        walk = transposed @ walk
        for damping, rank in ranks.items():
            rank += damping**step * walk
    for damping, rank in ranks.items():
        yield f"PageRank: damping {damping}, ", np.ascontiguousarray(rank.T)
