"""Cosine similarity of items to a query, between sparse TF-IDF vectors."""

import math
from typing import NamedTuple

import numpy as np

from graphrec.features.config import EMBEDDING_SIZE, FeatureConfig
from graphrec.features.embedding_similarity import Embeddings
from graphrec.features.schema import CENTROID, CENTROID_COUNT
from graphrec.features.user import UserHistory
from graphrec.nn.dtypes import Float32Array, f32
from graphrec.nn.fast_math import fast_log
from graphrec.nn.simd import (
    LANE_COUNT,
    broadcast,
    get_lane,
    load_vector,
    multiply_add,
    store_vector,
)
from graphrec.runtime.dtypes import Float64Array, IndexArray, Int64Array
from graphrec.runtime.jit import inner_kernel, leaf_kernel

# A query has one SIMD vector per term: its weight in each centroid, and then its log lift. The
# similarities of an item are in the same order, and then its term count.
TERM_LIFT, TERM_COUNT_ROW = CENTROID_COUNT, CENTROID_COUNT + 1


class ContentVectors(NamedTuple):
    """Sparse unit vectors in CSR form: that of item i is row `rows[i]`. Row 0 is empty."""

    rows: IndexArray
    indptr: Int64Array
    terms: IndexArray
    weights: Float32Array
    # (TERM_COUNT,), the unit centroid of the popular items at the fit.
    popular_centroid: Float32Array
    # Each item's Unix `added_at`, or NaN. Aligned with `rows`.
    added_times: Float64Array
    # By term, not normalized. Their weighted sum predicts the direction of an item's embedding.
    term_embeddings: Embeddings


class ContentQuery(NamedTuple):
    """The centroids of one query: `weights[k]` holds each one's weight for `terms[k]`."""

    terms: IndexArray
    # (len(terms), LANE_COUNT), with a zero popular centroid.
    weights: Float32Array


@inner_kernel
def build_content_query(
    content: ContentVectors,
    term_weights: Float32Array,
    history: UserHistory,
    candidates: IndexArray,
    candidate_scores: Float32Array,
    config: FeatureConfig,
) -> ContentQuery:
    """Return the unit centroids of the user's items, their recent items and the `candidates`.

    term_weights: (TERM_COUNT, LANE_COUNT), zero on entry and on return.
    """
    rows, indptr, item_terms, item_weights, popular_centroid, _, _ = content
    max_items = config.max_content_items
    capacity = len(term_weights) + 1 if len(item_terms) else 0
    terms, count = np.empty(capacity, np.int32), 0
    for centroid in range(CENTROID.popular if capacity else 0):
        items = candidates if centroid == CENTROID.candidates else history.items
        weights = candidate_scores if centroid == CENTROID.candidates else history.recency_weights
        stride = 1 if centroid == CENTROID.recent else 1 + len(items) // max_items
        for k in range(0, len(items), stride):
            row, weight = rows[items[k]], f32(1) if centroid == CENTROID.user else weights[k]
            for entry in range(indptr[row], indptr[row + 1] if weight else 0):
                term = np.uint32(item_terms[entry])
                # The popular centroid's column marks the terms that are already listed.
                terms[count] = term
                count += term_weights[term, CENTROID.popular] == 0
                term_weights[term, CENTROID.popular] = 1
                term_weights[term, centroid] += weight * item_weights[entry]
    query = np.zeros((count, LANE_COUNT), f32)
    for centroid in range(CENTROID_COUNT):
        squared_norm = 0.0
        for k in range(count):
            squared_norm += term_weights[terms[k], centroid] * term_weights[terms[k], centroid]
        scale = f32(
            1 / math.sqrt(squared_norm) if squared_norm and centroid < CENTROID.popular else 0
        )
        for k in range(count):
            query[k, centroid] = scale * term_weights[terms[k], centroid]
            term_weights[terms[k], centroid] = 0
    for k in range(count):
        lift = query[k, CENTROID.user] / (popular_centroid[terms[k]] + f32(config.lift_smoothing))
        query[k, TERM_LIFT] = fast_log(f32(1) + lift)
    return ContentQuery(terms[:count], query)


@inner_kernel
def compute_content_similarity(
    content: ContentVectors, term_weights: Float32Array, query: ContentQuery, items: IndexArray
) -> Float32Array:
    """Return each item's cosine with every centroid, its lift and its term count: (6, len(items)).

    term_weights: (TERM_COUNT, LANE_COUNT), zero on entry and on return.
    """
    rows, indptr, terms, weights, popular_centroid, _, _ = content
    similarities = np.zeros((TERM_COUNT_ROW + 1, len(items)), f32)
    for k in range(len(query.terms)):
        store_vector(term_weights, query.terms[k], 0, load_vector(query.weights, k, 0))
    for n in range(len(items) if len(terms) else 0):
        row = np.uint32(rows[np.uint32(items[n])])
        sums, popular_cosine = broadcast(f32(0)), f32(0)
        for entry in range(np.uint64(indptr[row]), np.uint64(indptr[row + 1])):
            term, weight = np.uint32(terms[entry]), weights[entry]
            sums = multiply_add(broadcast(weight), load_vector(term_weights, term, 0), sums)
            popular_cosine += weight * popular_centroid[term]
        for k in range(TERM_COUNT_ROW):
            similarities[k, n] = get_lane(sums, k)
        similarities[CENTROID.popular, n] = popular_cosine
        similarities[TERM_COUNT_ROW, n] = indptr[row + 1] - indptr[row]
    for k in range(len(query.terms)):
        store_vector(term_weights, query.terms[k], 0, broadcast(f32(0)))
    return similarities


@leaf_kernel
def gather_item_embeddings(
    embeddings: Embeddings, content: ContentVectors, items: IndexArray, out: Float32Array
) -> None:
    """Write the embeddings of `items` to the columns of `out`: (EMBEDDING_SIZE, len(items)).

    An item that the SVD does not cover takes the unit embedding that its terms predict, if any.
    """
    (rows, vectors), (term_rows, term_vectors) = embeddings, content.term_embeddings
    documents, indptr, terms, weights, _, _, _ = content
    for n in range(len(items)):
        item = np.uint32(items[n])
        row = np.uint32(rows[item])
        if row or not documents[item]:
            for d in range(EMBEDDING_SIZE):
                out[d, n] = vectors[row, d]
            continue
        start, end = np.uint64(indptr[documents[item]]), np.uint64(indptr[documents[item] + 1])
        squared_norm = f32(0)
        for d in range(0, EMBEDDING_SIZE, LANE_COUNT):
            sums = broadcast(f32(0))
            for entry in range(start, end):
                vector = load_vector(term_vectors, term_rows[np.uint32(terms[entry])], d)
                sums = multiply_add(broadcast(weights[entry]), vector, sums)
            for lane in range(LANE_COUNT):
                out[d + lane, n] = value = get_lane(sums, lane)
                squared_norm += value * value
        scale = f32(1 / math.sqrt(squared_norm) if squared_norm else 0)
        for d in range(EMBEDDING_SIZE):
            out[d, n] *= scale
