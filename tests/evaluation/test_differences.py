"""Paired differences, folds and the verdict, checked against scipy and ranx."""

import io
import json
import os
import sys
from itertools import combinations

import numpy as np
import pandas as pd
import pytest
from scipy import stats

from graphrec import InputError, Recommender
from graphrec.evaluation import splits, statistics
from graphrec.evaluation.config import EvaluationConfig
from graphrec.evaluation.protocols import generate_splits
from tests.commands import run_command
from tests.evaluation.helpers import add_times, get_ratings_by_id, get_result_row, write_graph_files
from tests.graphs import build_graph, generate_graph
from tests.subprocesses import run_checked

GRAPH = add_times(generate_graph(4, n_users=70))
RANX_SCRIPT = """
import json, sys, ranx
relevant, run, metrics = json.load(sys.stdin)
run = ranx.Run(run)
ranx.evaluate(ranx.Qrels(relevant), run, metrics)
print(json.dumps(run.scores))
"""


def list_folds(protocol, fold_count, task="predict"):
    return list(generate_splits(GRAPH, None, task, EvaluationConfig(protocol, folds=fold_count)))


def build_community(trusts_own_camp):
    """Each of 10 camps rates its own 6 items. A newcomer rates one of them, and trusts one user."""
    ratings = [
        (f"u{k}", f"i{k % 10}-{item}", 5 if item else 4) for k in range(30) for item in range(6)
    ]
    ratings += [(f"new{k}", f"i{k % 10}-0", 5) for k in range(30)]
    return build_graph(
        ratings, [(f"new{k}", f"u{(k + 1 - trusts_own_camp) % 30}") for k in range(30)]
    )


def test_user_metrics_match_ranx(tmp_path):
    recommender = Recommender(GRAPH)
    _, test_path, _ = recommender.export_split(tmp_path, protocol="random")
    lists = Recommender(splits.at_random(GRAPH).train).batch(None, 10, "popular")
    relevant = {
        user: dict.fromkeys(items, 1) for user, items in pd.read_csv(test_path).groupby("user").item
    }
    run = {
        user: dict(zip(rows["item"], -rows["rank"].astype(float), strict=True))
        for user, rows in lists.groupby("user")
        if user in relevant
    }
    metrics = [f"{name}@{n}" for name in ("recall", "precision", "ndcg", "mrr") for n in (2, 10)]
    # Compiling ranx's kernels would take a minute, and importing it writes to the home directory.
    environment = os.environ | {"NUMBA_DISABLE_JIT": "1", "IR_DATASETS_HOME": str(tmp_path)}
    expected = json.loads(
        run_checked(
            sys.executable,
            "-c",
            RANX_SCRIPT,
            input=json.dumps([relevant, run, metrics]),
            env=environment,
        )
    )
    result = recommender.evaluate(lists={"mine": lists}, protocol="random", n=[2, 10])
    actual = result.to_user_frame().query("method == 'mine'").set_index("user")
    for metric in metrics:
        assert actual[metric].to_dict() == pytest.approx(expected[metric])
        assert get_result_row(result, "mine", metric).value == pytest.approx(actual[metric].mean())


@pytest.mark.parametrize(
    "options",
    [
        "-m trust-cf,item-cosine",
        "-m trust-cf --protocol leave-one-out",
        "-m trust-cf --protocol random --folds 3",
        "-m citem --protocol random",
    ],
)
def test_differences_match_scipy_on_the_per_user_file(options, tmp_path):
    result = run_command(
        "evaluate",
        *write_graph_files(GRAPH, tmp_path),
        *options.split(),
        *("--baseline", "popular", "--per-user", tmp_path / "users.csv", "--format", "json"),
    )
    users = pd.read_csv(tmp_path / "users.csv").set_index(["method", "user"])
    # MAE and RMSE are paired on the pairs that both methods answer, which the file does not give.
    differences = pd.DataFrame(json.loads(result.stdout)["differences"]).query(
        "metric not in ('mae', 'rmse') and users == 'all'"
    )
    assert set(differences["method"]) == set(users.index.levels[0]) - {"popular"}
    for row in differences.itertuples():
        own, baseline = (users.loc[name][row.metric] for name in (row.method, "popular"))
        expected = stats.ttest_rel(own, baseline)
        assert row.user_count == len(own)
        assert row.p_value == pytest.approx(expected.pvalue)
        assert row.difference == pytest.approx((own - baseline).mean(), abs=1e-8)
        assert (row.low, row.high) == pytest.approx(tuple(expected.confidence_interval()), abs=1e-8)
    for _, family in differences.groupby("metric"):
        assert list(family["p_adjusted"]) == statistics.adjust_p_values(list(family["p_value"]))


