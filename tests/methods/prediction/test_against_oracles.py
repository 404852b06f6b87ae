import numpy as np
import pytest
from numpy.testing import assert_allclose

from graphrec import Recommender
from graphrec.methods.registry import PREDICTORS
from graphrec.methods.settings import MethodSettings
from tests.graphs import build_graph, generate_rows
from tests.methods.prediction import oracles
from tests.methods.prediction.helpers import (
    explain_id_pair,
    fit_predictor,
    predict_id_pairs,
    sample_pairs,
)
from tests.methods.ranking.oracle import Oracle


def generate_sample(seed, count=120):
    ratings, links = generate_rows(seed, n_users=24, n_items=14, n_ratings=130, n_links=55)
    # Tenths have no exact binary form, so sums of them carry noise.
    ratings = [(user, item, rating * (1, 0.1)[seed % 2]) for user, item, rating in ratings]
    graph = build_graph(ratings, links)
    return ratings, links, graph, sample_pairs(graph, count)


def assert_predictions_close(actual, expected):
    assert np.isfinite(expected).sum() >= 10
    assert_allclose(actual, expected, atol=1e-9)


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("resnick", {}),
        ("witem", {}),
        ("witem", {"trust_level": "profile"}),
        ("fitem", {}),
        ("fitem", {"threshold": 0}),
        ("fitem", {"trust_level": "profile", "threshold": 0.3}),
        ("citem", {"epsilon": 0.25, "threshold": 0.1}),
        ("citem", {"trust_level": "profile", "threshold": 0.3}),
    ],
)
def test_odonovan_and_smyth(name, options, seed):
    ratings, _, graph, pairs = generate_sample(seed)
    explicit = {"epsilon": (1, 0.1)[seed % 2], **options}
    expected = [oracles.predict_odonovan(ratings, *pair, name, **explicit) for pair in pairs]
    assert_predictions_close(
        predict_id_pairs(fit_predictor(name, graph, **options), pairs), expected
    )


@pytest.mark.parametrize("level", ["item", "profile"])
def test_only_producers_predict_and_are_counted(level):
    ratings, _, graph, pairs = generate_sample(2)
    mask = np.arange(len(graph.users)) % 4 > 0
    producers = set(graph.users.take(np.flatnonzero(mask)))
    predictor = PREDICTORS["witem"].scorer(graph, MethodSettings(trust_level=level), producers=mask)
    expected = [
        oracles.predict_odonovan(ratings, *pair, "witem", trust_level=level, producers=producers)
        for pair in pairs
    ]
    assert_predictions_close(predict_id_pairs(predictor, pairs), expected)


@pytest.mark.parametrize("seed", range(3))
def test_tidaltrust(seed):
    ratings, links, graph, pairs = generate_sample(seed)
    expected = [oracles.predict_tidaltrust(ratings, links, *pair) for pair in pairs]
    assert_predictions_close(predict_id_pairs(fit_predictor("tidaltrust", graph), pairs), expected)


@pytest.mark.parametrize("depth", [1, 2, 3, 6])
def test_moletrust(depth):
    ratings, links, graph, pairs = generate_sample(depth)
    expected = [oracles.predict_moletrust(ratings, links, *pair, depth) for pair in pairs]
    assert_predictions_close(
        predict_id_pairs(fit_predictor("moletrust", graph, depth=depth), pairs), expected
    )


@pytest.mark.parametrize("seed", range(3))
def test_trustwalker(seed):
    ratings, links, graph, pairs = generate_sample(seed, 50)
    means, variances = np.array(
        [oracles.predict_trustwalker(ratings, links, *pair) for pair in pairs]
    ).T
    predictor = fit_predictor("trustwalker", graph)
    assert_predictions_close(predict_id_pairs(predictor, pairs), means)
    assert_predictions_close(
        np.array([explain_id_pair(predictor, *pair).variance for pair in pairs], float), variances
    )


@pytest.mark.parametrize("seed", range(2))
def test_error_cf_and_belief_cf(seed):
    ratings, links, graph, pairs = generate_sample(seed)
    corrected, beliefs = [], []
    for user, item in pairs:
        oracle = Oracle([row for row in ratings if row[:2] != (user, item)], links, similar=5)
        oracle.trust_graph.add_node(user)
        corrected.append(np.clip(oracle.predict_with_errors(user, item), *graph.scale))
        beliefs.append(oracle.mix_beliefs(user).get(item, (np.nan, np.nan)))
    assert_predictions_close(predict_id_pairs(fit_predictor("error-cf", graph), pairs), corrected)
    predictor, (means, variances) = (
        fit_predictor("belief-cf", graph, similar=5),
        np.array(beliefs).T,
    )
    assert_predictions_close(predict_id_pairs(predictor, pairs), means)
    assert_predictions_close(
        np.array([explain_id_pair(predictor, *pair).variance for pair in pairs], float), variances
    )


def test_reputation():
    ratings, _, graph, _ = generate_sample(0)
    profiles = oracles.build_profiles(ratings)
    for user, profile in profiles.items():
        actual = Recommender(graph).reputation(user)
        assert {row.item: (row.correct, row.made) for row in actual.items} == {
            item: oracles.count_predictions(profiles, user, item, 1.0) for item in profile
        }
        assert actual.users[0].trust == oracles.compute_trust(profiles, user, profile, 1.0)


def test_reputation_with_many_tied_and_skewed_errors():
    # Nearly all of the item's ratings fall into one bucket, which is too large for insertion sort.
    ratings = [(f"u{k}", "x", 1.5 ** (k - 70) if k > 70 else 1 + k % 7 / 4) for k in range(90)]
    ratings += [(f"u{k}", "y", 1 + k % 3) for k in range(80)]
    recommender, profiles = Recommender(build_graph(ratings)), oracles.build_profiles(ratings)
    for user in profiles:
        row = recommender.reputation(user, epsilon=0.5).to_frame().set_index("item").loc["x"]
        assert (row["correct"], row["made"]) == oracles.count_predictions(profiles, user, "x", 0.5)
