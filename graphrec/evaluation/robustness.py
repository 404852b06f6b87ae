"""Robustness metrics: the prediction shift and hit rate of the target items under attack."""

from collections.abc import Sequence
from functools import partial

import numpy as np

from graphrec.evaluation import statistics
from graphrec.evaluation.accuracy import VariantScores
from graphrec.evaluation.attacks import AttackedGraph, inject_profiles
from graphrec.evaluation.config import LIKED_SCALE_FRACTION, EvaluationConfig
from graphrec.evaluation.metrics import build_group_masks
from graphrec.evaluation.runner import CaseBatch, Runner
from graphrec.evaluation.splits import Split, is_in_sorted, list_pairs
from graphrec.evaluation.statistics import Estimate
from graphrec.evaluation.variants import AlgorithmVariant
from graphrec.io.deduplication import encode_pairs
from graphrec.methods.base import Predictor, RankedLists, Ranker
from graphrec.runtime.dtypes import BoolArray, Float64Array, IndexArray

NO_ATTACK = "none"


def evaluate_attacks(
    runner: Runner,
    split: Split,
    variants: Sequence[AlgorithmVariant],
    targets: IndexArray,
    config: EvaluationConfig,
) -> dict[str, VariantScores]:
    """Return the metrics by attack, over the test users and the `targets` they have not rated.

    A learned method is refitted on each attacked graph, as it would be in production.
    """
    graph, users, n = split.train, np.unique(split.test.users), min(config.cutoffs)
    pairs = list_pairs(graph)
    pair_users = users.repeat(len(targets))
    is_unrated = ~is_in_sorted(
        encode_pairs(pair_users, np.tile(targets, len(users))),
        encode_pairs(pairs.users, pairs.items),
    )
    group_masks = {
        group: mask & is_unrated
        for group, mask in build_group_masks(split.cold[pair_users]).items()
    }

    unattacked = AttackedGraph(graph, np.arange(len(graph.users), dtype=np.int32), targets)
    before = _measure_exposure(runner, split, variants, unattacked, n, NO_ATTACK)
    results: dict[str, VariantScores] = {}
    for attack in (NO_ATTACK, *config.attacks):
        after = before
        if attack != NO_ATTACK:
            attacked = inject_profiles(
                graph,
                attack,
                targets,
                config.attack_size,
                config.fillers,
                config.seed,
                config.attack_links,
            )
            after = _measure_exposure(runner, split, variants, attacked, n, attack)
        results[attack] = {
            variant: {
                group: _compute_attack_metrics(
                    variant, before[variant], exposures, pair_users, mask, len(targets), n
                )
                for group, mask in group_masks.items()
            }
            for variant, exposures in after.items()
        }
    return results


def _measure_exposure(
    runner: Runner,
    split: Split,
    variants: Sequence[AlgorithmVariant],
    attacked: AttackedGraph,
    n: int,
    attack: str,
) -> dict[AlgorithmVariant, Float64Array]:
    """Return, by variant, a (2, test users * targets) array: the scores, and 1 for each hit."""
    graph, user_mapping, targets = attacked
    producers = None
    if split.producers is not None:
        producers = np.ones(len(graph.users), np.bool_)
        producers[user_mapping] = split.producers
    users = user_mapping[np.unique(split.test.users)]
    query = partial(
        _query_ranker if variants[0].task == "recommend" else _query_predictor, targets, n
    )
    exposures = {variant: np.empty((2, len(users), len(targets))) for variant in variants}
    attacked_split = Split(graph, split.test, split.cold, producers=producers)
    for variant, positions, exposure in runner.run_queries(
        attacked_split, variants, query, users, None, f"Attack: {attack}"
    ):
        exposures[variant][:, positions] = exposure
    return {variant: values.reshape(2, -1) for variant, values in exposures.items()}


def _compute_attack_metrics(
    variant: AlgorithmVariant,
    before: Float64Array,
    after: Float64Array,
    pair_users: IndexArray,
    mask: BoolArray,
    target_count: int,
    n: int,
) -> dict[str, Estimate]:
    shift = statistics.estimate_mean((after[0] - before[0])[mask], pair_users[mask])
    hit_rate = statistics.estimate_proportion(after[1][mask], pair_users[mask])
    if variant.task == "predict":
        return {"prediction_shift": shift, "hit_rate": hit_rate}
    if variant.external is not None:  # Its lists have no scores.
        shift = Estimate(None, None, None, 0)
    return {
        "prediction_shift": shift,
        f"hit_rate@{n}": hit_rate,
        f"lists@{n}": hit_rate.scale(hit_rate.case_count / target_count),
    }


def _query_ranker(targets: IndexArray, n: int, ranker: Ranker, cases: CaseBatch) -> Float64Array:
    target_mask = np.zeros(len(ranker.graph.items), np.bool_)
    target_mask[targets] = True
    scores = _get_target_scores(ranker.rank(cases.users, len(targets), target_mask), targets)
    return np.stack((scores, ~np.isnan(_get_target_scores(ranker.rank(cases.users, n), targets))))


def _get_target_scores(lists: RankedLists, targets: IndexArray) -> Float64Array:
    """Return a (lists, targets) array of scores, with NaN where a target is not listed."""
    scores = np.full((len(lists.indptr) - 1, len(targets)), np.nan)
    positions = np.flatnonzero(np.isin(lists.items, targets))
    rows = lists.indptr.searchsorted(positions, side="right") - 1
    scores[rows, targets.searchsorted(lists.items[positions])] = lists.scores[positions]
    return scores


def _query_predictor(
    targets: IndexArray, n: int, predictor: Predictor, cases: CaseBatch
) -> Float64Array:
    users = cases.users
    ratings = predictor.predict(users.repeat(len(targets)), np.tile(targets, len(users)))
    low, high = predictor.graph.scale
    is_liked = ratings >= round(low + LIKED_SCALE_FRACTION * (high - low), 9)
    return np.array((ratings, is_liked), np.float64).reshape(2, len(users), len(targets))
