import math

import pytest
from pytest import approx

from graphrec import Recommender
from tests.graphs import build_graph
from tests.methods.prediction.helpers import PROFILES


def build_recommender(profiles=PROFILES, trust=()):
    ratings = [(user, item, r) for user, own in profiles.items() for item, r in own.items()]
    return Recommender(build_graph(ratings, trust))


def test_resnick_inverts_a_negatively_correlated_rater():
    result = build_recommender().predict("c", "x", "resnick")
    assert result.prediction == approx(3 + (4 / 3 + 4 / 3) / 2)
    assert result.basis == "2 of 3 other raters, weighted by correlation"


def test_a_rating_that_the_user_gave_is_treated_as_absent():
    recommender = build_recommender(PROFILES | {"c": {"a": 4, "b": 2, "x": 1}})
    for method in ("resnick", "witem", "fitem", "citem"):
        assert recommender.predict("c", "x", method) == build_recommender().predict(
            "c", "x", method
        )


def test_a_prediction_stays_on_the_scale():
    generous = build_recommender(PROFILES | {"c": {"a": 5, "b": 4}})
    assert generous.predict("c", "x", "resnick").prediction == 5


def test_item_trust_counts_errors_strictly_below_epsilon():
    # r's deviation of 1/2 misses p's 2 by 3/2 and q's -2 by 5/2.
    def record(epsilon):
        items = build_recommender().reputation("r", epsilon=epsilon).items
        return next((row.made, row.correct) for row in items if row.item == "x")

    assert [record(epsilon) for epsilon in (1.5, 1.51, 2.5, 2.51)] == [
        (2, 0),
        (2, 1),
        (2, 1),
        (2, 2),
    ]


def test_trust_weighs_and_filters():
    # Now q's mean is 8/3. With epsilon 2.5, p's 4/3 is right for q (-1) and r (1): trust 1.
    # q's -2/3 is right for r and wrong for p (2): trust 1/2, and so a weight of -2/3.
    recommender = build_recommender(PROFILES | {"q": {"a": 1, "b": 5, "x": 2}})

    def predict(method, **options):
        return recommender.predict("c", "x", method, epsilon=2.5, **options).prediction

    weighted = 3 + (4 / 3 + 2 / 3 * 2 / 3) / (1 + 2 / 3)
    assert predict("witem") == predict("citem") == approx(weighted)
    assert predict("fitem") == approx(3 + (4 / 3 + 2 / 3) / 2)
    assert predict("fitem", threshold=0.6) == predict("citem", threshold=0.6) == approx(3 + 4 / 3)


def test_tidaltrust_uses_the_nearest_raters_on_the_strongest_paths():
    links = [("c", "m", 0.9), ("c", "n", 0.2), ("m", "p", 0.6), ("n", "p", 1), ("n", "q", 0.3)]
    result = build_recommender(trust=[*links, ("p", "r")]).predict("c", "x", "tidaltrust")
    assert result.prediction == approx((0.6 * 5 + 0.3 * 1) / 0.9)
    assert result.basis == "2 raters 2 links of trust away"


def test_moletrust_decays_with_distance():
    chain = build_recommender(trust=[("c", "p", 0.8), ("p", "q", 0.5), ("q", "r")])
    weights = 0.8, 0.5 * (2 - 2 + 1) / 2
    shift = (weights[0] * 4 / 3 - weights[1] * 4 / 3) / sum(weights)
    assert chain.predict("c", "x", "moletrust").prediction == approx(3 + shift)
    assert chain.predict("c", "x", "moletrust", depth=1).prediction == approx(3 + 4 / 3)


def test_trustwalker_may_stop_at_a_similar_item():
    # p and q rate a as they rate x, so the items' sim is sigmoid(2 / 2).
    profiles = {"p": {"a": 4, "x": 5}, "q": {"a": 1, "x": 1}, "m": {"a": 2}}
    result = build_recommender(profiles, [("c", "m"), ("m", "p")]).predict("c", "x", "trustwalker")
    stop = 1 / (1 + math.exp(-1 / 2)) / (1 + math.exp(-1))
    assert result.prediction == approx(stop * 2 + (1 - stop) * 5)
    assert result.variance == approx(stop * (1 - stop) * 3**2)


def test_error_cf_adds_both_mean_errors():
    profiles = {"c": {"a": 2, "b": 3}, "p": {"a": 1, "x": 2}, "q": {"a": 4, "x": 5}}
    result = build_recommender(profiles).predict("c", "x", "error-cf")
    # Only a shares raters with x. Predicted from a, both ratings of x were 1 too low. Nobody else
    # rated b, so neither of c's ratings can be predicted from the other.
    assert result.prediction == approx(2 + 0 + 1)
    assert result.basis == (
        "2 from the user's ratings of similar items, +0 for the user's mean error and +1 for the "
        "item's"
    )


def test_belief_cf_moves_the_mass_beyond_the_scale_to_its_end():
    # p's belief is centered on 3 + 4/3, and the quarter that would lie on 16/3 lies on 5.
    belief, weight = (10 / 3 + 2 * 13 / 3 + 5) / 4, 1 / (1 + math.exp(-1))
    result = build_recommender().predict("c", "x", "belief-cf")
    assert result.prediction == approx((3 + weight * belief) / (1 + weight))
    assert result.basis == "the beliefs of 1 similar user, and a prior at the user's mean"


@pytest.mark.parametrize(
    ("user", "item", "method", "options", "cause"),
    [
        ("s", "y", "resnick", {}, "nobody else has rated this item"),
        ("new", "x", "resnick", {}, "the user has rated no other item"),
        ("s", "x", "resnick", {}, "no other rater of this item has a correlation"),
        ("c", "x", "citem", {"threshold": 1}, "was right often enough"),
        ("s", "x", "error-cf", {}, "no other rater of this item rated any of the user's"),
        ("s", "x", "belief-cf", {}, "none of the most similar users has rated this item"),
        ("c", "x", "tidaltrust", {}, "the user trusts nobody"),
        ("new", "x", "tidaltrust", {}, "nobody within 6 links of trust has rated this item"),
        ("new", "x", "moletrust", {}, "the user has rated no other item"),
        ("c", "x", "trustwalker", {}, "the user trusts nobody"),
        ("new", "x", "trustwalker", {}, "rated this item or a similar one"),
    ],
)
def test_missing_prediction_reports_its_cause(user, item, method, options, cause):
    recommender = build_recommender(PROFILES | {"s": {"y": 3}}, [("new", "s")])
    result = recommender.predict(user, item, method, **options)
    assert result.prediction is None
    assert cause in result.basis
