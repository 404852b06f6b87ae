"""The median latency of the community queries, on a graph in memory.

A twentieth of the users are private, each measured blocker blocks three random users, and a
twentieth of the items are unavailable. No personal graph is cached: each user is asked for once.
"""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from benchmarks.datasets import EPINIONS, TENFOLD, BenchmarkDataset
from benchmarks.measure import Measurement, measure_latencies_ms
from graphrec import Recommender
from graphrec.graph import Community

DATASETS = (EPINIONS, TENFOLD)
_QUERY_COUNT = 300


def run_benchmarks(dataset: BenchmarkDataset) -> Iterator[Measurement]:
    graph, rng = dataset.load_graph(), np.random.default_rng(0)
    all_ids = graph.users.take(rng.permutation(len(graph.users)))
    user_ids, blocker_ids = all_ids[:_QUERY_COUNT], all_ids[_QUERY_COUNT : 2 * _QUERY_COUNT]
    private_ids = all_ids[-len(all_ids) // 20 :]
    blocks = [(id_, all_ids[k]) for id_ in blocker_ids for k in rng.integers(len(all_ids), size=3)]
    recommender = Recommender(
        graph.derive(
            community=Community.from_rows(
                private_users=private_ids, blocks=[(a, b) for a, b in blocks if a != b]
            ),
            catalog=replace(graph.catalog, unavailable=frozenset(graph.items.ids[::20])),
        )
    )
    pages = {user_id: recommender.recommend(user_id) for user_id in user_ids}
    item_ids = {user_id: page.items[0].item for user_id, page in pages.items()}
    queries = {
        "First page": (user_ids, recommender.recommend),
        "Second page": (
            user_ids,
            lambda id_: recommender.recommend(id_, cursor=pages[id_].next_cursor),
        ),
        "Diverse page": (user_ids, lambda id_: recommender.recommend(id_, diversity=0.5)),
        "Page for a blocker": (blocker_ids, recommender.recommend),
        "Page for a private user": (private_ids[:_QUERY_COUNT], recommender.recommend),
        "get_item": (item_ids.values(), recommender.get_item),
        "get_trusted_ratings": (
            user_ids,
            lambda id_: recommender.get_trusted_ratings(id_, item_ids[id_]),
        ),
        "export_user": (user_ids, recommender.export_user),
    }
    target = "2 ms" if dataset == EPINIONS else "3x Epinions' time"
    for name, (inputs, query) in queries.items():
        latency = float(np.median(measure_latencies_ms(query, inputs)))
        yield Measurement(name, "Python", latency, "ms", target=target)
