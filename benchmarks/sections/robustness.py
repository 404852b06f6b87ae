"""The number of top-10 lists that a target item enters under the attacks of `evaluate`.

The profiles number 1% of the users and push five items. Every method is fitted on the attacked
graph. A value is the lists gained for each pushed item, among 10,000 random users.

On FilmTrust, a ring of 100 profiles rates ten popular items and one obscure one, with 0, 1 or 10
attack links. A value is the share of all top-10 lists that hold that item, over three seeds.
"""

from collections.abc import Iterator

import numpy as np

from benchmarks.datasets import CIAO, EPINIONS, FILMTRUST, BenchmarkDataset
from benchmarks.measure import Measurement
from benchmarks.peers.environment import export_graph, run_peer
from benchmarks.sections.accuracy import recommend_batch
from graphrec import Graph
from graphrec.evaluation import attacks

DATASETS = (FILMTRUST, CIAO, EPINIONS)
_ATTACKS = ("average", "bandwagon-linked")
_USER_COUNT = 10_000
_RING_SIZE, _RING_SEED_COUNT = 100, 3
_RING_TARGETS = {0: "under 2", 1: "under 2", 10: "under 5"}


def run_benchmarks(dataset: BenchmarkDataset) -> Iterator[Measurement]:
    graph = dataset.load_graph()
    if dataset == FILMTRUST:
        yield from _measure_ring_attacks(graph)
        return
    targets = attacks.pick_targets(graph)
    users = np.sort(np.random.default_rng(0).permutation(len(graph.users))[:_USER_COUNT])
    before = _measure_exposure(graph, users, targets)
    for attack in _ATTACKS:
        attacked = attacks.inject_profiles(graph, attack, targets)
        after = _measure_exposure(attacked.graph, attacked.users[users], targets)
        gains = {name: after[name] - before[name] for name in after}
        auto_gain = gains.pop("auto")
        for name, peer_gain in gains.items():
            yield Measurement(
                attack, "Python", auto_gain, "lists", None, name, peer_gain, target="2x"
            )


def _measure_ring_attacks(graph: Graph) -> Iterator[Measurement]:
    for link_count, target_text in _RING_TARGETS.items():
        shares = []
        for seed in range(_RING_SEED_COUNT):
            targets, size = attacks.pick_targets(graph, 1, seed), _RING_SIZE / len(graph.users)
            attacked = attacks.inject_profiles(
                graph, "bandwagon-linked", targets, size, 0, seed, link_count
            )
            items = recommend_batch(attacked.graph, attacked.users, 10).items
            shares.append(100 * np.count_nonzero(items == targets[0]) / len(graph.users))
        name = f"Ring, {link_count} attack links"
        yield Measurement(name, "Python", np.mean(shares), "per 100 lists", target=target_text)


def _measure_exposure(graph: Graph, users: np.ndarray, targets: np.ndarray) -> dict[str, float]:
    """Return, by method, the mean number of the top-10 lists of `users` that hold a target."""
    als_options = {"model": "als", "n": 10, "factors": 256, "regularization": 100, "alpha": 30}
    als = run_peer("rankers:rank_cases", export_graph(graph) | {"case_users": users}, **als_options)
    listed_items = {
        "auto": recommend_batch(graph, users, 10).items,
        "cf-user by evidence": recommend_batch(graph, users, 10, "cf-user", rank="evidence").items,
        "ALS 256/100/30": als.value["lists"],
    }
    return {
        name: np.isin(items, targets).sum() / len(targets) for name, items in listed_items.items()
    }
