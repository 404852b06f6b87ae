"""The evaluation pipeline: split, tune, test, compare and attack."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from graphrec.errors import InputError
from graphrec.evaluation import differences
from graphrec.evaluation.accuracy import (
    evaluate_variants,
    generate_results,
    get_selection_metric,
    select_best_variant,
)
from graphrec.evaluation.attacks import count_attack_profiles, pick_targets
from graphrec.evaluation.case_metrics import VariantResult, pool_folds
from graphrec.evaluation.config import TIMED_PROTOCOLS, EvaluationConfig, Task
from graphrec.evaluation.protocols import build_split, generate_splits, get_liked_threshold
from graphrec.evaluation.reporting import sections
from graphrec.evaluation.results import Evaluation, build_rows
from graphrec.evaluation.robustness import evaluate_attacks
from graphrec.evaluation.runner import Runner
from graphrec.evaluation.splits import Split
from graphrec.evaluation.variants import AlgorithmVariant, Sweep, VariantSet
from graphrec.graph import Graph
from graphrec.runtime.limits import validate_count

_MAX_ATTACK_RATINGS = 50_000_000

# By requested variant: the variant that was tested for it after tuning, and its result.
type _Results = dict[AlgorithmVariant, tuple[AlgorithmVariant, VariantResult]]


def compare_methods(
    graph: Graph,
    test: Graph | None,
    variants_by_task: Mapping[Task, VariantSet],
    config: EvaluationConfig,
    sweep: Sweep,
    runner: Runner,
) -> Evaluation:
    """Evaluate `variants_by_task` on `graph`. `test` holds the ratings of the protocol `given`."""
    evaluation = Evaluation("Evaluation", describe_setup(graph, config))
    target_ids = [
        graph.items[index] for index in sorted(set(map(graph.get_item_index, config.push)))
    ]
    if config.attacks:
        attack_rating_count = count_attack_profiles(graph, config.attack_size) * config.fillers
        validate_count(attack_rating_count, "The number of attack ratings", _MAX_ATTACK_RATINGS)
    for task, (variants, baseline) in variants_by_task.items():
        if config.folds and any(variant.external for variant in variants):
            # A bad file of a later fold is refused before anything is fitted.
            for fold_number, split in enumerate(generate_splits(graph, test, task, config), 1):
                _prepare_external_models(split, fold_number, variants, config)
        folds = []
        for fold_number, split in enumerate(generate_splits(graph, test, task, config), 1):
            split = _prepare_split(evaluation, split, task, config, sweep)
            evaluation.notes += _prepare_external_models(split, fold_number, variants, config)
            evaluation.notes += _list_caveats(graph, split, variants, config)
            folds.append(
                _test_fold(evaluation, runner, split, fold_number, variants, config, sweep)
            )
        results = _pool_results(evaluation, folds)
        _report_accuracy(evaluation, task, results, folds, config)
        _report_differences(evaluation, split.train, task, results, baseline, config)
        if config.attacks:
            target_ids = target_ids or split.train.items.take(
                pick_targets(split.train, seed=config.seed)
            )
            _run_attacks(
                evaluation, runner, split, list(dict(results.values())), target_ids, config
            )
    evaluation.notes = list(dict.fromkeys(evaluation.notes))
    return evaluation


def describe_setup(graph: Graph, config: EvaluationConfig) -> dict[str, Any]:
    setup = {
        "protocol": config.protocol,
        "test_share": config.test_share if config.uses_test_share else None,
        "folds": config.folds,
        "sample": config.sample,
        "liked": config.liked,
        "seed": config.seed,
        "users": len(graph.users),
        "items": len(graph.items),
        "ratings": graph.n_ratings,
        "trusts": graph.n_trusts,
    }
    return {name: value for name, value in setup.items() if value is not None}


def _prepare_split(
    evaluation: Evaluation, split: Split, task: Task, config: EvaluationConfig, sweep: Sweep
) -> Split:
    """Record the liked rating of `split`, and return it with cases left over for `sweep`."""
    if task == "recommend" and (liked := get_liked_threshold(split, config)) is not None:
        evaluation.setup["liked"] = liked
    if not sweep or config.protocol != "leave-one-out" or config.sample is not None:
        return split
    evaluation.notes.append(
        f"A seeded {config.test_share:.0%} of the pairs is tested, to leave some to tune on."
    )
    return split.sample_cases(max(1, round(config.test_share * len(split.users))), config.seed)


def _prepare_external_models(
    split: Split, fold_number: int, variants: Iterable[AlgorithmVariant], config: EvaluationConfig
) -> list[str]:
    """Prepare each external model among `variants` for `split`, and return their notes."""
    return [
        note
        for variant in variants
        if variant.external is not None
        for note in variant.external.prepare_split(
            split, fold_number, variant.task, max(config.cutoffs)
        )
    ]


def _test_fold(
    evaluation: Evaluation,
    runner: Runner,
    split: Split,
    fold_number: int,
    variants: Sequence[AlgorithmVariant],
    config: EvaluationConfig,
    sweep: Sweep,
) -> _Results:
    """Tune `variants` within the training data of `split`, and test the best of each."""
    selected = {variant: variant for variant in variants}
    if any(len(variant.expand_sweep(sweep)) > 1 for variant in variants):
        selected |= _tune_variants(evaluation, runner, split, fold_number, variants, config, sweep)
    description = f"Testing fold {fold_number}" if config.folds else "Testing"
    tested = list(dict.fromkeys(selected.values()))
    results = dict(generate_results(runner, split, tested, config.cutoffs, description))
    return {variant: (best, results[best]) for variant, best in selected.items()}


def _tune_variants(
    evaluation: Evaluation,
    runner: Runner,
    split: Split,
    fold_number: int,
    variants: Sequence[AlgorithmVariant],
    config: EvaluationConfig,
    sweep: Sweep,
) -> dict[AlgorithmVariant, AlgorithmVariant]:
    """Return the best expansion of each swept variant, by the same protocol on the tuning graph."""
    task = variants[0].task
    metric = get_selection_metric(task, config.cutoffs)
    sample = len(split.users) if config.protocol == "leave-one-out" else config.sample
    try:
        validation = build_split(
            split.get_tuning_graph(), None, task, replace(config, sample=sample)
        )
    except InputError as error:
        raise InputError(
            "Without the test ratings, too few are left to tune on. Test fewer, or do not sweep."
        ) from error
    grids = {variant: grid for variant in variants if len(grid := variant.expand_sweep(sweep)) > 1}
    candidates = list(dict.fromkeys(variant for grid in grids.values() for variant in grid))
    results = evaluate_variants(runner, validation, candidates, config.cutoffs, "Tuning")
    best_variants = {
        variant: select_best_variant(grid, results, metric) for variant, grid in grids.items()
    }
    stage = f"fold-{fold_number}-validation" if config.folds else "validation"
    evaluation.rows += build_rows(results, stage)
    evaluation.sections.append(
        sections.build_sweep_section(
            results, best_variants, sweep, metric, fold_number if config.folds else None
        )
    )
    return best_variants


def _pool_results(evaluation: Evaluation, folds: Sequence[_Results]) -> _Results:
    """Pool `folds`. A variant is labelled with its tuned options if every fold chose the same."""
    results = {}
    for variant in folds[0]:
        tested, fold_results = zip(*(fold[variant] for fold in folds), strict=True)
        is_unanimous = len(set(tested)) == 1
        if not is_unanimous:
            evaluation.notes.append(
                f"The folds chose different options for {variant.label}, and each used its own."
            )
        results[variant] = tested[0] if is_unanimous else variant, pool_folds(fold_results)
    return results


def _report_accuracy(
    evaluation: Evaluation,
    task: Task,
    results: _Results,
    folds: Sequence[_Results],
    config: EvaluationConfig,
) -> None:
    scores = {tested: result.scores for tested, result in results.values()}
    evaluation.rows += build_rows(scores)
    evaluation.sections += sections.build_accuracy_sections(task, scores, config.cutoffs)
    if not config.folds:
        return
    for fold_number, fold in enumerate(folds, 1):
        fold_scores = {tested: result.scores for tested, result in fold.values()}
        evaluation.rows += build_rows(fold_scores, f"fold-{fold_number}")
    evaluation.sections.append(
        sections.build_fold_section(
            [{variant: result.scores for variant, (_, result) in fold.items()} for fold in folds],
            [tested.label for tested, _ in results.values()],
            get_selection_metric(task, config.cutoffs),
        )
    )


def _report_differences(
    evaluation: Evaluation,
    train: Graph,
    task: Task,
    results: _Results,
    baseline: AlgorithmVariant | None,
    config: EvaluationConfig,
) -> None:
    """Add the differences from `baseline`, and the verdict for the first method that uses trust."""
    cases = {tested: result.cases for tested, result in results.values()}
    evaluation.cases += [(variant, values, train.users) for variant, values in cases.items()]
    main_metric = get_selection_metric(task, config.cutoffs)
    if baseline is not None and len(cases) > 1:
        metrics = differences.list_compared_metrics(task, config.cutoffs)
        rows = differences.compare_with_baseline(cases, results[baseline][0], metrics)
        evaluation.differences += rows
        evaluation.sections += sections.build_difference_sections(task, rows, config.cutoffs)
        if np.ptp(np.unique_counts(next(iter(cases.values())).users).counts):
            evaluation.notes.append(
                "Users have different numbers of cases. A difference weighs every user equally and "
                "a metric every case, so it is not exactly the gap between two rows."
            )
    # A baseline that was added to the variants has no ablation among them.
    variant = next((v for v in results if v.ablation != v and v.ablation in results), None)
    if variant is None:
        return
    if variant.method.follows_links and not train.n_trusts:
        line = "There are no trust links, so whether trust helps cannot be tested."
    else:
        effects = differences.compare_with_ablation(
            cases, results[variant][0], results[variant.ablation][0], main_metric
        )
        evaluation.trust_effects += effects
        line = differences.format_verdict(effects)
    evaluation.verdict = "\n".join(dict.fromkeys(filter(None, (evaluation.verdict, line))))


def _run_attacks(
    evaluation: Evaluation,
    runner: Runner,
    split: Split,
    variants: Sequence[AlgorithmVariant],
    target_ids: list[str],
    config: EvaluationConfig,
) -> None:
    targets = split.train.items.find_all(target_ids)
    results_by_attack = evaluate_attacks(runner, split, variants, targets, config)
    for attack, results in results_by_attack.items():
        evaluation.rows += build_rows(results, "attack", attack)
    evaluation.sections.append(
        sections.build_attack_section(variants[0].task, results_by_attack, min(config.cutoffs))
    )
    attack_profile_count = count_attack_profiles(split.train, config.attack_size)
    evaluation.setup |= {
        "made_up_profiles": attack_profile_count,
        "fillers": config.fillers,
        "pushed": target_ids,
    }
    if config.attack_links:
        evaluation.setup |= {"attack_links": config.attack_links}


def _list_caveats(
    graph: Graph, split: Split, variants: Sequence[AlgorithmVariant], config: EvaluationConfig
) -> list[str]:
    notes = []
    if not graph.n_trusts and any(variant.method.follows_links for variant in variants):
        notes.append("There are no trust links, so each method equals its no-trust ablation.")
    if any("trust_level" in variant.method.options for variant in variants):
        notes.append("resnick is the no-trust ablation of witem, fitem and citem.")
    if any(
        variant.accepts_option("rank") and "rank" not in dict(variant.overrides)
        for variant in variants
    ):
        has_evidence_rows = any(("rank", "evidence") in variant.overrides for variant in variants)
        notes.append(
            "Published methods order items by estimated rating, where a lone top rating comes "
            + (
                "first. The rows with rank=evidence order the same items by their weighted sum."
                if has_evidence_rows
                else "first. --rank evidence usually finds far more."
            )
        )
    if variants[0].task == "predict":
        notes.append(
            "As a predictor, popular gives the item's mean rating. The filled RMSE uses it "
            "wherever a method has no answer, so it alone compares methods on the same pairs."
        )
    if variants[0].task == "predict" and not np.ptp(split.test.ratings):
        notes.append("Every test rating is the same. Check that the test data has ratings.")
    if not split.is_cold_case.any():
        notes.append("No tested user is cold.")
    if config.protocol in TIMED_PROTOCOLS and graph.times is not None:
        if undated_count := int(np.isnan(graph.times).sum()):
            notes.append(f"{undated_count:,} ratings have no time, and were left out.")
        if split.timeline is not None:
            notes.append(
                "Trust links and catalog entries have no time, and are taken as known on every "
                "day. An item with no earlier rating can be listed only if it is in the catalog."
            )
        elif graph.n_trusts:
            notes.append("Trust links have no time, so some may be later than the split.")
    if config.protocol == "given" and (overlap_count := graph.n_ratings - split.train.n_ratings):
        notes.append(
            f"Test ratings found in the training data, and taken out of it: {overlap_count:,}."
        )
    if split.producers is not None:
        unrestricted_names = dict.fromkeys(
            variant.method.name for variant in variants if not variant.accepts_producers
        )
        if unrestricted_names:
            notes.append(
                f"The other test profiles are visible to: {', '.join(unrestricted_names)}."
            )
    return notes
