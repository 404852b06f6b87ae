"""Candidate generation from neighbors, popularity, trends and content."""

import math
from typing import NamedTuple

import numpy as np

from graphrec.features.config import TREND_DECAY
from graphrec.features.content_similarity import (
    TERM_COUNT_ROW,
    ContentQuery,
    compute_content_similarity,
)
from graphrec.features.embedding_similarity import QueryVectors, compute_cosines
from graphrec.features.graph_features import GraphFeatures, Workspace, sum_row_lengths
from graphrec.features.pools import ItemPools
from graphrec.features.schema import CENTROID, POOL
from graphrec.features.store import CatalogFeatures
from graphrec.features.temporal import get_age_bucket, get_relative_time
from graphrec.graph.csr_kernels import get_row_bounds
from graphrec.nn.dtypes import Float32Array, f32
from graphrec.nn.fast_math import fast_exp
from graphrec.nn.selection import select_top_k_approximate
from graphrec.retrieval.config import RetrievalConfig
from graphrec.runtime.dtypes import IndexArray
from graphrec.runtime.jit import inner_kernel

# A score of 0 marks an item as not retrieved, so every source must add more.
_MIN_SCORE = f32(1e-12)
# Keeps an unrated item that shares no term with the query retrievable.
_MIN_CONTENT_SIMILARITY = f32(0.01)


class ScoredCandidates(NamedTuple):
    """Distinct items with their positive retrieval scores."""

    items: IndexArray
    scores: Float32Array


@inner_kernel
def score_popular_items(
    graph: GraphFeatures,
    catalog: CatalogFeatures,
    pools: ItemPools,
    query: QueryVectors,
    config: RetrievalConfig,
) -> ScoredCandidates:
    """Return the popular items, scored by popularity within the topics of `query`."""
    pool = POOL.trending if catalog.ranks_by_trend else POOL.popular
    size = min(pools.sizes[pool], pools.min_size)
    items, scores = pools.items[pool, :size], np.empty(size, f32)
    compute_cosines(catalog.embeddings, items, query, scores)
    present_key = f32(graph.timeline.decay_rates[TREND_DECAY] * catalog.now)
    for n in range(size):
        key = pools.keys[pool, n]
        count = fast_exp(key - present_key) if catalog.ranks_by_trend else key
        boost = fast_exp(f32(config.popularity_boost) * scores[n])
        scores[n] = f32(catalog.popularity_weight) * count * boost
    return ScoredCandidates(items, scores)


@inner_kernel
def score_neighbor_items(
    graph: GraphFeatures,
    now: f32,
    item_scores: Float32Array,
    rated_items: IndexArray,
    neighbors: IndexArray,
    neighbor_weights: Float32Array,
    age_gains: Float32Array,
    popular: ScoredCandidates,
) -> ScoredCandidates:
    """Return the items of `neighbors` and of `popular` that are not in `rated_items`.

    Each source adds to one score per item: the weights of its raters, and its popularity.

    item_scores: (at least item_count,), zero on entry and on return.
    neighbor_weights: (len(neighbors),).
    age_gains: (AGE_BUCKET_COUNT,), the factor on a rating of each age.
    """
    indices, times, timeline = graph.ratings.indices, graph.times, graph.timeline
    capacity = sum_row_lengths(graph.ratings, neighbors, len(item_scores))
    items, count = np.empty(min(capacity, len(item_scores)) + len(popular.items) + 1, np.int32), 0
    age_buckets = np.empty(len(items) if len(times) else 0, np.uint32)
    for k in range(len(rated_items)):
        item_scores[rated_items[k]] = 1
    # Unsigned indices avoid the wraparound check, and the conditional increment avoids a branch.
    for k in range(len(neighbors)):
        start, end = get_row_bounds(graph.ratings, neighbors[k])
        weight, gain = max(neighbor_weights[k], _MIN_SCORE), f32(1)
        first_entry = np.uint64(start)
        # A loop of its own is vectorized.
        for entry in range(first_entry, np.uint64(end if len(times) else start)):
            age = max(now - get_relative_time(timeline, times[entry]), f32(0))
            age_buckets[entry - first_entry] = get_age_bucket(age)
        for entry in range(first_entry, np.uint64(end)):
            if len(times):
                gain = age_gains[age_buckets[entry - first_entry]]
            item = np.uint32(indices[entry])
            previous_score = item_scores[item]
            items[np.uint32(count)] = item
            count += previous_score == 0
            item_scores[item] = previous_score + weight * gain
    for k in range(len(popular.items)):
        items[count] = popular_item = popular.items[k]
        count += item_scores[popular_item] == 0
        item_scores[popular_item] += max(popular.scores[k], _MIN_SCORE)
    scores = np.empty(count, f32)
    for k in range(count):
        scores[k], item_scores[np.uint32(items[k])] = item_scores[np.uint32(items[k])], 0
    for k in range(len(rated_items)):
        item_scores[rated_items[k]] = 0
    return ScoredCandidates(items[:count], scores)


