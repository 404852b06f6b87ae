"""Rating bins and the dislike threshold, on stars, counts and unary data."""

import numpy as np
import pytest

from graphrec.features.config import DislikeConfig
from graphrec.features.ratings import compute_bin_edges, infer_dislike_threshold

RNG = np.random.default_rng(0)
STARS = [1, 2, 3, 4, 5]
HALF_STARS = np.arange(1, 9) / 2


def infer_threshold(ratings):
    return infer_dislike_threshold(np.array(ratings, float), DislikeConfig())


@pytest.mark.parametrize(
    "ratings", [[1, 2, 3, 3, 4, 4, 5, 5, 5], [0.5, 4], [1] * 50 + [2] * 9 + [30, 9000]]
)
def test_bins_preserve_the_order_of_any_scale(ratings):
    edges = compute_bin_edges(np.array(ratings, float))
    bins = np.searchsorted(edges, sorted(set(ratings)), "right")
    assert (np.diff(bins) >= 0).all()
    assert bins[0] < 4 < bins[-1]


@pytest.mark.parametrize(
    ("ratings", "expected"),
    [
        ([1, 5], 2),
        ([1, 1, 1, 5], 2),
        ([1] * 80 + [5] * 10, 2),
        (STARS * 5000, 2),
        ([0, *STARS] * 100, 2),
        (np.tile(HALF_STARS, 100), 1.6),
        (list(range(1, 11)) * 100, 4),
        (list(range(-10, 11)) * 100, -2),
    ],
)
def test_dislike_threshold_follows_the_scale(ratings, expected):
    assert infer_threshold(ratings) == pytest.approx(expected)


@pytest.mark.parametrize("outlier", [10, 500, 1e9, -1e9])
@pytest.mark.parametrize("repeat_count", [1, 8, 400])
def test_one_outlier_does_not_move_the_dislike_threshold(outlier, repeat_count):
    assert infer_threshold([outlier, 5, *STARS * repeat_count]) == pytest.approx(2)


NO_DISLIKE_CASES = {
    "empty": [],
    "unary": [1] * 9,
    "unary zeros": [0] * 9,
    "unary with an outlier": [1] * 200 + [5],
    "fours and fives": [4, 5] * 100,
    "fours and fives with an outlier": [4, 4, 5, 5, 10],
    "few play counts": [1, 1, 3, 250, 4000],
    "few play counts with one large": [1, 1, 3, 250],
    "play counts": np.ceil(RNG.lognormal(5, 1.5, 9000)),
    "geometric counts": RNG.geometric(0.5, 9000),
    "poisson counts": 1 + RNG.poisson(3, 9000),
    "capped counts": np.minimum(RNG.geometric(0.5, 9000), 5),
}


@pytest.mark.parametrize("case", NO_DISLIKE_CASES)
def test_data_without_dislikes_is_above_the_threshold(case):
    ratings = np.array(NO_DISLIKE_CASES[case], float)
    assert (ratings > infer_threshold(ratings)).all()
