"""The ranker's parameters: their initialization, their kernel form and their gradients."""

from collections.abc import Mapping

import numpy as np

from graphrec.features.config import AGE_BUCKET_COUNT, RATING_BIN_COUNT
from graphrec.features.schema import CANDIDATE_FEATURE_COUNT, NEIGHBOR_FEATURE_COUNT
from graphrec.features.temporal import RATING_CODE_SHAPE
from graphrec.methods.neural_ranker.aggregation import backpropagate_sums
from graphrec.methods.neural_ranker.config import (
    BASELINE_CHANNEL,
    CHANNEL_COUNT,
    DEFAULT_CONFIG,
    RETRIEVAL_CHANNEL,
    NetworkConfig,
)
from graphrec.methods.neural_ranker.network_kernels import (
    ItemActivations,
    ItemNetwork,
    NeighborActivations,
    NeighborNetwork,
    RankerInputs,
    backpropagate_items,
    forward_items,
    forward_neighbors,
)
from graphrec.nn.dtypes import Float32Array, f32
from graphrec.nn.layers import RELU, compute_input_gradients, compute_weight_gradients
from graphrec.retrieval.neighbor_ratings import NeighborRatings

type Parameters = dict[str, Float32Array]

_LAYER_NAMES = ("neighbor_hidden", "neighbor_output", "item_hidden1", "item_hidden2", "item_output")
TRAINABLE_NAMES = (*_LAYER_NAMES, "log_gains", "logit_scales")


def _build_gain_design() -> Float32Array:
    """Return the (code_count, n) matrix that maps "log_gains" to each rating code's log gain.

    Its columns are the one-hot rating bins, then a step at each edge of the age and proximity
    buckets, so that adjacent buckets share what they learn.
    """
    proximities, ages, bins = np.indices(RATING_CODE_SHAPE).reshape(3, -1, 1)
    proximity_count, age_count, _ = RATING_CODE_SHAPE
    steps = ages < np.arange(1, age_count), proximities < np.arange(1, proximity_count)
    return np.hstack((bins == np.arange(RATING_BIN_COUNT), *steps), dtype=f32)


_GAIN_DESIGN = _build_gain_design()
# The trainable entries of "log_gains". Retrieval reads only a rating's age.
_GAIN_MASK = np.ones((_GAIN_DESIGN.shape[1], CHANNEL_COUNT), f32)
_GAIN_MASK[:RATING_BIN_COUNT, RETRIEVAL_CHANNEL] = 0
_GAIN_MASK[RATING_BIN_COUNT + AGE_BUCKET_COUNT - 1 :, RETRIEVAL_CHANNEL] = 0


def initialize_parameters(config: NetworkConfig = DEFAULT_CONFIG.network) -> Parameters:
    """Return parameters whose residuals are zero, so that they rank as the heuristic baseline."""
    item_input_size = CHANNEL_COUNT + CANDIDATE_FEATURE_COUNT
    neighbor_input_sizes = NEIGHBOR_FEATURE_COUNT, config.neighbor_hidden_size
    input_sizes = *neighbor_input_sizes, item_input_size, *config.item_hidden_sizes
    output_sizes = config.neighbor_hidden_size, CHANNEL_COUNT, *config.item_hidden_sizes, 1
    rng = np.random.default_rng(config.seed)
    parameters = {
        name: rng.normal(0, input_size**-0.5, (output_size, input_size + 1)).astype(f32)
        for name, input_size, output_size in zip(
            _LAYER_NAMES, input_sizes, output_sizes, strict=True
        )
    }
    parameters["neighbor_output"][[RETRIEVAL_CHANNEL, BASELINE_CHANNEL]] = 0
    parameters["item_output"][:] = 0
    parameters["log_gains"] = np.zeros_like(_GAIN_MASK)
    parameters["log_gains"][:RATING_BIN_COUNT, BASELINE_CHANNEL] = np.log(config.baseline_gains)
    # Indexed by RETRIEVAL_CHANNEL and BASELINE_CHANNEL.
    parameters["logit_scales"] = np.ones(2, f32)
    parameters["neighbor_scaling"] = np.zeros((NEIGHBOR_FEATURE_COUNT, 2), f32)
    parameters["item_scaling"] = np.zeros((item_input_size, 2), f32)
    return parameters


