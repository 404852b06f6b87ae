"""Items that the trusted raters dislike rank last, against a recount from the input rows."""

from collections import defaultdict
from statistics import fmean

import numpy as np
import pandas as pd
import pytest

from graphrec import Recommender, from_files
from graphrec.methods.neural_ranker import NeuralNeighborhoodRanker
from tests.graphs import build_graph, generate_rows
from tests.methods.neural_ranker.helpers import build_ranker


def recount_dislikes(ratings, links, threshold):
    """Return, by user, the unrated items whose mean trusted rating is at most `threshold`."""
    ratings_by_user, trusted_by_user = defaultdict(dict), defaultdict(set)
    for user, item, rating in ratings:
        ratings_by_user[user][item] = rating
    for user, other, *_ in links:
        trusted_by_user[user].add(other)
    dislikes = defaultdict(set)
    for user, trusted_users in trusted_by_user.items():
        trusted_ratings = defaultdict(list)
        for other in trusted_users:
            for item, rating in ratings_by_user[other].items():
                trusted_ratings[item].append(rating)
        disliked = {item for item, values in trusted_ratings.items() if fmean(values) <= threshold}
        dislikes[user] = disliked - ratings_by_user[user].keys()
    return dislikes


def assert_dislikes_rank_last(ranker, user_id, disliked, allowed=None):
    graph = ranker.graph
    user = graph.get_user_index(user_id)
    _, items, scores = ranker.rank(np.array([user]), len(graph.items), allowed)
    expected = {i for i in disliked if allowed is None or allowed[graph.get_item_index(i)]}
    assert set(graph.items.take(items[len(items) - len(expected) :])) == expected
    assert np.count_nonzero(scores < 0) == len(expected)
    assert (np.diff(scores) <= 0).all()
    for n in 5, 10, max(len(items) - 1, 1):
        prefix, _ = ranker.recommend(user, min(n, 100), allowed)
        assert prefix.items.tolist() == items[: min(n, 100)].tolist()
    if expected:
        assert ranker.score(user, int(items[-1])) == scores[-1]


def test_a_dislike_ranks_below_fillers_for_users_batches_and_visitors():
    ratings = [("ben", "dud", 1), ("cy", "dud", 1), ("dee", "dud", 1), ("ben", "gem", 5)]
    trusted = ["ben", "cy", "dee"]
    graph = build_graph(ratings, [("me", other) for other in trusted], items=["unrated"])
    recommender, expected = Recommender(graph), ["gem", "unrated", "dud"]
    assert [entry.item for entry in recommender.recommend("me")] == expected
    assert [entry.item for entry in recommender.recommend_visitor({}, trusted)] == expected
    assert recommender.batch(None, 10).query("user == 'me'")["item"].tolist() == expected


@pytest.mark.parametrize(
    ("scale", "threshold"),
    [
        ([1, 2, 3, 4, 5], 2),
        ([0, 1, 2, 4, 5], 2),
        ([0.5, 1.5, 2, 3, 4], 1.6),
        ([4, 4, 5, 5, 5], -np.inf),
        ([1, 1, 1, 1, 1], -np.inf),
        ([1, 2, 30, 400, 9000], -np.inf),
    ],
)
def test_dislikes_match_a_recount(scale, threshold):
    ratings, links = generate_rows(3, n_items=60, n_ratings=450, n_links=150)
    ratings = [(user, item, scale[int(stars) - 1]) for user, item, stars in ratings]
    ranker, dislikes = (
        build_ranker(build_graph(ratings, links)),
        recount_dislikes(ratings, links, threshold),
    )
    assert any(dislikes.values()) == (threshold > 0)
    for user in ranker.graph.users:
        for allowed in None, np.arange(len(ranker.graph.items)) % 9 == 0:
            assert_dislikes_rank_last(ranker, user, dislikes[user], allowed)


def test_dislikes_match_a_recount_with_a_trained_model_and_an_outlier():
    ratings, links = generate_rows(2, n_users=150, n_items=900, n_ratings=4000, n_links=900)
    ratings.append(("outlier", "i0", 1e9))
    graph, dislikes = build_graph(ratings, links), recount_dislikes(ratings, links, 2)
    model = NeuralNeighborhoodRanker.fit_model(graph)
    assert model.weights["item_output"].any()
    for user in graph.users.ids[::10]:
        assert_dislikes_rank_last(build_ranker(graph, model), user, dislikes[user])


def test_trusted_users_count_even_if_they_are_not_selected_as_neighbors():
    rng, trusted = np.random.default_rng(0), [f"t{k}" for k in range(4000)]
    ratings = [
        (user, f"i{item}", int(rng.integers(1, 6)))
        for user in trusted
        for item in rng.choice(6000, 3, replace=False)
    ]
    links = [("me", user) for user in trusted]
    ranker = build_ranker(build_graph(ratings, links))
    with ranker.open_context(ranker.graph.get_user_index("me")) as context:
        assert len(context.neighbors.users) < len(trusted) / 2
    assert_dislikes_rank_last(ranker, "me", recount_dislikes(ratings, links, 2)["me"])


@pytest.mark.data
def test_dislikes_match_a_recount_on_ciao(data_dir):
    paths = [data_dir / "ciao" / name for name in ("ratings.csv.gz", "trust.csv.gz")]
    rating_rows, link_rows = (pd.read_csv(path, dtype=str) for path in paths)
    # Of duplicate rows, the latest wins.
    rating_rows = rating_rows.astype({"rating": float, "timestamp": float})
    ratings = rating_rows.sort_values("timestamp", kind="stable").iloc[:, :3].to_numpy().tolist()
    ranker = build_ranker(from_files(*paths).graph)
    users = set(ranker.graph.users.ids[::100])
    links = [link for link in link_rows.to_numpy().tolist() if link[0] in users]
    dislikes = recount_dislikes(ratings, links, 2)
    assert sum(map(bool, dislikes.values())) > len(users) / 2
    for user in users:
        assert_dislikes_rank_last(ranker, user, dislikes[user])
