"""The feature store: all the state that is derived from one version of a graph."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import NamedTuple

import numpy as np

from graphrec.features.config import FeatureStoreConfig
from graphrec.features.content_similarity import ContentVectors
from graphrec.features.embedding_similarity import Embeddings
from graphrec.features.frozen import FrozenFeatures
from graphrec.features.graph_features import GraphFeatures, Workspace, allocate_workspace
from graphrec.features.pools import ItemPools, build_pools, compute_pool_keys, update_pools
from graphrec.features.schema import POOL
from graphrec.graph.csr import Adjacency, CSRMatrix
from graphrec.nn.dtypes import Float32Array, f32
from graphrec.runtime.copying import copy_attributes
from graphrec.runtime.dtypes import Float64Array, IndexArray

_NO_TIMES = np.frombuffer(b"", np.float64)


class CatalogFeatures(NamedTuple):
    """What the kernels know about items, apart from their ratings."""

    embeddings: Embeddings
    popular_centroid: Float32Array
    content: ContentVectors
    # The present, as a relative time.
    now: f32
    popularity_weight: float
    ranks_by_trend: bool
    # The number of items that have content and no rating.
    unrated_count: int


class RatingSnapshot(NamedTuple):
    """The matrices of a graph at one moment. See `GraphFeatures` for the times."""

    adjacency: Adjacency
    times: Float64Array | None
    rater_times: Float64Array = _NO_TIMES


class WorkspacePool:
    """Lends a workspace to each concurrent query, and keeps its cache warm. Thread-safe."""

    def __init__(self, frozen: FrozenFeatures, max_cached_items: int) -> None:
        self._sizes = len(frozen.user_features), len(frozen.item_hashes), max_cached_items
        # Each workspace with the entry array that its cache tags refer to.
        self._idle: list[tuple[Workspace, IndexArray]] = []

    @contextmanager
    def borrow(self, raters: CSRMatrix) -> Iterator[Workspace]:
        """Yield a workspace whose cache is valid for `raters`. An exception discards it."""
        try:
            workspace, entries = self._idle.pop()
        except IndexError:
            workspace, entries = allocate_workspace(*self._sizes), raters.indices
        if entries is not raters.indices:
            workspace.cache_tags[:] = 0
        yield workspace
        self._idle.append((workspace, raters.indices))


class FeatureStore:
    """The features of `snapshot` under `frozen`. Immutable and thread-safe.

    It depends only on those two, whether it was built directly or by `advance`.
    """

    def __init__(
        self,
        snapshot: RatingSnapshot,
        frozen: FrozenFeatures,
        config: FeatureStoreConfig,
        workspaces: WorkspacePool | None = None,
    ) -> None:
        self.frozen, self.config = frozen, config
        self.workspaces = workspaces or WorkspacePool(frozen, config.max_cached_items)
        self._set_snapshot(snapshot)
        self._rebuild_pools()

    def replace_snapshot(self, snapshot: RatingSnapshot) -> FeatureStore:
        """Return the store of `snapshot`, in which no item's raters differ, as for a visitor."""
        store = copy_attributes(self)
        store._set_snapshot(snapshot)
        return store

    def advance(
        self,
        snapshot: RatingSnapshot,
        frozen: FrozenFeatures,
        changed_items: IndexArray,
        unrated_count: int,
    ) -> FeatureStore:
        """Return the store of `snapshot` and `frozen`, which differ only in `changed_items`.

        changed_items: distinct.
        unrated_count: the result of `count_unrated` for them, before the change.
        """
        store = self.replace_snapshot(snapshot)
        if len(changed_items):
            store.frozen = frozen
            keys = compute_pool_keys(store.graph_features, frozen.content, changed_items)
            if pools := update_pools(self.pools, changed_items, keys, frozen.item_hashes):
                change = int(np.count_nonzero(keys[POOL.unrated] > 0)) - unrated_count
                store._set_pools(pools, self.catalog.unrated_count + change)
            else:
                store._rebuild_pools()
        return store

    def count_unrated(self, items: list[int]) -> int:
        """Return how many of `items` have content and no rating. Later items have neither."""
        raters, rows = self.graph_features.raters, self.frozen.content.rows
        return sum(
            item < raters.row_count
            and rows.item(item) > 0
            and not len(raters.get_row_indices(item))
            for item in items
        )

    def _set_snapshot(self, snapshot: RatingSnapshot) -> None:
        (ratings, raters, *links), times, rater_times = snapshot
        statistics = self.frozen.statistics
        if not statistics.timeline.inverse_scale:
            times = _NO_TIMES
        elif times is None:
            times = np.full(len(ratings.values), np.nan)
        if times.flags.writeable:  # Each kernel is compiled once, for read-only times.
            times = np.frombuffer(np.ascontiguousarray(times).data.toreadonly())
        self.links = links[0], links[1]
        self.graph_features = GraphFeatures(
            ratings,
            raters,
            times,
            rater_times,
            self.frozen.user_features,
            statistics.bin_edges,
            statistics.timeline,
            statistics.unverified_ratio,
            self.config.features,
        )

    def _rebuild_pools(self) -> None:
        items = np.arange(self.graph_features.raters.row_count, dtype=np.int32)
        keys = compute_pool_keys(self.graph_features, self.frozen.content, items)
        pools = build_pools(
            keys, self.frozen.item_hashes, self.config.pool_size, self.config.pool_slack
        )
        self._set_pools(pools, int(np.count_nonzero(keys[POOL.unrated] > -np.inf)))

    def _set_pools(self, pools: ItemPools, unrated_count: int) -> None:
        frozen, statistics = self.frozen, self.frozen.statistics
        rank = min(statistics.timeline.clock_rank, pools.sizes.item(POOL.newest) - 1)
        self.pools: ItemPools = pools
        self.catalog: CatalogFeatures = CatalogFeatures(
            frozen.item_embeddings,
            frozen.popular_centroid,
            frozen.content,
            pools.keys[POOL.newest, rank] if rank >= 0 else f32(0),
            statistics.popularity_weight,
            statistics.ranks_by_trend,
            unrated_count,
        )
