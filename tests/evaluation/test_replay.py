from dataclasses import replace

import numpy as np
import pytest

from graphrec import InputError, Recommender
from graphrec.evaluation import splits
from graphrec.evaluation.runner import Runner
from graphrec.evaluation.variants import METHODS, AlgorithmVariant
from graphrec.graph import Catalog, Edges, Graph
from graphrec.methods.refit import SECONDS_PER_DAY, is_refit_due, summarize_graph
from tests.evaluation.helpers import add_times, get_result_row
from tests.evaluation.test_leakage import collect_outputs, list_all_variants
from tests.graphs import build_graph, generate_graph

GRAPH = add_times(generate_graph(2))
SPLIT = splits.replay(GRAPH, 0.3)
DAYS = GRAPH.times // SECONDS_PER_DAY


def test_snapshot_equals_filtered_graph():
    for day in np.unique(SPLIT.test_days):
        snapshot, expected = SPLIT.timeline.get_snapshot(day), GRAPH.filter_ratings(day > DAYS)
        np.testing.assert_equal(snapshot.adjacency, expected.adjacency)
        np.testing.assert_equal(snapshot.times, expected.times)


def test_recall_equals_recommending_on_each_days_past():
    hits, cold_count = [], 0
    for user, item, rating, day in zip(*SPLIT.test, SPLIT.test_days, strict=True):
        if rating >= 4:
            past = GRAPH.filter_ratings(day > DAYS)
            entries = Recommender(past).recommend(GRAPH.users[user], 5, "trust-cf")
            hits.append(GRAPH.items[item] in [entry.item for entry in entries])
            cold_count += len(past.ratings.get_row_indices(user)) < 5
    result = Recommender(GRAPH).evaluate(
        "trust-cf", protocol="replay", test_share=0.3, liked=4, n=5
    )
    row = get_result_row(result, "trust-cf", "recall@5")
    assert (row.value, row.cases) == (pytest.approx(np.mean(hits)), len(hits))
    assert get_result_row(result, "trust-cf", "recall@5", users="cold").cases == cold_count > 0


@pytest.mark.parametrize("task", METHODS)
def test_same_day_and_later_ratings_reach_no_method(task):
    day = SPLIT.timeline.schedule_fits()[1]
    users, items, ratings = splits.list_pairs(GRAPH)
    keep = day >= DAYS
    ratings = np.where(day == DAYS, 100.0, ratings)
    trusts = GRAPH.trusts
    truncated = Graph.from_indices(
        GRAPH.users,
        GRAPH.items,
        Edges(users[keep], items[keep], ratings[keep], GRAPH.times[keep]),
        Edges(trusts.get_entry_rows(), trusts.indices, trusts.values),
    )
    split = SPLIT.select_pairs(SPLIT.test_days == day)
    timeline = splits.Timeline(truncated, SPLIT.timeline.first_test_day)
    variants = list_all_variants(task)
    expected = collect_outputs(split, variants)
    assert collect_outputs(replace(split, timeline=timeline), variants) == expected != {}


@pytest.mark.parametrize("case_count", [None, 7])
def test_models_are_refitted_by_the_refit_policy(monkeypatch, case_count):
    expected_newest_times, fitted = {}, None
    for day in np.unique(SPLIT.test_days):
        current = summarize_graph(GRAPH.filter_ratings(day > DAYS))
        if fitted is None or is_refit_due(fitted, current):
            fitted = current
        expected_newest_times[current.newest_time] = fitted.newest_time
    assert 1 < len(set(expected_newest_times.values())) < len(expected_newest_times)

    method = METHODS["recommend"]["trending"]
    monkeypatch.setattr(method.scorer, "fit_model", lambda graph, progress: graph.times.max())
    split = SPLIT.sample_cases(case_count)
    batches = Runner().run_queries(
        split,
        [AlgorithmVariant("recommend", method)],
        lambda scorer, cases: (scorer.graph.times.max(), scorer.model),
        *split.test[:2],
        "",
    )
    newest_times = [output for *_, output in batches]
    assert len(newest_times) == len(np.unique(split.test_days))
    assert set(newest_times) <= expected_newest_times.items()


@pytest.mark.parametrize(("titles", "expected_recall"), [({}, 0), ({"new": "New"}, 1)])
def test_unrated_item_is_a_candidate_only_from_the_catalog(titles, expected_recall):
    rows = [("ana", "x", 5, 0), ("bo", "x", 4, 0), ("bo", "y", 5, 0), ("ana", "new", 5, 10**6)]
    graph = build_graph(rows, catalog=Catalog(titles, {}))
    result = Recommender(graph).evaluate("auto", protocol="replay")
    row = get_result_row(result, "auto", "recall@10")
    assert (row.value, row.cases) == (expected_recall, 1)


def test_replay_defaults():
    result = Recommender(GRAPH).evaluate("cf-user", protocol="replay")
    assert result.setup["test_share"] == 0.1
    assert result.setup["liked"] == min(4, np.median(splits.replay(GRAPH).train.ratings.values))
    assert any("taken as known" in note for note in result.notes)


@pytest.mark.parametrize("protocol", ["replay", "time", "random"])
def test_trending_is_a_baseline_of_timed_protocols(protocol):
    result = Recommender(GRAPH).evaluate("cf-user", protocol=protocol)
    assert any(row.method == "trending" for row in result.rows) == (protocol != "random")


def test_replay_of_a_single_day_raises():
    with pytest.raises(InputError, match="begins on their first day"):
        splits.replay(replace(GRAPH, times=np.arange(GRAPH.n_ratings, dtype=float)))
