from dataclasses import replace
from math import log2, nan, sqrt

import numpy as np
import pytest
from scipy import stats

from graphrec import GraphrecError, Recommender
from graphrec.evaluation import splits, statistics
from graphrec.evaluation.metrics import ListMetricAccumulator, compute_rating_metrics, list_metrics
from graphrec.graph import Catalog
from graphrec.methods.base import RankedLists
from tests.evaluation.helpers import get_result_row, read_documented_example, write_graph_files
from tests.graphs import build_graph, generate_graph

TRAIN = build_graph(
    [*(("ana", f"old{k}", 3) for k in range(5)), ("bo", "w", 3), ("cy", "w", 3), ("cy", "x", 3)],
    items=["y", "z"],
    catalog=Catalog({}, {"w": ("jazz",), "x": ("jazz", "folk"), "y": ("punk",)}),
)
SPLIT = splits.given(
    TRAIN, build_graph([("ana", "x", 5), ("ana", "z", 4), ("bo", "x", 2), ("cy", "y", 1)])
)


def build_lists(*lists):
    items = SPLIT.train.items.find_all([item for row in lists for item in row])
    return RankedLists(np.cumsum([0, *map(len, lists)]), items, np.ones(len(items)))


def get_values(scores):
    return {metric: estimate.value for metric, estimate in scores.items()}


def test_list_metrics_match_manual_calculation():
    scores = list_metrics(SPLIT, build_lists("wxyz", "x", ""), 3)
    second = 1 / log2(3)
    assert get_values(scores["all"]) == pytest.approx(
        {
            "recall@3": (1 / 2 + 1 + 0) / 3,
            "precision@3": (1 / 3 + 1 / 3 + 0) / 3,
            "ndcg@3": (second / (1 + second) + 1 + 0) / 3,
            "mrr@3": (1 / 2 + 1 + 0) / 3,
            "novelty@3": ((log2(4 / 3) + 1 + 2) / 3 + 1) / 2,
            "diversity@3": 1 - sqrt(1 / 2) / 3,
            "catalogue_coverage@3": 3 / 9,
        }
    )
    assert scores["cold"]["recall@3"][::3] == (1 / 2, 2)
    assert scores["cold"]["catalogue_coverage@3"].value == 1 / 9


def test_empty_lists_are_misses_and_still_have_an_interval():
    scores = list_metrics(SPLIT, build_lists("", "", ""), 10)["all"]
    assert scores["ndcg@10"].value == scores["ndcg@10"].low == 0 < scores["ndcg@10"].high
    assert 0 < scores["precision@10"].high <= 2 / 10
    assert scores["novelty@10"] == (None, None, None, 0)


def test_lists_may_arrive_in_any_order():
    accumulator = ListMetricAccumulator(SPLIT, 3)
    accumulator.add_lists(np.array([2, 0]), build_lists("zy", "wxy"))
    accumulator.add_lists(np.array([1]), build_lists("x"))
    assert accumulator.compute_scores() == list_metrics(SPLIT, build_lists("wxy", "x", "zy"), 3)


def test_novelty_excludes_held_out_rating():
    split = splits.leave_one_out(SPLIT.train)
    split = split.select_pairs(split.users == split.train.get_user_index("bo"))
    assert list_metrics(split, build_lists("w"), 1)["all"]["novelty@1"].value == log2(4 / 2)


def test_diversity_needs_categories():
    plain = replace(SPLIT, train=replace(SPLIT.train, catalog=Catalog()))
    assert "diversity@2" not in list_metrics(plain, build_lists("wx", "x", "y"), 2)["all"]


def test_rating_metrics_match_manual_calculation():
    scores = compute_rating_metrics(SPLIT, np.array([4, 4, 5, nan]), np.full(4, 3.0))
    assert get_values(scores["all"]) == pytest.approx(
        {"mae": 4 / 3, "rmse": sqrt(10 / 3), "coverage": 3 / 4, "rmse_filled": sqrt(14 / 4)}
    )
    assert scores["cold"]["mae"] == (3, None, None, 1)


def test_one_case_per_user_matches_scipy_intervals():
    rng, users = np.random.default_rng(0), np.arange(2000)
    samples, hits = rng.normal(size=2000), rng.random(2000) < 0.03
    student = stats.ttest_1samp(samples, 0).confidence_interval()
    wilson = stats.binomtest(int(hits.sum()), 2000).proportion_ci(method="wilson")
    assert statistics.estimate_mean(samples, users)[1:3] == pytest.approx(tuple(student))
    assert statistics.estimate_proportion(hits * 1.0, users)[1:3] == pytest.approx(
        tuple(wilson), rel=1e-3
    )


def test_intervals_have_nominal_coverage_with_correlated_cases():
    rng, users = np.random.default_rng(0), np.arange(150).repeat(20)
    covered_count = 0
    for _ in range(400):
        hits = rng.random(len(users)) < rng.beta(0.5, 2, 150)[users]
        _, low, high, _ = statistics.estimate_proportion(hits * 1.0, users)
        covered_count += low <= 0.2 <= high
    assert 0.92 <= covered_count / 400 <= 0.98


def test_repeated_item_is_a_miss_in_every_metric():
    x, y, z = SPLIT.train.items.find_all(["x", "y", "z"]).tolist()
    scores = list_metrics(SPLIT, build_lists("xxz", "xxx", "yy"), 3)
    assert scores == list_metrics(SPLIT, [[x, -1, z], [x], [y]], 3)
    assert scores["all"]["recall@3"].value == 1
    assert scores["all"]["precision@3"].value == pytest.approx((2 + 1 + 1) / 9)
    assert scores["all"]["ndcg@3"].value == pytest.approx((1.5 / (1 + 1 / log2(3)) + 2) / 3)


def test_plain_lists_of_ids_or_indices_equal_ranked_lists():
    ids = [["w", "x"], ["x", "y"], ["z", "y"]]
    indices = np.array([SPLIT.train.items.find_all(row) for row in ids])
    expected = list_metrics(SPLIT, build_lists(*ids), 2)
    for lists in (ids, indices, indices.tolist(), map(tuple, ids)):
        assert list_metrics(SPLIT, lists, 2) == expected


@pytest.mark.parametrize(
    ("lists", "message"),
    [
        ([["x"]], "Expected 3 lists"),
        ([[9], [], []], "index 9 is outside"),
        ([["unknown"], [], []], "'unknown'"),
        ([[("x", 0.5)], [], []], r"got \('x', 0.5\)"),
        (["x", "y", "z"], "list of items; got 'x'"),
    ],
)
def test_invalid_lists_raise(lists, message):
    with pytest.raises(GraphrecError, match=message):
        list_metrics(SPLIT, lists, 3)


def test_documented_list_metrics_example_runs(tmp_path, monkeypatch):
    graph, namespace = generate_graph(1), {}
    write_graph_files(graph, tmp_path)
    monkeypatch.chdir(tmp_path)
    exec(read_documented_example("list_metrics"), namespace)
    expected = get_result_row(Recommender(graph).evaluate("popular"), "popular", "recall@10")
    assert namespace["scores"]["all"]["recall@10"].value == pytest.approx(expected.value)
