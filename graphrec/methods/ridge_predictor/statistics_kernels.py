"""Kernels for the statistics of users and items, and of what two of a kind have in common.

A row is a user over their ratings, or an item over its raters, and a column is of the other kind.
The pair's own rating is subtracted from every sum that includes it, so a rating in the graph is as
valid a training example as a held-out one.
"""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from graphrec.graph.csr import CSRMatrix
from graphrec.graph.csr_kernels import get_row_bounds, get_row_length, lower_bound
from graphrec.methods.ridge_predictor.config import CONFIG
from graphrec.runtime.dtypes import Float64Array, IndexArray
from graphrec.runtime.jit import kernel, leaf_kernel, to_int64

PRIOR_COUNT, MAX_SAMPLE_SIZE = CONFIG.prior_count, CONFIG.max_sample_size
SAMPLE_RUN_LENGTH = CONFIG.sample_run_length

# The columns of `RatingStatistics.totals`. SHRINK and LOG_COUNT are of the row less one entry.
N_TOTALS = 8
SUM, SQUARED_SUM, MEAN, SHRINK, LOG_COUNT, ADJUSTED_SUM, SCAN_COST, RESIDUAL_SUM = range(N_TOTALS)
# The columns of `CoRatings.moments`, where x is the target row's rating and y the other row's.
N_MOMENTS = 6
OVERLAP, X, Y, XX, YY, XY = range(N_MOMENTS)


class RatingStatistics(NamedTuple):
    """The `totals` (n_rows, N_TOTALS) of `rows`, in units of `(rating - global_mean) * scale`.

    ADJUSTED_SUM subtracts each column's mean from the ratings, and RESIDUAL_SUM its bias.
    SCAN_COST is the total length of the row's columns. Totals are computed when a pair needs them,
    so that a new version of the graph costs no pass over its ratings.
    """

    rows: CSRMatrix
    totals: Float64Array
    global_mean: float
    scale: float
    rating_sums: Float64Array
    # For each row: 0 with no totals, 1 with all but RESIDUAL_SUM, and 2 with all.
    stages: NDArray[np.int8]
    # The column at which each run of a long row's sample starts.
    run_starts: IndexArray


class CoRatings(NamedTuple):
    """Sums over the columns that one target row shares with other rows, less each column's bias.

    Row r has `moments[slots[r]]`, where slot 0 is all zero, and `visited[slot]` is r. The target's
    column c has its bias and its x in `terms[column_slots[c]]`, unless that slot is 0.
    """

    slots: IndexArray
    visited: IndexArray
    moments: Float64Array
    column_slots: IndexArray
    terms: Float64Array


