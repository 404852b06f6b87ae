"""Updated pools against pools built from all the keys."""

import numpy as np

from graphrec.features.pools import build_pools, update_pools
from graphrec.features.schema import POOL_COUNT


def test_updates_keep_the_exact_top_items_or_request_a_rebuild():
    rng, rebuild_count = np.random.default_rng(0), 0
    hashes, values = rng.permutation(30), np.float32([-np.inf, -np.inf, 1, 2, 3])
    keys = np.full((POOL_COUNT, 30), -np.inf, np.float32)
    pools = build_pools(keys, hashes, 5, 4)
    for _ in range(2000):
        items = rng.choice(30, rng.integers(1, 4), replace=False).astype(np.int32)
        keys[:, items] = new_keys = rng.choice(values, (POOL_COUNT, len(items)))
        expected = build_pools(keys, hashes, 5, 4)
        pools = update_pools(pools, items, new_keys, hashes)
        rebuild_count += pools is None
        pools = pools or expected
        assert np.array_equal(pools.sizes.clip(max=5), expected.sizes.clip(max=5))
        for pool, size in enumerate(pools.sizes):
            assert np.array_equal(pools.items[pool, :size], expected.items[pool, :size])
    assert 0 < rebuild_count < 200
