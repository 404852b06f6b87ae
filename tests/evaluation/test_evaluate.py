import io
import json

import pandas as pd
import pytest

import graphrec
from graphrec import InputError, Recommender
from graphrec.evaluation import splits
from graphrec.evaluation.variants import METHODS
from tests.commands import run_command
from tests.evaluation.helpers import add_times, get_ratings_by_id, get_result_row, write_graph_files
from tests.graphs import build_graph, generate_graph

GRAPH = add_times(generate_graph(4))


@pytest.fixture
def files(tmp_path):
    return write_graph_files(GRAPH, tmp_path)


def list_variants(evaluation):
    return list(dict.fromkeys((row.task, row.method, row.options) for row in evaluation.rows))


def test_default_variants_include_both_orders_ablations_and_popular():
    result = Recommender(GRAPH).evaluate()
    assert [f"{name} {options}".strip() for _, name, options in list_variants(result)] == [
        "auto",
        "auto (no trust)",
        "trust-cf-rw",
        "trust-cf-rw (no trust)",
        "trust-cf-rw rank=evidence",
        "trust-cf-rw (no trust) rank=evidence",
        "cf-user",
        "cf-user rank=evidence",
        "popular",
    ]
    assert result.verdict.endswith("by the nDCG@10 of auto with and without it.")


def test_options_apply_to_methods_that_accept_them():
    result = Recommender(GRAPH).evaluate(["trust-cf:k2=3,unweighted", "citem"], similar=5)
    assert list_variants(result) == [
        ("recommend", "trust-cf", "similar=5 trusted=3 unweighted=True"),
        ("recommend", "trust-cf (no trust)", "similar=5 unweighted=True"),
        ("recommend", "popular", ""),
        ("predict", "citem", ""),
        ("predict", "resnick", ""),
        ("predict", "popular", ""),
    ]


@pytest.mark.parametrize(
    "protocol", ["one-per-user", "leave-one-out", "random", "time", "replay", "profiles"]
)
def test_every_method_runs_under_every_protocol(protocol):
    names = [*METHODS["recommend"], *METHODS["predict"]]
    result = Recommender(GRAPH).evaluate(names, protocol=protocol, sample=25, n=(2, 10))
    assert {row.method for row in result.rows} >= set(names)
    json.dumps(result.to_dict(), allow_nan=False)
    assert all(row.low <= row.value <= row.high for row in result.rows if row.low is not None)
    assert (
        0
        <= get_result_row(result, "popular", "recall@2").value
        < get_result_row(result, "popular", "recall@10")[7]
    )


def test_leave_one_out_equals_recommending_without_each_rating():
    split, ratings = splits.leave_one_out(GRAPH), get_ratings_by_id(GRAPH)
    hits = []
    for user, item in get_ratings_by_id(GRAPH, split.test):
        reduced_graph = GRAPH.filter_ratings([pair != (user, item) for pair in ratings])
        hits.append(
            item
            in [entry.item for entry in Recommender(reduced_graph).recommend(user, 5, "trust-cf")]
        )
    result = Recommender(GRAPH).evaluate("trust-cf", protocol="leave-one-out", n=5)
    assert get_result_row(result, "trust-cf", "recall@5").value == pytest.approx(
        sum(hits) / len(hits)
    )


def test_ablation_is_the_method_with_no_links():
    result = Recommender(GRAPH).evaluate("trust-cf-rw,cf-user")
    with_links, without_links, similar_only = (
        get_result_row(result, name, "ndcg@10").value
        for name in ("trust-cf-rw", "trust-cf-rw (no trust)", "cf-user")
    )
    assert with_links != without_links == similar_only


def test_graph_without_links_adds_note():
    notes = Recommender(GRAPH.drop_trust()).evaluate("trust-cf").notes
    assert "There are no trust links, so each method equals its no-trust ablation." in notes


def test_sweep_tests_only_the_best_on_validation_data():
    sweep = ["k1=1,3,20", "k2=1,10", "depth=1,2"]
    frame = Recommender(GRAPH).evaluate("trust-cf-rw", sweep=sweep).to_frame()
    rows = frame.query("method == 'trust-cf-rw' and users == 'all' and metric == 'ndcg@10'")
    validation_rows, (selected,) = (
        rows.query("stage == 'validation'"),
        rows.query("stage == 'test'").options,
    )
    assert len(validation_rows) == 12
    assert selected == validation_rows.options[validation_rows.value.idxmax()]


def test_sweep_selects_by_filled_rmse():
    graph = generate_graph(4, n_users=80, n_ratings=1500)
    frame = Recommender(graph).evaluate("fitem", sweep="threshold=0,0.2,0.4,0.5,0.6").to_frame()
    rows = frame.query("method == 'fitem' and users == 'all'").set_index("options")
    validation_rows = rows.query("stage == 'validation'").pivot(columns="metric", values="value")
    assert validation_rows.coverage.min() < 0.5
    assert set(rows.query("stage == 'test'").index) == {validation_rows.rmse_filled.idxmin()}


