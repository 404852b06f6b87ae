"""Approximate top-k selection in linear time."""

import numpy as np

from graphrec.nn.dtypes import Float32Array, f32
from graphrec.runtime.dtypes import IndexArray
from graphrec.runtime.jit import inner_kernel, to_int64

# A key's histogram bin is its 8 exponent bits and its first 5 mantissa bits.
_BIN_SHIFT, _BIN_COUNT = 18, 1 << 13


@inner_kernel
def select_top_k_approximate(keys: Float32Array, costs: Float32Array, budget: float) -> IndexArray:
    """Return the ascending indices of the highest positive keys, until their costs reach `budget`.

    A histogram replaces the sort, so keys within about 3% may tie; the lower index then wins.

    keys: (n,), not negative.
    costs: (n,), or empty for a cost of 1 each.
    """
    indices = _prefilter_keys(keys, costs, budget)
    bits, bin_costs, top_bin = keys.view(np.uint32), np.zeros(_BIN_COUNT, f32), 1
    for k in indices:
        bin_costs[bits[k] >> _BIN_SHIFT] += costs[k] if len(costs) else f32(1)
        top_bin = max(top_bin, to_int64(bits[k] >> _BIN_SHIFT))
    cutoff_bin, remaining_budget = top_bin, budget
    while cutoff_bin > 1 and bin_costs[cutoff_bin] < remaining_budget:
        remaining_budget -= float(bin_costs[cutoff_bin])
        cutoff_bin -= 1
    count = 0
    for k in indices:
        key_bin = to_int64(bits[k] >> _BIN_SHIFT)
        indices[count] = k
        count += int(key_bin > cutoff_bin)
        if key_bin == cutoff_bin and remaining_budget > 0:
            remaining_budget -= float(costs[k]) if len(costs) else 1.0
            count += 1
    return indices[:count]


@inner_kernel
def _prefilter_keys(keys: Float32Array, costs: Float32Array, budget: float) -> IndexArray:
    """Return the indices of the keys above a threshold, lowered until their costs fill `budget`.

    The first threshold is the mean, which most keys are far below.
    """
    key_sum = f32(0)
    for k in range(len(keys)):
        key_sum += keys[k]
    indices, count = np.empty(len(keys) + 1, np.int32), np.uint64(0)
    for fraction in (1.0, 0.25, 0.0):
        threshold = f32(fraction * key_sum / max(len(keys), 1))
        count, total_cost = np.uint64(0), 0.0
        for k in range(len(keys)):
            indices[count] = k
            count += np.uint64(keys[k] > threshold)
        for k in indices[:count] if len(costs) else indices[:0]:
            total_cost += costs[k]
        if (total_cost if len(costs) else float(count)) >= budget:
            break
    return indices[:count]
