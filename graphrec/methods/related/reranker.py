"""A small network that corrects the prior scores of a query's candidates."""

from collections.abc import Iterator, Mapping
from itertools import batched
from typing import NamedTuple

import numpy as np

from graphrec.methods.related.reranker_kernels import run_network
from graphrec.nn.dtypes import Float32Array, f32
from graphrec.nn.layers import RELU, compute_input_gradients, compute_weight_gradients, fit_scaling
from graphrec.nn.losses import compute_softmax_loss
from graphrec.nn.optimizer import AdamConfig, AdamOptimizer
from graphrec.runtime.dtypes import BoolArray, Float64Array, IndexArray

type Parameters = Mapping[str, Float32Array]


class RerankerConfig(NamedTuple):
    """Hyperparameters. With fewer than `min_examples`, nothing is learned and the prior ranks."""

    min_examples: int = 300
    hidden_size: int = 32
    batch_size: int = 16
    epochs: int = 10
    learning_rate: float = 0.01
    constant_std: float = 1e-4
    min_std: float = 0.1


CONFIG = RerankerConfig()


class Candidates(NamedTuple):
    """`features` has shape (feature_count, len(nodes)). Its first row is the log of the prior."""

    nodes: IndexArray
    features: Float32Array


class TrainingExample(NamedTuple):
    """The `features` of one query's candidates, at least one of which `is_positive`."""

    features: Float32Array
    is_positive: BoolArray


def build_candidates(nodes: IndexArray, *blocks: Float32Array | Float64Array) -> Candidates:
    """Stack the feature rows in `blocks`."""
    return Candidates(nodes, np.ascontiguousarray(np.concatenate(blocks, dtype=f32)))


def compute_logits(parameters: Parameters, features: Float32Array) -> Float64Array:
    """Return the logit of each column of `features`: its prior, plus any learned correction."""
    logits: Float64Array = features[0].astype(np.float64)
    if "scaling" in parameters:
        weights = parameters["scaling"], parameters["hidden"], parameters["output"]
        logits += run_network(features, *weights)[2][0]
    return logits


def fit_reranker(examples: list[TrainingExample], rng: np.random.Generator) -> Parameters:
    """Minimize the softmax cross entropy of the positives in `examples`."""
    if len(examples) < CONFIG.min_examples:
        return {}
    sample = [example.features for example in examples[:: 1 + len(examples) // 500]]
    scaling = fit_scaling(sample, CONFIG.constant_std, CONFIG.min_std)
    hidden_shape = CONFIG.hidden_size, len(scaling) + 1
    parameters = {
        "hidden": rng.normal(0, len(scaling) ** -0.5, hidden_shape).astype(f32),
        "output": np.zeros((1, CONFIG.hidden_size + 1), f32),
    }
    optimizer = AdamOptimizer(parameters, AdamConfig())
    for batch, learning_rate in _generate_batches(examples, rng):
        gradients = _compute_gradients(parameters, scaling, batch)
        parameters = optimizer.step(optimizer.flatten(gradients), learning_rate)
    return parameters | {"scaling": scaling}


def _generate_batches(
    examples: list[TrainingExample], rng: np.random.Generator
) -> Iterator[tuple[list[TrainingExample], float]]:
    """Yield shuffled batches, each with its linearly decaying learning rate."""
    order = np.concatenate([rng.permutation(len(examples)) for _ in range(CONFIG.epochs)])
    for step, indices in enumerate(batched(order, CONFIG.batch_size, strict=False)):
        remaining_share = 1 - step * CONFIG.batch_size / len(order)
        yield [examples[index] for index in indices], CONFIG.learning_rate * remaining_share


def _compute_gradients(
    parameters: Parameters, scaling: Float32Array, batch: list[TrainingExample]
) -> Parameters:
    features = np.concatenate([example.features for example in batch], axis=1)
    weights = parameters["hidden"], parameters["output"]
    inputs, hidden, outputs = run_network(features, scaling, *weights)
    lengths = [len(example.is_positive) for example in batch]
    targets = [example.is_positive / example.is_positive.sum() for example in batch]
    starts = np.cumsum([0, *lengths[:-1]], dtype=np.int32)
    _, errors = compute_softmax_loss(
        features[0] + outputs[0], np.concatenate(targets, dtype=f32), starts
    )
    output_gradients = (errors / len(batch)).astype(f32)[None]
    hidden_gradients = compute_input_gradients(parameters["output"], output_gradients, hidden, RELU)
    return {
        "hidden": compute_weight_gradients(hidden_gradients, inputs),
        "output": compute_weight_gradients(output_gradients, hidden),
    }
