import json

import pandas as pd
import pytest

from tests.commands import run_command
from tests.methods.prediction.helpers import PROFILES


@pytest.fixture
def run(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    rows = [f"{user},{item},{r}\n" for user, own in PROFILES.items() for item, r in own.items()]
    (tmp_path / "ratings.csv").write_text("".join(rows))
    (tmp_path / "pairs.csv").write_text("user,item\nc,x\nr,b\nnobody,x\nc,x\n")
    return lambda command, **expected: run_command(
        *command.split(), "--ratings", "ratings.csv", **expected
    )


def test_one_pair(run):
    assert run("predict c x --method resnick").stdout == (
        "x for c (resnick): 4.333\nBasis: 2 of 3 other raters, weighted by correlation.\n"
    )
    assert json.loads(run("predict c x --method moletrust --format json").stdout) == {
        "user": "c",
        "item": "x",
        "method": "moletrust",
        "prediction": None,
        "basis": "the user trusts nobody",
        "variance": None,
    }


def test_pairs_are_empty_where_there_is_no_prediction(run, tmp_path):
    notes = run("predict --pairs pairs.csv --out out.csv --method resnick").stderr
    assert (tmp_path / "out.csv").read_text() == (
        "user,item,prediction\nc,x,4.333333333\nr,b,1.833333333\nnobody,x,\nc,x,4.333333333\n"
    )
    assert "1 of 4 pairs name an unknown user or item, such as the user 'nobody'" in notes


def test_auto_answers_every_pair_and_says_which_are_fallbacks(run):
    assert "They get a fallback" in run("predict --pairs pairs.csv --out out.parquet").stderr
    assert pd.read_parquet("out.parquet")["prediction"].between(1, 5).tolist() == [True] * 4


def test_the_reading_options_reach_the_pairs(run, tmp_path):
    (tmp_path / "pairs.csv").write_text("x~c\nb~\n")
    options = "--columns pairs:item,user --separator pairs:~ --skip-bad-rows"
    result = run(f"predict --pairs pairs.csv --method resnick {options}")
    assert result.stdout == "user,item,prediction\nc,x,4.333333333\n"
    assert "line 2: the user is missing" in result.stderr


def test_no_pairs_give_a_header(run, tmp_path):
    (tmp_path / "pairs.csv").write_text("user,item\n")
    assert run("predict --pairs pairs.csv").stdout == "user,item,prediction\n"


def test_reputation(run):
    payload = json.loads(run("reputation --format json").stdout)
    assert [(row["user"], row["correct"], row["made"]) for row in payload["users"]] == [
        ("p", 2, 7),
        ("c", 1, 5),
        ("q", 1, 7),
        ("r", 0, 5),
    ]
    assert (
        run("reputation p -n 2").stdout
        == """\
p: trust 0.286. 2 of 7 predictions from their ratings came within 1 of what other raters gave.

item   rating   made   correct   trust
──────────────────────────────────────
b       2.000      2         1   0.500
x       5.000      2         1   0.500
... and 1 more; -n or --format csv shows them.
"""
    )


@pytest.mark.parametrize(
    ("command", "cause"),
    [
        ("predict c", "Give either USER ITEM"),
        ("predict c x --pairs pairs.csv", "Give either USER ITEM"),
        ("predict nobody x", "There is no user 'nobody'"),
        ("predict c nothing", "There is no item 'nothing'"),
        ("predict c x --method cf-user", "'cf-user' ranks items"),
        ("predict c x --method resnick --threshold 0.2", "has no option 'threshold'"),
        ("reputation --epsilon 0", "epsilon must be above 0"),
        ("reputation --write", "--write needs the database"),
    ],
)
def test_invalid_request_reports_its_cause(run, command, cause):
    assert cause in run(command, exit_code=1).stderr