def test_liked_filters_test_ratings():
    train = Recommender(build_graph([("ana", "x", 5), ("ana", "y", 5), ("bo", "x", 1)]))
    test = pd.DataFrame({"user": ["cy", "cy"], "item": ["x", "y"], "rating": [1, 5]})
    for liked, recall in ((None, 0.5), (4, 0)):
        result = train.evaluate("popular", test=test, n=1, liked=liked)
        assert get_result_row(result, "popular", "recall@1").value == recall


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("-m nope", "'nope' is unknown"),
        ("-m citem --task recommend", "'citem' predicts ratings"),
        ("-m cf-user --depth 3", "None of the methods (cf-user, popular) has an option 'depth'"),
        ("-m cf-user:depth=3", "cf-user has no option 'depth'"),
        ("-m cf-user:similar=many", "similar must be a whole number"),
        ("--sweep similar", "needs two or more values"),
        ("--sweep depth=1,9", "depth is 9; the limit is 6"),
        ("--sweep depth=1,2 --depth 2", "both set and swept"),
        ("--protocol given", "each need the other"),
        ("--protocol random --test-share 20", "between 0 and 1"),
        ("--test-share 0.1", "one-per-user has no test share"),
        ("-m citem --liked 4", "--liked is for lists"),
        ("--attack all " + " ".join(f"--push {k}" for k in range(101)), "the limit is 100"),
        ("--sample 0", "at least 1"),
        ("--seed -1", "at least 0"),
        ("-n 10001", "the limit is 10,000"),
        ("--attack sybil", "There is no attack 'sybil'"),
        ("--attack all --attack-size 5", "at most 1"),
        ("--push i1", "need an attack"),
        ("--report no/such/directory/report.html", "Cannot write"),
    ],
)
def test_bad_request_is_refused_before_the_data_is_read(arguments, message):
    result = run_command("evaluate", "--ratings", "absent.csv", *arguments.split(), exit_code=1)
    assert message in result.stderr


@pytest.mark.parametrize(
    ("ratings", "options", "message"),
    [
        ([], {}, "no ratings to evaluate on"),
        ([("a", "x", 1)], {}, "nothing to train on"),
        ([("a", "x", 1), ("a", "y", 5)], {"liked": 7.5}, "liked rating 7.5; the highest is 5"),
        ([("a", "x", 1), ("a", "y", 5)], {"protocol": "replay"}, "needs ratings with times"),
        ([("a", "x", 1), ("a", "y", 2)], {"protocol": "random"}, "nothing to test"),
        ([("a", "x", 1), ("a", "y", 1)], {"task": "predict"}, "Every rating is the same"),
        ([("a", "x", 1), ("a", "y", 2)], {"sweep": "similar=1,2"}, "too few are left to tune on"),
    ],
)
def test_insufficient_data_raises(ratings, options, message):
    with pytest.raises(InputError, match=message):
        Recommender(build_graph(ratings)).evaluate(**options)


def test_table_output(tmp_path):
    (tmp_path / "train.csv").write_text("user;item;rating\na;x;5\nb;x;3\nb;y;1\n")
    (tmp_path / "test.csv").write_text("user;item;rating\na;y;2\nb;x;4\n")
    files = "--ratings", tmp_path / "train.csv", "--test", tmp_path / "test.csv"
    result = run_command("evaluate", *files, "-m", "popular", "--task", "predict")
    table = (
        "method    MAE            RMSE           coverage %    RMSE, filled\n"
        "──────────────────────────────────────────────────────────────────\n"
        "popular   1.000 ±0.000   1.000 ±0.000   100.0 ±98.8   1.000 ±0.000\n"
    )
    assert result.stdout == (
        "protocol given, seed 0, users 2, items 2, ratings 3, trusts 0\n\n"
        f"Predicted ratings, all users (2 cases)\n{table}\n"
        f"Predicted ratings, cold users (2 cases)\n{table}\n"
        "± is the wider side of a 95% interval. Cold users have under 5 ratings.\n"
    )
    assert "taken out of it: 1." in result.stderr


def test_json_csv_and_python_agree(files):
    expected = Recommender(GRAPH).evaluate("trust-cf-rw", walk="sampled", seed=3)
    arguments = (
        "evaluate",
        *files,
        "-m",
        "trust-cf-rw",
        "--walk",
        "sampled",
        "--seed",
        3,
        "--format",
    )
    assert json.loads(run_command(*arguments, "json").stdout) == expected.to_dict()
    frame = pd.read_csv(io.StringIO(run_command(*arguments, "csv").stdout))
    assert list(frame.columns) == list(expected.to_frame().columns)
    assert frame.value.tolist() == pytest.approx([row.value for row in expected.rows])


def test_database_gives_same_metrics_and_is_unmodified(empty_neo4j, files, tmp_path):
    from neo4j import GraphDatabase

    def get_last_commit():
        auth = empty_neo4j.username, empty_neo4j.password
        with (
            GraphDatabase.driver(empty_neo4j.uri, auth=auth) as driver,
            driver.session() as session,
        ):
            session.run("RETURN 1").consume()
            return session.last_bookmarks().raw_values

    with graphrec.connect() as database:
        database.load(files[1], files[3])
    arguments = "evaluate", "--attack", "bandwagon-linked", "--format", "json"
    before = get_last_commit()
    assert run_command(*arguments).stdout == run_command(*arguments, *files).stdout
    assert get_last_commit() == before
    assert not list(tmp_path.rglob("*.model"))
