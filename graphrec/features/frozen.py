"""The graph-wide values that a model freezes, so that a write changes only the rows it touches."""

import json
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from graphrec.features.config import EMBEDDING_SIZE, TERM_COUNT, FeatureStoreConfig
from graphrec.features.content import ContentTable
from graphrec.features.content_similarity import ContentVectors
from graphrec.features.embedding_similarity import Embeddings
from graphrec.features.ratings import (
    NO_DISLIKES,
    compute_bin_edges,
    compute_conservative_bin_edges,
    compute_count_bin_edges,
    infer_dislike_threshold,
)
from graphrec.features.sybil import compute_unverified_ratio
from graphrec.features.temporal import Timeline
from graphrec.features.user import NEWCOMER_FEATURES
from graphrec.graph import Graph
from graphrec.nn.dtypes import Float32Array, f32
from graphrec.runtime.dtypes import Float64Array, IndexArray, Int64Array

type Arrays = Mapping[str, NDArray[Any]]


class GraphStatistics(NamedTuple):
    """How to interpret ratings and times. See `GraphFeatures` for the fields that it shares."""

    bin_edges: Float64Array
    dislike_threshold: float
    timeline: Timeline
    unverified_ratio: float
    # What each rater adds to an item's retrieval score.
    popularity_weight: float
    # Whether popularity decays with time. A trained model reads both kinds instead.
    ranks_by_trend: bool = False


class FrozenFeatures(NamedTuple):
    """All the frozen values, by the indices of one graph. The arrays may have spare rows."""

    statistics: GraphStatistics
    # (user_count, len(USER))
    user_features: Float32Array
    user_embeddings: Embeddings
    item_embeddings: Embeddings
    # (EMBEDDING_SIZE,)
    popular_centroid: Float32Array
    content: ContentVectors
    item_hashes: Int64Array


def compute_statistics(
    graph: Graph,
    credits: Float32Array,
    timeline: Timeline,
    config: FeatureStoreConfig,
    bin_offset: float | None = None,
) -> GraphStatistics:
    """Return the statistics of the compact `graph`, whose users have `credits`.

    bin_offset: if set, the ratings may not span their scale. See `compute_conservative_bin_edges`.
    """
    values = graph.ratings.values
    threshold = infer_dislike_threshold(values, config.dislikes)
    if threshold == NO_DISLIKES:
        bin_edges = compute_count_bin_edges(values)
    elif bin_offset is None:
        bin_edges = compute_bin_edges(values)
    else:
        bin_edges = compute_conservative_bin_edges(values, bin_offset)
    counts = graph.raters.get_row_lengths(select_popular_items(graph, config.pool_size))
    weight = config.popularity_scale * len(counts) / max(int(counts.sum()), 1)
    ratio = compute_unverified_ratio(graph.ratings, credits)
    weight = min(weight, config.max_popularity_weight) or config.max_popularity_weight
    return GraphStatistics(bin_edges, threshold, timeline, ratio, weight)


def select_popular_items(graph: Graph, count: int) -> IndexArray:
    """Return the `count` items of `graph` with the most raters, or all those that have one."""
    rater_counts = graph.raters.get_row_lengths()
    items = np.argsort(-rater_counts, kind="stable")[:count].astype(np.int32)
    return items[rater_counts[items] > 0]


def compute_popular_centroids(
    graph: Graph, embeddings: Embeddings, content: ContentVectors, count: int
) -> tuple[Float32Array, Float32Array]:
    """Return the unit SVD and TF-IDF centroids of the `count` most rated items of `graph`."""
    items = select_popular_items(graph, count)
    weights = graph.raters.get_row_lengths(items)
    svd = weights @ embeddings.vectors[embeddings.rows[items]].reshape(-1, EMBEDDING_SIZE)
    row_weights = np.bincount(content.rows[items], weights, len(content.indptr) - 1)
    entry_weights = np.repeat(row_weights, np.diff(content.indptr)) * content.weights
    terms = np.bincount(content.terms, entry_weights, TERM_COUNT)
    centroids = [(vector / (np.linalg.norm(vector) or 1)).astype(f32) for vector in (svd, terms)]
    return centroids[0], centroids[1]


def serialize_features(frozen: FrozenFeatures, graph: Graph) -> dict[str, NDArray[Any]]:
    """Return `frozen`, whose indices are those of the compact `graph`, keyed by id hashes.

    Each table has a default row 0, then one row for each of its ascending hashes.
    """
    user_hashes, item_rows = graph.users.get_hashes(), frozen.item_embeddings.rows
    users = np.argsort(user_hashes)
    items = np.flatnonzero(item_rows)
    items = items[np.argsort(frozen.item_hashes[items])]
    user_rows, user_vectors = frozen.user_embeddings
    bin_edges, *scalars = frozen.statistics
    return {
        "bin_edges": bin_edges,
        "statistics": np.array(json.dumps(scalars)),
        "user_hashes": user_hashes[users],
        "user_features": np.vstack((NEWCOMER_FEATURES, frozen.user_features[users])),
        "user_vectors": user_vectors[np.append(0, user_rows[users])],
        "item_hashes": frozen.item_hashes[items],
        "item_vectors": frozen.item_embeddings.vectors[np.append(0, item_rows[items])],
        "popular_centroid": frozen.popular_centroid,
        "popular_terms": frozen.content.popular_centroid,
        "term_rows": frozen.content.term_embeddings.rows,
        "term_vectors": frozen.content.term_embeddings.vectors,
    }


def deserialize_statistics(arrays: Arrays) -> GraphStatistics:
    """Return the statistics in the result of `serialize_features`."""
    threshold, (*times, decay_rates, clock_rank), *others = json.loads(arrays["statistics"].item())
    timeline = Timeline._make((*times, tuple(decay_rates), clock_rank))
    return GraphStatistics(np.array(arrays["bin_edges"]), threshold, timeline, *others)


def serialize_content(table: ContentTable) -> dict[str, NDArray[Any]]:
    """Return `table` as named arrays."""
    return {f"content_{name}": array for name, array in table._asdict().items()}


def deserialize_content(arrays: Arrays) -> ContentTable:
    """Return the table in the result of `serialize_content`."""
    return ContentTable._make(arrays[f"content_{name}"] for name in ContentTable._fields)