class RankingNetwork:
    """The neighbor network and the item network for one set of `parameters`. Immutable."""

    def __init__(self, parameters: Mapping[str, Float32Array], config: NetworkConfig) -> None:
        self.parameters, self.config = parameters, config
        gains = np.exp(_GAIN_DESIGN @ (_GAIN_MASK * parameters["log_gains"]))
        self.neighbor_network = NeighborNetwork(
            parameters["neighbor_scaling"],
            parameters["neighbor_hidden"],
            parameters["neighbor_output"],
            gains[:, RETRIEVAL_CHANNEL].reshape(RATING_CODE_SHAPE)[0, :, 0].copy(),
            config.max_z_score,
        )
        self.item_network = ItemNetwork(
            parameters["item_scaling"],
            parameters["item_hidden1"],
            parameters["item_hidden2"],
            parameters["item_output"],
            gains,
            float(parameters["logit_scales"][BASELINE_CHANNEL]),
            config.channel_smoothing,
            config.max_z_score,
        )

    def replace_parameters(self, **parameters: Float32Array) -> RankingNetwork:
        """Return a network in which `parameters` replace those of the same names."""
        return RankingNetwork({**self.parameters, **parameters}, self.config)

    def forward(
        self, prior_weights: Float32Array, neighbor_features: Float32Array, inputs: RankerInputs
    ) -> tuple[NeighborActivations, ItemActivations]:
        """Weight the neighbors, then score the items of `inputs`."""
        neighbors = forward_neighbors(self.neighbor_network, prior_weights, neighbor_features)
        return neighbors, forward_items(self.item_network, neighbors.weights, inputs)

    def compute_retrieval_logits(self, items: ItemActivations) -> Float32Array:
        """Return the logits of `items` under the retrieval channel alone."""
        scale = self.parameters["logit_scales"][RETRIEVAL_CHANNEL]
        return np.asarray(scale * items.log_sums[RETRIEVAL_CHANNEL])

    def backward(
        self,
        neighbors: NeighborActivations,
        items: ItemActivations,
        ratings: NeighborRatings,
        logit_gradients: Float32Array,
        retrieval_logit_gradients: Float32Array,
    ) -> Parameters:
        """Return the gradient of each of TRAINABLE_NAMES, given those of both kinds of logits."""
        retrieval_scale = self.parameters["logit_scales"][RETRIEVAL_CHANNEL]
        hidden1, hidden2, sum_gradients = backpropagate_items(
            self.item_network, items, logit_gradients, retrieval_scale * retrieval_logit_gradients
        )
        _, by_neighbor, by_code = backpropagate_sums(
            ratings, neighbors.weights, self.item_network.gains, sum_gradients
        )
        neighbor_output = np.ascontiguousarray(by_neighbor.T)
        neighbor_hidden = compute_input_gradients(
            self.neighbor_network.output, neighbor_output, neighbors.layer_inputs[1], RELU
        )
        by_layer = map(
            compute_weight_gradients,
            (neighbor_hidden, neighbor_output, hidden1, hidden2, logit_gradients[None]),
            neighbors.layer_inputs + items.layer_inputs,
            strict=True,
        )
        scaled_log_sums = items.log_sums[[RETRIEVAL_CHANNEL, BASELINE_CHANNEL]]
        return {
            **dict(zip(_LAYER_NAMES, by_layer, strict=True)),
            "log_gains": _GAIN_MASK * (_GAIN_DESIGN.T @ by_code),
            "logit_scales": (scaled_log_sums * (retrieval_logit_gradients, logit_gradients)).sum(1),
        }
