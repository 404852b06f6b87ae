"""The reranker's forward pass."""

import numpy as np

from graphrec.nn.dtypes import Float32Array, f32
from graphrec.nn.layers import IDENTITY, RELU, linear_forward, standardize
from graphrec.runtime.jit import gil_kernel

_MAX_Z_SCORE = f32(6)


@gil_kernel
def run_network(
    features: Float32Array,
    scaling: Float32Array,
    hidden_weights: Float32Array,
    output_weights: Float32Array,
) -> tuple[Float32Array, Float32Array, Float32Array]:
    """Return the standardized `features`, the hidden activations and the outputs.

    features: (feature_count, candidate_count). Each result has one column per candidate.
    """
    inputs = np.empty(features.shape, f32)
    standardize(features, scaling, _MAX_Z_SCORE, inputs)
    hidden = linear_forward(hidden_weights, inputs, RELU)
    return inputs, hidden, linear_forward(output_weights, hidden, IDENTITY)
