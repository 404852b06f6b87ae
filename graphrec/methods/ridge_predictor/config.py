"""The hyperparameters of the ridge predictor. Ratings are in standard units throughout."""

from dataclasses import dataclass


@dataclass(frozen=True)
class RidgeConfig:
    """Kernels compile these in as constants. A change needs a new `model_format`."""

    # Each mean is shrunk towards the global mean by this many pseudo-ratings.
    prior_count: float = 3.0
    # The most raters, rated items or linked users that are averaged for one pair.
    max_sample_size: int = 400
    # A longer row is sampled in runs of this many adjacent entries.
    sample_run_length: int = 8
    # Pseudo squared residuals that shrink a correlation over few ratings towards zero.
    correlation_shrinkage: float = 5.0
    # Scales overlap and correlation so that a close neighbor weighs about 1, as the prior does.
    similarity_scale: float = 3.0
    # The precisions of the Cauchy weights over bias differences and log-count differences.
    bias_precision: float = 16.0
    log_count_precision: float = 2.0

    # In standard units a penalty is a prior on the weights, so it is independent of data size.
    l2_penalty: float = 1e3
    gated_l2_penalty: float = 1e4
    # Features are clipped to this many standard deviations.
    max_z_score: float = 4.0
    # A feature that varies only by rounding must not be magnified.
    min_feature_std: float = 1e-3
    # The multiples of the learned correction that validation selects from.
    correction_scales: tuple[float, ...] = (0.0, 0.5, 1.0)

    validation_fraction: float = 0.1
    min_validation_size: int = 50
    max_validation_size: int = 20_000
    min_training_size: int = 30_000
    # Twice as many lower the validation RMSE on Epinions and Ciao by under 0.1%.
    max_training_size: int = 150_000
    # An example from a dense graph reads more ratings, so fewer fit in this budget.
    rating_read_budget: float = 3e9
    # The least fraction of examples whose user, and whose item, has no history.
    cold_start_fraction: float = 0.02
    # With more distinct ratings than this, examples are drawn by hashing their ids.
    max_discrete_values: int = 100
    seed: int = 0


CONFIG = RidgeConfig()
