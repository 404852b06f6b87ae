"""Files of lists and Python objects are scored as built-in methods are."""

import io
import json

import pandas as pd
import pytest

from graphrec import InputError, Recommender, from_files
from graphrec.evaluation.config import SPLIT_FILE_NAMES
from tests.commands import run_command
from tests.evaluation.helpers import (
    add_times,
    get_ratings_by_id,
    get_result_row,
    read_documented_example,
    write_graph_files,
)
from tests.graphs import build_graph, generate_graph
from tests.subprocesses import UV, run_checked

GRAPH = add_times(generate_graph(4))
TRAIN = build_graph([("007", "a", 5), ("bo", "b", 4), ("bo", "c", 2), ("cy", "d", 1)])
TEST = build_graph([("007", "b", 5), ("cy", "a", 3)])


class MostRated:
    """`popular`, written against the documented interface. It lists rated items too."""

    def __init__(self):
        self.training_sets = []

    def fit(self, ratings, trust):
        self.training_sets.append((set(zip(ratings["user"], ratings["item"], strict=True)), trust))
        counts = ratings["item"].value_counts().sort_index()
        self.ranking = counts.sort_values(ascending=False, kind="stable").index

    def recommend(self, user, n):
        return self.ranking[:n]


class UpdatedMostRated(MostRated):
    update = MostRated.fit


class ItemMean:
    def fit(self, ratings, trust):
        self.means = ratings.groupby("item")["rating"].mean().to_dict()

    def predict(self, user, item):
        return self.means.get(item)


class ConstantModel(MostRated):
    def __init__(self, result):
        super().__init__()
        self.recommend = self.predict = lambda *_: result


def get_values(evaluation, method):
    return [row[5:] for row in evaluation.rows if row.method == method]


def write_lists(directory, method):
    """Write lists.csv from the exported files alone, as another program would."""
    from_files(directory / "train.csv", directory / "trust.csv").batch(
        directory / "lists.csv", 10, method
    )


def evaluate_text(tmp_path, text, **options):
    (tmp_path / "lists.csv").write_text(text, encoding="utf-8")
    return Recommender(TRAIN).evaluate(test=TEST, lists={"mine": tmp_path / "lists.csv"}, **options)


@pytest.mark.parametrize(
    "options",
    [
        "",
        "--seed 3 --sample 20",
        "--protocol random --test-share 0.3 --liked 4",
        "--protocol time",
        "--folds 2",
        "--protocol random --folds 3",
        "--protocol time --folds 2",
    ],
)
def test_lists_from_an_exported_split_score_as_the_built_in_method(options, tmp_path):
    arguments = *write_graph_files(GRAPH, tmp_path), *options.split()
    run_command("export-split", tmp_path / "split", *arguments)
    for path in (tmp_path / "split").rglob("train.csv"):
        write_lists(path.parent, "trust-cf")
    path = tmp_path / "split" / ("fold-{fold}" if "--folds" in options else "") / "lists.csv"
    result = run_command(
        "evaluate", *arguments, "--lists", f"mine={path}", "-m", "trust-cf", "--format", "json"
    )
    rows = pd.DataFrame(json.loads(result.stdout)["results"]).set_index("method")
    assert rows.loc["mine"].query("metric == 'recall@10'")["value"].max() > 0
    assert rows.loc["mine"].to_csv(index=False) == rows.loc["trust-cf"].to_csv(index=False)


def test_exported_files_partition_the_ratings_and_keep_ids_as_text(tmp_path):
    ratings = [("=1+1", "007", 5), ("=1+1", "a,b", 1), ("bo", "007", 2), ("bo", "@x", 4)]
    graph = build_graph(ratings, [("=1+1", "bo", 0.5)], users=["isolated"])
    paths = Recommender(graph).export_split(tmp_path)
    assert [path.name for path in paths] == list(SPLIT_FILE_NAMES)
    assert [path.read_text() for path in paths] == [
        'user,item,rating\n\'=1+1,"a,b",1\nbo,007,2\n',
        "user,item,rating\n'=1+1,007,5\nbo,'@x,4\n",
        "truster,trustee,weight\n'=1+1,bo,0.5\n",
    ]
    (tmp_path / "lists.csv").write_text("user,item\n'=1+1,007\nbo,'@x\n")
    result = Recommender(graph).evaluate(lists=f"mine={tmp_path / 'lists.csv'}")
    assert get_result_row(result, "mine", "mrr@10").value == 1


def test_export_replaces_only_an_earlier_split(tmp_path):
    files = write_graph_files(GRAPH, tmp_path)
    trust_text, directory = files[3].read_text(), tmp_path / "split"
    with pytest.raises(InputError, match=r"trust\.csv exists, and is not part of an exported"):
        Recommender(GRAPH).export_split(tmp_path)
    assert files[3].read_text() == trust_text
    test_texts = set()
    for seed in (0, 1):
        run_command("export-split", directory, *files, "--seed", seed)
        test_texts.add((directory / "test.csv").read_text())
    assert len(test_texts) == 2
    result = run_command(
        "export-split", directory, "--ratings", directory / "train.csv", exit_code=1
    )
    assert "would overwrite its input" in result.stderr