def test_errors_are_paired_on_the_pairs_that_both_methods_answer():
    train = Recommender(build_graph([("ana", "x", 5), ("ana", "y", 1)]))
    test = build_graph([(user, item, 4) for user in ("bo", "cy") for item in "xy"])
    lists = {"mine": pd.DataFrame({"user": ["bo", "cy"], "item": "x", "prediction": [4, 4.5]})}
    result = train.evaluate(test=test, task="predict", lists=lists, baseline="popular")
    (mae,) = (row for row in result.differences if (row.users, row.metric) == ("all", "mae"))
    assert mae.difference == ((0 - 1) + (0.5 - 1)) / 2


def test_holm_equals_closed_testing_with_bonferroni():
    p_values = (np.random.default_rng(0).random(6) ** 3).tolist()
    subsets = [subset for size in range(1, 7) for subset in combinations(p_values, size)]
    expected = [
        min(max(len(subset) * min(subset) for subset in subsets if p in subset), 1)
        for p in p_values
    ]
    assert statistics.adjust_p_values([None, *p_values]) == [None, *map(pytest.approx, expected)]


def test_constant_differences_use_the_sign_test():
    assert statistics.run_paired_t_test(np.zeros(9))[1] == 1
    assert statistics.run_paired_t_test(np.full(3, 0.1))[1] == stats.binomtest(3, 3).pvalue
    assert statistics.run_paired_t_test(np.ones(1))[1] is None


@pytest.mark.parametrize(
    ("methods", "baseline", "label"),
    [
        ("trust-cf", "trust-cf (no trust)", "trust-cf (no trust)"),
        ("cf-user:similar=3", "cf-user", "cf-user similar=3"),
        ("cf-user", "cf-user:rank=evidence", "cf-user rank=evidence"),
        ("cf-user", "trust-bfs", "trust-bfs"),
    ],
)
def test_baseline_is_found_among_the_rows_or_added(methods, baseline, label):
    result = Recommender(GRAPH).evaluate(methods, baseline=baseline)
    assert {difference.baseline for difference in result.differences} == {label}
    assert label in {f"{row.method} {row.options}".strip() for row in result.rows}


def test_baseline_is_the_tuned_variant():
    result = Recommender(GRAPH).evaluate("cf-user", baseline="cf-user", sweep="similar=1,30")
    options = get_result_row(result, "cf-user", "recall@10").options
    assert result.differences[0].baseline == f"cf-user {options}" != "cf-user "


def test_table_and_csv_show_the_differences(tmp_path):
    arguments = "evaluate", *write_graph_files(GRAPH, tmp_path), "-m", "trust-bfs"
    table = run_command(*arguments, "--baseline", "popular").stdout
    assert "Difference from popular, cold users" in table
    assert table.splitlines()[-1].startswith("Trust helps for all users")
    result = run_command(*arguments, "--baseline", "popular", "--format", "csv")
    rows = pd.read_csv(io.StringIO(result.stdout)).query("metric == 'ndcg@10' and users == 'all'")
    gaps = rows["value"].iloc[:-1] - rows["value"].iloc[-1]
    assert list(rows["difference"].iloc[:-1]) == pytest.approx(list(gaps))
    assert "Trust helps" in result.stderr


def test_verdict_states_the_direction_for_each_group():
    # With trust, a newcomer's item is the fifth in their list: an nDCG of 1 / log2(6).
    result = Recommender(build_community(True)).evaluate("trust-bfs")
    assert result.verdict == (
        "Trust helps for all users (+19.34 ±5.04 points, p < 0.001) and for cold users "
        "(+38.69 ±0.00 points, p < 0.001), by the nDCG@10 of trust-bfs with and without it."
    )
    verdict = Recommender(build_community(False)).evaluate("trust-bfs").verdict
    assert verdict.startswith("Trust makes no detectable difference for all users (+0.00")
    assert Recommender(GRAPH).evaluate("cf-user").verdict is None
    assert "no trust links" in Recommender(GRAPH.drop_trust()).evaluate("trust-cf").verdict


@pytest.mark.parametrize(("own_rating", "outcome"), [(5, "helps"), (1, "hurts")])
def test_verdict_counts_a_lower_error_as_help(own_rating, outcome):
    users = [f"u{k}" for k in range(8)]
    train = build_graph([("ana", "x", 5), ("bo", "x", 1)], [(user, "ana") for user in users])
    test = build_graph([(user, "x", own_rating) for user in users])
    verdict = Recommender(train).evaluate("tidaltrust", test=test).verdict
    assert verdict.startswith(f"Trust {outcome} for all users")


