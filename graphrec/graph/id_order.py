"""The sort key that orders indices as their ids are ordered, when ids have been appended."""

from typing import NamedTuple

import numpy as np

from graphrec.runtime.dtypes import Float64Array, IndexArray

# The keys of appended ids are multiples of this. With 31-bit indices they are exact in float64.
KEY_STEP = 2.0**-21


class IdOrder(NamedTuple):
    """Indices below `sorted_count` are in id order, and are their own keys.

    Index `sorted_count + k` has the key `appended_keys[k]`, a fraction between the two sorted
    indices whose ids surround its id.
    """

    sorted_count: int
    appended_keys: Float64Array

    def get_key(self, index: int) -> float:
        if index < self.sorted_count:
            return index
        offset = index - self.sorted_count
        return self.appended_keys.item(offset) if offset < len(self.appended_keys) else np.inf

    def get_keys(self, indices: IndexArray) -> Float64Array:
        keys = indices.astype(np.float64)
        if len(self.appended_keys):
            is_appended = indices >= self.sorted_count
            keys[is_appended] = self.appended_keys[indices[is_appended] - self.sorted_count]
        return keys

    def append(self, sorted_rank: int, appended_rank: int) -> IdOrder:
        """Return the order with one more id, which that many sorted and appended ids precede."""
        key = sorted_rank - 1 + (appended_rank + 1) * KEY_STEP
        keys = np.append(self.appended_keys + KEY_STEP * (self.appended_keys >= key), key)
        keys.flags.writeable = False
        return IdOrder(self.sorted_count, keys)


_NO_KEYS = np.empty(0)
_NO_KEYS.flags.writeable = False
# The order of any vocabulary with no appended id.
INDEX_ORDER = IdOrder(2**31, _NO_KEYS)
