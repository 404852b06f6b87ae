"""Forward and backward passes of the network that weights neighbors and the one that scores."""

import math
from typing import NamedTuple

import numpy as np

from graphrec.methods.neural_ranker.aggregation import compute_log_sums, scale_prior_weights
from graphrec.methods.neural_ranker.config import BASELINE_CHANNEL, CHANNEL_COUNT, RETRIEVAL_CHANNEL
from graphrec.nn.dtypes import Float32Array, f32
from graphrec.nn.layers import IDENTITY, RELU, compute_input_gradients, linear_forward, standardize
from graphrec.retrieval.neighbor_ratings import NeighborRatings
from graphrec.runtime.jit import kernel


class NeighborNetwork(NamedTuple):
    """An MLP from a neighbor's features to the log of a factor on its weight in each channel."""

    scaling: Float32Array
    hidden: Float32Array
    output: Float32Array
    # (AGE_BUCKET_COUNT,), the gains of the retrieval channel.
    retrieval_gains: Float32Array
    max_z_score: float


class ItemNetwork(NamedTuple):
    """An MLP from an item's channel sums and features to a residual on the baseline's logit."""

    scaling: Float32Array
    hidden1: Float32Array
    hidden2: Float32Array
    output: Float32Array
    # (code_count, CHANNEL_COUNT)
    gains: Float32Array
    baseline_logit_scale: float
    channel_smoothing: float
    max_z_score: float


class RankerInputs(NamedTuple):
    """What the item network reads about n items, apart from the neighbors' weights."""

    ratings: NeighborRatings
    # (CANDIDATE_FEATURE_COUNT, n)
    features: Float32Array
    # Both (n,)
    popularity: Float32Array
    unverified_weights: Float32Array


class NeighborActivations(NamedTuple):
    """The weights, (neighbor_count, CHANNEL_COUNT), and each layer's input for backpropagation."""

    weights: Float32Array
    layer_inputs: tuple[Float32Array, ...]


class ItemActivations(NamedTuple):
    """The logits, (n,), the log sums, (CHANNEL_COUNT, n), and each layer's input."""

    logits: Float32Array
    log_sums: Float32Array
    layer_inputs: tuple[Float32Array, ...]


@kernel
def forward_neighbors(
    network: NeighborNetwork, prior_weights: Float32Array, features: Float32Array
) -> NeighborActivations:
    """Weight n neighbors, given `prior_weights`, (n,), and `features`, (feature_count, n)."""
    inputs = np.empty(features.shape, f32)
    standardize(features, network.scaling, f32(network.max_z_score), inputs)
    hidden = linear_forward(network.hidden, inputs, RELU)
    log_factors = linear_forward(network.output, hidden, IDENTITY)
    return NeighborActivations(scale_prior_weights(prior_weights, log_factors), (inputs, hidden))


@kernel
def forward_items(
    network: ItemNetwork, neighbor_weights: Float32Array, inputs: RankerInputs
) -> ItemActivations:
    """Score the items of `inputs`, given `neighbor_weights`: (neighbor_count, CHANNEL_COUNT)."""
    smoothing, max_z_score = f32(network.channel_smoothing), f32(network.max_z_score)
    log_sums = compute_log_sums(
        inputs.ratings, neighbor_weights, network.gains, inputs.popularity, smoothing
    )
    scaling, z_scores = network.scaling, np.empty((len(network.scaling), log_sums.shape[1]), f32)
    standardize(log_sums, scaling[:CHANNEL_COUNT], max_z_score, z_scores[:CHANNEL_COUNT])
    standardize(inputs.features, scaling[CHANNEL_COUNT:], max_z_score, z_scores[CHANNEL_COUNT:])
    hidden1 = linear_forward(network.hidden1, z_scores, RELU)
    hidden2 = linear_forward(network.hidden2, hidden1, RELU)
    logits = linear_forward(network.output, hidden2, IDENTITY)[0]
    for n in range(len(logits)):
        logits[n] += f32(network.baseline_logit_scale) * log_sums[BASELINE_CHANNEL, n]
    return ItemActivations(logits, log_sums, (z_scores, hidden1, hidden2))


@kernel
def backpropagate_items(
    network: ItemNetwork,
    activations: ItemActivations,
    logit_gradients: Float32Array,
    retrieval_gradients: Float32Array,
) -> tuple[Float32Array, Float32Array, Float32Array]:
    """Return the gradients of both hidden layers' outputs, and of the sums: (n, CHANNEL_COUNT).

    The clipping of z-scores is treated as the identity.

    logit_gradients: (n,).
    retrieval_gradients: (n,), with respect to the log sums of the retrieval channel.
    """
    z_scores, hidden1, hidden2 = activations.layer_inputs
    item_count = len(logit_gradients)
    output_gradients = logit_gradients.reshape(1, item_count)
    hidden2_gradients = compute_input_gradients(network.output, output_gradients, hidden2, RELU)
    hidden1_gradients = compute_input_gradients(network.hidden2, hidden2_gradients, hidden1, RELU)
    z_score_gradients = compute_input_gradients(
        network.hidden1, hidden1_gradients, z_scores[:CHANNEL_COUNT], IDENTITY
    )
    sum_gradients = np.empty((item_count, CHANNEL_COUNT), f32)
    for n in range(item_count):
        for channel in range(CHANNEL_COUNT):
            gradient = z_score_gradients[channel, n] * network.scaling[channel, 1]
            if channel == RETRIEVAL_CHANNEL:
                gradient += retrieval_gradients[n]
            elif channel == BASELINE_CHANNEL:
                gradient += f32(network.baseline_logit_scale) * logit_gradients[n]
            sum_gradients[n, channel] = gradient * math.exp(-activations.log_sums[channel, n])
    return hidden1_gradients, hidden2_gradients, sum_gradients
