"""Comparing a trained network with the heuristic baseline on held-out users."""

import math
from collections.abc import Sequence

import numpy as np

from graphrec.methods.neural_ranker.context import UserContext
from graphrec.methods.neural_ranker.network import RankingNetwork
from graphrec.methods.neural_ranker.sampling import QueryStream, TrainingQuery
from graphrec.retrieval.config import RetrievalConfig
from graphrec.runtime.dtypes import Float64Array

_METRIC_NAMES = "recall@10", "recall@100", "ndcg@100"


def evaluate_queries(
    networks: Sequence[RankingNetwork], config: RetrievalConfig, queries: QueryStream
) -> list[list[tuple[float, ...]]]:
    """Return the metrics of each of `networks` for each of `queries`.

    Dislikes are not demoted, so that the metrics measure the networks alone.
    """
    return [[_evaluate_query(network, config, query) for network in networks] for query in queries]


def _evaluate_query(
    network: RankingNetwork, config: RetrievalConfig, query: TrainingQuery
) -> tuple[float, ...]:
    store = query.store
    with store.workspaces.borrow(store.graph_features.raters) as workspace:
        context = UserContext(store, workspace, network, config, query.user)
        items = context.candidates.items
        ranked = items[np.argsort(-context.compute_logits(items), kind="stable")[:100]]
    ranks, count = 1 + np.flatnonzero(np.isin(ranked, query.items)), len(query.items)
    ideal_gain = (1 / np.log2(2 + np.arange(min(count, 100)))).sum()
    gain = (1 / np.log2(1 + ranks)).sum()
    return np.count_nonzero(ranks <= 10) / count, len(ranks) / count, gain / ideal_gain


def is_significant_regression(metrics: Float64Array, max_z_score: float) -> bool:
    """Return whether nDCG is more than `max_z_score` standard errors below the baseline's.

    metrics: (query_count, 2, metric_count), of the trained network and then the baseline.
    """
    differences = metrics[:, 0, -1] - metrics[:, 1, -1]
    return bool(differences.mean() < -max_z_score * differences.std() / math.sqrt(len(metrics)))


def summarize_metrics(metrics: Float64Array, baseline_metrics: Float64Array) -> dict[str, float]:
    """Return what `graphrec fit` prints, from two arrays of shape (query_count, metric_count)."""
    summary = dict(zip(_METRIC_NAMES, metrics.mean(axis=0).tolist(), strict=True))
    return summary | {"ndcg@100 before learning": float(baseline_metrics[:, -1].mean())}
