"""Hyperparameters of the features.

Sizes that fix an array's shape are module constants instead, so that loops over them unroll.
"""

from typing import NamedTuple

RATING_BIN_COUNT = 8
EMBEDDING_SIZE = 32
# Content terms are hashed into this many columns.
TERM_COUNT = 1 << 16
# Decayed counts are kept at this many half-lives. The one at TREND_DECAY ranks trending items.
DECAY_COUNT, TREND_DECAY = 4, 1
# Each age bucket is twice as wide as the one before. Age 1 begins the second last.
AGE_BUCKET_COUNT = 12
# Time differences are measured in ticks, which cover twice the time span, and then bucketed.
TICK_COUNT = 256
PROXIMITY_BUCKET_EDGES = (1, 3, 7, 16, 36)


class FeatureConfig(NamedTuple):
    """Hyperparameters that the feature kernels read. Times are in units of the time scale."""

    # With a smaller sample, one new rater would shift a score by more than one neighbor does.
    max_sampled_raters: int = 8_192
    # The top bins that count as a high rating, the prior share of those, and the prior's weight.
    high_rating_bin_count: int = 2
    high_rating_prior: float = 0.3
    rating_prior_weight: float = 2.0
    # Added before taking a log.
    decayed_count_smoothing: float = 0.05
    inverse_count_smoothing: float = 0.002
    prior_sum_smoothing: float = 1e-3
    age_smoothing: float = 0.002
    # A user's rating has half the recency weight of their newest if it is this much older.
    recency_scale: float = 0.01
    # Unverified raters count in full up to `base`, plus `factor * the usual ratio + margin` for
    # each verified rater. Beyond that, their weight falls with the `exponent` power of the excess.
    unverified_base: float = 3.0
    unverified_factor: float = 2.0
    # Audiences differ: an item that suits casual users has far more unverified raters than usual.
    unverified_margin: float = 4.0
    unverified_exponent: float = 8.0
    age_sample_size: int = 8
    # The most CSR entries read per user: for co-ratings, and for each kind of two-hop path.
    co_rating_budget: int = 150_000
    two_hop_budget: int = 8_000
    # Two ratings agree if their bins differ by at most this.
    agreement_bin_distance: int = 2
    min_trust_strength: float = 1e-3
    # A fractional feature x enters the network as log(1 + scale * x).
    pair_feature_scale: float = 20.0
    prior_feature_scale: float = 100.0
    # The most items sampled for a profile, for a centroid, and for individual comparison.
    max_profile_items: int = 32
    max_centroid_items: int = 128
    max_compared_items: int = 24
    # The most items averaged in a TF-IDF centroid.
    max_content_items: int = 64
    # Added to a term's weight in the popular centroid, by which its lift is divided.
    lift_smoothing: float = 0.002
    # The inverse temperature of `svd_soft_max`, and its pseudo-count at cosine 0.
    cosine_scale: float = 5.0
    cosine_smoothing: float = 0.5


class TimelineConfig(NamedTuple):
    """How time scales are derived from the rating times."""

    # The time scale is how long it takes for this share of the ratings to arrive: the median over
    # `rate_sample_count` recent slices, so that one long gap does not stretch it.
    scale_share: float = 0.2
    rate_sample_count: int = 5
    # In units of the time scale.
    half_lives: tuple[float, ...] = (1 / 256, 1 / 48, 1 / 8, 1.0)
    # The time span lies between these percentiles.
    span_percentiles: tuple[float, float] = (10.0, 99.5)
    # The present is the newest rating time after those of this many items, so that a few
    # misdated ratings do not age all the others.
    clock_rank: int = 16


class SybilConfig(NamedTuple):
    """Hyperparameters of the trust flow."""

    # The number of random walks whose median selects the seeds.
    source_count: int = 21
    seed_share: float = 1 / 3
    iteration_count: int = 10
    # A user passes on `damping * degree / (degree + degree_smoothing)` of their credit.
    damping: float = 0.7
    degree_smoothing: float = 1.0
    seed: int = 0


class ContentConfig(NamedTuple):
    """Hyperparameters of the TF-IDF vectors."""

    # The norm of the title and description terms, relative to that of the categories.
    text_weight: float = 0.5


class SvdConfig(NamedTuple):
    """Hyperparameters of the randomized SVD of the interaction matrix."""

    min_rater_count: int = 3
    power_iterations: int = 4
    oversampling: int = 8
    # Rows and columns are scaled by `(degree + degree_smoothing) ** -damping`.
    user_damping: float = 0.4
    item_damping: float = 0.25
    degree_smoothing: int = 5
    eigenvalue_exponent: float = 0.25
    # The ridge regression from terms to embeddings, over the most rated items that have both.
    max_regression_items: int = 10_000
    regression_penalty: float = 1.0
    regression_iterations: int = 12
    seed: int = 0


class DislikeConfig(NamedTuple):
    """How the dislike threshold is inferred from the rating values."""

    # The threshold's position between 0 (or a negative minimum) and the top of the scale.
    threshold_fraction: float = 0.4
    sample_size: int = 4_096
    outlier_share: float = 0.01
    # With fewer ratings than this, the range decides whether they are stars or counts.
    min_distribution_size: int = 50
    max_stars: float = 5.0
    small_sample_top_range: tuple[float, float] = (4.0, 10.0)
    # With more, the distribution decides. A scale has `min_top_share` of its ratings above
    # `top_fraction` of its maximum. Counts have a thin tail, or decay from a large low share.
    max_scale: float = 100.0
    top_fraction: float = 0.8
    min_top_share: float = 0.05
    max_low_share: float = 2 / 3


class FeatureStoreConfig(NamedTuple):
    """All the hyperparameters of the features."""

    features: FeatureConfig = FeatureConfig()
    timeline: TimelineConfig = TimelineConfig()
    sybil: SybilConfig = SybilConfig()
    content: ContentConfig = ContentConfig()
    svd: SvdConfig = SvdConfig()
    dislikes: DislikeConfig = DislikeConfig()
    # The number of items in each pool, and its spare capacity. See `ItemPools`.
    pool_size: int = 1_000
    pool_slack: int = 500
    # A rater adds `popularity_scale / the popular items' mean rater count` to a retrieval score.
    popularity_scale: float = 0.3
    max_popularity_weight: float = 0.01
    # The number of rows in each workspace's cache of item features: a power of two.
    max_cached_items: int = 1 << 16
