"""Kernels for the features of the ridge predictor, all in standard units."""

import math
from typing import NamedTuple

import numpy as np

from graphrec.graph.csr import CSRMatrix
from graphrec.graph.csr_kernels import find_entry, get_row_bounds, get_row_length
from graphrec.methods.ridge_predictor.config import CONFIG
from graphrec.methods.ridge_predictor.statistics_kernels import (
    ADJUSTED_SUM,
    LOG_COUNT,
    MAX_SAMPLE_SIZE,
    MEAN,
    N_MOMENTS,
    OVERLAP,
    PRIOR_COUNT,
    RESIDUAL_SUM,
    SCAN_COST,
    SHRINK,
    SQUARED_SUM,
    SUM,
    XX,
    XY,
    YY,
    CoRatings,
    RatingStatistics,
    X,
    Y,
    compute_bias,
    compute_mean,
    load_target,
    sample_offsets,
    scan_columns,
    scan_members,
)
from graphrec.runtime.dtypes import Float64Array, IndexArray, Int64Array
from graphrec.runtime.jit import kernel, leaf_kernel, to_int64

# The names follow the order in which the kernels write the features.
_MEAN_NAMES = (
    "rating",
    "squared_rating",
    "squared_residual",
    "cubed_residual",
    "log_count",
    "mean",
    "variance",
    "bias",
)
_WEIGHT_NAMES = (
    "bias_proximity",
    "count_proximity",
    "confidence",
    "precision",
    "overlap",
    "sharp_overlap",
    "agreement",
    "disagreement",
    "overlap_agreement",
)
_ROW_NAMES = (
    "log_count",
    "inverse_count",
    "bias",
    *(f"mean_{name}" for name in _MEAN_NAMES),
    *(f"{name}_{part}" for name in _WEIGHT_NAMES for part in ("residual", "log_weight")),
)
_LINK_NAMES = ("log_count", "mean_rating", "log_rater_count", "residual")
FEATURE_NAMES = (
    "baseline",
    *(f"{group}_{name}" for group in ("user", "item") for name in _ROW_NAMES),
    *(f"{group}_{name}" for group in ("trustee", "truster") for name in _LINK_NAMES),
)
N_FEATURES, _N_MEANS, _N_WEIGHTS = len(FEATURE_NAMES), len(_MEAN_NAMES), len(_WEIGHT_NAMES)
# The first column of each group.
BASELINE, USER, ITEM, _TRUSTED, _TRUSTERS = map(
    FEATURE_NAMES.index,
    ("baseline", "user_log_count", "item_log_count", "trustee_log_count", "truster_log_count"),
)
_SHRINKAGE, _SIMILARITY_SCALE = CONFIG.correlation_shrinkage, CONFIG.similarity_scale
_BIAS_PRECISION, _LOG_COUNT_PRECISION = CONFIG.bias_precision, CONFIG.log_count_precision
# The rows of a member table. From _OVERLAP on, they compare a rater with the user over their
# co-rated items, or a rated item with the target item over their common raters.
_N_STATISTICS = 11
(
    _RATING,
    _RESIDUAL,
    _COUNT,
    _LOG_COUNT,
    _MEAN,
    _VARIANCE,
    _BIAS,
    _OVERLAP,
    _DOT,
    _SQUARES,
    _TARGET_SQUARES,
) = range(_N_STATISTICS)
# A step of scan_columns costs about this many steps of scan_members.
_COLUMN_STEP_COST = 2.0


class Workspace(NamedTuple):
    """Scratch space for one call of `write_features` at a time, reusable on the same graph."""

    co_ratings: CoRatings
    link_marks: IndexArray

    @classmethod
    def allocate(cls, user_count: int, item_count: int) -> Workspace:
        """Return a workspace that serves with either users or items as the rows."""
        size = max(user_count, item_count) + 1
        slots, visited, column_slots = np.zeros((3, size), np.int32)
        moments, terms = np.zeros((size, N_MOMENTS)), np.zeros((size, 2))
        co_ratings = CoRatings(slots, visited, moments, column_slots, terms)
        return cls(co_ratings, np.zeros((2, user_count), np.int32))


