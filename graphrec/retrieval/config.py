"""Hyperparameters of neighbor selection and candidate generation."""

from typing import NamedTuple


class RetrievalConfig(NamedTuple):
    """Hyperparameters that the retrieval kernels read."""

    # A neighbor's prior adds a co-rating term and these multiples of the pair features.
    recent_weight: float = 3.0
    trusted_weight: float = 4.0
    truster_weight: float = 2.0
    via_trusted_weight: float = 0.6
    via_truster_weight: float = 0.3
    # The terms are divided by the user's degree to this power, and the sum by
    # sqrt(the neighbor's rating count + rating_count_smoothing).
    degree_exponent: float = 0.5
    rating_count_smoothing: float = 5.0
    # Selection favors a trusted user by `trusted_boost / out_degree ** trusted_boost_exponent`,
    # so that a few trusted users are kept among thousands of similar ones.
    trusted_boost: float = 400.0
    trusted_boost_exponent: float = 2.0
    # Neighbors are selected until their rating counts, plus a cost for each, reach the budget.
    neighbor_budget: float = 75_000.0
    neighbor_cost: float = 70.0
    # The selected neighbors' priors are normalized to this sum.
    prior_sum: float = 100.0
    # The candidates from neighbors and popularity, and those added from the other two sources.
    candidate_count: int = 700
    trending_count: int = 100
    unrated_count: int = 100
    # The unrated items share the popularity of this many ratings, up to half a rating each.
    unrated_popularity: float = 500.0
    # Popularity is multiplied by exp(popularity_boost * the item's SVD cosine with the user).
    popularity_boost: float = 2.5
