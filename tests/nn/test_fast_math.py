"""The exp and log approximations, over the whole range of their arguments."""

import numpy as np
import pytest

from graphrec.nn import fast_math
from graphrec.nn.fast_math import MAX_EXPONENT, MIN_EXPONENT
from tests.nn.helpers import add_python_wrapper

fast_exp, fast_log = map(add_python_wrapper, (fast_math.fast_exp, fast_math.fast_log))


def test_exp_is_accurate_over_its_range():
    values = np.linspace(MIN_EXPONENT, MAX_EXPONENT, 20_001, dtype=np.float32)
    actual = np.array([fast_exp(value) for value in values])
    np.testing.assert_allclose(actual, np.exp(values), rtol=1e-4)
    assert (np.diff(actual) > 0).all()
    assert fast_exp(np.float32(0)) == 1


@pytest.mark.parametrize("value", [-np.inf, -1e30, -60, 13, 1e30, np.inf])
def test_exp_clamps_its_argument(value):
    expected = np.exp(np.clip(value, MIN_EXPONENT, MAX_EXPONENT))
    assert fast_exp(np.float32(value)) == pytest.approx(expected, rel=1e-4)


def test_log_is_accurate_for_all_normal_floats_and_finite_at_zero():
    values = np.geomspace(2e-38, 3e38, 20_001).astype(np.float32)
    actual = np.array([fast_log(value) for value in values])
    np.testing.assert_allclose(actual, np.log(values), rtol=0, atol=1e-3)
    assert fast_log(np.float32(1)) == 0
    assert -89 < fast_log(np.float32(0)) < -87
