"""Training batches: the network's inputs for some queries, kept for several epochs."""

import math
from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np

from graphrec.features.schema import POOL, USER
from graphrec.features.store import FeatureStore
from graphrec.methods.neural_ranker.config import RankerConfig, TrainingConfig
from graphrec.methods.neural_ranker.context import UserContext
from graphrec.methods.neural_ranker.network import RankingNetwork
from graphrec.methods.neural_ranker.network_kernels import RankerInputs
from graphrec.methods.neural_ranker.sampling import TrainingQuery
from graphrec.nn.dtypes import Float32Array, f32
from graphrec.retrieval.neighbor_ratings import NeighborRatings
from graphrec.retrieval.neighbor_selection import NeighborSet
from graphrec.runtime.dtypes import Float64Array, IndexArray
from graphrec.runtime.jit import gil_kernel, kernel

# Distinct items, their positive weights, and the probabilities with which they were sampled.
type _SampledItems = tuple[IndexArray, Float32Array, Float32Array]

_NO_ENTRIES = np.empty(0, np.int32)
_MAX_DRAW_COUNT = 8_192


class TrainingBatch(NamedTuple):
    """Concatenated queries, each one's items beginning at its entry of `list_starts`."""

    prior_weights: Float32Array
    neighbor_features: Float32Array
    inputs: RankerInputs
    # Minus the log of each item's sampling probability, to be added to its logit.
    log_q_correction: Float32Array
    # 0 for a negative.
    positive_weights: Float32Array
    list_starts: IndexArray


def build_batches(
    network: RankingNetwork, config: RankerConfig, queries: Iterable[TrainingQuery]
) -> list[TrainingBatch]:
    """Return batches of those `queries` for which `network` retrieves a positive."""
    examples, rng = [], None
    for query in queries:
        store = query.store
        if not _is_retrievable(store, query.items):
            continue
        rng = rng or np.random.default_rng([query.user, *query.items])
        with store.workspaces.borrow(store.graph_features.raters) as workspace:
            context = UserContext(store, workspace, network, config.retrieval, query.user)
            for sample in _sample_candidates, _sample_unrated_items:
                if sampled := sample(context, config.training, query, rng):
                    examples.append(_build_example(context, config.training, query, *sampled))
    batch_count = math.ceil(len(examples) / config.training.queries_per_batch)
    return [_concatenate_batches(examples[k::batch_count]) for k in range(batch_count)]


def _is_retrievable(store: FeatureStore, items: IndexArray) -> bool:
    """Return whether any of `items` has a rating, or is in the pool of unrated items."""
    if store.graph_features.raters.get_row_lengths(items).any():
        return True
    pools = store.pools
    size = min(pools.sizes.item(POOL.unrated), pools.min_size)
    return bool((pools.items[POOL.unrated, :size] == items[:, None]).any())


def _sample_candidates(
    context: UserContext, config: TrainingConfig, query: TrainingQuery, rng: np.random.Generator
) -> _SampledItems | None:
    """Return the positive candidates, and negatives drawn by the root of their retrieval score."""
    items, scores = context.candidates
    positive_weights = _get_positive_weights(query.items, query.weights, items)
    if not positive_weights.any():
        return None
    weights = np.sqrt(scores)
    probabilities = np.minimum(weights * (config.negative_count / weights.sum()), 1)
    is_sampled = rng.random(len(weights), f32) < probabilities
    sampled = np.flatnonzero(is_sampled | (positive_weights > 0))
    items, positive_weights = items[sampled], positive_weights[sampled]
    is_unrated = context.store.graph_features.raters.get_row_lengths(items) == 0
    positive_weights[is_unrated] *= config.unrated_candidate_weight
    return items, positive_weights, probabilities[sampled]


@gil_kernel
def _get_positive_weights(
    positives: IndexArray, weights: Float64Array, items: IndexArray
) -> Float32Array:
    """Return the entry of `weights` for each of `items` that is in `positives`, and else 0."""
    item_weights = np.zeros(len(items), f32)
    for k in range(len(positives)):
        positive, weight = positives[k], f32(weights[k])
        for n in range(len(items)):
            item_weights[n] += weight * f32(items[n] == positive)
    return item_weights


