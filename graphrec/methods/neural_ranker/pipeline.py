"""The retrieval and feature stages of one query, each fused into one kernel call.

Separate calls would be slower, because threads queue for the GIL between kernels.
"""

import math
from typing import NamedTuple

import numpy as np

from graphrec.features.candidate import build_candidate_features
from graphrec.features.config import EMBEDDING_SIZE, TREND_DECAY
from graphrec.features.content_similarity import (
    TERM_COUNT_ROW,
    ContentQuery,
    build_content_query,
    compute_content_similarity,
    gather_item_embeddings,
)
from graphrec.features.embedding_similarity import (
    Embeddings,
    QueryVectors,
    build_query_vectors,
    compute_centroid,
    compute_cosines,
    compute_embedding_similarity,
)
from graphrec.features.graph_features import GraphFeatures, Workspace
from graphrec.features.item import gather_item_features
from graphrec.features.pair import accumulate_pair_features
from graphrec.features.pools import ItemPools
from graphrec.features.schema import CANDIDATE, CENTROID, CENTROID_COUNT, ITEM, NEIGHBOR, POOL
from graphrec.features.store import CatalogFeatures
from graphrec.features.temporal import compute_proximity_codes, get_relative_time
from graphrec.features.user import compute_user_profile, read_user_history
from graphrec.graph.csr import CSRMatrix
from graphrec.graph.csr_kernels import get_row_length
from graphrec.methods.neural_ranker.config import RETRIEVAL_CHANNEL
from graphrec.methods.neural_ranker.network_kernels import (
    NeighborNetwork,
    RankerInputs,
    forward_neighbors,
)
from graphrec.nn.dtypes import Float32Array, f32
from graphrec.nn.fast_math import fast_exp, fast_log
from graphrec.retrieval.candidates import (
    ScoredCandidates,
    merge_candidates,
    score_neighbor_items,
    score_popular_items,
    score_unrated_items,
    select_candidates,
)
from graphrec.retrieval.config import RetrievalConfig
from graphrec.retrieval.neighbor_ratings import collect_neighbor_ratings
from graphrec.retrieval.neighbor_selection import NeighborSet, select_neighbors
from graphrec.runtime.dtypes import IndexArray
from graphrec.runtime.jit import monomorphic_kernel


class QueryFeatures(NamedTuple):
    """All that scoring an item needs to know about the user."""

    neighbors: IndexArray
    credits: Float32Array
    profile: Float32Array
    proximity_codes: IndexArray
    svd_query: QueryVectors
    content_query: ContentQuery


class Retrieval(NamedTuple):
    """The result of the first stage."""

    query: QueryFeatures
    neighbors: NeighborSet
    # (neighbor_count, CHANNEL_COUNT)
    neighbor_weights: Float32Array
    candidates: ScoredCandidates
    # The items of the neighbors and the popular items, from which most candidates are selected.
    retrieved_items: IndexArray


