"""Small graphs for tests, from plain tuples or a seed."""

import numpy as np

from graphrec import Recommender
from graphrec.graph import Edges, Graph
from graphrec.graph.mutations import Forget, Rate, Trust, Unrate, Untrust
from graphrec.replication.updates import GraphUpdate


def build_graph(ratings, trust=(), **extra):
    """Ratings are (user, item, rating); links are (truster, trustee) with an optional weight."""
    links = [(*link, 1.0)[:3] for link in trust]
    return Graph.from_edges(
        Edges(*zip(*ratings, strict=True)), Edges(*zip(*links, strict=True)), **extra
    )


def generate_rows(seed, n_users=40, n_items=30, n_ratings=350, n_links=90):
    """Distinct ratings and weighted links. The last few users have links and no ratings."""
    rng = np.random.default_rng(seed)
    ratings = {
        (f"u{rng.integers(n_users - 3)}", f"i{int(n_items * rng.random() ** 2)}"): float(
            rng.integers(1, 6)
        )
        for _ in range(n_ratings)
    }
    links = {
        (f"u{a}", f"u{b}"): float(rng.choice([0.5, 1.0, 1.0]))
        for a, b in rng.integers(n_users, size=(n_links, 2))
        if a != b
    }
    return [(*k, v) for k, v in ratings.items()], [(*k, v) for k, v in links.items()]


def generate_graph(seed, **sizes):
    return build_graph(*generate_rows(seed, **sizes))


def generate_mutations(seed, count, user_count=45, item_count=35):
    """Return seeded writes of every kind, on the ids of `generate_rows` and some new ones."""
    rng, mutations = np.random.default_rng(seed), []
    for _ in range(count):
        user, other = (f"u{k}" for k in rng.choice(user_count, 2, replace=False))
        item, rating = f"i{rng.integers(item_count)}", float(rng.integers(1, 6))
        time = float(1_600_000_000 + 3_600 * len(mutations)) if rng.random() < 0.8 else None
        candidates = (
            Rate(user, item, rating, time),
            Unrate(user, item),
            Trust(user, other, float(rng.choice([0.5, 1.0]))),
            Untrust(user, other),
            Forget(user),
        )
        mutations.append(candidates[rng.choice(5, p=[0.5, 0.15, 0.22, 0.1, 0.03])])
    return mutations


def apply_mutations(graph, *mutations):
    return GraphUpdate([mutation.to_operation() for mutation in mutations], 0, 0).apply_to(graph)


class MutableRecommender(Recommender):
    """Follows writes as a replica does, with no database."""

    def apply(self, mutation):
        self._graph = apply_mutations(self._graph, mutation)


def fit_scorer(method, graph, settings):
    """Return `method` bound to `graph`, with a model fitted to that graph alone."""
    return method.scorer(graph, settings, method.scorer.fit_model(graph))