@leaf_kernel
def _describe_row(
    by_row: RatingStatistics, by_column: RatingStatistics, row: int, column: int
) -> tuple[int, int, float]:
    """Return the offset of `column` in `row` or -1, and the row's length and bias without it.

    `row` and `column` may be -1.
    """
    if row < 0:
        return -1, 0, 0.0
    rows, totals, global_mean, scale = by_row[:4]
    offset = find_entry(rows, row, column) if column >= 0 else -1
    length, residual_sum = get_row_length(rows, row) - (offset >= 0), totals[row, RESIDUAL_SUM]
    if offset >= 0:
        rating, column_totals = (rows.values[offset] - global_mean) * scale, by_column.totals
        residual_sum -= rating - compute_bias(
            column_totals[column, ADJUSTED_SUM],
            column_totals[column, SHRINK],
            rating,
            totals[row, MEAN],
        )
    return offset, length, residual_sum / (length + PRIOR_COUNT)


@leaf_kernel
def _write_member_table(
    by_row: RatingStatistics,
    by_column: RatingStatistics,
    column: int,
    biases: tuple[float, float],
    offsets: IndexArray,
    co_ratings: CoRatings,
    table: Float64Array,
) -> None:
    """Describe the members of `column` at `offsets` (m,) in `table` (_N_STATISTICS, m or more).

    `biases` holds that of the target row of `co_ratings`, and that of `column`.
    """
    (rows, totals, global_mean, scale), columns = by_row[:4], by_column.rows
    slots, _, moments, column_slots, terms = co_ratings
    (target_bias, column_bias), column_mean = biases, by_column.totals[column, MEAN]
    # If the pair is rated, every member shares `column` with the target, and that term must go.
    pair_slot = column_slots[column]
    pair_count, pair_bias, pair_x = 1.0 * (pair_slot > 0), terms[pair_slot, 0], terms[pair_slot, 1]
    for k in range(len(offsets)):
        offset = np.uint32(offsets[k])
        member = np.uint32(columns.indices[offset])
        rating, shrink = (columns.values[offset] - global_mean) * scale, totals[member, SHRINK]
        mean = (totals[member, SUM] - rating) * shrink
        mean_square = (totals[member, SQUARED_SUM] - rating * rating + PRIOR_COUNT) * shrink
        bias = compute_bias(totals[member, ADJUSTED_SUM], shrink, rating, column_mean)
        table[_RATING, k], table[_RESIDUAL, k] = rating, rating - bias - column_bias
        table[_COUNT, k] = get_row_length(rows, member) - 1
        table[_LOG_COUNT, k], table[_MEAN, k] = totals[member, LOG_COUNT], mean
        table[_VARIANCE, k] = max(mean_square - mean * mean, PRIOR_COUNT * shrink)
        table[_BIAS, k] = bias

        slot, pair_y = np.uint32(slots[member]), pair_count * (rating - pair_bias)
        overlap = table[_OVERLAP, k] = moments[slot, OVERLAP] - pair_count
        x, y = moments[slot, X] - pair_x, moments[slot, Y] - pair_y
        xx, yy = moments[slot, XX] - pair_x * pair_x, moments[slot, YY] - pair_y * pair_y
        # The sums of products of x - target_bias and y - bias, expanded.
        centered_x = x - overlap * target_bias
        table[_DOT, k] = moments[slot, XY] - pair_x * pair_y - target_bias * y - bias * centered_x
        table[_SQUARES, k] = yy - bias * (2.0 * y - overlap * bias)
        table[_TARGET_SQUARES, k] = xx - target_bias * (x + centered_x)


