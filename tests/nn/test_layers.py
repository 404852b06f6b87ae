"""Layers, the loss and top-k selection, against numpy and finite differences."""

import numpy as np
import pytest
from scipy.special import logsumexp

from graphrec.nn import layers, selection
from graphrec.nn.dtypes import f32
from graphrec.nn.losses import compute_softmax_loss
from tests.nn.helpers import add_python_wrapper

linear_forward = add_python_wrapper(layers.linear_forward)
standardize = add_python_wrapper(layers.standardize)
select_top_k_approximate = add_python_wrapper(selection.select_top_k_approximate)


def estimate_gradient(function, point):
    point = point.astype(np.float64)
    steps = 1e-6 * np.eye(point.size).reshape(-1, *point.shape)
    differences = [function(point + step) - function(point - step) for step in steps]
    return np.reshape(differences, point.shape) / 2e-6


def apply_linear(weights, inputs):
    return weights[:, :-1] @ inputs + weights[:, -1:]


@pytest.mark.parametrize("sample_count", [0, 1, 8, 15, 16, 37])
def test_forward_pass_matches_numpy(sample_count):
    rng = np.random.default_rng(0)
    weights, inputs = rng.standard_normal((5, 8), f32), rng.standard_normal((7, sample_count), f32)
    weights[:, [2, 6]] = 0
    expected = apply_linear(weights, inputs)
    actual = linear_forward(weights, inputs, layers.IDENTITY)
    assert actual == pytest.approx(expected, abs=1e-5)
    actual = linear_forward(weights, inputs, layers.RELU)
    assert actual == pytest.approx(np.maximum(expected, 0), abs=1e-5)


def test_a_sample_has_the_same_output_in_any_batch():
    rng = np.random.default_rng(0)
    weights, inputs = rng.standard_normal((5, 9), f32), rng.standard_normal((8, 37), f32)
    outputs = linear_forward(weights, inputs, layers.IDENTITY)
    assert (
        linear_forward(weights, inputs[:, 3:6].copy(), layers.IDENTITY) == outputs[:, 3:6]
    ).all()


def test_layer_gradients_match_finite_differences():
    rng = np.random.default_rng(0)
    weights, pre_activations = rng.standard_normal((5, 7), f32), rng.standard_normal((6, 11), f32)
    inputs, upstream = np.maximum(pre_activations, 0), rng.standard_normal((5, 11), f32)

    def compute_loss(weights, pre_activations):
        return (upstream * apply_linear(weights, np.maximum(pre_activations, 0))).sum()

    expected = estimate_gradient(lambda w: compute_loss(w, pre_activations), weights)
    assert layers.compute_weight_gradients(upstream, inputs) == pytest.approx(expected, abs=1e-4)
    expected = estimate_gradient(lambda x: compute_loss(weights, x), pre_activations)
    actual = layers.compute_input_gradients(weights, upstream, inputs, layers.RELU)
    assert actual == pytest.approx(expected, abs=1e-4)


def test_softmax_loss_and_gradients_match_the_formula():
    logits, starts = np.random.default_rng(0).standard_normal(12, f32) + 200, np.int32([0, 2, 6])
    weights = f32([1, 0, 0.5, 2, 0, 0, 1, 0, 0, 0, 0, 0])

    def compute_losses(values):
        lists = zip(np.split(values, starts[1:]), np.split(weights, starts[1:]), strict=True)
        return [
            sum(
                weight * (logsumexp([logit, *part[part_weights == 0]]) - logit)
                for logit, weight in zip(part, part_weights, strict=True)
            )
            for part, part_weights in lists
        ]

    losses, gradients = compute_softmax_loss(logits, weights, starts)
    assert losses == pytest.approx(compute_losses(logits.astype(np.float64)), abs=1e-4)
    expected = estimate_gradient(lambda values: sum(compute_losses(values)), logits)
    assert gradients == pytest.approx(expected, abs=1e-5)


def test_standardization_clips_outliers_and_zeroes_constant_features():
    scaling = layers.fit_scaling([f32([[1, 5], [7, 7]])], constant_std=1e-4, min_std=0.02)
    z_scores = np.empty((2, 3), f32)
    standardize(f32([[1, 4, 99], [7, 8, 9]]), scaling, f32(6), z_scores)
    assert z_scores.tolist() == [[-1, 0.5, 6], [0, 0, 0]]


@pytest.mark.parametrize("count", [1, 40, 399, 5000])
def test_approximate_top_k_is_exact_for_well_separated_keys(count):
    keys = np.random.default_rng(0).permutation(np.append(1.04 ** np.arange(400), [0] * 9))
    selected = select_top_k_approximate(keys.astype(f32), np.empty(0, f32), float(count))
    assert set(selected) == set(np.argsort(-keys)[: min(count, 400)])
