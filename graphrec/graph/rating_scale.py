"""The range of valid ratings, and its inference from a distribution of star ratings."""

from typing import NamedTuple

import numpy as np

from graphrec.errors import InputError
from graphrec.runtime.dtypes import BoolArray, Float64Array, Int64Array

MIN_RATING_COUNT = 50
MIN_DISTINCT_VALUES = 4
MAX_OUTLIER_FRACTION = 0.01
MIN_TOP_RATING_FRACTION = 0.02
# Stars end abruptly at the maximum, whereas counts have a tail.
MIN_TOP_RATINGS_PER_OUTLIER = 5
# The mean, rescaled to [0, 1]. Counts are concentrated at their minimum.
MIN_NORMALIZED_MEAN = 0.4


class RatingScale(NamedTuple):
    """The inclusive bounds of a valid rating."""

    minimum: float
    maximum: float

    def find_outliers(self, ratings: Float64Array) -> BoolArray:
        """Return a mask of the `ratings` that are outside the scale."""
        return (ratings < self.minimum) | (ratings > self.maximum)

    def validate_rating(self, rating: float, user_id: str, item_id: str) -> None:
        """Raise `InputError` if `rating` is outside the scale."""
        if not self.minimum <= rating <= self.maximum:
            raise InputError(
                f"The rating {rating:.15g} of item {item_id!r} by user {user_id!r} is outside the "
                f"rating scale, {self}, so nothing was written. Correct the rating, or change the "
                "scale with `graphrec set-scale MIN MAX` or `graphrec set-scale --clear`."
            )

    def __str__(self) -> str:
        return f"{self.minimum:g} to {self.maximum:g}"


def get_max_outlier_count(rating_count: int) -> int:
    """Return how many of `rating_count` ratings can be errors rather than another scale."""
    return max(1, int(MAX_OUTLIER_FRACTION * rating_count))


def infer_rating_scale(
    ratings: Float64Array, counts: Int64Array | None = None
) -> RatingScale | None:
    """Return the scale of `ratings` if they are clearly whole or half stars out of 4, 5 or 10.

    `counts` gives the frequency of each value if `ratings` holds distinct values. The result
    ignores rare outliers, so that the caller can reject them.
    """
    if counts is None:
        ratings, counts = np.unique(ratings, return_counts=True)
    rating_count = int(counts.sum())
    if rating_count < MIN_RATING_COUNT:
        return None
    for upper_bound in (5, 10):
        is_star = (ratings >= 0) & (ratings <= upper_bound) & (ratings % 0.5 == 0)
        stars, star_counts = ratings[is_star], counts[is_star]
        outlier_count = rating_count - int(star_counts.sum())
        if len(stars) < MIN_DISTINCT_VALUES or outlier_count > get_max_outlier_count(rating_count):
            continue
        minimum = min(float(stars.min()), 0.5 if (stars % 1).any() else 1.0)
        maximum = float(stars.max())
        min_top_count = max(
            MIN_TOP_RATING_FRACTION * rating_count, MIN_TOP_RATINGS_PER_OUTLIER * outlier_count
        )
        mean = np.average(stars, weights=star_counts)
        if (
            maximum in (4, 5, 10)
            and star_counts[stars.argmax()] >= min_top_count
            and (mean - minimum) / (maximum - minimum) >= MIN_NORMALIZED_MEAN
        ):
            return RatingScale(minimum, maximum)
    return None
