"""Hyperparameters of the neural ranker."""

from typing import NamedTuple

from graphrec.features.config import FeatureStoreConfig
from graphrec.nn.optimizer import AdamConfig
from graphrec.nn.simd import LANE_COUNT
from graphrec.retrieval.config import RetrievalConfig

# Neighbors' ratings are summed in parallel channels. Each is one lane of a SIMD vector.
CHANNEL_COUNT = LANE_COUNT
# The channel that retrieves candidates, which ignores rating values, and the channel by
# which the heuristic baseline ranks. Popularity smooths the sums of these two.
RETRIEVAL_CHANNEL, BASELINE_CHANNEL = 0, 1


class NetworkConfig(NamedTuple):
    """The architecture and its initialization."""

    neighbor_hidden_size: int = 24
    item_hidden_sizes: tuple[int, int] = (32, 16)
    # The heuristic baseline's gain for each rating bin.
    baseline_gains: tuple[float, ...] = (0.0001, 0.003, 0.1, 0.3, 0.6, 0.8, 1.0, 1.1)
    # See `compute_conservative_bin_edges`.
    baseline_bin_offset: float = 1.5
    # Added to a learned channel's sum before its log.
    channel_smoothing: float = 0.1
    max_z_score: float = 6.0
    # An item whose positive contributions sum to less is attributed to popularity alone.
    min_attribution: float = 0.1
    # An unrated candidate below this rank falls to the tier of the other unrated items.
    max_unrated_rank: int = 100
    seed: int = 0


class PositiveWeighting(NamedTuple):
    """How much each positive of a query counts."""

    # A rating's relevance rises from 0 at the dislike threshold to 1 at its user's highest rating,
    # with this exponent.
    relevance_exponent: float
    # Each of a query's n positives has the weight n ** -count_exponent.
    count_exponent: float


class SamplingConfig(NamedTuple):
    """How training queries are drawn."""

    # A query holds out this share of its user's ratings: at least one, and at most the limit.
    holdout_share: float = 0.15
    max_held_out: int = 16
    # More than at serving: a query costs about the same, and more of them retrieve a positive.
    holdout_candidate_count: int = 2_000
    # Without times, every user counts equally, and mostly by their highest ratings.
    untimed_weighting: PositiveWeighting = PositiveWeighting(4.0, 1.0)
    # With times, that would leave too little weight on held-out ratings beside the future ones.
    timed_weighting: PositiveWeighting = PositiveWeighting(1.5, 0.5)
    # In a holdout, this share of the items with content loses every rating, as if it were new.
    item_dropout: float = 0.1
    # Each round draws its queries from a new fold of the graph, which costs an SVD. A holdout has
    # only as many as keep the queries of one within this share of the users.
    max_round_count: int = 6
    fold_user_share: float = 0.5
    # In a replay, this share of the queries predicts a user's next step from the past alone.
    future_query_share: float = 0.8
    # Such a query weighs this many others. A lower weight favors a random holdout over a replay.
    future_query_weight: float = 4.0
    max_future_repeats: int = 2
    # The replayed period: the least and the most recent share of the ratings.
    replay_shares: tuple[float, float] = (0.2, 0.6)
    # A step is a day, or less if the time scale would have fewer steps than this.
    min_steps_per_scale: int = 16
    # Queries are built in this many independent streams, which threads share.
    stream_count: int = 4


class DormancyConfig(NamedTuple):
    """When a user is dormant. See `select_dormant_age`."""

    # The thresholds that are tried, as relative times: each is sqrt(2) times the one before.
    min_age: float = 0.1
    threshold_count: int = 16
    # Returns are counted over this latest share of the ratings.
    recent_share: float = 0.2
    # Above 1, since predicting the next rating matters most.
    return_cost: float = 10.0
    min_gain: float = 0.05
    # The queries of the dormant users' network, as a share of the other's.
    query_share: float = 0.4


class TrainingConfig(NamedTuple):
    """Optimization and validation."""

    # With fewer relevant ratings, the heuristic baseline is used.
    min_positives: int = 1_000
    # The query budget is this share of the rating count, within `query_count_range`.
    queries_per_rating: float = 0.1
    query_count_range: tuple[int, int] = (3_000, 64_000)
    # A chunk of queries is trained on once with the chunk before it, and once with the next.
    queries_per_chunk: int = 192
    queries_per_batch: int = 8
    batches_per_step: int = 2
    # The expected number of negatives sampled for each query.
    negative_count: int = 64
    # An unverified user's positive is used only if its item's unverified weight exceeds this.
    min_unverified_weight: float = 0.5
    # That of a fit with `reference_query_count` queries. A longer fit starts lower, by the fourth
    # root of its length. It decays linearly to 0 over the whole fit.
    learning_rate: float = 0.01
    reference_query_count: int = 10_000
    # With fewer relevant ratings, the rate falls with their root, to stay near the baseline.
    full_rate_positive_count: int = 10_000
    adam: AdamConfig = AdamConfig()
    # The weights of two more losses: of the retrieval channel, and among the unrated items.
    retrieval_loss_weight: float = 0.5
    unrated_loss_weight: float = 2.0
    # The factor on an unrated positive among the candidates. Item dropout takes popular items too,
    # so at 1 the unrated items would rank too high.
    unrated_candidate_weight: float = 0.2
    # See `fit_scaling`.
    constant_std: float = 1e-4
    min_std: float = 0.02
    validation_user_share: float = 0.1
    # The limit on both validation users and validation queries.
    max_validation_size: int = 600
    # The model is rejected if its nDCG is this many standard errors below the baseline's.
    max_regression_z_score: float = 3.0
    seed: int = 0


class RankerConfig(NamedTuple):
    """All the hyperparameters.

    Kernels are compiled for the types of the fields, so write 4.0 and not 4 for a float.
    """

    store: FeatureStoreConfig = FeatureStoreConfig()
    retrieval: RetrievalConfig = RetrievalConfig()
    network: NetworkConfig = NetworkConfig()
    sampling: SamplingConfig = SamplingConfig()
    dormancy: DormancyConfig = DormancyConfig()
    training: TrainingConfig = TrainingConfig()
    # The features of a graph with fewer users, items, ratings and links in all are not frozen.
    min_frozen_size: int = 2_000


DEFAULT_CONFIG = RankerConfig()
