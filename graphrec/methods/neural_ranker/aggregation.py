"""Summing the neighbors' weighted ratings in every channel, and the gradient of those sums."""

import numpy as np

from graphrec.methods.neural_ranker.config import BASELINE_CHANNEL, CHANNEL_COUNT, RETRIEVAL_CHANNEL
from graphrec.nn.dtypes import Float32Array, f32
from graphrec.nn.fast_math import fast_exp, fast_log
from graphrec.nn.simd import (
    add,
    broadcast,
    load_vector,
    multiply,
    multiply_add,
    store_vector,
    sum_lanes,
)
from graphrec.retrieval.neighbor_ratings import NeighborRatings
from graphrec.runtime.jit import inner_kernel, simd_kernel


@inner_kernel
def scale_prior_weights(prior_weights: Float32Array, log_factors: Float32Array) -> Float32Array:
    """Return `prior_weights * exp(log_factors)`, transposed to (neighbor_count, CHANNEL_COUNT).

    prior_weights: (neighbor_count,).
    log_factors: (CHANNEL_COUNT, neighbor_count).
    """
    count = len(prior_weights)
    weights, column = np.empty((count, CHANNEL_COUNT), f32), np.empty(count, f32)
    for channel in range(CHANNEL_COUNT):
        for n in range(count):
            column[n] = prior_weights[n] * fast_exp(log_factors[channel, n])
        for n in range(count):
            weights[n, channel] = column[n]
    return weights


@inner_kernel
def compute_log_sums(
    ratings: NeighborRatings,
    neighbor_weights: Float32Array,
    gains: Float32Array,
    popularity: Float32Array,
    smoothing: f32,
) -> Float32Array:
    """Return the log of each item's smoothed sum of `ratings`: (CHANNEL_COUNT, item_count).

    neighbor_weights: (neighbor_count, CHANNEL_COUNT).
    gains: (code_count, CHANNEL_COUNT).
    popularity: (item_count,). It replaces `smoothing` in the retrieval and baseline channels.
    """
    item_count = len(popularity)
    sums = np.zeros((item_count, CHANNEL_COUNT), f32)
    neighbors, items, codes, sybil_weights, _ = ratings
    for k in range(len(neighbors)):
        neighbor, item, code = np.uint32(neighbors[k]), np.uint32(items[k]), np.uint32(codes[k])
        weights = multiply(broadcast(sybil_weights[k]), load_vector(neighbor_weights, neighbor, 0))
        total = multiply_add(weights, load_vector(gains, code, 0), load_vector(sums, item, 0))
        store_vector(sums, item, 0, total)
    log_sums = np.empty((CHANNEL_COUNT, item_count), f32)
    for c in range(CHANNEL_COUNT):
        uses_popularity = c in (RETRIEVAL_CHANNEL, BASELINE_CHANNEL)
        for n in range(item_count):
            log_sums[c, n] = sums[n, c] + (popularity[n] if uses_popularity else smoothing)
        for n in range(item_count):
            log_sums[c, n] = fast_log(log_sums[c, n])
    return log_sums


@simd_kernel
def backpropagate_sums(
    ratings: NeighborRatings,
    neighbor_weights: Float32Array,
    gains: Float32Array,
    sum_gradients: Float32Array,
) -> tuple[Float32Array, Float32Array, Float32Array]:
    """Return the gradients of the logs of the Sybil weights, `neighbor_weights` and `gains`.

    Each has the shape of its array. The first is also each rating's first-order contribution.

    sum_gradients: (item_count, CHANNEL_COUNT), with respect to the sums before their log.
    """
    neighbors, items, codes, sybil_weights, _ = ratings
    by_rating = np.empty_like(sybil_weights)
    by_neighbor, by_code = np.zeros_like(neighbor_weights), np.zeros_like(gains)
    for k in range(len(neighbors)):
        neighbor, item, code = np.uint32(neighbors[k]), np.uint32(items[k]), np.uint32(codes[k])
        weights = multiply(broadcast(sybil_weights[k]), load_vector(neighbor_weights, neighbor, 0))
        factors = multiply(load_vector(gains, code, 0), load_vector(sum_gradients, item, 0))
        terms = multiply(weights, factors)
        store_vector(by_neighbor, neighbor, 0, add(load_vector(by_neighbor, neighbor, 0), terms))
        store_vector(by_code, code, 0, add(load_vector(by_code, code, 0), terms))
        by_rating[k] = sum_lanes(terms)
    return by_rating, by_neighbor, by_code
