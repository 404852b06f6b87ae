"""A list of strings in two flat arrays, so that processes can map and share it."""

import zlib
from bisect import bisect_left
from collections.abc import Iterable, Iterator, Sequence
from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray

from graphrec.runtime.dtypes import Int64Array

_INDEX_BITS = 32
_INDEX_MASK = (1 << _INDEX_BITS) - 1


class PackedStrings(Sequence[str]):
    """String k is the UTF-8 text `data[offsets[k]:offsets[k + 1]]`."""

    def __init__(self, offsets: Int64Array, data: NDArray[np.uint8]) -> None:
        self.offsets, self.data = offsets, data
        # Indexing a memoryview is several times faster than indexing an array.
        self._offsets, self._data = offsets.data, data.data

    @classmethod
    def pack(cls, strings: Iterable[str]) -> PackedStrings:
        if isinstance(strings, PackedStrings):
            return strings
        encoded = [string.encode() for string in strings]
        offsets = np.zeros(len(encoded) + 1, np.int64)
        np.cumsum(np.fromiter(map(len, encoded), np.int64, len(encoded)), out=offsets[1:])
        return cls(offsets, np.frombuffer(b"".join(encoded), np.uint8))

    def __reduce__(self) -> tuple[Any, ...]:
        return PackedStrings, (self.offsets, self.data)

    def __len__(self) -> int:
        return len(self._offsets) - 1

    def __getitem__(self, index: Any) -> Any:
        """Return the string at `index`, which must be a non-negative integer."""
        return str(self._data[self._offsets[index] : self._offsets[index + 1]], "utf-8")

    def __iter__(self) -> Iterator[str]:
        data = self.data.tobytes()
        return (data[start:end].decode() for start, end in pairwise(self._offsets))


class PackedIds(PackedStrings):
    """Sorted ids with a hash index, since a binary search would decode a string at every step.

    `keys` is sorted, and holds the CRC-32 of each id in its high half and the index in its low.
    """

    def __init__(self, offsets: Int64Array, data: NDArray[np.uint8], keys: NDArray[np.uint64]):
        super().__init__(offsets, data)
        self.keys, self._keys = keys, keys.data

    @classmethod
    def pack(cls, strings: Iterable[str]) -> PackedIds:
        if isinstance(strings, PackedIds):
            return strings
        packed = PackedStrings.pack(strings)
        data, bounds = packed.data.tobytes(), pairwise(packed.offsets.tolist())
        keys = np.fromiter((zlib.crc32(data[start:end]) for start, end in bounds), np.uint64)
        keys <<= np.uint64(_INDEX_BITS)
        keys |= np.arange(len(keys), dtype=np.uint64)
        return cls(packed.offsets, packed.data, np.sort(keys))

    def __reduce__(self) -> tuple[Any, ...]:
        return PackedIds, (self.offsets, self.data, self.keys)

    def find(self, id_: str) -> int | None:
        """Return the index of `id_`, or None if it is absent."""
        keys, first_key = self._keys, zlib.crc32(id_.encode(errors="surrogatepass")) << _INDEX_BITS
        position = bisect_left(keys, first_key)
        if position + 1 < len(keys) and keys[position + 1] <= first_key + _INDEX_MASK:
            # Ids with equal checksums are in id order, so even crafted ones are found quickly.
            last = bisect_left(keys, first_key + _INDEX_MASK, position) - 1
            position = bisect_left(keys, id_, position, last, key=lambda k: self[k & _INDEX_MASK])
        if position < len(keys) and self[index := keys[position] & _INDEX_MASK] == id_:
            return int(index)
        return None
