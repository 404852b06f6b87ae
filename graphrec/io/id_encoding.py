"""Encoding of string ids as indices into one sorted list."""

from typing import Any

import numpy as np
lazy import pyarrow as pa
lazy import pyarrow.compute as pc

from graphrec.runtime.dtypes import IndexArray

# For fewer ids, Python's sort and dict are faster than a conversion to Arrow.
MIN_ARROW_ID_COUNT = 20_000


def encode_ids(*columns: Any) -> tuple[list[str], list[IndexArray]]:
    """Return the distinct ids of `columns` in code point order, and each column as indices.

    A column is a list, tuple, Series or Arrow array of strings, with no nulls.
    """
    sizes = [len(column) for column in columns]
    if sum(sizes) < MIN_ARROW_ID_COUNT and all(isinstance(c, list | tuple) for c in columns):
        ids = sorted(set().union(*columns))
        get_index = dict(zip(ids, range(len(ids)), strict=True)).__getitem__
        return ids, [np.fromiter(map(get_index, c), np.int32, len(c)) for c in columns]

    text = pa.large_string()
    arrays = [
        c if isinstance(c, pa.Array | pa.ChunkedArray) else pa.array(c, text) for c in columns
    ]
    chunks = [chunk.cast(text) for array in arrays for chunk in getattr(array, "chunks", [array])]
    encoded = pa.chunked_array(chunks, text).combine_chunks().dictionary_encode()
    # Arrow sorts UTF-8 bytes, which is code point order.
    order = pc.sort_indices(encoded.dictionary).to_numpy()
    ranks = np.empty(len(order), np.int32)
    ranks[order] = np.arange(len(order), dtype=np.int32)
    indices = np.split(ranks[encoded.indices.to_numpy()], np.cumsum(sizes)[:-1])
    sorted_ids = encoded.dictionary.take(order)
    del encoded, chunks, order, ranks
    # Python strings cannot reuse the memory of Arrow's hash table.
    pa.default_memory_pool().release_unused()
    return sorted_ids.to_pylist(), indices
