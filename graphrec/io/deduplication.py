"""Deduplication of (row, column) pairs, in which the latest entry wins."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from graphrec.runtime.dtypes import IndexArray, Int64Array


def encode_pairs(rows: IndexArray | Int64Array, columns: IndexArray) -> Int64Array:
    """Pack each (row, column) pair into one int64 key that sorts as the pairs do."""
    keys = rows.astype(np.int64)
    keys <<= 32
    keys |= columns
    return keys


def select_latest(keys: Int64Array, *priorities: NDArray[Any]) -> Int64Array:
    """Return the index of one entry per distinct key, in ascending key order.

    Among duplicates the highest value of the first array in `priorities` wins (NaN is lowest),
    then that of the next array, and finally the highest index.
    """
    order = np.argsort(keys)
    sorted_keys = keys[order]
    is_last = np.ones(len(keys), bool)
    np.not_equal(sorted_keys[:-1], sorted_keys[1:], out=is_last[:-1])
    del sorted_keys
    if is_last.all():
        return order
    is_duplicate = ~(is_last & np.roll(is_last, 1))
    duplicates = order[is_duplicate]
    tie_breakers = [np.nan_to_num(priority[duplicates], nan=-np.inf) for priority in priorities]
    ranking = np.lexsort((duplicates, *reversed(tie_breakers), keys[duplicates]))
    order[is_duplicate] = duplicates[ranking]
    return order[is_last]
