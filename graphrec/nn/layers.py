"""Dense layers and input standardization, in loops that compile to vector instructions.

Activations have shape (feature_count, sample_count). BLAS is not used: it would start its own
threads inside ours, and its call overhead exceeds its gain at these sizes.
"""

import numpy as np

from graphrec.nn.dtypes import Float32Array, f32
from graphrec.nn.simd import (
    LANE_COUNT,
    broadcast,
    load_clipped,
    load_vector,
    maximum,
    multiply_add,
    store_clipped,
    store_vector,
    sum_lanes,
)
from graphrec.runtime.jit import inner_kernel, leaf_kernel, simd_kernel

# Activation functions, as the lower bound that each applies.
RELU, IDENTITY = f32(0), f32(-1e30)
# A tile of outputs is this many rows by two vectors, so that its sums stay in registers.
_TILE_HEIGHT, _TILE_WIDTH = 4, 2 * LANE_COUNT


@inner_kernel
def linear_forward(weights: Float32Array, inputs: Float32Array, activation: f32) -> Float32Array:
    """Return `activation(weights @ inputs + bias)`, of shape (output_count, sample_count).

    weights: (output_count, input_count + 1), with the bias in the last column.
    inputs: (input_count, sample_count). Those whose weights are all zero are skipped.
    activation: RELU or IDENTITY.
    """
    (input_count, sample_count), output_count = inputs.shape, len(weights)
    padded_count = (output_count + _TILE_HEIGHT - 1) // _TILE_HEIGHT * _TILE_HEIGHT
    # The transposed weights of the `active_count` inputs in `active_inputs`, then the bias.
    columns = np.zeros((input_count + 1, padded_count), f32)
    active_inputs, active_count = np.empty(input_count + 1, np.uint32), 0
    for i in range(input_count + 1):
        is_active = False
        for output in range(output_count):
            columns[active_count, output] = weights[output, i]
            is_active |= weights[output, i] != 0
        active_inputs[active_count] = i
        active_count += is_active and i < input_count
    outputs, floor = np.empty((padded_count, sample_count), f32), broadcast(activation)
    tile, bias = np.empty((input_count, _TILE_WIDTH), f32), columns[active_count]
    for left in range(0, sample_count, _TILE_WIDTH):
        right = left + LANE_COUNT
        for i in range(active_count):
            store_vector(tile, i, 0, load_clipped(inputs, active_inputs[i], left))
            store_vector(tile, i, LANE_COUNT, load_clipped(inputs, active_inputs[i], right))
        for top in range(0, padded_count, _TILE_HEIGHT):
            a, b, c, d = np.uint32(top), np.uint32(top + 1), np.uint32(top + 2), np.uint32(top + 3)
            a0 = a1 = broadcast(bias[a])
            b0 = b1 = broadcast(bias[b])
            c0 = c1 = broadcast(bias[c])
            d0 = d1 = broadcast(bias[d])
            for i in range(active_count):
                x0, x1 = load_vector(tile, i, 0), load_vector(tile, i, LANE_COUNT)
                weight = broadcast(columns[i, a])
                a0, a1 = multiply_add(weight, x0, a0), multiply_add(weight, x1, a1)
                weight = broadcast(columns[i, b])
                b0, b1 = multiply_add(weight, x0, b0), multiply_add(weight, x1, b1)
                weight = broadcast(columns[i, c])
                c0, c1 = multiply_add(weight, x0, c0), multiply_add(weight, x1, c1)
                weight = broadcast(columns[i, d])
                d0, d1 = multiply_add(weight, x0, d0), multiply_add(weight, x1, d1)
            store_clipped(outputs, a, left, maximum(a0, floor))
            store_clipped(outputs, a, right, maximum(a1, floor))
            store_clipped(outputs, b, left, maximum(b0, floor))
            store_clipped(outputs, b, right, maximum(b1, floor))
            store_clipped(outputs, c, left, maximum(c0, floor))
            store_clipped(outputs, c, right, maximum(c1, floor))
            store_clipped(outputs, d, left, maximum(d0, floor))
            store_clipped(outputs, d, right, maximum(d1, floor))
    return outputs[:output_count]


