import numpy as np
import pytest

from graphrec.graph.rating_scale import infer_rating_scale


@pytest.mark.parametrize(
    ("histogram", "expected"),
    [
        ({1: 5, 2: 10, 3: 25, 4: 40, 5: 20}, (1, 5)),
        ({2: 10, 3: 25, 4: 40, 5: 20}, (1, 5)),
        ({0: 1, 1: 5, 2: 10, 3: 25, 4: 40, 5: 60}, (0, 5)),
        ({1: 5, 1.5: 10, 3: 25, 3.5: 40, 4: 20}, (0.5, 4)),
        (dict.fromkeys(range(1, 11), 10), (1, 10)),
        ({1: 5, 2: 10, 3: 25, 4: 40, 5: 20, 500: 1}, (1, 5)),
        ({1: 5, 2: 10, 3: 25, 4: 40, 5: 20, -1: 1}, (1, 5)),
        ({1: 2, 2: 2, 3: 2, 4: 2, 5: 2}, None),
        ({1: 500}, None),
        ({0: 200, 1: 500}, None),
        ({1: 500, 2: 200, 3: 80, 4: 40, 5: 20}, None),
        ({}, None),
    ],
)
def test_only_stars_have_a_scale(histogram, expected):
    ratings = np.repeat(np.array(list(histogram), float), np.array(list(histogram.values()), int))
    assert infer_rating_scale(ratings) == expected


@pytest.mark.parametrize("size", [1_000, 50_000])
def test_counts_and_continuous_values_have_no_scale(size):
    rng = np.random.default_rng(0)
    samples = [rng.poisson(mean, size) + 1 for mean in (0.5, 1, 2, 3, 4, 5, 6)]
    samples += [rng.geometric(0.4, size), rng.zipf(2, size), rng.uniform(0, 5, size)]
    assert [infer_rating_scale(sample.astype(float)) for sample in samples] == [None] * len(samples)
