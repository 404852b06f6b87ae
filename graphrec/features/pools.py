"""The top items under several orders, maintained exactly in time independent of the item count."""

import math
from typing import NamedTuple

import numpy as np

from graphrec.features.config import TREND_DECAY
from graphrec.features.content_similarity import ContentVectors
from graphrec.features.graph_features import GraphFeatures
from graphrec.features.item import compute_item_features
from graphrec.features.schema import ITEM, ITEM_FEATURE_COUNT, POOL, POOL_COUNT
from graphrec.nn.dtypes import Float32Array, f32
from graphrec.runtime.dtypes import BoolArray, IndexArray, Int64Array
from graphrec.runtime.jit import gil_kernel, to_int64

_SECONDS_PER_DAY = 86_400


class ItemPools(NamedTuple):
    """For each POOL, a prefix of the items by descending key, with ties by id hash. Immutable.

    No key depends on the present time, so only a write to an item moves it. A prefix shrinks when
    its items fall out, and spare capacity makes it rare that one must be rebuilt.
    """

    # (POOL_COUNT, capacity), each row valid up to its entry of `sizes`.
    items: IndexArray
    keys: Float32Array
    sizes: Int64Array
    # Whether a pool holds every item that has a key.
    is_complete: BoolArray
    # The length of the prefix that queries read. Beyond it, a pool depends on past writes.
    min_size: int


@gil_kernel
def compute_pool_keys(
    graph: GraphFeatures, content: ContentVectors, items: IndexArray
) -> Float32Array:
    """Return each pool's key for each of `items`, or -inf for none: (POOL_COUNT, len(items))."""
    keys = np.empty((POOL_COUNT, len(items)), f32)
    features, decay_rate = np.empty((1, ITEM_FEATURE_COUNT), f32), graph.timeline.decay_rates
    for n in range(len(items)):
        for pool in range(POOL_COUNT):
            keys[pool, n] = -np.inf
        compute_item_features(graph, to_int64(items[n]), features, to_int64(0))
        if features[0, ITEM.rater_count]:
            keys[POOL.popular, n] = features[0, ITEM.rater_count]
            if len(graph.times):
                keys[POOL.newest, n] = newest_time = features[0, ITEM.newest_time]
                log_count = math.log(features[0, ITEM.decayed_count_0 + TREND_DECAY])
                keys[POOL.trending, n] = log_count + decay_rate[TREND_DECAY] * newest_time
        elif content.rows[items[n]]:
            row = content.rows[items[n]]
            # The most recently added come first, then those with the most terms.
            added_day = content.added_times[items[n]] / _SECONDS_PER_DAY
            term_count = content.indptr[row + 1] - content.indptr[row]
            keys[POOL.unrated, n] = added_day if added_day > term_count else term_count
    return keys


def build_pools(keys: Float32Array, hashes: Int64Array, min_size: int, slack: int) -> ItemPools:
    """Return the pools of all items, given their `keys`, (POOL_COUNT, n), and id `hashes`."""
    capacity = min_size + slack
    shape = POOL_COUNT, capacity
    pools = ItemPools(
        np.zeros(shape, np.int32),
        np.zeros(shape, f32),
        np.zeros(POOL_COUNT, np.int64),
        np.zeros(POOL_COUNT, np.bool_),
        min_size,
    )
    for pool, pool_keys in enumerate(keys):
        items = np.flatnonzero(pool_keys > -np.inf)
        pools.is_complete[pool] = len(items) <= capacity
        if len(items) > capacity:
            items = items[pool_keys[items] >= np.partition(pool_keys[items], -capacity)[-capacity]]
        items = items[np.lexsort((hashes[items], -pool_keys[items]))[:capacity]]
        pools.sizes[pool] = size = len(items)
        pools.items[pool, :size], pools.keys[pool, :size] = items, pool_keys[items]
    return pools


def update_pools(
    pools: ItemPools, items: IndexArray, keys: Float32Array, hashes: Int64Array
) -> ItemPools | None:
    """Return `pools` after `items` take `keys`, or None if one has lost its top `min_size`."""
    pools = ItemPools._make((*(array.copy() for array in pools[:-1]), pools.min_size))
    return pools if _move_items(pools, items, keys, hashes) else None


@gil_kernel
def _move_items(
    pools: ItemPools, items: IndexArray, keys: Float32Array, hashes: Int64Array
) -> bool:
    """Do the work of `update_pools` in place, and return whether every pool is long enough."""
    is_valid = True
    for pool in range(POOL_COUNT):
        members, member_keys, size = pools.items[pool], pools.keys[pool], pools.sizes[pool]
        for n in range(len(items)):
            item, key, position = items[n], keys[pool, n], 0
            while position < size and members[position] != item:
                position += 1
            if position < size:
                size -= 1
                for k in range(position, size):
                    members[k], member_keys[k] = members[k + 1], member_keys[k + 1]
            position = size
            while position and (
                member_keys[position - 1] < key
                or (
                    member_keys[position - 1] == key
                    and hashes[members[position - 1]] > hashes[item]
                )
            ):
                position -= 1
            # Past the end of an incomplete pool, an unlisted item might come first.
            if key == -np.inf or (position == size and not pools.is_complete[pool]):
                continue
            if size == len(members):
                pools.is_complete[pool] = False
                size -= 1
            if position <= size:
                for k in range(size, position, -1):
                    members[k], member_keys[k] = members[k - 1], member_keys[k - 1]
                members[position], member_keys[position] = item, key
            size += 1
        pools.sizes[pool] = size
        is_valid &= size >= pools.min_size or pools.is_complete[pool]
    return is_valid
