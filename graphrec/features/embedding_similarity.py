"""Cosine similarity of items to a query, in the SVD embedding space."""

from typing import NamedTuple

import numpy as np

from graphrec.features.config import EMBEDDING_SIZE, FeatureConfig
from graphrec.features.schema import CANDIDATE, CENTROID, CENTROID_COUNT
from graphrec.features.user import UserHistory
from graphrec.nn.dtypes import Float32Array, f32
from graphrec.nn.fast_math import fast_exp, fast_log
from graphrec.nn.layers import IDENTITY, linear_forward
from graphrec.nn.simd import LANE_COUNT, broadcast, load_vector, multiply_add, sum_lanes
from graphrec.runtime.dtypes import IndexArray
from graphrec.runtime.jit import inner_kernel, leaf_kernel

_EPSILON = f32(1e-9)


class Embeddings(NamedTuple):
    """Unit vectors: that of user or item i is `vectors[rows[i]]`."""

    rows: IndexArray
    # (vector_count, EMBEDDING_SIZE). Row 0 is zero, for those without a vector.
    vectors: Float32Array


class QueryVectors(NamedTuple):
    """What items are compared with, for one user."""

    # (n, EMBEDDING_SIZE + 1), as weights of `linear_forward` with zero bias: the centroids in
    # CENTROID order, then some of the user's items.
    vectors: Float32Array
    coherence: float


@leaf_kernel
def compute_centroid(
    embeddings: Embeddings,
    items: IndexArray,
    weights: Float32Array,
    max_items: int,
    out: Float32Array,
) -> float:
    """Write the direction of the weighted mean of `items` to `out`, and return the mean's norm.

    weights: (len(items),), or empty for equal weights.
    max_items: the size of the sample of `items` that is averaged.
    out: at least (EMBEDDING_SIZE,), zero on entry.
    """
    rows, vectors = embeddings
    weight_sum = squared_norm = f32(0)
    for k in range(0, len(items), 1 + len(items) // max_items):
        row, weight = np.uint32(rows[items[k]]), weights[k] if len(weights) else f32(1)
        weight_sum += weight if row else f32(0)
        for d in range(vectors.shape[1]):
            out[d] += weight * vectors[row, d]
    for d in range(EMBEDDING_SIZE):
        squared_norm += out[d] * out[d]
    norm = np.sqrt(squared_norm)
    for d in range(EMBEDDING_SIZE):
        out[d] /= norm + _EPSILON
    return float(norm / (weight_sum + _EPSILON))


@inner_kernel
def build_query_vectors(
    embeddings: Embeddings,
    history: UserHistory,
    popular_centroid: Float32Array,
    config: FeatureConfig,
) -> QueryVectors:
    """Return the query vectors of a user with `history`, with a zero candidate centroid.

    popular_centroid: (EMBEDDING_SIZE,).
    """
    (rows, vectors), items, weights = embeddings, history.items, history.recency_weights
    query = np.zeros((CENTROID_COUNT + config.max_compared_items, EMBEDDING_SIZE + 1), f32)
    max_items = config.max_centroid_items
    coherence = compute_centroid(embeddings, items, weights[:0], max_items, query[CENTROID.user])
    if len(weights) and weights[0]:
        compute_centroid(embeddings, items, weights, len(items) + 1, query[CENTROID.recent])
    for d in range(EMBEDDING_SIZE):
        query[CENTROID.popular, d] = popular_centroid[d]
    count = CENTROID_COUNT
    for k in range(0, len(items), 1 + len(items) // config.max_compared_items):
        row = rows[items[k]]
        for d in range(EMBEDDING_SIZE):
            query[count, d] = vectors[row, d]
        count += row > 0
    return QueryVectors(query[:count], coherence)


@leaf_kernel
def compute_cosines(
    embeddings: Embeddings, indices: IndexArray, query: QueryVectors, out: Float32Array
) -> None:
    """Write the cosine of each of `indices` with the user centroid of `query` to `out`."""
    rows, vectors = embeddings
    for n in range(len(indices)):
        row, products = np.uint32(rows[np.uint32(indices[n])]), broadcast(f32(0))
        for d in range(0, EMBEDDING_SIZE, LANE_COUNT):
            centroid = load_vector(query.vectors, CENTROID.user, d)
            products = multiply_add(load_vector(vectors, row, d), centroid, products)
        out[n] = sum_lanes(products)


@inner_kernel
def compute_embedding_similarity(
    query: QueryVectors, columns: Float32Array, config: FeatureConfig, out: Float32Array
) -> None:
    """Write the similarities of n items to `query` to the `CANDIDATE.svd_*` rows of `out`.

    columns: (EMBEDDING_SIZE, n), the items' embeddings.
    out: (CANDIDATE_FEATURE_COUNT, n), with those rows zero on entry.
    """
    item_count = columns.shape[1]
    cosines = linear_forward(query.vectors, columns, IDENTITY)
    scale, smoothing = f32(config.cosine_scale), f32(config.cosine_smoothing)
    maxima, soft_maxima = out[CANDIDATE.svd_max], out[CANDIDATE.svd_soft_max]
    for k in range(CENTROID_COUNT):
        for n in range(item_count):
            out[CANDIDATE.svd_user + k, n] = cosines[k, n]
    for k in range(CENTROID_COUNT, len(cosines)):
        for n in range(item_count):
            maxima[n] = max(maxima[n], cosines[k, n])
            soft_maxima[n] += fast_exp(scale * cosines[k, n])
    normalizer = f32(1 / (len(cosines) - CENTROID_COUNT + config.cosine_smoothing))
    for n in range(item_count):
        soft_maxima[n] = fast_log((soft_maxima[n] + smoothing) * normalizer)
        out[CANDIDATE.svd_user_coherence, n] = query.coherence
