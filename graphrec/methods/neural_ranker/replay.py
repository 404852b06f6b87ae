"""Replaying a graph in time order, so that a training query sees only its past."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from graphrec.features.config import FeatureStoreConfig
from graphrec.features.frozen import FrozenFeatures
from graphrec.features.store import FeatureStore, RatingSnapshot, WorkspacePool
from graphrec.features.temporal import Timeline
from graphrec.graph import Graph
from graphrec.graph.csr import CSRMatrix, build_indptr
from graphrec.io.deduplication import encode_pairs
from graphrec.methods.neural_ranker.config import SamplingConfig
from graphrec.methods.refit import SECONDS_PER_DAY
from graphrec.runtime.dtypes import IndexArray, Int64Array


def get_step_seconds(timeline: Timeline, config: SamplingConfig) -> float:
    """Return the length of a replay's step. One user's ratings in one step are a session."""
    return min(SECONDS_PER_DAY, 1 / (timeline.inverse_scale * config.min_steps_per_scale))


class RatingReplay:
    """The ratings of `graph` at the offsets `entries`, which are in time order.

    Each row is sorted by time instead of by id, so a moment in the past is only a table of row
    bounds. Kernels must not search such rows.
    """

    def __init__(
        self, graph: Graph, entries: Int64Array, frozen: FrozenFeatures, config: FeatureStoreConfig
    ) -> None:
        assert graph.times is not None
        self._graph, self._frozen, self._config = graph, frozen, config
        self._users = graph.ratings.get_entry_rows()[entries]
        self._items = graph.ratings.indices[entries]
        values, times = graph.ratings.values[entries], graph.times[entries]
        by_user, by_item = _sort_stably(self._users), _sort_stably(self._items)
        self._rating_columns = _freeze(self._items[by_user]), _freeze(values[by_user])
        self._rater_columns = _freeze(self._users[by_item]), _freeze(values[by_item])
        self._times = _freeze(times[by_user]), _freeze(times[by_item])
        # How many ratings precede each item's addition. One that is rated earlier always existed.
        added_times = frozen.content.added_times
        self._first_positions = np.nan_to_num(times, nan=-np.inf).searchsorted(
            np.nan_to_num(added_times, nan=-np.inf)
        )
        self._first_positions[self._items[times < added_times[self._items]]] = 0
        self._workspaces = WorkspacePool(frozen, config.max_cached_items)

    def iterate_stores(self, counts: list[int]) -> Iterator[FeatureStore]:
        """Yield the store of the first `count` ratings, for each of the ascending `counts`.

        Each store is valid until the next is requested.
        """
        if not counts:
            return
        graph, position = self._graph, counts[0]
        user_bounds = _build_bounds(self._users, position, len(graph.users))
        item_bounds = _build_bounds(self._items, position, len(graph.items))
        order = graph.ratings.column_order
        adjacency = graph.adjacency._replace(
            ratings=CSRMatrix(_freeze(user_bounds), *self._rating_columns, order),
            raters=CSRMatrix(_freeze(item_bounds), *self._rater_columns, order),
        )
        snapshot = RatingSnapshot(adjacency, *self._times)
        all_rows = self._frozen.content.rows
        rows = all_rows * (self._first_positions <= position)
        frozen = self._frozen._replace(content=self._frozen.content._replace(rows=rows))
        store = FeatureStore(snapshot, frozen, self._config, self._workspaces)
        late_items = np.flatnonzero(rows != all_rows).astype(np.int32)
        for count in counts:
            users, items = self._users[position:count], self._items[position:count]
            is_added = self._first_positions[late_items] <= count
            added_items, late_items = late_items[is_added], late_items[~is_added]
            changed_items = np.union1d(items, added_items)
            unrated_count = store.count_unrated(changed_items.tolist())
            rows[added_items] = all_rows[added_items]
            np.add.at(user_bounds, 2 * users + 1, 1)
            np.add.at(item_bounds, 2 * items + 1, 1)
            store, position = store.advance(snapshot, frozen, changed_items, unrated_count), count
            yield store


def _build_bounds(rows: IndexArray, count: int, row_count: int) -> IndexArray:
    """Return the bounds that expose the first `count` entries, whose row indices are `rows`."""
    starts = build_indptr(rows, row_count)[:-1]
    ends = starts + np.bincount(rows[:count], minlength=row_count)
    return np.column_stack((starts, ends)).astype(np.int32).ravel()


def _sort_stably(rows: IndexArray) -> Int64Array:
    """Return a stable argsort of `rows`, several times faster than numpy's."""
    return np.sort(encode_pairs(rows, np.arange(len(rows), dtype=np.int32))) & 0xFFFFFFFF


def _freeze(array: NDArray[Any]) -> NDArray[Any]:
    """Return a read-only view of `array`, the type for which the kernels are compiled."""
    view = array.view()
    view.flags.writeable = False
    return view
