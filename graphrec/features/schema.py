"""The name and index of every feature.

Each class lists the features of one array in order, and its constant maps a name to an index:
`item_features[item, ITEM.mean_time]`. numba compiles these lookups to constants. A change here
changes the meaning of saved weights, so it needs a new `model_format`.
"""

from typing import Any, NamedTuple


def _enumerate_fields[Schema](schema: type[Schema], start: int = 0) -> Schema:
    """Return an instance of the NamedTuple `schema` whose fields count up from `start`."""
    named_tuple: Any = schema
    return schema(*range(start, start + len(named_tuple._fields)))


class UserSchema(NamedTuple):
    """Features of every user, frozen at the fit. Each log is of 1 + the count."""

    log_rating_count: int
    log_out_degree: int
    log_in_degree: int
    inverse_rating_count: int
    # The share of the user, in [0, 1], that the trust flow verifies. It is no model input.
    credit: int


class ItemSchema(NamedTuple):
    """Features of an item, which depend only on its own ratings and on frozen values."""

    rater_count: int
    mean_rating_bin: int
    high_rating_share: int
    # The audience: the mean of each `UserSchema` degree feature over the raters.
    audience_log_rating_count: int
    audience_log_out_degree: int
    audience_log_in_degree: int
    audience_log_inverse_rating_count: int
    # The weight of each unverified rater. It is no model input, so that training on an attacked
    # graph cannot turn it into a positive signal.
    unverified_weight: int
    newest_time: int
    oldest_time: int
    mean_time: int
    time_std: int
    # The rater count, decayed to `newest_time` at each half-life.
    decayed_count_0: int
    decayed_count_1: int
    decayed_count_2: int
    decayed_count_3: int


class ProfileSchema(NamedTuple):
    """Features of the query user. Those from `log_newest_age` on need rating times."""

    log_rating_count: int
    log_out_degree: int
    log_in_degree: int
    mean_rating_bin: int
    mean_log_popularity: int
    # The mean audience of the user's items.
    audience_log_rating_count: int
    audience_log_out_degree: int
    audience_log_in_degree: int
    audience_log_inverse_rating_count: int
    log_newest_age: int
    log_oldest_age: int
    mean_age: int
    audience_mean_age: int


class PairSchema(NamedTuple):
    """Relations between the query user and another user."""

    # Co-rated items: counted, weighted by rater_count ** -0.5, and weighted by rater_count ** -1.
    co_rated: int
    co_rated_inverse_sqrt: int
    co_rated_inverse: int
    # As `co_rated_inverse_sqrt`, over the items that both rated similarly.
    agreement: int
    # As `co_rated_inverse_sqrt`, weighted by the recency of the query user's rating.
    co_rated_recently: int
    trusted: int  # user -> other
    truster: int  # user <- other
    trusted_of_trusted: int  # user -> x -> other
    common_trusted: int  # user -> x <- other
    common_truster: int  # user <- x -> other
    truster_of_truster: int  # user <- x <- other


class NeighborSchema(NamedTuple):
    """Features of a selected neighbor, which follow the `PairSchema` rows."""

    log_prior: int
    log_rating_count: int
    log_out_degree: int
    log_in_degree: int
    user_log_rating_count: int
    user_log_out_degree: int
    user_log_in_degree: int
    log_prior_sum: int
    # The cosine between the SVD centroids of the neighbor's items and of the query user's.
    svd_cosine: int
    sqrt_mean_age: int
    sqrt_age_difference: int
    user_log_newest_age: int
    user_mean_age: int


class CentroidSchema(NamedTuple):
    """The weighted sets of items that a candidate is compared with."""

    user: int
    # The user's items, weighted by recency.
    recent: int
    candidates: int
    popular: int


class CandidateSchema(NamedTuple):
    """Features of a (user, candidate) pair. The `ProfileSchema` rows follow them."""

    # The TF-IDF cosine with each `CentroidSchema` set.
    content_user: int
    content_recent: int
    content_candidates: int
    content_popular: int
    # The item's terms, each weighted by how much more the user has it than the popular items do.
    log_term_lift: int
    log_term_count: int
    is_unrated: int
    log_newest_age: int
    log_oldest_age: int
    log_decayed_count_0: int
    log_decayed_count_1: int
    log_decayed_count_2: int
    log_decayed_count_3: int
    mean_age: int
    age_std: int
    # The absolute difference of `mean_age` from that of the user's ratings, and of their items.
    user_age_difference: int
    audience_age_difference: int
    # The SVD cosine with each `CentroidSchema` set.
    svd_user: int
    svd_recent: int
    svd_candidates: int
    svd_popular: int
    # The maximum and the log-mean-exp of the cosines with the user's individual items.
    svd_max: int
    svd_soft_max: int
    # How similar the user's items are to each other.
    svd_user_coherence: int
    # These seven are as in `ItemSchema`.
    log_rater_count: int
    mean_rating_bin: int
    high_rating_share: int
    audience_log_rating_count: int
    audience_log_out_degree: int
    audience_log_in_degree: int
    audience_log_inverse_rating_count: int
    # The absolute differences between the item's audience and the user's mean audience.
    rating_count_difference: int
    out_degree_difference: int
    in_degree_difference: int
    inverse_rating_count_difference: int
    # The log of the item's popularity relative to the mean of the user's items.
    popularity_difference: int


class PoolSchema(NamedTuple):
    """The orders in which `ItemPools` keeps the top items."""

    popular: int
    trending: int
    newest: int
    unrated: int


USER = _enumerate_fields(UserSchema)
ITEM = _enumerate_fields(ItemSchema)
PROFILE = _enumerate_fields(ProfileSchema)
PAIR = _enumerate_fields(PairSchema)
NEIGHBOR = _enumerate_fields(NeighborSchema, len(PAIR))
CENTROID = _enumerate_fields(CentroidSchema)
CANDIDATE = _enumerate_fields(CandidateSchema)
POOL = _enumerate_fields(PoolSchema)

# Plain integers, since `len` of a tuple in a kernel materializes the tuple.
ITEM_FEATURE_COUNT, PROFILE_FEATURE_COUNT = len(ITEM), len(PROFILE)
PAIR_FEATURE_COUNT, CENTROID_COUNT, POOL_COUNT = len(PAIR), len(CENTROID), len(POOL)
DEGREE_FEATURE_COUNT = USER.log_in_degree + 1
AUDIENCE_FEATURE_COUNT = USER.inverse_rating_count + 1
NEIGHBOR_FEATURE_COUNT = len(PAIR) + len(NEIGHBOR)
PROFILE_OFFSET = len(CANDIDATE)
CANDIDATE_FEATURE_COUNT = len(CANDIDATE) + len(PROFILE)
