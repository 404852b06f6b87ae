"""Similar items and users to trust: recall@10 against tuned peers, and latency.

Items: all ratings of a tenth of the users are withheld. A query is an item that one of them likes
(rated at or above their median), and recall is the share of their other liked items in its list.
Users: one link of each query user is withheld in both directions, and is the answer. Each peer is
tuned on a second split of the training graph. Bitcoin OTC is split by time, and its earlier
negative links are blocks. A latency is of the top 10 with reasons.
"""

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np
import pandas as pd

from benchmarks.datasets import BITCOIN_OTC, CIAO, EPINIONS, LASTFM, TENFOLD, BenchmarkDataset
from benchmarks.measure import Measurement, is_row_selected, measure_latencies_ms, measure_seconds
from benchmarks.peers.environment import export_graph, run_peer
from graphrec import Graph, Recommender
from graphrec.graph import Edges
from graphrec.graph.community import Community
from graphrec.methods.related.items import withhold_users
from graphrec.methods.related.users import withhold_links

DATASETS = (CIAO, LASTFM, EPINIONS, BITCOIN_OTC, TENFOLD)
_N = 10
_QUERY_COUNT = 1_000
_LATENCY_SAMPLE_SIZE = 300
_HELD_OUT_USER_SHARE = 0.1
_BITCOIN_TRAINING_SHARE = 0.7
_ITEM_ROW, _USER_ROW = "Similar items, recall@10", "Users to trust, recall@10"
_LATENCY_ROWS = "Similar items, median", "Users to trust, median"
_NO_BLOCKS = np.empty((2, 0), np.int32)


class Split(NamedTuple):
    """A `train` graph, and for each of `queries` the nodes that its list should hold."""

    train: Graph
    queries: np.ndarray
    answers: list[np.ndarray]

    def compute_recall(self, lists: np.ndarray | list[np.ndarray]) -> float:
        """Return the mean recall of `lists`, in percent."""
        pairs = zip(self.answers, lists, strict=True)
        return 100 * float(np.mean([np.isin(answers, row).mean() for answers, row in pairs]))


def run_benchmarks(dataset: BenchmarkDataset) -> Iterator[Measurement]:
    if dataset == BITCOIN_OTC:
        if any(is_row_selected(name) for name, *_ in _OUTCOMES):
            yield from measure_distrust(read_signed_links(), _BITCOIN_TRAINING_SHARE)
        return
    graph = dataset.load_graph()
    if dataset in (CIAO, LASTFM) and is_row_selected(_ITEM_ROW):
        yield from _compare(_ITEM_ROW, graph, split_ratings, list_similar_items, run_item_peers)
    if dataset != TENFOLD and is_row_selected(_USER_ROW):
        yield from _compare(_USER_ROW, graph, split_links, list_suggested_users, run_user_peers)
    if dataset != CIAO and any(map(is_row_selected, _LATENCY_ROWS)):
        yield from _measure_latencies(graph, "2 ms" * (dataset == EPINIONS))


def split_ratings(graph: Graph, rng: np.random.Generator) -> Split:
    """Withhold users, and draw queries from their liked items, equally many for each user."""
    user_count = int(_HELD_OUT_USER_SHARE * len(graph.users))
    train, liked_items = withhold_users(graph, user_count, rng)
    profiles = [items for items in liked_items.values() if len(items) > 1]
    profiles = [profiles[k % len(profiles)] for k in range(_QUERY_COUNT)]
    queries = np.array([rng.choice(items) for items in profiles])
    return Split(train, queries, list(map(np.setdiff1d, profiles, queries, strict=True)))


def split_links(graph: Graph, rng: np.random.Generator) -> Split:
    train, users, trustees = withhold_links(graph, _QUERY_COUNT, rng)
    return Split(train, users, list(trustees[:, None]))


def list_similar_items(graph: Graph, queries: np.ndarray) -> list[np.ndarray]:
    results = map(Recommender(graph).recommend_similar, graph.items.take(queries))
    return [graph.items.find_all([entry.item for entry in result]) for result in results]


def list_suggested_users(graph: Graph, queries: np.ndarray) -> list[np.ndarray]:
    results = map(Recommender(graph).recommend_users, graph.users.take(queries))
    return [graph.users.find_all([entry.user for entry in result]) for result in results]


def run_item_peers(graph: Graph, queries: np.ndarray, names: list[str] | None) -> dict:
    ratings = pd.Series(graph.ratings.values)
    is_liked = ratings >= ratings.groupby(graph.ratings.get_entry_rows()).transform("median")
    arrays = export_graph(graph) | {"queries": queries, "is_liked": is_liked.to_numpy()}
    return run_peer("related:rank_similar_items", arrays, n=_N, names=names).value


