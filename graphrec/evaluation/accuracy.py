"""Accuracy of algorithm variants on a split, and model selection."""

from collections.abc import Iterator, Mapping, Sequence
from functools import partial
from itertools import groupby
from operator import itemgetter

import numpy as np

from graphrec.evaluation.case_metrics import (
    CaseMetricAccumulator,
    CaseMetrics,
    VariantResult,
    compute_case_errors,
)
from graphrec.evaluation.config import Task
from graphrec.evaluation.metrics import Scores, compute_rating_metrics
from graphrec.evaluation.runner import CaseBatch, Runner
from graphrec.evaluation.splits import Split
from graphrec.evaluation.variants import AlgorithmVariant, get_baselines
from graphrec.methods.base import Predictor, RankedLists, Ranker
from graphrec.runtime.dtypes import Float64Array

VariantScores = dict[AlgorithmVariant, Scores]


def evaluate_variants(
    runner: Runner,
    split: Split,
    variants: Sequence[AlgorithmVariant],
    cutoffs: Sequence[int],
    description: str = "Testing",
) -> VariantScores:
    """Return the metrics on `split` of `variants`, which must share a task."""
    results = generate_results(runner, split, variants, cutoffs, description)
    return {variant: result.scores for variant, result in results}


def generate_results(
    runner: Runner,
    split: Split,
    variants: Sequence[AlgorithmVariant],
    cutoffs: Sequence[int],
    description: str,
) -> Iterator[tuple[AlgorithmVariant, VariantResult]]:
    """Yield each of `variants` in order, with its metrics on `split` overall and per case."""
    if variants[0].task == "predict":
        return _evaluate_predictors(runner, split, variants, description)
    return _evaluate_rankers(runner, split, variants, cutoffs, description)


def get_selection_metric(task: Task, cutoffs: Sequence[int]) -> str:
    """Return the name of the metric that a sweep optimizes."""
    return "rmse_filled" if task == "predict" else f"ndcg@{max(cutoffs)}"


def select_best_variant(
    variants: Sequence[AlgorithmVariant], validation: Mapping[AlgorithmVariant, Scores], metric: str
) -> AlgorithmVariant:
    """Return the variant with the best validation `metric`, or the first of a tie."""
    sign = 1 if variants[0].task == "predict" else -1
    return min(
        variants,
        key=lambda variant: round(sign * (validation[variant]["all"][metric].value or 0), 9),
    )


def _evaluate_rankers(
    runner: Runner,
    split: Split,
    variants: Sequence[AlgorithmVariant],
    cutoffs: Sequence[int],
    description: str,
) -> Iterator[tuple[AlgorithmVariant, VariantResult]]:
    query = partial(_rank_cases, max(cutoffs))
    items = split.test.items if split.is_leave_one_out else None
    batch_results = runner.run_queries(split, variants, query, split.users, items, description)
    for variant, batches in groupby(batch_results, key=itemgetter(0)):
        accumulators = [CaseMetricAccumulator(split, n) for n in cutoffs]
        for _, positions, lists in batches:
            for accumulator in accumulators:
                accumulator.add_lists(positions, lists)
        result = VariantResult(
            {"all": {}, "cold": {}}, CaseMetrics(split.users, split.is_cold_case, {})
        )
        for accumulator in accumulators:
            result.cases.values.update(accumulator.get_case_values())
            for group, scores in accumulator.compute_scores().items():
                result.scores[group] |= scores
        yield variant, result


def _evaluate_predictors(
    runner: Runner, split: Split, variants: Sequence[AlgorithmVariant], description: str
) -> Iterator[tuple[AlgorithmVariant, VariantResult]]:
    users, items, ratings = split.test
    is_cold = split.is_cold_case[split.case_indices]
    # The item mean runs first, as the fallback of the others.
    queried_variants = list(dict.fromkeys([get_baselines("predict")[0], *variants]))
    batch_results = runner.run_queries(
        split, queried_variants, _predict_cases, users, items, description
    )
    predictions = {}
    for variant, batches in groupby(batch_results, key=itemgetter(0)):
        predictions[variant] = predicted = np.empty(len(users))
        for _, positions, batch_ratings in batches:
            predicted[positions] = batch_ratings
    fallback = predictions[queried_variants[0]]
    for variant in variants:
        predicted = predictions.pop(variant)
        cases = CaseMetrics(users, is_cold, compute_case_errors(ratings, predicted, fallback))
        yield variant, VariantResult(compute_rating_metrics(split, predicted, fallback), cases)


def _rank_cases(n: int, ranker: Ranker, cases: CaseBatch) -> RankedLists:
    return ranker.rank(cases.users, n, cases.allowed, cases.items if cases.must_hold_out else None)


def _predict_cases(predictor: Predictor, cases: CaseBatch) -> Float64Array:
    assert cases.items is not None
    return predictor.predict(cases.users, cases.items)