@simd_kernel
def compute_input_gradients(
    weights: Float32Array,
    output_gradients: Float32Array,
    inputs: Float32Array,
    input_activation: f32,
) -> Float32Array:
    """Backpropagate through a layer, and through the activation that produced its inputs.

    output_gradients: (output_count, sample_count), with respect to the pre-activation outputs.
    inputs: the layer's inputs, or only their first rows. The result has the same shape.
    """
    transposed = np.zeros((len(inputs), len(weights) + 1), f32)
    for i in range(len(inputs)):
        for output in range(len(weights)):
            transposed[i, output] = weights[output, i]
    gradients = linear_forward(transposed, output_gradients, IDENTITY)
    for i in range(len(inputs)):
        for n in range(inputs.shape[1]):
            gradients[i, n] *= f32(inputs[i, n] > input_activation)
    return gradients


@simd_kernel
def compute_weight_gradients(output_gradients: Float32Array, inputs: Float32Array) -> Float32Array:
    """Return the gradient of a layer's weights and bias: (output_count, input_count + 1).

    output_gradients: (output_count, sample_count), with respect to the pre-activation outputs.
    inputs: (input_count, sample_count).
    """
    (input_count, sample_count), output_count = inputs.shape, len(output_gradients)
    gradients = np.empty((output_count, input_count + 1), f32)
    tail_start = sample_count - sample_count % LANE_COUNT
    for a in range(output_count):
        bias_gradient = f32(0)
        for n in range(sample_count):
            bias_gradient += output_gradients[a, n]
        gradients[a, input_count] = bias_gradient
    # A tile is 2 outputs by 4 inputs. At an edge, it repeats the last row.
    for i0 in range(0, input_count, 4):
        last = input_count - 1
        i1, i2, i3 = min(i0 + 1, last), min(i0 + 2, last), min(i0 + 3, last)
        for a in range(0, output_count, 2):
            b = min(a + 1, output_count - 1)
            a0 = a1 = a2 = a3 = b0 = b1 = b2 = b3 = broadcast(f32(0))
            for n in range(0, tail_start, LANE_COUNT):
                y, z = load_vector(output_gradients, a, n), load_vector(output_gradients, b, n)
                x = load_vector(inputs, i0, n)
                a0, b0 = multiply_add(x, y, a0), multiply_add(x, z, b0)
                x = load_vector(inputs, i1, n)
                a1, b1 = multiply_add(x, y, a1), multiply_add(x, z, b1)
                x = load_vector(inputs, i2, n)
                a2, b2 = multiply_add(x, y, a2), multiply_add(x, z, b2)
                x = load_vector(inputs, i3, n)
                a3, b3 = multiply_add(x, y, a3), multiply_add(x, z, b3)
            gradients[a, i0], gradients[b, i0] = sum_lanes(a0), sum_lanes(b0)
            gradients[a, i1], gradients[b, i1] = sum_lanes(a1), sum_lanes(b1)
            gradients[a, i2], gradients[b, i2] = sum_lanes(a2), sum_lanes(b2)
            gradients[a, i3], gradients[b, i3] = sum_lanes(a3), sum_lanes(b3)
    for n in range(tail_start, sample_count):
        for a in range(output_count):
            for i in range(input_count):
                gradients[a, i] += output_gradients[a, n] * inputs[i, n]
    return gradients


@leaf_kernel
def standardize(
    features: Float32Array, scaling: Float32Array, max_z_score: f32, out: Float32Array
) -> None:
    """Write the z-scores of `features`, clipped to `max_z_score`, to `out` (the same shape).

    scaling: (feature_count, 2), as `fit_scaling` returns it.
    """
    for row in range(len(features)):
        mean, scale = scaling[row, 0], scaling[row, 1]
        for n in range(features.shape[1]):
            out[row, n] = min(max((features[row, n] - mean) * scale, -max_z_score), max_z_score)


def fit_scaling(batches: list[Float32Array], constant_std: float, min_std: float) -> Float32Array:
    """Return each feature's mean and inverse standard deviation over `batches`.

    A feature whose deviation is at most `constant_std` gets scale 0, since no weight can be
    learned for it. The other deviations are raised to at least `min_std`.
    """
    features = np.concatenate(batches, axis=1, dtype=np.float64)
    if not features.size:
        return np.zeros((len(features), 2), f32)
    std = features.std(axis=1)
    scale = np.where(std > constant_std, 1 / np.maximum(std, min_std), 0)
    return np.column_stack((features.mean(axis=1), scale)).astype(f32)
