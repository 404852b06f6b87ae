import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from graphrec import Graph, Recommender, from_files
from graphrec.methods.ridge_predictor import RidgeRatingPredictor
from graphrec.methods.ridge_predictor.features import FeatureExtractor
from graphrec.methods.settings import MethodSettings
from tests.graphs import build_graph, generate_graph, generate_rows
from tests.methods.prediction.helpers import (
    explain_id_pair,
    fit_predictor,
    predict_id_pairs,
    sample_pairs,
)


def compute_rmse(recommender, test):
    errors = recommender.predict_pairs(test)["prediction"].to_numpy() - test["rating"].to_numpy()
    return np.sqrt(np.mean(errors**2))


@pytest.mark.parametrize(
    "ratings",
    [
        [("a", "x", 4)],
        [("a", "x", -3), ("b", "y", 1e9)],
        [(f"u{k % 40}", f"i{k // 40}", 0.1) for k in range(800)],
        [(f"u{k}", f"i{k}", k % 5) for k in range(800)],
        [("a", f"i{k}", k % 5) for k in range(1000)],
        [(f"u{k}", "x", k % 5) for k in range(1000)],
    ],
    ids=["one rating", "wild scale", "constant", "no overlap", "one user", "one item"],
)
def test_predictions_stay_within_the_range(ratings):
    graph = build_graph(ratings, [("new", ratings[0][0])])
    user, item, _ = ratings[-1]
    pairs = [(u, i) for u in (user, "new", "unknown") for i in (item, "unknown")]
    actual = predict_id_pairs(fit_predictor("auto", graph), pairs)
    assert ((graph.scale[0] <= actual) & (actual <= graph.scale[1])).all()


def test_basis_counts_the_evidence():
    ratings = [("a", "x", 5), ("a", "y", 4), ("b", "x", 2)]
    predictor = fit_predictor("auto", build_graph(ratings, [("new", "a")], items=["z"]))
    assert [
        explain_id_pair(predictor, *pair).basis for pair in [("b", "y"), ("new", "x"), ("new", "z")]
    ] == [
        "1 other rating by the user, 1 rating of the item by others",
        "2 ratings of the item by others; a fallback, as there is no other rating by this user",
        "the typical rating; a fallback, as there is no other rating by this user or of this item",
    ]
    empty = fit_predictor("auto", build_graph([], [("a", "b")], items=["x"]))
    assert explain_id_pair(empty, "a", "x")[:2] == (None, "there are no ratings yet")


def test_a_pairs_own_rating_reaches_none_of_its_features():
    ratings, links = generate_rows(0)
    # Swapping two values leaves the graph's mean and spread alone. The other pair is isolated.
    user, item, _ = ratings[0]

    def extract_features(own, elsewhere):
        graph = build_graph([(user, item, own), *ratings[1:], ("far", "away", elsewhere)], links)
        return FeatureExtractor(graph).extract(
            [graph.get_user_index(user)], [graph.get_item_index(item)]
        )

    assert_allclose(extract_features(1, 5), extract_features(5, 1), atol=1e-12)


def test_an_answer_depends_on_neither_row_order_nor_the_other_pairs():
    ratings, links = generate_rows(1, n_users=80, n_items=50, n_ratings=1500)
    one, other = (
        fit_predictor("auto", build_graph(rows, links)) for rows in (ratings, ratings[::-1])
    )
    pairs = sample_pairs(one.graph, 30)
    assert_array_equal(
        predict_id_pairs(one, pairs), [explain_id_pair(other, *pair).rating for pair in pairs]
    )


def test_features_of_long_rows_are_the_same_alone_and_in_bulk():
    """One pair may scan its members, where many share a scan of the columns."""
    ratings, links = generate_rows(3, n_users=600, n_items=500, n_ratings=3000)
    ratings += [(f"u{k}", "i0", 1 + k % 5) for k in range(600)]
    graph = build_graph(ratings + [("u0", f"i{k}", 1 + k % 4) for k in range(500)], links)
    users, items = (
        grid.ravel() for grid in np.meshgrid(np.arange(-1, 600, 43), np.arange(-1, 500, 31))
    )
    users, items = np.append(users, [0, 0, 7]), np.append(items, [0, 9, 0])
    extractor = FeatureExtractor(graph)
    alone = [extractor.extract([user], [item])[0] for user, item in zip(users, items, strict=True)]
    assert_array_equal(extractor.extract(users, items), alone)
    assert np.isfinite(alone).all()


def test_a_model_from_an_empty_graph_serves_the_first_ratings():
    graph = generate_graph(2, n_ratings=60)
    early = RidgeRatingPredictor(
        graph, MethodSettings(), RidgeRatingPredictor.fit_model(build_graph([]))
    )
    pairs = sample_pairs(graph, 20)
    assert_array_equal(
        predict_id_pairs(early, pairs), predict_id_pairs(fit_predictor("auto", graph), pairs)
    )


def test_it_learns_from_taste_and_from_trust():
    """Two camps like opposite items, which no bias can tell. Newcomers only trust their camp."""
    rng = np.random.default_rng(0)
    users = np.concatenate([np.repeat(np.arange(200), 20), np.arange(200, 3200)])
    items = rng.integers(60, size=len(users))
    values = 3 + np.where(users % 2 == items % 2, 1, -1) + rng.normal(0, 0.3, len(users))
    ratings = pd.DataFrame({"user": users, "item": items, "rating": values})
    ratings = ratings.drop_duplicates(["user", "item"])
    trusters = np.repeat(np.arange(200, 3200), 10)
    trustees = 2 * rng.integers(100, size=len(trusters)) + trusters % 2
    trust = pd.DataFrame({"truster": trusters, "trustee": trustees})
    is_test = rng.random(len(ratings)) < 0.1
    test, graph = ratings[is_test], Graph.from_frames(ratings[~is_test], trust)

    assert compute_rmse(Recommender(graph), test[test["user"] < 200]) < 0.7
    newcomers = test[test["user"] >= 200]
    assert compute_rmse(Recommender(graph), newcomers) < 0.7
    assert compute_rmse(Recommender(graph.drop_trust()), newcomers) > 0.95


@pytest.mark.data
@pytest.mark.parametrize(
    ("files", "surprise"),
    [
        (["filmtrust/ratings.txt", "filmtrust/trust.txt"], 0.7967),
        (["movielens-100k/u.data"], 0.9037),
    ],
)
def test_it_beats_tuned_surprise_on_the_benchmarks_split(data_dir, files, surprise):
    ratings, trust, _ = from_files(*(data_dir / name for name in files)).graph.to_frames()
    is_test = np.random.default_rng(0).random(len(ratings)) < 0.2
    assert (
        compute_rmse(Recommender(Graph.from_frames(ratings[~is_test], trust)), ratings[is_test])
        < surprise
    )
