"""Computing the frozen features of a graph, or of a training fold of it."""

import threading
from typing import Any

import numpy as np
from numpy.typing import NDArray
from threadpoolctl import threadpool_limits

from graphrec.features.binding import index_content
from graphrec.features.config import DECAY_COUNT
from graphrec.features.content import ContentTable
from graphrec.features.embeddings import (
    build_empty_embeddings,
    compute_svd_embeddings,
    fit_term_embeddings,
)
from graphrec.features.frozen import (
    FrozenFeatures,
    compute_popular_centroids,
    compute_statistics,
    select_popular_items,
    serialize_features,
)
from graphrec.features.schema import USER
from graphrec.features.sybil import compute_credits
from graphrec.features.temporal import Timeline, build_timeline
from graphrec.features.user import build_user_features, get_degrees
from graphrec.graph import Graph
from graphrec.methods.baselines.trending import select_half_life
from graphrec.methods.neural_ranker.config import RankerConfig

# The limit is global, so overlapping fits would restore each other's value.
_BLAS_LIMIT_LOCK = threading.Lock()


def freeze_features(graph: Graph, table: ContentTable, config: RankerConfig) -> FrozenFeatures:
    """Return the features of the compact `graph`, with no embeddings and no centroids."""
    credits = compute_credits(graph.trusts, config.store.sybil)
    timeline = build_timeline(graph.times, config.store.timeline)
    item_embeddings = build_empty_embeddings(len(graph.items))
    return FrozenFeatures(
        compute_statistics(graph, credits, timeline, config.store),
        build_user_features(get_degrees(graph.adjacency), credits),
        build_empty_embeddings(len(graph.users)),
        item_embeddings,
        item_embeddings.vectors[0],
        index_content(table, graph, config.store.content),
        graph.items.get_hashes(),
    )


def embed_features(frozen: FrozenFeatures, graph: Graph, config: RankerConfig) -> FrozenFeatures:
    """Return `frozen` with the degrees, embeddings and centroids of `graph`, a fold of its own."""
    content, store = frozen.content, config.store
    # After each call, the threads of BLAS would spin on the cores that training needs.
    with _BLAS_LIMIT_LOCK, threadpool_limits(1, "blas"):
        users, items = compute_svd_embeddings(graph, store.svd)
        svd, terms = compute_popular_centroids(graph, items, content, store.pool_size)
        popular_items = select_popular_items(graph, store.svd.max_regression_items)
        term_embeddings = fit_term_embeddings(content, items, popular_items, store.svd)
    credits = frozen.user_features[:, USER.credit]
    return frozen._replace(
        user_features=build_user_features(get_degrees(graph.adjacency), credits),
        user_embeddings=users,
        item_embeddings=items,
        popular_centroid=svd,
        content=content._replace(popular_centroid=terms, term_embeddings=term_embeddings),
    )


def serialize_baseline_features(
    frozen: FrozenFeatures, graph: Graph, config: RankerConfig
) -> dict[str, NDArray[Any]]:
    """Return the result of `freeze_features` as the heuristic baseline reads it.

    Its ratings may not span their scale, and its popularity is that of the method `trending`.
    """
    timeline, credits = frozen.statistics.timeline, frozen.user_features[:, USER.credit]
    half_life = select_half_life(graph) if timeline.inverse_scale else np.inf
    if ranks_by_trend := half_life < np.inf:
        rate = float(np.log(2) / (half_life * timeline.inverse_scale))
        timeline = timeline._replace(decay_rates=(rate,) * DECAY_COUNT, clock_rank=0)
    else:
        timeline = Timeline()
    offset = config.network.baseline_bin_offset
    statistics = compute_statistics(graph, credits, timeline, config.store, offset)
    statistics = statistics._replace(ranks_by_trend=ranks_by_trend)
    return serialize_features(frozen._replace(statistics=statistics), graph)
