"""Top-N accuracy over the full catalog, with graphrec's default settings.

Each peer is tuned for each metric on a validation split (the same protocol, applied again to the
training data), then fitted to all training data. The peer shown is the best of those on the test.
In a replay the peers are refitted every day, and `auto` by its refit policy. "New items" holds out
every rating of a random fifth of the items, and ranks only those items.
"""

from collections.abc import Callable, Iterator
from functools import cache
from itertools import groupby
from typing import NamedTuple

import numpy as np

from benchmarks.datasets import CIAO, EPINIONS, FILMTRUST, LASTFM, MOVIELENS, BenchmarkDataset
from benchmarks.measure import Measurement, is_row_selected
from benchmarks.tuning import (
    CUTOFFS,
    PeerEvaluator,
    build_content_search_spaces,
    build_search_spaces,
)
from graphrec import Graph, Recommender
from graphrec.evaluation import metrics, splits
from graphrec.evaluation.accuracy import evaluate_variants
from graphrec.evaluation.runner import Runner
from graphrec.evaluation.variants import METHODS, AlgorithmVariant
from graphrec.methods.base import RankedLists

_MAX_VALIDATION_CASES = 8_000
_MAX_VALIDATION_DAYS = 200
_NEW_ITEM_SHARE = 0.2
# Ciao and MovieLens both rate out of 5.
_LIKED_RATING = 4


class RowSpec(NamedTuple):
    protocol: str
    metric: str
    target: str = ""
    group: str = "all"

    @property
    def name(self) -> str:
        return f"{self.protocol}, {self.metric}, {self.group} users"


_ROWS = {
    FILMTRUST: [RowSpec("One per user", "ndcg@10", "1x")],
    MOVIELENS: [
        RowSpec("One per user", "ndcg@10", "1x"),
        RowSpec("Replay", "ndcg@10", "1.1x; aim 1.25x"),
    ],
    LASTFM: [
        RowSpec("Random", "ndcg@20", "1.1x; aim 1.25x"),
        RowSpec("New items", "recall@100", "1.1x; aim 1.3x"),
    ],
    CIAO: [
        RowSpec("One per user", "recall@100", "1.1x"),
        RowSpec("One per user", "recall@10"),
        RowSpec("Random", "ndcg@20", "1.1x; aim 1.25x"),
        RowSpec("Replay", "recall@100", "1.3x; aim 1.6x"),
        RowSpec("Replay", "recall@10", "1.3x; aim 1.6x"),
    ],
    EPINIONS: [
        RowSpec("One per user", "recall@100", "1.34x; aim 1.5x"),
        RowSpec("One per user", "recall@10", "1.25x"),
        RowSpec("One per user", "recall@100", "1.35x", "cold"),
    ],
}
DATASETS = tuple(_ROWS)


def _split_replay(graph: Graph) -> splits.Split:
    split = splits.replay(graph)
    return split.select_pairs(split.test.ratings >= _LIKED_RATING)


def _split_new_items(graph: Graph) -> splits.Split:
    rated_items = np.random.default_rng(0).permutation(np.unique(graph.ratings.indices))
    test_items = rated_items[: round(_NEW_ITEM_SHARE * len(rated_items))]
    return splits.hold_out_ratings(graph, np.isin(graph.ratings.indices, test_items))


_PROTOCOLS: dict[str, Callable[[Graph], splits.Split]] = {
    "One per user": splits.one_per_user,
    "Random": splits.at_random,
    "Replay": _split_replay,
    "New items": _split_new_items,
}


def run_benchmarks(dataset: BenchmarkDataset) -> Iterator[Measurement]:
    load_graph = cache(dataset.load_graph)
    selected_rows = (row for row in _ROWS[dataset] if is_row_selected(row.name))
    for protocol, rows in groupby(selected_rows, key=lambda row: row.protocol):
        yield from _compare_with_peers(load_graph(), protocol, list(rows))


def _compare_with_peers(graph: Graph, protocol: str, rows: list[RowSpec]) -> Iterator[Measurement]:
    test = _PROTOCOLS[protocol](graph)
    validation = _PROTOCOLS[protocol](test.train)
    if protocol == "New items":
        spaces = build_content_search_spaces()
        test_mask, validation_mask = (
            np.isin(np.arange(len(graph.items)), split.test.items) for split in (test, validation)
        )
    else:
        spaces = build_search_spaces(test, is_timed=protocol == "Replay")
        test_mask = validation_mask = None
    validator = PeerEvaluator(_sample_validation(validation), validation_mask)
    tester = PeerEvaluator(test, test_mask)
    scores = _evaluate_auto(test, test_mask)
    for row in rows:
        peer_scores = {}
        for space in spaces:
            parameters = validator.tune_parameters(space, row.group, row.metric)
            label = " ".join([space.name, *(f"{key}={value}" for key, value in parameters.items())])
            peer_scores[label] = tester.get_score(space.model, row.group, row.metric, parameters)
        peer = max(peer_scores, key=peer_scores.__getitem__)
        yield Measurement(
            row.name,
            "Python",
            100 * scores[row.group][row.metric].value,
            "%",
            peer=peer,
            peer_value=100 * peer_scores[peer],
            target=row.target,
        )


def _sample_validation(split: splits.Split) -> splits.Split:
    """Bound the cost of tuning: by whole days in a replay, and otherwise by cases."""
    if split.timeline is None:
        return split.sample_cases(_MAX_VALIDATION_CASES)
    days = np.random.default_rng(0).permutation(np.unique(split.test_days))
    return split.select_pairs(np.isin(split.test_days, days[:_MAX_VALIDATION_DAYS]))


def _evaluate_auto(split: splits.Split, allowed: np.ndarray | None) -> metrics.Scores:
    if split.timeline is not None:
        variant = AlgorithmVariant("recommend", METHODS["recommend"]["auto"])
        return evaluate_variants(Runner(), split, [variant], CUTOFFS)[variant]
    allowed_ids = None if allowed is None else split.train.items.take(np.flatnonzero(allowed))
    lists = recommend_batch(split.train, split.users, max(CUTOFFS), allow=allowed_ids)
    scores: metrics.Scores = {"all": {}, "cold": {}}
    for n in CUTOFFS:
        for group, estimates in metrics.list_metrics(split, lists, n).items():
            scores[group] |= estimates
    return scores


def recommend_batch(
    graph: Graph, users: np.ndarray, n: int, method: str = "auto", **options
) -> RankedLists:
    """Return the lists of `users` from the public `Recommender.batch`."""
    user_ids = graph.users.take(users)
    frame = Recommender(graph).batch(None, n, method, users=user_ids, **options)
    lengths = frame["user"].value_counts().reindex(user_ids, fill_value=0).to_numpy()
    items = graph.items.find_all(frame["item"].tolist())
    return RankedLists(np.append(0, lengths.cumsum()), items, frame["score"].to_numpy())