def _sample_unrated_items(
    context: UserContext, config: TrainingConfig, query: TrainingQuery, rng: np.random.Generator
) -> _SampledItems | None:
    """Return the positives that have content and no rating, and uniform negatives of that kind.

    The ranker scores all such items, and the few that are candidates are not typical of them.
    """
    store = context.store
    raters, unrated_count = store.graph_features.raters, store.catalog.unrated_count

    def select_unrated(items: IndexArray) -> IndexArray:
        has_content = store.frozen.content.rows[items] > 0
        return items.compress(has_content & (raters.get_row_lengths(items) == 0))

    if not unrated_count or not len(positives := select_unrated(query.items)):
        return None
    draw_count = min(config.negative_count * raters.row_count // unrated_count, _MAX_DRAW_COUNT)
    negatives = select_unrated(rng.integers(raters.row_count, size=draw_count, dtype=np.int32))
    items = np.union1d(positives, negatives)
    weights = f32(config.unrated_loss_weight) * _get_positive_weights(
        query.items, query.weights, items
    )
    return items, weights, np.ones(len(items), f32)


def _build_example(
    context: UserContext,
    config: TrainingConfig,
    query: TrainingQuery,
    items: IndexArray,
    positive_weights: Float32Array,
    probabilities: Float32Array,
) -> TrainingBatch:
    """Return a batch of one list: `items`, which were sampled with `probabilities`."""
    inputs, neighbors = context.build_inputs(items), context.neighbors
    if query.store.frozen.user_features[query.user, USER.credit] < config.min_unverified_weight:
        # An unrated item's weight is 0, and it has no crowd of unverified raters.
        weights = inputs.unverified_weights
        positive_weights *= (weights > config.min_unverified_weight) | (weights == 0)
    ratings = inputs.ratings._replace(entries=_NO_ENTRIES)
    return TrainingBatch(
        *_drop_unused_neighbors(neighbors, ratings.neighbor_indices),
        inputs._replace(ratings=ratings),
        -np.log(probabilities),
        positive_weights,
        _NO_ENTRIES,
    )


@kernel
def _drop_unused_neighbors(
    neighbors: NeighborSet, indices: IndexArray
) -> tuple[Float32Array, Float32Array]:
    """Return the prior weights and features of `neighbors` at the ascending `indices`.

    `indices` is renumbered in place to match.
    """
    kept, count, previous = np.empty(len(neighbors.users) + 1, np.int32), 0, -1
    for k in range(len(indices)):
        kept[count] = index = indices[k]
        count += index != previous
        indices[k], previous = count - 1, index
    weights, features = np.empty(count, f32), np.empty((len(neighbors.features), count), f32)
    for n in range(count):
        weights[n] = neighbors.prior_weights[kept[n]]
    for row in range(len(features)):
        for n in range(count):
            features[row, n] = neighbors.features[row, np.uint32(kept[n])]
    return weights, features


def _concatenate_batches(examples: list[TrainingBatch]) -> TrainingBatch:
    prior_weights, neighbor_features, inputs, corrections, weights, _ = zip(*examples, strict=True)
    ratings, *item_columns = zip(*inputs, strict=True)
    neighbor_indices, item_indices, codes, sybil_weights, _ = zip(*ratings, strict=True)
    neighbor_starts, item_starts = _compute_starts(prior_weights), _compute_starts(corrections)
    all_ratings = NeighborRatings(
        np.concatenate(list(map(np.add, neighbor_indices, neighbor_starts, strict=True))),
        np.concatenate(list(map(np.add, item_indices, item_starts, strict=True))),
        np.concatenate(codes),
        np.concatenate(sybil_weights),
        _NO_ENTRIES,
    )
    return TrainingBatch(
        _concatenate_columns(prior_weights),
        _concatenate_columns(neighbor_features),
        RankerInputs(all_ratings, *map(_concatenate_columns, item_columns)),
        _concatenate_columns(corrections),
        _concatenate_columns(weights),
        item_starts,
    )


def _compute_starts(arrays: Sequence[Float32Array]) -> IndexArray:
    return np.cumsum([0, *map(len, arrays[:-1])], dtype=np.int32)


def _concatenate_columns(arrays: Sequence[Float32Array]) -> Float32Array:
    return np.ascontiguousarray(np.concatenate(arrays, axis=-1, dtype=f32))