def test_export_says_that_it_includes_private_ratings(tmp_path):
    files = write_graph_files(GRAPH, tmp_path)
    (tmp_path / "profiles.csv").write_text("user,private\nu1,true\n")
    arguments = "export-split", tmp_path / "split", *files
    assert "private" not in run_command(*arguments).stderr.replace(str(tmp_path), "")
    result = run_command(*arguments, "--profiles", tmp_path / "profiles.csv")
    assert "include private ratings" in result.stderr


@pytest.mark.parametrize(
    "text",
    [
        "user,rank,item,score\n007,2,b,9\n007,1,c,1\ncy,1,a,1\n",
        "user,item,rank\n007,b,1\n007,c,0\ncy,a,0\n",
        "My lists\n\nUser ID;Item ID;Score\n007;b;0,5\n\n007;c;0,75\ncy;a;-1\n",
        "user,item,score\n007,d,1\n007,b,1\n007,c,2\ncy,a,1\n",
        "user\titem\n007\tc\ncy\ta\n007\tb\nbo\ta\n",
        'user,items\n007,"c,b"\ncy,a\n',
    ],
    ids=["rank wins", "from zero", "spreadsheet", "tied scores", "row order", "lists in cells"],
)
def test_forms_of_a_lists_file(text, tmp_path):
    assert get_result_row(evaluate_text(tmp_path, text), "mine", "mrr@10").value == 0.75


def test_missing_user_is_a_miss(tmp_path):
    result = evaluate_text(tmp_path, "user,item\n007,b\n", n=2)
    assert get_result_row(result, "mine", "recall@2")[7::3] == (0.5, 2)
    assert result.notes[:2] == [
        "mine has no list for 1 of 2 test users. Each counts as a miss.",
        "mine has under 2 items for 1 of 2 test users. An empty position counts as a miss.",
    ]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("user,item\ncy,a\n7,b\n", "line 3: the user '7' is not in the data .* leading zeros"),
        ("user,item\n007,{z}\n", "line 2: the item '{z}' is not in the data"),
        ("user,item\n007,b\n007,c\n007,b\n", "line 4: the item 'b' is repeated for the user '007'"),
        ("user,item\n007,b\n007,a\n", "line 3: the user '007' rated the item 'a' .* another split"),
        ("user,item,rank\n007,b,1\n007,c,1\n", "line 3: the rank 1 of the user '007' is tied"),
        ("user,item,rank\n007,b,1\n007,c,3\n", "line 3: the rank 3 .* follows a gap"),
        ("user,item,rank\n007,b,1\n007,c,\n", "line 3: the rank is missing"),
        ("user,item,score\n007,b,nan\n007,c,1\n", "line 2: the score 'nan' is not a finite number"),
        ("user,item,weight\n007,b,1\n", "no column is recognised as the rank or the score"),
        ("007,b,1\n007,c,2\n", "no column is recognised as the rank or the score"),
        ("user,rank\n007,1\n", "no column is recognised as the item"),
        ("user,item\nbo,a\n", "none of its users is a test user"),
        ("user,item,prediction\n007,b,4\ncy,a,3\n", "not lists. Pass --task predict"),
        ("user,item,rank\n", "no rows"),
    ],
)
def test_bad_lists_are_refused_with_the_cause(text, message, tmp_path):
    with pytest.raises(InputError, match=message.replace("{", r"\{")):
        evaluate_text(tmp_path, text)


def test_lists_for_another_split_are_refused_or_flagged(tmp_path):
    recommender = Recommender(GRAPH)
    recommender.export_split(tmp_path, seed=1)
    write_lists(tmp_path, "popular")
    with pytest.raises(InputError, match="another --seed or --protocol"):
        recommender.evaluate(lists={"mine": tmp_path / "lists.csv"})
    result = recommender.evaluate(lists={"mine": recommender.batch(None, 20, "popular")})
    assert any("probably fitted on all the ratings" in note for note in result.notes)


def test_lists_of_test_items_alone_are_flagged(tmp_path):
    result = evaluate_text(tmp_path, "user,item,rating\n007,b,5\ncy,a,3\n")
    assert get_result_row(result, "mine", "recall@10").value == 1
    assert any("lists only test items" in note for note in result.notes)


def test_file_of_predictions(tmp_path):
    result = evaluate_text(tmp_path, "user,item,prediction\n007,b,4.5\ncy,a,\n", task="predict")
    assert get_result_row(result, "mine", "mae").value == 0.5
    assert get_result_row(result, "mine", "coverage").value == 0.5
    with pytest.raises(InputError, match="made for another split"):
        evaluate_text(tmp_path, "user,item,prediction\n007,b,4.5\n007,a,1\n", task="predict")


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("evaluate --lists lists.csv", "as in --lists mine=lists.csv"),
        ("evaluate --lists popular=a.csv", "that of another method"),
        ("evaluate --lists a=a.csv --lists a=b.csv", "that of another method"),
        ("evaluate --lists a=a.csv --protocol leave-one-out", "needs one training set"),
        ("evaluate --lists a=a.csv --protocol replay", "as a Python object"),
        ("evaluate --lists a=a.csv --folds 3", "every fold has its own file"),
        ("evaluate --lists a=a.csv --attack average", "a model that it can refit"),
        ("export-split split --protocol profiles", "needs one training set"),
    ],
)
def test_bad_request_is_refused_before_the_data_is_read(arguments, message):
    result = run_command(*arguments.split(), "--ratings", "absent.csv", exit_code=1)
    assert message in result.stderr


