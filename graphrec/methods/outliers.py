"""The robust rating range, which keeps one extreme value from affecting other users."""

from dataclasses import replace

import numpy as np

from graphrec.graph import Graph
from graphrec.runtime.dtypes import BoolArray, Float64Array, Int64Array

type RatingRange = tuple[float, float]

# The gap that separates outliers from inliers, as a multiple of the inliers' magnitude.
GAP_FACTOR = 2.0
# With few ratings or few distinct values, a gap may only be a part of the scale not yet used.
SPARSE_GAP_FACTOR = 10.0
MIN_DENSE_RATINGS, MIN_DENSE_VALUES = 100, 3
# Each tail may hold this fraction of the ratings, or MIN_OUTLIER_BUDGET if that is more.
MAX_OUTLIER_FRACTION, MIN_OUTLIER_BUDGET = 0.01, 3
# The value that a rating gets from a file with no rating column.
UNARY_RATING = 1.0


def compute_robust_range(values: Float64Array, counts: Int64Array) -> RatingRange:
    """Return the lowest and highest rating that is not an outlier.

    `values` holds the distinct ratings in ascending order, and `counts` their frequencies.
    Outliers are a small tail that a wide gap separates from all other ratings.
    """
    if not len(values):
        return 0.0, 0.0
    return -_find_upper_bound(-values[::-1], counts[::-1]), _find_upper_bound(values, counts)


def may_contain_outliers(values: Float64Array) -> bool:
    """Return False if no graph that includes the distinct, ascending `values` rejects any of them.

    More ratings only narrow the gaps between `values`. They are assumed to include an inlier if
    there are at least MIN_DENSE_VALUES.
    """
    if len(values) < MIN_DENSE_VALUES or values[0] < 0:
        return True
    return bool((np.diff(values) > GAP_FACTOR * values[:-1]).any())


def get_rating_range(graph: Graph) -> RatingRange:
    """Return `graph.known_scale` if it is set, and otherwise the robust range of the ratings."""
    if graph.known_scale is not None:
        return graph.known_scale
    return compute_robust_range(*graph.rating_histogram)


def mask_inliers(ratings: Float64Array, rating_range: RatingRange) -> BoolArray:
    """Return which of `ratings` lie within `rating_range`."""
    return (rating_range[0] <= ratings) & (ratings <= rating_range[1])


def has_outliers(graph: Graph) -> bool:
    """Return whether any rating lies outside the rating range, without reading the ratings."""
    return not mask_inliers(graph.rating_histogram.values, get_rating_range(graph)).all()


def drop_outliers(graph: Graph) -> Graph:
    """Return `graph` without the ratings outside its rating range. All indices stay valid."""
    if not has_outliers(graph):
        return graph
    rating_range = get_rating_range(graph)
    is_inlier = mask_inliers(graph.ratings.values, rating_range)
    return replace(graph.filter_ratings(is_inlier), known_scale=rating_range)


def may_be_unary(ratings: Float64Array) -> bool:
    """Return whether `ratings` holds at most one distinct value besides UNARY_RATING."""
    others = ratings[ratings != UNARY_RATING]
    return bool((others == others[:1]).all())


def is_unary(graph: Graph) -> bool:
    """Return whether every rating in `graph`, but for one outlier value, is UNARY_RATING."""
    values = graph.rating_histogram.values
    return (
        len(values) <= 2
        and may_be_unary(values)
        and get_rating_range(graph) == (UNARY_RATING, UNARY_RATING)
    )


def _find_upper_bound(values: Float64Array, counts: Int64Array) -> float:
    """Return the lowest of `values` above which all ratings are outliers."""
    cumulative_counts = np.cumsum(counts)
    total = cumulative_counts[-1]
    median = values[np.searchsorted(cumulative_counts, total / 2)]
    bounds, inlier_counts = values[:-1], cumulative_counts[:-1]
    is_dense = (inlier_counts >= MIN_DENSE_RATINGS) & (
        np.arange(1, len(values)) >= MIN_DENSE_VALUES
    )
    magnitudes = np.maximum(np.maximum(np.abs(bounds), bounds - median), abs(median))
    min_gaps = np.where(
        is_dense, GAP_FACTOR * magnitudes, SPARSE_GAP_FACTOR * np.maximum(magnitudes, 1.0)
    )
    budget = min(max(MAX_OUTLIER_FRACTION * total, MIN_OUTLIER_BUDGET), (total - 1) // 2)
    is_bound = (np.diff(values) > min_gaps) & (total - inlier_counts <= budget)
    return float(bounds[is_bound.argmax()] if is_bound.any() else values[-1])
