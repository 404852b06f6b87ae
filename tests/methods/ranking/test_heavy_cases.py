"""The largest rows that the limits promise to serve, all in one graph."""

import numpy as np
import pytest

from graphrec import Graph
from graphrec.graph import Edges
from graphrec.graph.vocabulary import Vocabulary
from graphrec.methods.knn.item_knn_kernels import compute_similar_items, find_top_rated_items
from graphrec.methods.registry import RANKERS
from tests.graphs import fit_scorer
from tests.methods.ranking.helpers import build_untrained_recommender

USER_COUNT, ITEM_COUNT, HEAVY_ROW_LENGTH = 500_000, 60_000, 50_000
HEAVY_RATER, HEAVY_TRUSTER, TYPICAL_USER = 0, 1, 2
BINARY_ITEM_METHODS = ("item-cosine", "item-probability", "error-cf")


@pytest.fixture(scope="module")
def graph():
    """Everyone rated item 0 and two more; one user rated 50,000 and one trusts 50,000."""
    rng, all_users = np.random.default_rng(0), np.arange(USER_COUNT)
    raters = np.concatenate(
        (all_users, all_users, all_users, np.full(HEAVY_ROW_LENGTH, HEAVY_RATER))
    )
    rated = np.concatenate(
        (
            np.zeros(USER_COUNT),
            ITEM_COUNT * rng.random(2 * USER_COUNT) ** 3,
            np.arange(HEAVY_ROW_LENGTH),
        )
    )
    trusters = np.concatenate((np.full(HEAVY_ROW_LENGTH, HEAVY_TRUSTER), all_users))
    trusted = np.concatenate(
        (np.arange(HEAVY_ROW_LENGTH) + 2, rng.integers(USER_COUNT, size=USER_COUNT))
    )
    trusted[[HEAVY_ROW_LENGTH + HEAVY_RATER, HEAVY_ROW_LENGTH + TYPICAL_USER]] = HEAVY_TRUSTER
    return Graph.from_indices(
        Vocabulary([f"{k:06}" for k in range(USER_COUNT)]),
        Vocabulary([f"{k:05}" for k in range(ITEM_COUNT)]),
        Edges(raters.astype("i4"), rated.astype("i4"), rng.integers(1, 6, len(raters))),
        Edges(trusters.astype("i4"), trusted.astype("i4"), np.ones(len(trusters))),
    )


def count_candidates(graph, method, user):
    """Return how many items that `user` has not rated the method can score."""
    if method in ("auto", "popular", "trending"):
        items = np.flatnonzero(graph.raters.get_row_lengths())
    elif method == "cf-item":
        is_top_rated = np.zeros(ITEM_COUNT, bool)
        is_top_rated[find_top_rated_items(graph.adjacency.ratings, user, -1)] = True
        neighbors = compute_similar_items(graph.adjacency, is_top_rated, 70)
        items = neighbors.indices[: neighbors.indptr[-1]]
    elif method in BINARY_ITEM_METHODS:
        # Every item of these users has 70 neighbors or more, and over 10 of them are unrated.
        return 10
    else:
        ranker = fit_scorer(RANKERS[method], graph, RANKERS[method].resolve_settings({}))
        is_neighbor = np.zeros(USER_COUNT, bool)
        is_neighbor[ranker.get_required_users(user)] = True
        items = graph.ratings.indices[is_neighbor[graph.ratings.get_entry_rows()]]
    return len(np.setdiff1d(items, graph.ratings.get_row_indices(user)))


@pytest.mark.parametrize("method", RANKERS)
def test_the_heaviest_users_get_every_candidate(graph, method):
    recommender = build_untrained_recommender(graph)
    full_list_count = 0
    for user in (HEAVY_RATER, HEAVY_TRUSTER, TYPICAL_USER):
        entries = recommender.recommend(graph.users[user], 10, method).items
        ratings, trustees = graph.ratings.get_row_indices(user), graph.trusts.get_row_indices(user)
        assert len(entries) == min(10, count_candidates(graph, method, user))
        full_list_count += len(entries) == 10
        for entry in entries:
            item = graph.get_item_index(entry.item)
            assert item not in ratings
            assert (
                entry.trusted.count == np.isin(graph.raters.get_row_indices(item), trustees).sum()
            )
        if entries and user != HEAVY_TRUSTER:
            explanation = recommender.explain(graph.users[user], entries[0].item, method)
            assert (explanation.score, explanation.reason) == (entries[0].score, entries[0].reason)
    assert full_list_count > 0
