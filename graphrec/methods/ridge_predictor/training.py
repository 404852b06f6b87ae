"""Fitting the ridge model, and selecting the scale of its correction on validation ratings."""

from dataclasses import asdict
from zlib import crc32

import numpy as np
lazy from pandas.util import hash_array

from graphrec.graph import Graph
from graphrec.methods.base import Model
from graphrec.methods.ridge_predictor.config import CONFIG
from graphrec.methods.ridge_predictor.features import FeatureExtractor
from graphrec.methods.ridge_predictor.model import RidgeModel
from graphrec.methods.ridge_predictor.statistics_kernels import MAX_SAMPLE_SIZE
from graphrec.runtime.dtypes import Float64Array
from graphrec.runtime.parallel import map_in_threads
from graphrec.runtime.progress import Progress


def fit_ridge_model(graph: Graph, progress: Progress) -> Model:
    """Return a model fitted deterministically to `graph`, or the baseline if it is too small."""
    validation_size = min(
        int(graph.n_ratings * CONFIG.validation_fraction), CONFIG.max_validation_size
    )
    if validation_size < CONFIG.min_validation_size:
        return Model(asdict(RidgeModel.create_baseline()), {})
    rng = np.random.default_rng(CONFIG.seed)
    # On heavy-tailed values the fit is sensitive to the split, and one rating more or less redraws
    # a permutation entirely. Hashes leave every other rating's assignment as it was.
    uses_hashes = len(np.unique(graph.ratings.values)) > CONFIG.max_discrete_values
    shuffled = (
        np.argsort(_hash_ratings(graph, 0)) if uses_hashes else rng.permutation(graph.n_ratings)
    )
    validation_offsets = np.sort(shuffled[:validation_size])
    is_training = np.ones(graph.n_ratings, np.bool_)
    is_training[validation_offsets] = False
    # Leaving one out would not do for validation: among few users, the mean of a user's other
    # ratings gives the missing one away.
    training = graph.filter_ratings(is_training)
    examples = np.sort(shuffled[validation_size:][: _get_training_size(training)])

    offsets = np.concatenate((examples, validation_offsets))
    users, items = graph.ratings.get_entry_rows()[offsets], graph.ratings.indices[offsets]
    ratings, training_size = graph.ratings.values[offsets], len(examples)
    for salt, (indices, matrix) in enumerate(
        [(users, training.ratings), (items, training.raters)], 1
    ):
        draws = _hash_ratings(graph, salt)[examples] if uses_hashes else rng.random(training_size)
        # Where few users or items have no history, simulate cold start by hiding some.
        cold_fraction = np.mean(matrix.get_row_lengths()[indices[:training_size]] == 1)
        indices[:training_size][draws < CONFIG.cold_start_fraction - cold_fraction] = -1
    extractor = FeatureExtractor(training)
    with progress.task("Learning to predict ratings"):
        features = extractor.extract(users, items, map_in_threads)
        fitted = RidgeModel.fit(
            features[:training_size],
            (ratings[:training_size] - extractor.global_mean) / extractor.global_std,
        )

    def compute_errors(model: RidgeModel) -> Float64Array:
        predicted = extractor.global_mean + extractor.global_std * model.predict(
            features[training_size:]
        )
        return np.clip(predicted, *graph.scale) - ratings[training_size:]

    def compute_rmse(model: RidgeModel) -> float:
        return float(np.sqrt(np.mean(compute_errors(model) ** 2)))

    best = min(map(fitted.scale_correction, CONFIG.correction_scales), key=compute_rmse)
    metrics = {
        "rmse": compute_rmse(best),
        "mae": float(np.abs(compute_errors(best)).mean()),
        "rmse_of_biases_alone": compute_rmse(RidgeModel.create_baseline()),
    }
    return Model(asdict(best), metrics)


def _get_training_size(graph: Graph) -> int:
    """Return how many examples from `graph` fit in the budget of rating reads."""
    by_user, by_item = graph.ratings.get_row_lengths(), graph.raters.get_row_lengths()
    raters = np.average(np.minimum(by_item, MAX_SAMPLE_SIZE), weights=by_item)
    profile = np.average(by_user, weights=by_user)
    return int(
        np.clip(
            CONFIG.rating_read_budget / (raters * profile),
            CONFIG.min_training_size,
            CONFIG.max_training_size,
        )
    )


def _hash_ratings(graph: Graph, salt: int) -> Float64Array:
    """Return a uniform value in [0, 1) for each rating, set by its two ids and `salt` alone."""
    user_hashes, item_hashes = (
        np.array([crc32(id_.encode(), salt) for id_ in ids], np.uint64)
        for ids in (graph.users, graph.items)
    )
    keys = (
        user_hashes[graph.ratings.get_entry_rows()] << np.uint64(32)
        | item_hashes[graph.ratings.indices]
    )
    return np.asarray(hash_array(keys) / 2.0**64, np.float64)
