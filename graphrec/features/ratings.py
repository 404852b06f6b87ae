"""Interpreting rating values on any scale: quantile bins, and the threshold of a dislike."""

import numpy as np

from graphrec.features.config import RATING_BIN_COUNT, DislikeConfig
from graphrec.runtime.dtypes import Float64Array
from graphrec.runtime.jit import leaf_kernel

# The dislike threshold of data that has no dislikes.
NO_DISLIKES = -np.inf


def compute_bin_edges(ratings: Float64Array) -> Float64Array:
    """Return the edges that spread `ratings` over RATING_BIN_COUNT bins by rank.

    Each distinct value is weighted by the square root of its frequency, so that a rare one keeps
    a bin of its own.
    """
    values, counts = np.unique(ratings, return_counts=True)
    widths = np.sqrt(counts)
    centers = RATING_BIN_COUNT * (np.cumsum(widths) - widths / 2) / max(widths.sum(), 1)
    midpoints = np.concatenate(([-np.inf], (values[1:] + values[:-1]) / 2, [np.inf]))
    return np.asarray(midpoints[np.searchsorted(centers, np.arange(1, RATING_BIN_COUNT))])


def compute_conservative_bin_edges(ratings: Float64Array, bin_offset: float) -> Float64Array:
    """Return bin edges for `ratings` that may not span their scale, such as only 4s and 5s.

    Edge k is at most `(k + bin_offset) / RATING_BIN_COUNT` of the highest rating.
    """
    edges = compute_bin_edges(ratings)
    if ratings.min(initial=0) < 0 or not ratings.any():
        return edges
    linear_edges = ratings.max() * (np.arange(1, RATING_BIN_COUNT) + bin_offset) / RATING_BIN_COUNT
    return np.asarray(np.minimum(edges, linear_edges))


def compute_count_bin_edges(counts: Float64Array) -> Float64Array:
    """Return bin edges that keep `counts` in the upper half of the bins: none is a dislike."""
    if not len(counts):
        return np.full(RATING_BIN_COUNT - 1, -np.inf)
    half = RATING_BIN_COUNT // 2
    return np.append(np.full(half, -np.inf), np.quantile(counts, np.arange(1, half) / half))


@leaf_kernel
def get_rating_bin(bin_edges: Float64Array, rating: float) -> int:
    """Return the bin of `rating`, given `bin_edges` of shape (RATING_BIN_COUNT - 1,)."""
    rating_bin = 0
    for k in range(RATING_BIN_COUNT - 1):
        rating_bin += rating >= bin_edges[k]
    return rating_bin


def infer_dislike_threshold(ratings: Float64Array, config: DislikeConfig) -> float:
    """Return the highest mean rating that is a clear dislike, or NO_DISLIKES.

    The threshold is 2 on a scale that ends at 5. Counts, such as plays or purchases, give
    NO_DISLIKES, and the threshold of unary data is below its one value.
    """
    sample = np.sort(ratings[:: 1 + len(ratings) // config.sample_size])
    if len(sample) < 2:
        return NO_DISLIKES
    is_small = len(sample) < config.min_distribution_size
    is_stars = is_small and np.abs(sample).max() <= config.max_stars
    outlier_count = 0 if is_stars else 1 + int(config.outlier_share * len(sample))
    bottom, top = min(float(sample[outlier_count]), 0.0), float(sample[-1 - outlier_count])
    if top <= bottom:
        return NO_DISLIKES
    threshold = bottom + config.threshold_fraction * (top - bottom)
    if is_stars or bottom < 0:
        return threshold
    if is_small:
        min_top, max_top = config.small_sample_top_range
        return threshold if min_top <= top <= max_top else NO_DISLIKES
    low_share, top_share = np.mean(sample <= threshold), np.mean(sample > config.top_fraction * top)
    is_decaying = low_share > config.max_low_share and 1 - low_share - top_share > top_share
    is_counts = top > config.max_scale or top_share < config.min_top_share or is_decaying
    return NO_DISLIKES if is_counts else threshold
