"""Pearson correlation between rows: of users over `ratings`, of items over `raters`."""

import math

import numpy as np

from graphrec.graph.csr import CSRMatrix
from graphrec.graph.csr_kernels import (
    get_row_bounds,
    get_row_length,
    lower_bound,
)
from graphrec.runtime.dtypes import Float64Array, IndexArray
from graphrec.runtime.jit import kernel, to_int64
from graphrec.runtime.numerics import round_score, sigmoid


@kernel
def compute_pearson(n: float, x: float, y: float, xx: float, yy: float, xy: float) -> float:
    """Return Pearson's correlation from the sums of x, y, x², y² and xy over `n` pairs.

    Subtract the first pair from every pair before summing, so that a constant side has a variance
    of exactly zero. The result is then 0.
    """
    variance_x, variance_y = n * xx - x * x, n * yy - y * y
    if variance_x <= 0.0 or variance_y <= 0.0:
        return 0.0
    correlation = (n * xy - x * y) / math.sqrt(variance_x * variance_y)
    return correlation if round_score(correlation) != 0.0 else 0.0


@kernel
def damp_correlation(correlation: float, overlap_count: float) -> float:
    """Return Jamali and Ester's similarity: `correlation` shrunk for a small `overlap_count`."""
    return correlation * sigmoid(overlap_count / 2.0)


@kernel
def correlate_rows(
    rows: CSRMatrix, columns: CSRMatrix, source: int, skipped_column: int, index_map: IndexArray
) -> tuple[IndexArray, Float64Array, Float64Array]:
    """Return the rows with a non-zero correlation with `source`, the correlations and the overlaps.

    `columns` is the transpose of `rows`. `skipped_column` is ignored, unless it is -1. `index_map`
    (n_rows,) is all zero on entry and on return.
    """
    first, last = get_row_bounds(rows, source)
    capacity = 0
    for offset in range(first, last):
        column = rows.indices[offset]
        capacity += get_row_length(columns, column)
    capacity = min(capacity, len(index_map))
    other_rows = np.empty(capacity, np.int32)
    sums = np.empty((capacity, 8))
    visited_count = 0
    for offset in range(first, last):
        column = rows.indices[offset]
        if column == skipped_column:
            continue
        source_value = rows.values[offset]
        for column_offset in range(*get_row_bounds(columns, column)):
            other_row = columns.indices[column_offset]
            slot = index_map[other_row] - 1
            if slot < 0:
                other_rows[visited_count] = other_row
                sums[visited_count, 0], sums[visited_count, 1], sums[visited_count, 2] = (
                    1.0,
                    source_value,
                    columns.values[column_offset],
                )
                for statistic in range(3, 8):
                    sums[visited_count, statistic] = 0.0
                visited_count += 1
                index_map[other_row] = visited_count
            else:
                x, y = source_value - sums[slot, 1], columns.values[column_offset] - sums[slot, 2]
                sums[slot, 0] += 1.0
                sums[slot, 3] += x
                sums[slot, 4] += y
                sums[slot, 5] += x * x
                sums[slot, 6] += y * y
                sums[slot, 7] += x * y
    correlations, overlap_counts = np.empty(visited_count), np.empty(visited_count)
    result_count = 0
    for slot in range(visited_count):
        other_row, n = other_rows[slot], sums[slot, 0]
        index_map[other_row] = 0
        if n >= 2.0 and other_row != source:
            correlation = compute_pearson(
                n, sums[slot, 3], sums[slot, 4], sums[slot, 5], sums[slot, 6], sums[slot, 7]
            )
            if correlation != 0.0:
                (
                    other_rows[result_count],
                    correlations[result_count],
                    overlap_counts[result_count],
                ) = other_row, correlation, n
                result_count += 1
    return other_rows[:result_count], correlations[:result_count], overlap_counts[:result_count]


@kernel
def compute_similarities(
    rows: CSRMatrix, columns: CSRMatrix, source: int, skipped_column: int, index_map: IndexArray
) -> tuple[IndexArray, Float64Array]:
    """Return the rows that `correlate_rows` finds, and their damped correlations."""
    other_rows, values, overlap_counts = correlate_rows(
        rows, columns, source, skipped_column, index_map
    )
    for k in range(len(other_rows)):
        values[k] = damp_correlation(values[k], overlap_counts[k])
    return other_rows, values


@kernel
def correlate_pair(rows: CSRMatrix, a: int, b: int, skipped_column: int) -> tuple[float, float]:
    """Return the correlation and overlap count of rows `a` and `b`, without `skipped_column`.

    The time follows the shorter row.
    """
    if get_row_length(rows, a) > get_row_length(rows, b):
        a, b = b, a
    column_offset, end = get_row_bounds(rows, b)
    n = first_x = first_y = sum_x = sum_y = xx = yy = xy = 0.0
    for offset in range(*get_row_bounds(rows, a)):
        column = rows.indices[offset]
        column_offset = lower_bound(rows, column_offset, end, to_int64(column))
        if column_offset == end:
            break
        if rows.indices[column_offset] != column or column == skipped_column:
            continue
        if n == 0.0:
            first_x, first_y = rows.values[offset], rows.values[column_offset]
        x, y = rows.values[offset] - first_x, rows.values[column_offset] - first_y
        n, sum_x, sum_y = n + 1.0, sum_x + x, sum_y + y
        xx, yy, xy = xx + x * x, yy + y * y, xy + x * y
    return compute_pearson(n, sum_x, sum_y, xx, yy, xy), n