@monomorphic_kernel
def retrieve_candidates(
    graph: GraphFeatures,
    catalog: CatalogFeatures,
    workspace: Workspace,
    config: RetrievalConfig,
    links: tuple[CSRMatrix, CSRMatrix],
    pools: ItemPools,
    user_embeddings: Embeddings,
    network: NeighborNetwork,
    user: int,
) -> Retrieval:
    """Select and weight the neighbors of `user`, and generate the candidates.

    links: the trust matrix and its transpose.
    """
    now, max_items = catalog.now, graph.config.max_centroid_items
    history = read_user_history(graph, now, user)
    stride = 1 + len(history.items) // graph.config.max_profile_items
    sample = np.empty((len(history.items) + stride - 1) // stride, np.int32)
    for k in range(len(sample)):
        sample[k] = history.items[k * stride]
    degrees = get_row_length(links[0], user), get_row_length(links[1], user)
    sample_features = gather_item_features(graph, workspace, sample)
    profile = compute_user_profile(graph, now, user, degrees, history.ages, sample_features)
    svd_query = build_query_vectors(
        catalog.embeddings, history, catalog.popular_centroid, graph.config
    )

    others, pairs = accumulate_pair_features(graph, links, workspace.user_index_map, user, history)
    neighbors = select_neighbors(graph, now, user, profile, others, pairs, config)
    cosines = neighbors.features[NEIGHBOR.svd_cosine]
    compute_cosines(user_embeddings, neighbors.users, svd_query, cosines)
    weights = forward_neighbors(network, neighbors.prior_weights, neighbors.features).weights
    retrieval_weights = np.empty(len(weights), f32)
    for k in range(len(weights)):
        retrieval_weights[k] = weights[k, RETRIEVAL_CHANNEL]

    retrieved = score_neighbor_items(
        graph,
        now,
        workspace.item_scores,
        history.items,
        neighbors.users,
        retrieval_weights,
        network.retrieval_gains,
        score_popular_items(graph, catalog, pools, svd_query, config),
    )
    top = select_candidates(retrieved, config.candidate_count)
    centroid = svd_query.vectors[CENTROID.candidates]
    compute_centroid(catalog.embeddings, top.items, top.scores, max_items, centroid)
    content_query = build_content_query(
        catalog.content,
        workspace.term_weights,
        history,
        top.items,
        top.scores,
        graph.config,
    )
    unrated = score_unrated_items(graph, catalog, pools, workspace, content_query)
    extra_sources = (
        pools.items[POOL.trending, : min(pools.sizes[POOL.trending], config.trending_count)],
        select_candidates(unrated, config.unrated_count).items,
    )
    candidates = merge_candidates(workspace.item_scores, history.items, top, extra_sources)
    proximity_codes = compute_proximity_codes(history.ages, graph.timeline.span)
    query = QueryFeatures(
        neighbors.users, neighbors.credits, profile, proximity_codes, svd_query, content_query
    )
    return Retrieval(query, neighbors, weights, candidates, retrieved.items)


@monomorphic_kernel
def build_ranker_inputs(
    graph: GraphFeatures,
    catalog: CatalogFeatures,
    workspace: Workspace,
    config: RetrievalConfig,
    query: QueryFeatures,
    items: IndexArray,
) -> RankerInputs:
    """Return the item network's inputs for the distinct `items`."""
    item_features = gather_item_features(graph, workspace, items)
    for n in range(len(items) if len(graph.times) else 0):
        if not item_features[n, ITEM.rater_count]:
            # An unrated item dates from when it was added, or else from the present.
            added_time = catalog.content.added_times[items[n]]
            time = get_relative_time(graph.timeline, added_time)
            for k in range(ITEM.newest_time, ITEM.mean_time + 1):
                item_features[n, k] = catalog.now if math.isnan(added_time) else time
    features = build_candidate_features(graph, catalog.now, item_features, query.profile)
    embeddings = np.empty((EMBEDDING_SIZE, len(items)), f32)
    gather_item_embeddings(catalog.embeddings, catalog.content, items, embeddings)
    compute_embedding_similarity(query.svd_query, embeddings, graph.config, features)
    content = compute_content_similarity(
        catalog.content, workspace.term_weights, query.content_query, items
    )
    for k in range(TERM_COUNT_ROW + 1 if len(catalog.content.terms) else 0):
        for n in range(len(items)):
            value = content[k, n]
            value = fast_log(f32(1) + value) if k >= CENTROID_COUNT else math.sqrt(value)
            features[CANDIDATE.content_user + k, n] = value

    popularity, unverified_weights = np.empty(len(items), f32), np.empty(len(items), f32)
    unrated_count = f32(min(config.unrated_popularity / (catalog.unrated_count + 1), 0.5))
    for n in range(len(items)):
        count = item_features[n, ITEM.rater_count]
        if not count:
            count = unrated_count * (f32(0.1) + f32(0.9) * content[CENTROID.user, n])
        elif catalog.ranks_by_trend:
            age = max(catalog.now - item_features[n, ITEM.newest_time], f32(0))
            decay = fast_exp(f32(-graph.timeline.decay_rates[TREND_DECAY]) * age)
            count = decay * item_features[n, ITEM.decayed_count_0 + TREND_DECAY]
        boost = fast_exp(f32(config.popularity_boost) * features[CANDIDATE.svd_user, n])
        popularity[n] = catalog.popularity_weight * count * boost
        unverified_weights[n] = item_features[n, ITEM.unverified_weight]
    ratings = collect_neighbor_ratings(
        graph,
        catalog.now,
        workspace,
        query.neighbors,
        query.credits,
        query.proximity_codes,
        items,
        unverified_weights,
    )
    return RankerInputs(ratings, features, popularity, unverified_weights)
