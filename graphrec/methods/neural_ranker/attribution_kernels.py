"""The first-order contribution of each neighbor's rating to an item's logit."""

import numpy as np

from graphrec.methods.neural_ranker.aggregation import backpropagate_sums
from graphrec.methods.neural_ranker.network_kernels import (
    ItemNetwork,
    RankerInputs,
    backpropagate_items,
    forward_items,
)
from graphrec.nn.dtypes import Float32Array, f32
from graphrec.retrieval.neighbor_ratings import NeighborRatings
from graphrec.runtime.dtypes import Float64Array, IndexArray, Int64Array
from graphrec.runtime.jit import gil_kernel


@gil_kernel
def select_inputs(inputs: RankerInputs, positions: Int64Array) -> RankerInputs:
    """Return the `inputs` of only the items at the distinct `positions`, in that order."""
    ratings, size = inputs.ratings, len(positions)
    features = np.empty((len(inputs.features), size), f32)
    popularity, unverified_weights = np.empty(size, f32), np.empty(size, f32)
    new_indices = np.zeros(len(inputs.popularity), np.int32)
    for n in range(size):
        new_indices[positions[n]] = n + 1
        popularity[n] = inputs.popularity[positions[n]]
        unverified_weights[n] = inputs.unverified_weights[positions[n]]
        for row in range(len(features)):
            features[row, n] = inputs.features[row, positions[n]]
    kept, count = np.empty(len(ratings.codes) + 1, np.int32), np.uint64(0)
    for k in range(len(ratings.codes)):
        kept[count] = k
        count += np.uint64(new_indices[np.uint32(ratings.item_indices[k])] > 0)
    length = np.int64(count)
    neighbors, items = np.empty(length, np.int32), np.empty(length, np.int32)
    codes, weights = np.empty(length, np.int32), np.empty(length, f32)
    for n in range(length):
        k = kept[n]
        neighbors[n], items[n] = (
            ratings.neighbor_indices[k],
            new_indices[ratings.item_indices[k]] - 1,
        )
        codes[n], weights[n], kept[n] = (
            ratings.codes[k],
            ratings.sybil_weights[k],
            ratings.entries[k],
        )
    selected = NeighborRatings(neighbors, items, codes, weights, kept[:length])
    return RankerInputs(selected, features, popularity, unverified_weights)


@gil_kernel
def compute_contributions(
    network: ItemNetwork,
    neighbor_weights: Float32Array,
    inputs: RankerInputs,
    rating_values: Float64Array,
    min_total: float,
) -> tuple[IndexArray, IndexArray, Float64Array, Float64Array]:
    """Return the item index, neighbor index, value and contribution of each positive contributor.

    neighbor_weights: (neighbor_count, CHANNEL_COUNT).
    rating_values: `graph.ratings.values`.
    min_total: items whose positive contributions sum to less are left out.
    """
    ratings, item_count = inputs.ratings, len(inputs.popularity)
    activations = forward_items(network, neighbor_weights, inputs)
    ones, zeros = np.ones(item_count, f32), np.zeros(item_count, f32)
    sum_gradients = backpropagate_items(network, activations, ones, zeros)[2]
    by_rating = backpropagate_sums(ratings, neighbor_weights, network.gains, sum_gradients)[0]
    totals, capacity = np.zeros(item_count, f32), len(by_rating)
    for k in range(capacity):
        totals[ratings.item_indices[k]] += max(by_rating[k], f32(0))
    items, neighbors = np.empty(capacity, np.int32), np.empty(capacity, np.int32)
    values, contributions, count = np.empty(capacity), np.empty(capacity), 0
    for k in range(capacity):
        if by_rating[k] > 0 and totals[ratings.item_indices[k]] >= min_total:
            items[count], neighbors[count] = ratings.item_indices[k], ratings.neighbor_indices[k]
            values[count], contributions[count] = rating_values[ratings.entries[k]], by_rating[k]
            count += 1
    return items[:count], neighbors[:count], values[:count], contributions[:count]
