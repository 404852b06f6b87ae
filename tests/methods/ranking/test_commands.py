"""The full output of the read commands on files."""

import json
from unittest.mock import ANY

import pandas as pd
import pytest

from tests.commands import run_command


@pytest.fixture
def run(tmp_path):
    files = {
        "ratings": "user,item,rating\nana,x,5\nana,y,1\nben,x,4\nben,y,2\nben,p,4\ncy,q,5\ndee,q,3",
        "trust": "truster,trustee\nana,cy\ncy,dee\nnew,ana",
        "items": "item,title,categories\np,Persuasion,novel\nq,[b]Quo Vadis,history",
    }
    options = []
    for name, text in files.items():
        (tmp_path / f"{name}.csv").write_text(text)
        options += [f"--{name}", tmp_path / f"{name}.csv"]
    return lambda *arguments, **expected: run_command(*arguments, *options, **expected)


def normalize_lines(text):
    return [" ".join(line.split()) for line in text.splitlines() if line.strip(" ─")]


def test_recommend_prints_a_table_and_says_why_it_is_short(run):
    result = run("recommend", "ana", "--method", "trust-cf")
    assert normalize_lines(result.stdout) == [
        "# item title score why",
        "1 q [b]Quo Vadis 4.333 rated 5 by cy, whom you trust, "
        "and rated by someone else in your web of trust",
        "2 p Persuasion 4.000 rated by someone with items in common with you",
    ]
    assert result.stderr == (
        "Found 2 of 10. The user's neighbours (3) rated nothing else that is new to the user.\n"
    )


def test_recommend_as_json_and_csv(run):
    arguments = "recommend", "ana", "-n", 1, "-m", "cf-user", "--format"
    reason = "rated by someone with items in common with you"
    assert json.loads(run(*arguments, "json").stdout) == {
        "user": "ana",
        "method": "cf-user",
        "items": [
            {
                "rank": 1,
                "item": "p",
                "title": "Persuasion",
                "score": 4.0,
                "reason": reason,
                "trusted": {"count": 0, "mean_rating": None},
            }
        ],
        "notes": [],
        "request_id": ANY,
        "next_cursor": ANY,
    }
    assert run(*arguments, "csv").stdout.splitlines() == [
        "rank,item,title,score,reason,trusted_count,trusted_mean_rating",
        f"1,p,Persuasion,4,{reason},0,",
    ]


def test_filters(run, tmp_path):
    def list_items(*options):
        payload = json.loads(run("recommend", "new", "--format", "json", *options).stdout)
        return sorted(entry["item"] for entry in payload["items"])

    (tmp_path / "ids.txt").write_text("x\nq\n")
    assert list_items() == ["p", "q", "x", "y"]
    assert list_items("--category", "novel") == ["p"]
    assert list_items("--exclude", "p", "--exclude-file", tmp_path / "ids.txt") == ["y"]
    assert list_items("--allow-file", tmp_path / "ids.txt", "--exclude", "x") == ["q"]


def test_explain_shows_people_shares_and_paths(run):
    assert normalize_lines(run("explain", "ana", "q", "--method", "trust-bfs").stdout)[1:] == [
        "who rating share tie",
        "cy 5 66.7% ana → cy",
        "dee 3 33.3% ana → cy → dee",
    ]
    assert "already rated it" in run("explain", "ana", "x").stdout


def test_neighbors_have_weight_and_depth(run):
    assert normalize_lines(run("neighbors", "new").stdout) == [
        "user weight depth",
        "ana 1.000 1",
        "cy 0.500 2",
        "dee 0.333 3",
    ]


@pytest.mark.parametrize(("name", "read"), [("a.csv", pd.read_csv), ("a.parquet", pd.read_parquet)])
def test_batch_writes_the_fixed_columns(run, tmp_path, name, read):
    (tmp_path / "users.txt").write_text("new\nana\n")
    options = "--users", tmp_path / "users.txt", "-n", 1, "-m", "trust-bfs"
    run("batch", "--out", tmp_path / name, *options)
    assert read(tmp_path / name).round(2).to_dict("list") == {
        "user": ["new", "ana"],
        "rank": [1, 1],
        "item": ["x", "q"],
        "score": [5.0, 4.33],
    }


def test_fit_says_when_there_is_too_little_to_learn_from(run):
    assert "too few ratings" in run("fit").stderr


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (("recommend", "ana", "--category", "novle"), "no category 'novle'. Did you mean 'novel'?"),
        (("recommend", "007"), "There is no user '007'"),
        (("recommend", "ana", "-m", "resnick"), "predicts ratings"),
        (("recommend", "ana", "--depth", 3), "has no option 'depth'"),
        (("recommend", "ana", "-m", "trust-cf-rw", "--depth", 7), "the limit is 6"),
        (("recommend", "ana", "-n", 10**9), "the limit is 10,000"),
        (("explain", "ana", "nothing"), "There is no item 'nothing'"),
    ],
)
def test_invalid_request_reports_its_cause(run, arguments, cause):
    result = run(*arguments, exit_code=1)
    assert cause in result.stderr
    assert not result.stdout