def run_user_peers(
    graph: Graph, queries: np.ndarray, names: list[str] | None, blocks: np.ndarray = _NO_BLOCKS
) -> dict:
    arrays = export_graph(graph) | {"queries": queries, "blocks": blocks}
    return run_peer("related:rank_users", arrays, n=_N, names=names).value


def _compare(
    name: str,
    graph: Graph,
    split_graph: Callable[[Graph, np.random.Generator], Split],
    list_nodes: Callable[..., list[np.ndarray]],
    run_peers: Callable[..., dict],
) -> Iterator[Measurement]:
    """Yield a row for each peer, in the configuration that is best on the validation split."""
    test = split_graph(graph, np.random.default_rng(1))
    validation = split_graph(test.train, np.random.default_rng(2))
    lists = run_peers(validation.train, validation.queries, None)
    ascending = sorted(lists, key=lambda peer: validation.compute_recall(lists[peer]))
    tuned_peers = list({peer.partition(":")[0]: peer for peer in ascending}.values())
    lists = run_peers(test.train, test.queries, tuned_peers)
    recall = test.compute_recall(list_nodes(test.train, test.queries))
    for peer in sorted(tuned_peers):
        peer_recall = test.compute_recall(lists[peer])
        target = "" if peer.startswith("Co-rating count") else "1.2x"
        yield Measurement(name, "Python", recall, "%", None, peer, peer_recall, target=target)


def read_signed_links() -> pd.DataFrame:
    columns = {"source": str, "target": str, "weight": float, "time": float}
    return pd.read_csv(BITCOIN_OTC.ratings, names=list(columns), dtype=columns)


def measure_distrust(links: pd.DataFrame, training_share: float) -> Iterator[Measurement]:
    """Suggest users to everyone who is active before and after the split of `links` by time.

    Count the suggested users whom that user, or anyone, distrusts later; and those whom they trust.
    """
    is_earlier = links.time < links.time.quantile(training_share)
    earlier, later = links[is_earlier], links[~is_earlier]
    positive, negative = earlier[earlier.weight > 0], earlier[earlier.weight < 0]
    trust = Edges(positive.source, positive.target, positive.weight)
    graph = replace(
        Graph.from_edges(Edges(), trust, users=pd.concat([earlier.source, earlier.target])),
        community=Community.from_rows(blocks=zip(negative.source, negative.target, strict=True)),
    )
    user_ids = sorted(set(later.source) & set(positive.source))
    users = graph.users.find_all(user_ids)
    blocks = np.array([graph.users.find_all(list(negative[end])) for end in ("source", "target")])
    peer = "PageRank: damping 0.85, directed"
    counts = [
        _count_outcomes(later, user_ids, map(graph.users.take, lists))
        for lists in (
            list_suggested_users(graph, users),
            run_user_peers(graph, users, [peer], blocks)[peer],
        )
    ]
    for (name, unit, target), count, peer_count in zip(_OUTCOMES, *counts, strict=True):
        yield Measurement(name, "Python", count, unit, None, peer, peer_count, target=target)


_OUTCOMES = (
    ("Suggestions later distrusted by the user", "users", "2x"),
    ("Suggestions later distrusted by anyone", "users", "2x"),
    ("Suggestions later distrusted more often than trusted", "users", "2x"),
    ("Suggestions later trusted by the user", "%", ""),
)


def _count_outcomes(
    later: pd.DataFrame, user_ids: list[str], lists: Iterator[list[str]]
) -> tuple[float, ...]:
    """Return the figures of `_OUTCOMES` for the suggestions `lists`."""
    pairs = pd.DataFrame({"source": user_ids, "target": list(lists)}).explode("target")
    weights = pairs.merge(later).weight
    balance = np.sign(later.weight).groupby(later.target).sum()
    return (
        (weights < 0).sum(),
        pairs.target.isin(later.target[later.weight < 0]).sum(),
        pairs.target.isin(balance.index[balance < 0]).sum(),
        100 * (weights > 0).sum() / len(pairs),
    )


def _measure_latencies(graph: Graph, target: str) -> Iterator[Measurement]:
    """Time random users, and items drawn in proportion to their ratings, as page views are."""
    recommender, rng = Recommender(graph), np.random.default_rng(0)
    users = graph.users.take(rng.integers(len(graph.users), size=_LATENCY_SAMPLE_SIZE))
    items = graph.items.take(rng.choice(graph.ratings.indices, _LATENCY_SAMPLE_SIZE))
    for name, query, ids in (
        ("Similar items", recommender.recommend_similar, items),
        ("Users to trust", recommender.recommend_users, users),
    ):
        seconds = measure_seconds(partial(query, ids[0]))
        yield Measurement(f"{name}, first call with fitting", "Python", seconds, "s")
        latency = float(np.median(measure_latencies_ms(query, ids[1:])))
        yield Measurement(f"{name}, median", "Python", latency, "ms", target=target)
