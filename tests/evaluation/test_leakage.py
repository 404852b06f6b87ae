"""Perturbing held-out ratings must not change any output."""

from dataclasses import replace

import numpy as np
import pytest

from graphrec import Recommender
from graphrec.evaluation import splits
from graphrec.evaluation.runner import Runner
from graphrec.evaluation.variants import METHODS, AlgorithmVariant
from graphrec.methods.base import Ranker
from tests.evaluation.helpers import add_times, get_ratings_by_id, perturb_ratings
from tests.graphs import build_graph, generate_graph

GRAPH = add_times(generate_graph(2))
TASKS = list(METHODS)
# Protocols that choose what to withhold without looking at the values.
HOLDOUT_PROTOCOLS = {
    "one-per-user": lambda graph: splits.one_per_user(graph, top_rated=False),
    "random": splits.at_random,
    "time": splits.by_time,
    "given": lambda graph: splits.given(graph, graph.filter_ratings(graph.times % 7 == 0)),
}


def list_all_variants(task):
    return [AlgorithmVariant(task, method) for method in METHODS[task].values()]


def query_scorer(scorer, cases):
    if not isinstance(scorer, Ranker):
        return [repr(rating) for rating in scorer.predict(cases.users, cases.items)]
    indptr, *columns = scorer.rank(
        cases.users, 30, cases.allowed, cases.items if cases.must_hold_out else None
    )
    return [part.tolist() for part in np.split(np.column_stack(columns), indptr[1:-1])]


def collect_outputs(split, variants):
    """{(method, position of the test pair): its list or prediction}."""
    return {
        (variant.label, position): output
        for variant, positions, result in Runner().run_queries(
            split, variants, query_scorer, *split.test[:2], ""
        )
        for position, output in zip(positions.tolist(), result, strict=True)
    }


def select_pair(split, position):
    return split.select_pairs(np.arange(len(split.test.users)) == position)


@pytest.mark.parametrize("task", TASKS)
@pytest.mark.parametrize("protocol", HOLDOUT_PROTOCOLS.values(), ids=HOLDOUT_PROTOCOLS)
def test_held_out_values_reach_no_method(protocol, task):
    split = protocol(GRAPH)
    perturbed = protocol(perturb_ratings(GRAPH, split.test))
    assert (perturbed.test.ratings != split.test.ratings).all()
    assert collect_outputs(perturbed, list_all_variants(task)) == collect_outputs(
        split, list_all_variants(task)
    )


@pytest.mark.parametrize("task", TASKS)
def test_held_out_rating_equals_absent_rating(task):
    full_split = splits.leave_one_out(GRAPH, top_rated=False)
    for position in range(0, GRAPH.n_ratings, 37):
        split = select_pair(full_split, position)
        perturbed = replace(split, train=perturb_ratings(GRAPH, split.test))
        absent = replace(split, train=split.get_tuning_graph(), is_leave_one_out=False)
        expected = collect_outputs(absent, list_all_variants(task))
        assert collect_outputs(split, list_all_variants(task)) == expected
        assert collect_outputs(perturbed, list_all_variants(task)) == expected


def test_perturbing_training_values_changes_outputs():
    split = splits.at_random(GRAPH)
    train_pairs = splits.list_pairs(split.train).take(np.arange(0, split.train.n_ratings, 9))
    perturbed = replace(split, train=perturb_ratings(split.train, train_pairs))
    assert collect_outputs(perturbed, list_all_variants("predict")) != collect_outputs(
        split, list_all_variants("predict")
    )


def test_test_profiles_neither_predict_nor_earn_trust():
    full_split = splits.by_profile(GRAPH)
    first = full_split.test.users == full_split.test.users[0]
    split = full_split.select_pairs(first)
    perturbed = replace(split, train=perturb_ratings(GRAPH, full_split.test.take(~first)))
    names = ("resnick", "witem", "fitem", "citem", "popular")
    variants = [AlgorithmVariant("predict", METHODS["predict"][name]) for name in names]
    assert collect_outputs(perturbed, variants) == collect_outputs(split, variants)


def test_model_is_never_fitted_on_its_test_pair(monkeypatch):
    method = METHODS["predict"]["auto"]
    fit_model, fitted_on = method.scorer.fit_model, {}

    def fit_and_record(graph, progress):
        model = fit_model(graph, progress)
        fitted_on[id(model)] = get_ratings_by_id(graph)
        return model

    def check_training_data(scorer, cases):
        test_ratings = get_ratings_by_id(GRAPH, splits.Pairs(cases.users, cases.items, cases.items))
        assert len(set(cases.users.tolist())) == len(test_ratings)
        assert not test_ratings.keys() & fitted_on[id(scorer.model)].keys()
        assert (
            test_ratings.keys()
            == get_ratings_by_id(GRAPH).keys() - get_ratings_by_id(scorer.graph).keys()
        )
        return len(test_ratings)

    monkeypatch.setattr(method.scorer, "fit_model", fit_and_record)
    split = splits.leave_one_out(GRAPH, top_rated=False)
    batches = Runner().run_queries(
        split, [AlgorithmVariant("predict", method)], check_training_data, *split.test[:2], ""
    )
    assert sum(count for _, _, count in batches) == GRAPH.n_ratings
    assert len(fitted_on) == 5


@pytest.mark.parametrize(
    ("protocol", "options"),
    [
        (splits.at_random, {"protocol": "random"}),
        (splits.by_time, {"protocol": "time"}),
        (splits.replay, {"protocol": "replay"}),
        (splits.by_profile, {"protocol": "profiles"}),
        (lambda graph: splits.one_per_user(graph, top_rated=False), {}),
        (
            lambda graph: splits.leave_one_out(graph, top_rated=False).sample_cases(60),
            {"protocol": "leave-one-out", "sample": 60},
        ),
    ],
)
def test_sweep_is_independent_of_test_ratings(protocol, options):
    before, after = (
        Recommender(graph).evaluate("citem", sweep={"threshold": [0, 0.4, 0.8]}, **options)
        for graph in (GRAPH, perturb_ratings(GRAPH, protocol(GRAPH).test))
    )

    def get_stage_rows(evaluation, name):
        return [row for row in evaluation.rows if row.stage == name]

    assert get_stage_rows(before, "validation") == get_stage_rows(after, "validation") != []
    assert get_stage_rows(before, "test") != get_stage_rows(after, "test")


def test_tie_at_cutoff_is_broken_by_id():
    train = Recommender(build_graph([("bo", "a", 5), ("bo", "b", 5), ("ana", "c", 5)]))
    for item, recall in (("a", 1), ("b", 0)):
        result = train.evaluate("popular", test=build_graph([("ana", item, 5)]), n=1)
        assert (result.rows[0].metric, result.rows[0].value) == ("recall@1", recall)
