"""Stable 64-bit hashes of text, by which a model refers to ids and content without storing them."""

from collections.abc import Iterable
from hashlib import blake2b

import numpy as np

from graphrec.runtime.dtypes import Int64Array


def hash_texts(texts: Iterable[str]) -> Int64Array:
    """Return the hash of each of `texts`."""
    digests = bytearray()
    for text in texts:
        digests += blake2b(text.encode(errors="surrogatepass"), digest_size=8).digest()
    return np.frombuffer(digests, "<i8").astype(np.int64)


def find_hashes(sorted_hashes: Int64Array, hashes: Int64Array) -> Int64Array:
    """Return 1 + the position of each of `hashes` in `sorted_hashes`, or 0 if it is absent."""
    if not len(sorted_hashes):
        return np.zeros(len(hashes), np.int64)
    positions = sorted_hashes.searchsorted(hashes)
    return np.asarray((positions + 1) * (sorted_hashes.take(positions, mode="clip") == hashes))
