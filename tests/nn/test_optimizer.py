"""Adam, against a scalar reference and on a problem with a known minimum."""

import math

import numpy as np
import pytest

from graphrec.nn.optimizer import AdamConfig, AdamOptimizer


def run_reference_adam(initial_value, gradients, learning_rates, config):
    """Yield one parameter's values under textbook AdamW, with the documented warm-up."""
    value, first_moment, second_moment = initial_value, 0.0, 0.0
    for step, (gradient, rate) in enumerate(zip(gradients, learning_rates, strict=True), 1):
        first_moment = config.beta1 * first_moment + (1 - config.beta1) * gradient
        second_moment = config.beta2 * second_moment + (1 - config.beta2) * gradient**2
        mean = first_moment / (1 - config.beta1**step)
        variance = second_moment / (1 - config.beta2**step)
        warm_up = 1 - config.beta1**step
        update = warm_up * mean / (math.sqrt(variance) + config.epsilon)
        value -= rate * (update + config.weight_decay * (value - initial_value))
        yield value


@pytest.mark.parametrize("config", [AdamConfig(), AdamConfig(0.5, 0.9, 0.1, 2.0)])
def test_steps_match_the_reference(config):
    rng = np.random.default_rng(0)
    initial = rng.standard_normal(7, np.float32)
    gradients, rates = rng.standard_normal((40, 7), np.float32), np.linspace(0.1, 0, 40).tolist()
    optimizer = AdamOptimizer({"weight": initial[:6].reshape(2, 3), "bias": initial[6:]}, config)
    steps = list(map(optimizer.step, gradients, rates, strict=True))
    expected = [
        list(run_reference_adam(value, column, rates, config))
        for value, column in zip(initial.tolist(), gradients.T.tolist(), strict=True)
    ]
    actual = np.array([optimizer.flatten(parameters) for parameters in steps])
    np.testing.assert_allclose(actual.T, expected, atol=1e-5)
    assert steps[-1]["weight"].shape == (2, 3)


def test_converges_on_an_ill_conditioned_quadratic():
    minimum, curvature = np.float32([3, -2, 0.5]), np.float32([100, 1, 0.01])
    parameters = {"x": np.zeros(3, np.float32)}
    optimizer = AdamOptimizer(parameters, AdamConfig(weight_decay=0.0))
    for rate in np.linspace(0.1, 0, 500).tolist():
        parameters = optimizer.step(curvature * (parameters["x"] - minimum), rate)
    assert parameters["x"] == pytest.approx(minimum, abs=1e-3)