@inner_kernel
def select_candidates(scored: ScoredCandidates, count: int) -> ScoredCandidates:
    """Return the `count` of `scored` with approximately the highest scores."""
    indices = select_top_k_approximate(scored.scores, scored.scores[:0], float(count))
    items, scores = np.empty(len(indices), np.int32), np.empty(len(indices), f32)
    for n in range(len(indices)):
        items[n], scores[n] = scored.items[indices[n]], scored.scores[indices[n]]
    return ScoredCandidates(items, scores)


@inner_kernel
def score_unrated_items(
    graph: GraphFeatures,
    catalog: CatalogFeatures,
    pools: ItemPools,
    workspace: Workspace,
    query: ContentQuery,
) -> ScoredCandidates:
    """Return the pool of items with no rating, scored by the content that they share with `query`.

    A cosine favors an item with few terms, so the score grows with their number. It falls with
    the time since the item was added.
    """
    items = pools.items[POOL.unrated, : min(pools.sizes[POOL.unrated], pools.min_size)]
    cosines = compute_content_similarity(catalog.content, workspace.term_weights, query, items)
    scores = np.empty(len(items), f32)
    for n in range(len(items)):
        cosine = cosines[CENTROID.user, n] + cosines[CENTROID.recent, n]
        cosine += f32(0.5) * cosines[CENTROID.candidates, n] + _MIN_CONTENT_SIMILARITY
        scores[n] = cosine * math.sqrt(cosines[TERM_COUNT_ROW, n])
        added_time = catalog.content.added_times[items[n]]
        if len(graph.times) and not math.isnan(added_time):
            age = max(catalog.now - get_relative_time(graph.timeline, added_time), f32(0))
            scores[n] /= 1 + graph.timeline.decay_rates[TREND_DECAY] * age
    return ScoredCandidates(items, scores)


@inner_kernel
def merge_candidates(
    item_scores: Float32Array,
    rated_items: IndexArray,
    candidates: ScoredCandidates,
    extra_sources: tuple[IndexArray, IndexArray],
) -> ScoredCandidates:
    """Append to `candidates` the items of `extra_sources` that are not there or in `rated_items`.

    Those take the mean score of `candidates`, by which training samples them.

    item_scores: (at least item_count,), zero on entry and on return.
    """
    count, score_sum = len(candidates.items), f32(0)
    capacity = count + len(extra_sources[0]) + len(extra_sources[1])
    items, scores = np.empty(capacity, np.int32), np.empty(capacity, f32)
    for k in range(len(rated_items)):
        item_scores[rated_items[k]] = 1
    for k in range(count):
        items[k], scores[k] = candidates.items[k], candidates.scores[k]
        score_sum += scores[k]
        item_scores[items[k]] = 1
    mean_score = score_sum / f32(count) if count else f32(1)
    for source in extra_sources:
        for k in range(len(source)):
            if not item_scores[source[k]]:
                items[count], scores[count] = source[k], mean_score
                count += 1
    for k in range(len(rated_items)):
        item_scores[rated_items[k]] = 0
    for k in range(count):
        item_scores[items[k]] = 0
    return ScoredCandidates(items[:count], scores[:count])
