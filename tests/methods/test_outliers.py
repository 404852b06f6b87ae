"""One extreme rating does not affect other users."""

import numpy as np
import pandas as pd
import pytest

import graphrec
from graphrec import Graph, Recommender
from graphrec.methods.baselines.item_mean import ItemMean
from graphrec.methods.bulk_prediction import predict_all
from graphrec.methods.outliers import compute_robust_range, get_rating_range
from graphrec.methods.registry import PREDICTORS
from graphrec.methods.settings import MethodSettings
from tests.graphs import build_graph, fit_scorer, generate_rows

STARS = [1, 2, 3, 4, 5] * 40


@pytest.mark.parametrize(
    ("ratings", "expected"),
    [
        ([], (0, 0)),
        ([1, 1, 1, 5], (1, 5)),
        ([0.5] * 500 + [5], (0.5, 5)),
        ([0] * 500 + [1], (0, 1)),
        ([4, 5] * 500 + [0], (0, 5)),
        ([-3, 1e9], (-3, 1e9)),
        ([1, 3, 5, 500], (1, 5)),
        ([*STARS, 50], (1, 5)),
        ([*STARS, 500, 501, 1e9, -1e9], (1, 5)),
        ([*STARS, *[100] * 50], (1, 100)),
        ([2**k for k in range(20)] * 6 + [1e9], (1, 2**19)),
    ],
)
def test_robust_range(ratings, expected):
    assert (
        compute_robust_range(*np.unique(np.array(ratings, float), return_counts=True)) == expected
    )
    graph = build_graph([("user", f"i{k}", rating) for k, rating in enumerate(ratings)])
    assert get_rating_range(graph) == expected


def assert_outlier_is_local(ratings, trust, outlier):
    """Overwrite one training rating of the most rated item, and compare the others' test MAE."""
    is_test = np.random.default_rng(0).random(len(ratings)) < min(0.2, 1000 / len(ratings))
    train = ratings[~is_test]
    row = train.index[train["item"] == train["item"].mode()[0]][0]
    test = ratings[is_test & (ratings["user"] != train.loc[row, "user"])]
    corrupted = train.assign(rating=train["rating"].mask(train.index == row, outlier))
    errors = []
    for frame in (train, corrupted):
        graph = Graph.from_frames(frame, trust)
        users, items = (
            graph.users.find_all(list(test["user"])),
            graph.items.find_all(list(test["item"])),
        )
        is_known = (users >= 0) & (items >= 0)
        predictors = {
            name: fit_scorer(entry, graph, MethodSettings()) for name, entry in PREDICTORS.items()
        }
        predictors["item mean"] = ItemMean(graph, MethodSettings())
        errors.append({"epsilon": Recommender(graph).reputation().epsilon})
        for name, predictor in predictors.items():
            predictions = predict_all(predictor, users[is_known], items[is_known])
            assert np.nanmin(predictions) >= train["rating"].min()
            assert np.nanmax(predictions) <= train["rating"].max()
            errors[-1][name] = np.nanmean(np.abs(predictions - test["rating"].to_numpy()[is_known]))
    assert errors[1] == pytest.approx(errors[0], rel=0.01)


@pytest.mark.parametrize(("kind", "outlier"), [("stars", 500), ("stars", -1e9), ("counts", 1e9)])
def test_outlier_is_local_on_generated_data(kind, outlier):
    ratings, trust, _ = build_graph(
        *generate_rows(0, n_users=200, n_items=100, n_ratings=5000, n_links=600)
    ).to_frames()
    if kind == "counts":
        ratings["rating"] = np.ceil(np.random.default_rng(1).lognormal(4, 1.5, len(ratings)))
    assert_outlier_is_local(ratings, trust, outlier)


@pytest.mark.data
@pytest.mark.parametrize(
    ("files", "outlier"),
    [
        (["filmtrust/ratings.txt", "filmtrust/trust.txt"], 500),
        (["lastfm/user_artists.dat.gz", "lastfm/user_friends.dat.gz"], 1e9),
    ],
)
def test_outlier_is_local_on_public_data(data_dir, files, outlier):
    ratings, trust, _ = graphrec.from_files(*(data_dir / name for name in files)).graph.to_frames()
    assert_outlier_is_local(ratings, trust, outlier)


def test_basis_mentions_an_ignored_outlier():
    ratings, links = generate_rows(0)
    recommender = Recommender(build_graph([*ratings, ("u1", "new", 500)], links))
    assert recommender.predict("u2", "new", "resnick").basis == (
        "nobody else has rated this item (not counting outlier ratings)"
    )


def test_evidence_clips_an_outlier():
    ratings, links = generate_rows(0)
    clean, dirty = (
        Recommender(build_graph([*ratings, ("u1", "new", rating)], links)).batch(
            None, 5, "trust-cf-rw", rank="evidence"
        )
        for rating in (5, 1e9)
    )
    pd.testing.assert_frame_equal(clean, dirty)
