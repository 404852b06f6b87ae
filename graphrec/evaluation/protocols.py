"""The splits that an evaluation's configuration asks for: one, or one per fold."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from graphrec.errors import InputError
from graphrec.evaluation import splits
from graphrec.evaluation.config import LIKED_SCALE_FRACTION, EvaluationConfig, Task
from graphrec.evaluation.splits import Split
from graphrec.graph import Graph


def build_split(graph: Graph, test: Graph | None, task: Task, config: EvaluationConfig) -> Split:
    """Return the single split of `config.protocol`. `test` holds the ratings of `given`."""
    return next(generate_splits(graph, test, task, replace(config, folds=None)))


def generate_splits(
    graph: Graph, test: Graph | None, task: Task, config: EvaluationConfig
) -> Iterator[Split]:
    """Yield a split of `graph` per fold of `config`, or a single one if it has no folds."""
    if not graph.n_ratings:
        raise InputError("There are no ratings to evaluate on. Load some, or pass --ratings.")
    if task == "predict" and graph.scale[0] == graph.scale[1]:
        raise InputError("Every rating is the same, so there is none to predict. Evaluate lists.")
    # Predictors are tested on all values, because top ratings alone would bias the error.
    top_rated = task == "recommend"
    for fold_index in range(config.folds or 1):
        if config.folds:
            split = _split_fold(graph, top_rated, config, fold_index, config.folds)
        else:
            split = _split_once(graph, test, top_rated, config)
        if top_rated:
            split = _select_liked_pairs(split, config)
        if not len(split.users) or not split.train.n_ratings:
            missing_purpose = "train on" if len(split.users) else "test"
            location = f" in fold {fold_index + 1}" if config.folds else ""
            raise InputError(
                f"The protocol {config.protocol} leaves nothing to {missing_purpose}{location} "
                f"among {graph.n_ratings:,} ratings. It needs more of them, or other options."
            )
        yield split.sample_cases(config.sample, config.seed)


def get_liked_threshold(split: Split, config: EvaluationConfig) -> float | None:
    """Return the lowest rating that counts as relevant, or None if every test rating does.

    A replay defaults to the top quarter of the training scale, capped at the median so that
    long-tailed values such as play counts keep their cases.
    """
    if config.liked is not None or split.timeline is None:
        return config.liked
    low, high = split.train.scale
    median = float(np.median(split.train.ratings.values))
    return min(round(low + LIKED_SCALE_FRACTION * (high - low), 9), median)


def _split_once(
    graph: Graph, test: Graph | None, top_rated: bool, config: EvaluationConfig
) -> Split:
    if test is not None:
        return splits.given(graph, test)
    match config.protocol:
        case "one-per-user":
            return splits.one_per_user(graph, config.seed, top_rated)
        case "leave-one-out":
            return splits.leave_one_out(graph, top_rated)
        case "time":
            return splits.by_time(graph, config.test_share)
        case "replay":
            return splits.replay(graph, config.test_share)
        case "profiles":
            return splits.by_profile(graph, config.test_share, config.seed, top_rated)
        case _:
            return splits.at_random(graph, config.test_share, config.seed)


def _split_fold(
    graph: Graph, top_rated: bool, config: EvaluationConfig, fold_index: int, fold_count: int
) -> Split:
    match config.protocol:
        case "one-per-user":
            return splits.one_per_user(graph, config.seed + fold_index, top_rated)
        case "time":
            return splits.hold_out_time_window(graph, config.test_share, fold_index, fold_count)
        case "profiles":
            raters = np.flatnonzero(graph.ratings.get_row_lengths())
            is_consumer = _assign_folds(len(raters), fold_count, config.seed) == fold_index
            return splits.hold_out_profiles(graph, raters[is_consumer], top_rated)
        case _:
            is_test = _assign_folds(graph.n_ratings, fold_count, config.seed) == fold_index
            return splits.hold_out_ratings(graph, is_test)


def _assign_folds(length: int, fold_count: int, seed: int) -> np.ndarray:
    """Return a random fold index for each of `length` entries. Fold sizes differ by at most 1."""
    return np.random.default_rng(seed).permutation(length) % fold_count


def _select_liked_pairs(split: Split, config: EvaluationConfig) -> Split:
    if (liked := get_liked_threshold(split, config)) is None:
        return split
    if len(split.users) and liked > (max_rating := split.test.ratings.max()):
        raise InputError(
            f"No test rating reaches the liked rating {liked:g}; the highest is "
            f"{max_rating:g}. Pass a lower --liked."
        )
    return split.select_pairs(split.test.ratings >= liked)