@pytest.mark.parametrize("protocol", ["random", "profiles"])
def test_folds_partition_the_ratings(protocol):
    folds = [get_ratings_by_id(GRAPH, split.test) for split in list_folds(protocol, 4)]
    assert sorted(pair for fold in folds for pair in fold) == sorted(get_ratings_by_id(GRAPH))


def test_time_folds_train_on_the_past_alone():
    times = dict(zip(get_ratings_by_id(GRAPH), GRAPH.times, strict=True))
    tested_pairs = []
    for split in list_folds("time", 3):
        test_pairs = list(get_ratings_by_id(GRAPH, split.test))
        start = min(map(times.get, test_pairs))
        assert set(get_ratings_by_id(split.train)) == {p for p in times if times[p] < start}
        tested_pairs += test_pairs
    assert sorted(tested_pairs) == sorted(get_ratings_by_id(GRAPH, splits.by_time(GRAPH).test))


@pytest.mark.parametrize(("method", "metric"), [("cf-user", "ndcg@10"), ("resnick", "rmse_filled")])
def test_folds_of_one_per_user_pool_consecutive_seeds(method, metric):
    recommender = Recommender(GRAPH)
    result = recommender.evaluate(method, folds=2, seed=5)
    singles = [get_result_row(recommender.evaluate(method, seed=s), method, metric) for s in (5, 6)]
    for number, single in enumerate(singles, 1):
        assert get_result_row(result, method, metric, stage=f"fold-{number}")[7:] == single[7:]
    pooled, power = get_result_row(result, method, metric), 2 if metric == "rmse_filled" else 1
    assert pooled.value**power == pytest.approx(np.mean([row.value**power for row in singles]))
    assert pooled.cases == 2 * singles[0].cases


def test_repeating_a_split_adds_no_confidence():
    # Each user has one top-rated item, so every fold is the same split.
    ratings = [(f"u{k}", f"i{k * k % 7}", 5) for k in range(30)]
    ratings += [(f"u{k}", f"i{(k * k % 7 + 1 + k % 3) % 7}", 1) for k in range(30)]
    recommender = Recommender(build_graph(ratings))
    single, repeated = (
        recommender.evaluate("item-cosine", baseline="popular", n=2, folds=folds)
        for folds in (None, 4)
    )
    for first, second in [(single.rows, repeated.rows), (single.differences, repeated.differences)]:
        assert first[0][7:10] == pytest.approx(second[0][7:10])


def test_each_fold_is_tuned_on_its_own_training_data():
    result = Recommender(GRAPH).evaluate("cf-user", folds=3, sweep="similar=1,2,30")
    rows = result.to_frame().query("method == 'cf-user' and metric == 'ndcg@10' and users == 'all'")
    for number in (1, 2, 3):
        validation = rows[rows["stage"] == f"fold-{number}-validation"]
        (tested,) = rows[rows["stage"] == f"fold-{number}"]["options"]
        assert tested == validation["options"][validation["value"].idxmax()]


def test_per_user_file_keeps_ids_as_text(tmp_path):
    graph = build_graph([("=1+1", "x", 5), ("=1+1", "y", 1), ("007", "y", 5), ("007", "x", 1)])
    Recommender(graph).evaluate("popular", n=1, per_user=tmp_path / "users.csv")
    assert (tmp_path / "users.csv").read_text().splitlines() == [
        "task,method,options,user,cases,cold_cases,recall@1,precision@1,ndcg@1,mrr@1,novelty@1",
        *(f"recommend,popular,,{user},1,1,1,1,1,1,{np.log2(3 / 2)}" for user in ("007", "'=1+1")),
    ]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"baseline": "nope"}, "The baseline 'nope' is no method"),
        ({"baseline": "resnick"}, "no method for the task recommend"),
        ({"folds": 1}, "at least 2"),
        ({"folds": 51}, "the limit is 50"),
        ({"folds": 3, "protocol": "replay"}, "replay has no folds"),
        ({"folds": 3, "protocol": "random", "test_share": 0.1}, "sets the test share to 1/3"),
        ({"folds": 3, "attack": "average"}, "without --folds"),
        ({"per_user": "no/such/directory/users.csv"}, "Cannot write"),
    ],
)
def test_bad_options_are_refused(options, message):
    with pytest.raises(InputError, match=message):
        Recommender(GRAPH).evaluate("cf-user", **options)
