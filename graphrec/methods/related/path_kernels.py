"""Kernels for bounded sparse vector-matrix products and row intersections."""

from graphrec.graph.csr import CSRMatrix
from graphrec.graph.csr_kernels import find_entry, get_row_bounds, get_row_length
from graphrec.nn.dtypes import Float32Array
from graphrec.runtime.dtypes import Float64Array, IndexArray
from graphrec.runtime.jit import gil_kernel

# 2**32 divided by the golden ratio, for Fibonacci hashing.
_HASH_MULTIPLIER = 2_654_435_769


@gil_kernel
def accumulate_rows(
    table: tuple[IndexArray, IndexArray, Float32Array],
    size: int,
    matrix: CSRMatrix,
    rows: IndexArray,
    weights: Float32Array,
    min_values: Float64Array,
    first_column: int,
    max_entries: int,
) -> int:
    """Add each row's `weights` to the sums of the nodes in that row, and return the new `size`.

    table: (buckets, nodes, sums), a hash table of `size` nodes in insertion order. `buckets` holds
        a node's position plus 1, and its length is a power of 2 above the capacity `len(nodes)`.
        A full table accepts no new node.
    weights: (len(rows), k), added to `sums[:, first_column : first_column + k]`.
    min_values: (len(rows),). An entry below its row's minimum is skipped.
    max_entries: shared evenly by `rows`. A row longer than its share is sampled at equal steps.
    """
    buckets, nodes, sums = table
    indices, values, mask = matrix.indices, matrix.values, len(buckets) - 1
    for k in range(len(rows)):
        start, end = get_row_bounds(matrix, rows[k])
        count = min(end - start, max(max_entries // (len(rows) - k), 1))
        max_entries -= count
        step = (end - start) / max(count, 1)
        for sample in range(count):
            offset = start + int((sample + 0.5) * step)
            if values[offset] < min_values[k]:
                continue
            node = indices[offset]
            bucket = ((node * _HASH_MULTIPLIER) >> 16) & mask
            while buckets[bucket] and nodes[buckets[bucket] - 1] != node:
                bucket = (bucket + 1) & mask
            if not buckets[bucket]:
                if size == len(nodes):
                    continue
                nodes[size] = node
                for column in range(sums.shape[1]):
                    sums[size, column] = 0
                size += 1
                buckets[bucket] = size
            position = buckets[bucket] - 1
            for column in range(weights.shape[1]):
                sums[position, first_column + column] += weights[k, column]
    return size


@gil_kernel
def intersect_rows(
    matrix: CSRMatrix, row: int, other_matrix: CSRMatrix, other_row: int, max_lookups: int
) -> tuple[int, int]:
    """Return the number of columns that two rows share, and the first of them or -1.

    Only the first `max_lookups` entries of the shorter row are compared.
    """
    if get_row_length(matrix, row) > get_row_length(other_matrix, other_row):
        matrix, row, other_matrix, other_row = other_matrix, other_row, matrix, row
    start, end = get_row_bounds(matrix, row)
    count, first_column = 0, -1
    for offset in range(min(end, start + max_lookups) - 1, start - 1, -1):
        if find_entry(other_matrix, other_row, matrix.indices[offset]) >= 0:
            count, first_column = count + 1, matrix.indices[offset]
    return count, first_column
