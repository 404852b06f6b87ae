"""The recall of `auto` when ratings are reduced to events.

One liked item of each user is held out. Reducing a rating turns it into a `like` event if it is
liked, and otherwise into a `view`. Every list excludes all of its user's other items, so dropping
ratings loses only their signal.
"""

from collections import defaultdict
from collections.abc import Iterator

import numpy as np

from benchmarks.datasets import FILMTRUST, BenchmarkDataset
from benchmarks.measure import Measurement
from graphrec import Graph, Recommender
from graphrec.graph import Community

DATASETS = (FILMTRUST,)
_KEPT_SHARE = 0.2
# A rating is liked from this share of the highest rating on.
_LIKED_SHARE = 0.75
_COMPARISONS = {
    "80% as events": "80% dropped",
    "All as events": "All as ratings",
    "All as events, with as many random impressions": "The same, as one kind",
}


def run_benchmarks(dataset: BenchmarkDataset) -> Iterator[Measurement]:
    recalls = dict(_measure_recalls(dataset.load_graph(), np.random.default_rng(0)))
    for name, peer in _COMPARISONS.items():
        recall, peer_recall = recalls[name], recalls[peer]
        yield Measurement(f"recall@10: {name}", "Python", recall, "%", None, peer, peer_recall)


def _measure_recalls(graph: Graph, rng: np.random.Generator) -> Iterator[tuple[str, float]]:
    users, items = graph.ratings.get_entry_rows(), graph.ratings.indices
    is_liked = graph.ratings.values >= _LIKED_SHARE * graph.scale[1]
    liked_offsets = rng.permutation(np.flatnonzero(is_liked))
    held_out = liked_offsets[np.unique(users[liked_offsets], return_index=True)[1]]
    is_train = np.ones(len(users), np.bool_)
    is_train[held_out] = False
    is_kept = is_train & (rng.random(len(users)) < _KEPT_SHARE)

    user_ids, item_ids = graph.users.take(users), graph.items.take(items)
    kinds = np.where(is_liked, "like", "view").tolist()
    times = [None] * len(users) if graph.times is None else graph.times.tolist()
    rows = list(zip(user_ids, item_ids, kinds, times, strict=True))
    events = [rows[offset] for offset in np.flatnonzero(is_train)]
    rated_pairs = set(zip(user_ids, item_ids, strict=True))
    random_ids = graph.items.take(rng.integers(len(graph.items), size=len(events)))
    impressions = [
        (user_id, item_id, "impression", at)
        for (user_id, _, _, at), item_id in zip(events, random_ids, strict=True)
        if (user_id, item_id) not in rated_pairs
    ]
    no_ratings, noisy_events = np.zeros_like(is_train), events + impressions
    variants = {
        "80% as events": (
            is_kept,
            [rows[offset] for offset in np.flatnonzero(is_train & ~is_kept)],
        ),
        "80% dropped": (is_kept, []),
        "All as events": (no_ratings, events),
        "All as ratings": (is_train, []),
        "All as events, with as many random impressions": (no_ratings, noisy_events),
        "The same, as one kind": (no_ratings, [(*row[:2], "any", row[3]) for row in noisy_events]),
    }
    seen_ids = defaultdict(list)
    for user_id, item_id, *_ in events:
        seen_ids[user_id].append(item_id)
    for name, (mask, variant_events) in variants.items():
        community = Community.from_rows(events=variant_events)
        recommender = Recommender(graph.filter_ratings(mask).derive(community=community))
        hits = [
            any(
                entry.item == item_id
                for entry in recommender.recommend(user_id, exclude=seen_ids[user_id])
            )
            for user_id, item_id, *_ in map(rows.__getitem__, held_out)
        ]
        yield name, 100 * float(np.mean(hits))