@pytest.mark.parametrize(
    "options",
    [{}, {"protocol": "random", "folds": 2}, {"protocol": "time"}, {"protocol": "replay"}],
)
def test_object_scores_as_the_built_in_method(options):
    result = Recommender(GRAPH).evaluate(models={"mine": UpdatedMostRated()}, **options)
    assert get_values(result, "mine") == get_values(result, "popular") != []


def test_object_that_predicts_implies_its_task():
    result = Recommender(GRAPH).evaluate(models={"mine": ItemMean()}, protocol="random")
    own, built_in = (get_result_row(result, name, "rmse_filled") for name in ("mine", "popular"))
    assert (own.task, own.value) == ("predict", pytest.approx(built_in.value))


@pytest.mark.parametrize("protocol", ["leave-one-out", "profiles"])
def test_object_is_never_fitted_on_a_pair_that_it_is_asked_about(protocol):
    asked_pairs = []

    class Recorder(MostRated):
        def predict(self, user, item):
            assert (user, item) not in self.training_sets[-1][0]
            asked_pairs.append((user, item))
            return 3

    model = Recorder()
    result = Recommender(GRAPH).evaluate(models={"mine": model}, protocol=protocol, task="predict")
    assert len(set(asked_pairs)) == get_result_row(result, "popular", "mae").cases
    assert set(asked_pairs) <= get_ratings_by_id(GRAPH).keys()
    assert len(model.training_sets) <= 5


def test_object_that_uses_trust_gets_an_ablation_and_the_verdict():
    model = MostRated()
    model.uses_trust = True
    result = Recommender(GRAPH).evaluate("trust-cf", models={"mine": model})
    assert [len(trust) for _, trust in model.training_sets] == [GRAPH.n_trusts, 0]
    assert result.verdict.endswith("by the nDCG@10 of mine with and without it.")


def test_object_is_refitted_under_attack():
    options = {"attack": "bandwagon", "attack_size": 1.0}
    result = Recommender(GRAPH).evaluate(models={"mine": MostRated()}, **options)
    own, built_in = (
        get_result_row(result, name, "hit_rate@10", stage="attack", attack="bandwagon").value
        for name in ("mine", "popular")
    )
    assert own == built_in > 0.5


@pytest.mark.parametrize(
    ("model", "task", "message"),
    [
        (MostRated, None, "Pass an instance"),
        (object(), None, r"needs fit\(ratings, trust\)"),
        (MostRated(), "predict", "has no predict method"),
        (ConstantModel(None), None, "returned None for the user '007'"),
        (ConstantModel([1, 2]), None, "listed 1 .* not indices"),
        (ConstantModel(["b", "z"]), None, "the unknown item 'z'"),
        (ConstantModel(["c", "b", "b"]), None, "the item 'b' twice"),
        (ConstantModel("5"), "predict", "predicted '5' for the user '007'"),
    ],
)
def test_bad_object_is_refused_with_the_cause(model, task, message):
    with pytest.raises(InputError, match=message):
        Recommender(TRAIN).evaluate(test=TEST, models={"mine": model}, task=task)


def test_documented_python_model(tmp_path, monkeypatch):
    write_graph_files(GRAPH, tmp_path)
    monkeypatch.chdir(tmp_path)
    namespace = {}
    exec(read_documented_example("class TrustedFavorites"), namespace)
    evaluation = namespace["evaluation"]
    assert get_result_row(evaluation, "mine (no trust)", "recall@10").value == 0
    assert evaluation.verdict.startswith("Trust helps for all users")


@pytest.mark.data
@pytest.mark.install
def test_documented_implicit_model(data_dir, tmp_path):
    # implicit has no wheel for Python 3.15.
    (tmp_path / "als.py").write_text(read_documented_example("from implicit"))
    files = "--ratings", data_dir / "filmtrust" / "ratings.txt"
    run_command("export-split", tmp_path / "split", *files)
    command = "run --no-project --python 3.14 --with implicit,pandas als.py"
    run_checked(UV, *command.split(), cwd=tmp_path)
    lists = f"als={tmp_path / 'als.csv'}"
    result = run_command(
        "evaluate", *files, "--lists", lists, "--baseline", "popular", "--format", "csv"
    )
    row = pd.read_csv(io.StringIO(result.stdout)).iloc[0]
    assert (row["method"], row["metric"], row["baseline"]) == ("als", "recall@10", "popular")
    assert row["value"] > 0.4