@leaf_kernel
def _write_member_features(
    table: Float64Array,
    size: int,
    target_length: int,
    target_bias: float,
    weights: Float64Array,
    out: Float64Array,
) -> None:
    """Write the features that follow the first 3 of a group to `out`, from `table[:, :size]`.

    The more a member resembles the target, the more its residual weighs. `weights` is scratch
    space of shape (_N_WEIGHTS, MAX_SAMPLE_SIZE).
    """
    target_log_count = math.log1p(target_length)
    overlap_scale = _SIMILARITY_SCALE / math.sqrt(target_length + 1)
    rating_sum = rating_squares = residual_squares = residual_cubes = 0.0
    log_count_sum = mean_sum = variance_sum = bias_sum = 0.0
    for k in range(size):
        rating, residual = table[_RATING, k], table[_RESIDUAL, k]
        rating_sum, rating_squares = rating_sum + rating, rating_squares + rating * rating
        residual_squares += residual * residual
        residual_cubes += residual * residual * residual
        log_count_sum, mean_sum = log_count_sum + table[_LOG_COUNT, k], mean_sum + table[_MEAN, k]
        variance_sum, bias_sum = variance_sum + table[_VARIANCE, k], bias_sum + table[_BIAS, k]
    out[0], out[1], out[2], out[3] = rating_sum, rating_squares, residual_squares, residual_cubes
    out[4], out[5], out[6], out[7] = log_count_sum, mean_sum, variance_sum, bias_sum
    for j in range(_N_MEANS):
        out[j] /= size + 1

    # Each loop has few arrays, so that the compiler can prove them distinct and vectorize it.
    for k in range(size):
        weights[0, k] = 1.0 / (1.0 + _BIAS_PRECISION * (table[_BIAS, k] - target_bias) ** 2)
    for k in range(size):
        distance = table[_LOG_COUNT, k] - target_log_count
        weights[1, k] = 1.0 / (1.0 + _LOG_COUNT_PRECISION * distance * distance)
    for k in range(size):
        weights[2, k] = table[_COUNT, k] / (table[_COUNT, k] + 3 * PRIOR_COUNT)
    for k in range(size):
        weights[3, k] = 1.0 / table[_VARIANCE, k]
    for k in range(size):
        overlap = overlap_scale * table[_OVERLAP, k] / math.sqrt(table[_COUNT, k] + 1)
        weights[4, k], weights[5, k] = overlap, (overlap * overlap) ** 2
    for k in range(size):
        product = (table[_SQUARES, k] + _SHRINKAGE) * (table[_TARGET_SQUARES, k] + _SHRINKAGE)
        weights[7, k] = _SIMILARITY_SCALE * table[_DOT, k] / math.sqrt(product)
    for k in range(size):
        correlation = weights[7, k]
        agreement = 0.5 * (correlation + abs(correlation))
        weights[6, k], weights[7, k] = agreement, agreement - correlation
        weights[8, k] = (agreement * weights[4, k]) ** 2
    for j in range(_N_WEIGHTS):
        weighted_sum = weight_sum = 0.0
        for k in range(size):
            weighted_sum += weights[j, k] * table[_RESIDUAL, k]
            weight_sum += weights[j, k]
        out[_N_MEANS + 2 * j] = weighted_sum / (weight_sum + 1.0)
        out[_N_MEANS + 2 * j + 1] = math.log1p(weight_sum)


