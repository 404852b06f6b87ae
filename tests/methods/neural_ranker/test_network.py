"""Backpropagation and the loss, against finite differences."""

import numpy as np
import pytest

from graphrec.methods.base import Model
from graphrec.methods.neural_ranker.network import TRAINABLE_NAMES, initialize_parameters
from graphrec.nn.dtypes import f32
from graphrec.nn.losses import compute_softmax_loss
from tests.graphs import generate_graph
from tests.methods.neural_ranker.helpers import build_ranker


def test_the_loss_gradient_matches_finite_differences():
    logits = np.random.default_rng(0).normal(size=7)
    arguments = np.array([0, 1, 0.5, 0, 0, 2, 0]), np.array([0, 4])
    steps = 1e-6 * np.eye(7)
    losses, gradient = compute_softmax_loss(logits, *arguments)
    slopes = [
        (compute_softmax_loss(logits + s, *arguments)[0] - losses).sum() / 1e-6 for s in steps
    ]
    assert gradient == pytest.approx(slopes, abs=1e-4)


@pytest.mark.parametrize("name", TRAINABLE_NAMES)
def test_gradients_match_finite_differences(name):
    rng, parameters = np.random.default_rng(1), initialize_parameters()
    for values in map(parameters.get, TRAINABLE_NAMES):
        values += rng.normal(0, 0.05, values.shape).astype(f32)
    parameters["neighbor_scaling"][:, 1] = parameters["item_scaling"][:, 1] = 0.3
    with build_ranker(generate_graph(5), Model(parameters, {})).open_context(3) as context:
        inputs = context.build_inputs(context.candidates.items)
    # Any time bucket may occur, though this graph has no times.
    inputs.ratings.codes[:] += 8 * rng.integers(72, size=len(inputs.ratings.codes), dtype=np.int32)
    forward_arguments = context.neighbors.prior_weights, context.neighbors.features, inputs
    upstream = rng.random((2, len(context.candidates.items)), f32)

    def compute_loss(step):
        network = context.network.replace_parameters(**{name: parameters[name] + step})
        _, items = network.forward(*forward_arguments)
        return float((upstream * (items.logits, network.compute_retrieval_logits(items))).sum())

    activations = context.network.forward(*forward_arguments)
    gradient = context.network.backward(*activations, inputs.ratings, *upstream)[name]
    norm = float(np.linalg.norm(gradient))
    # Random directions reveal the components that the analytic gradient would lack.
    for direction in gradient, *rng.standard_normal((3, *gradient.shape), f32):
        unit = direction / np.linalg.norm(direction)
        slope = (compute_loss(0.003 * unit) - compute_loss(-0.003 * unit)) / 0.006
        assert slope == pytest.approx((gradient * unit).sum(), abs=0.03 * norm)