def select_run_starts(sorted_columns: IndexArray) -> IndexArray:
    """Return `RatingStatistics.run_starts`, given every column's index in id order."""
    if not len(sorted_columns):
        return sorted_columns
    positions = np.arange(0, MAX_SAMPLE_SIZE, SAMPLE_RUN_LENGTH)
    return sorted_columns[positions * len(sorted_columns) // MAX_SAMPLE_SIZE]


@leaf_kernel
def compute_mean(statistics: RatingStatistics, row: int) -> float:
    """Return the MEAN of `row`, whatever its stage."""
    length = get_row_length(statistics.rows, row)
    centered_sum = statistics.rating_sums[row] - length * statistics.global_mean
    return float(centered_sum * statistics.scale / (length + PRIOR_COUNT))


@leaf_kernel
def _compute_sums(by_row: RatingStatistics, by_column: RatingStatistics, row: int) -> None:
    """Bring `row` to stage 1."""
    rows, totals, global_mean, scale = by_row[:4]
    start, end = get_row_bounds(rows, row)
    total = squared_sum = adjusted_sum = scan_cost = 0.0
    for offset in range(start, end):
        column, rating = rows.indices[offset], (rows.values[offset] - global_mean) * scale
        total, squared_sum = total + rating, squared_sum + rating * rating
        adjusted_sum += rating - compute_mean(by_column, to_int64(column))
        scan_cost += get_row_length(by_column.rows, column)
    totals[row, SUM], totals[row, SQUARED_SUM] = total, squared_sum
    totals[row, MEAN] = compute_mean(by_row, row)
    totals[row, SHRINK] = 1.0 / (end - start - 1 + PRIOR_COUNT)
    totals[row, LOG_COUNT] = math.log(max(end - start, 1))
    totals[row, ADJUSTED_SUM], totals[row, SCAN_COST] = adjusted_sum, scan_cost
    by_row.stages[row] = 1


@kernel
def compute_totals(
    by_row: RatingStatistics, by_column: RatingStatistics, targets: IndexArray
) -> None:
    """Bring the rows `targets` to stage 2, and their columns to stage 1. A target may be -1."""
    rows, totals, global_mean, scale = by_row[:4]
    for target in targets:
        row = to_int64(target)
        if row < 0 or by_row.stages[row] == 2:
            continue
        if by_row.stages[row] == 0:
            _compute_sums(by_row, by_column, row)
        residual_sum = 0.0
        for offset in range(*get_row_bounds(rows, row)):
            column = to_int64(rows.indices[offset])
            if by_column.stages[column] == 0:
                _compute_sums(by_column, by_row, column)
            rating = (rows.values[offset] - global_mean) * scale
            residual_sum += rating - compute_bias(
                by_column.totals[column, ADJUSTED_SUM],
                by_column.totals[column, SHRINK],
                rating,
                totals[row, MEAN],
            )
        totals[row, RESIDUAL_SUM], by_row.stages[row] = residual_sum, 2


@kernel
def compute_bias(adjusted_sum: float, shrink: float, rating: float, other_mean: float) -> float:
    """Return a row's bias without its `rating` in a column whose mean is `other_mean`."""
    return (adjusted_sum - rating + other_mean) * shrink


@kernel
def sample_offsets(
    by_row: RatingStatistics, row: int, held_out_offset: int, offsets: IndexArray
) -> int:
    """Write a sample of `row` without `held_out_offset` (or -1) to `offsets`, and return its size.

    `offsets` has shape (MAX_SAMPLE_SIZE,).
    """
    start, end = get_row_bounds(by_row.rows, row)
    length = end - start - (held_out_offset >= 0)
    size, position = min(length, MAX_SAMPLE_SIZE), -1
    for k in range(size):
        position += 1
        if size < length and k % SAMPLE_RUN_LENGTH == 0:
            # Runs start at fixed columns, so one entry more or less leaves the rest of the sample.
            column = to_int64(by_row.run_starts[k // SAMPLE_RUN_LENGTH])
            run_start = lower_bound(by_row.rows, start, end, column)
            run_position = run_start - start - (0 <= held_out_offset < run_start)
            position = min(max(position, run_position), length - size + k)
        offsets[k] = start + position + (0 <= held_out_offset <= start + position)
    return size


@kernel
def load_target(
    by_row: RatingStatistics, by_column: RatingStatistics, target: int, co_ratings: CoRatings
) -> None:
    """Fill in `column_slots` and `terms` of `co_ratings` for the row `target`."""
    rows, totals, global_mean, scale = by_row[:4]
    start, end = get_row_bounds(rows, target)
    for offset in range(start, end):
        column, rating = rows.indices[offset], (rows.values[offset] - global_mean) * scale
        slot = co_ratings.column_slots[column] = offset - start + 1
        bias = compute_bias(
            by_column.totals[column, ADJUSTED_SUM],
            by_column.totals[column, SHRINK],
            rating,
            totals[target, MEAN],
        )
        co_ratings.terms[slot, 0], co_ratings.terms[slot, 1] = bias, rating - bias


@kernel
def scan_columns(
    rows: CSRMatrix, by_column: RatingStatistics, target: int, co_ratings: CoRatings
) -> int:
    """Give a slot to every row that shares a column with the loaded `target`. Return the count."""
    columns, _, global_mean, scale = by_column[:4]
    slots, visited, moments, _, terms = co_ratings
    (start, end), count = get_row_bounds(rows, target), 0
    for offset in range(start, end):
        bias, x = terms[offset - start + 1, 0], terms[offset - start + 1, 1]
        first, last = get_row_bounds(columns, rows.indices[offset])
        # Unsigned indices spare the hot loop numba's check for negative ones.
        for entry in range(np.uint64(first), np.uint64(last)):
            row = np.uint32(columns.indices[entry])
            if slots[row] == 0:
                count += 1
                slots[row], visited[count] = count, row
                for moment in range(N_MOMENTS):
                    moments[count, moment] = 0.0
            slot, y = np.uint32(slots[row]), (columns.values[entry] - global_mean) * scale - bias
            moments[slot, OVERLAP] += 1.0
            moments[slot, X] += x
            moments[slot, Y] += y
            moments[slot, XX] += x * x
            moments[slot, YY] += y * y
            moments[slot, XY] += x * y
    return count


@kernel
def scan_members(
    by_row: RatingStatistics, members: IndexArray, co_ratings: CoRatings, count: int
) -> int:
    """Give a slot to each of `members` that has none, after `count` others. Return the new count.

    The moments equal those of `scan_columns` bit for bit.
    """
    rows, _, global_mean, scale = by_row[:4]
    slots, visited, moments, column_slots, terms = co_ratings
    for member in members:
        if slots[member] > 0:
            continue
        count += 1
        slots[member], visited[count] = count, member
        overlap = sum_x = sum_y = xx = yy = xy = 0.0
        first, last = get_row_bounds(rows, member)
        for entry in range(np.uint64(first), np.uint64(last)):
            slot = np.uint32(column_slots[np.uint32(rows.indices[entry])])
            if slot > 0:
                x, y = terms[slot, 1], (rows.values[entry] - global_mean) * scale - terms[slot, 0]
                overlap, sum_x, sum_y = overlap + 1.0, sum_x + x, sum_y + y
                xx, yy, xy = xx + x * x, yy + y * y, xy + x * y
        moments[count, OVERLAP], moments[count, X], moments[count, Y] = overlap, sum_x, sum_y
        moments[count, XX], moments[count, YY], moments[count, XY] = xx, yy, xy
    return count