@kernel
def _mark_links(links: CSRMatrix, user: int, by_user: RatingStatistics, marks: IndexArray) -> float:
    """Set `marks` (n_users,) to `user + 1` at the `links` of `user`. Return their mean rating."""
    start, end = get_row_bounds(links, user)
    for offset in range(start, end):
        marks[links.indices[offset]] = user + 1
    size, mean_sum = min(end - start, MAX_SAMPLE_SIZE), 0.0
    for k in range(size):
        mean_sum += compute_mean(
            by_user, to_int64(links.indices[start + k * (end - start) // size])
        )
    return mean_sum / (size + PRIOR_COUNT)


@kernel
def write_features(
    by_row: RatingStatistics,
    by_column: RatingStatistics,
    links: tuple[CSRMatrix, CSRMatrix],
    rows_are_users: bool,
    rows: IndexArray,
    columns: IndexArray,
    pairs: Int64Array,
    workspace: Workspace,
    out: Float64Array,
) -> None:
    """Write the features of each pair's column to `out` (n_pairs, N_FEATURES), which starts at 0.

    With `rows_are_users`, those are the item's, and the baseline and the `links` features follow.
    `rows` and `columns` (n_pairs,) hold -1 for no history. `pairs` selects positions in them, in
    the order of `rows`, so that the pairs of one row share its co-ratings.
    """
    co_ratings, link_marks = workspace
    offsets, members = np.empty(MAX_SAMPLE_SIZE, np.int32), np.empty(MAX_SAMPLE_SIZE, np.int32)
    table = np.empty((_N_STATISTICS, MAX_SAMPLE_SIZE))
    weights = np.empty((_N_WEIGHTS, MAX_SAMPLE_SIZE))
    link_means = np.zeros(2)
    first_feature, group_start = ITEM if rows_are_users else USER, 0
    while group_start < len(pairs):
        row, group_end, member_cost = to_int64(rows[pairs[group_start]]), group_start, 0.0
        while group_end < len(pairs) and rows[pairs[group_end]] == row:
            column = to_int64(columns[pairs[group_end]])
            if column >= 0:
                length = max(get_row_length(by_column.rows, column), MAX_SAMPLE_SIZE)
                member_cost += by_column.totals[column, SCAN_COST] * MAX_SAMPLE_SIZE / length
            group_end += 1
        slot_count, scans_members, has_links = to_int64(0), False, rows_are_users and row >= 0
        if row >= 0:
            load_target(by_row, by_column, row, co_ratings)
            scans_members = member_cost < _COLUMN_STEP_COST * by_row.totals[row, SCAN_COST]
            if not scans_members:
                slot_count = scan_columns(by_row.rows, by_column, row, co_ratings)
        for side in range(2 * has_links):
            link_means[side] = _mark_links(links[side], row, by_row, link_marks[side])

        for pair in pairs[group_start:group_end]:
            column, size, features = to_int64(columns[pair]), to_int64(0), out[pair]
            _, row_length, row_bias = _describe_row(by_row, by_column, row, column)
            held_out_offset, length, bias = _describe_row(by_column, by_row, column, row)
            if column >= 0:
                size = sample_offsets(by_column, column, held_out_offset, offsets)
                for k in range(size):
                    members[k] = by_column.rows.indices[offsets[k]]
                if scans_members:
                    slot_count = scan_members(by_row, members[:size], co_ratings, slot_count)
                _write_member_table(
                    by_row, by_column, column, (row_bias, bias), offsets[:size], co_ratings, table
                )
            group = features[first_feature:]
            group[0], group[1], group[2] = math.log1p(length), 1.0 / (1 + length), bias
            _write_member_features(table, size, row_length, row_bias, weights, group[3:])
            if rows_are_users:
                features[BASELINE] = row_bias + bias
            for side in range(2 * has_links):
                residual_sum = linked_count = 0.0
                for k in range(size):
                    if link_marks[side, members[k]] == row + 1:
                        residual_sum += table[_RESIDUAL, k]
                        linked_count += 1.0
                group = features[_TRUSTERS if side else _TRUSTED :]
                group[0], group[1] = math.log1p(get_row_length(links[side], row)), link_means[side]
                group[2] = math.log1p(linked_count)
                group[3] = residual_sum / (linked_count + PRIOR_COUNT)

        for slot in range(1, slot_count + 1):
            co_ratings.slots[co_ratings.visited[slot]] = 0
        if row >= 0:
            for offset in range(*get_row_bounds(by_row.rows, row)):
                co_ratings.column_slots[by_row.rows.indices[offset]] = 0
        group_start = group_end
