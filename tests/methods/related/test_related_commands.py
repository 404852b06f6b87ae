"""recommend-similar and recommend-users on files."""

import json

import pytest

from tests.commands import run_command


@pytest.fixture
def run(tmp_path):
    tables = {
        "ratings": "user,item,rating\nana,x,5\nben,x,4\nben,y,5\ncy,y,2\ncy,z,3",
        "trust": "truster,trustee\nana,ben\nben,cy",
        "items": "item,title,categories\nx,Emma,novel\nnew,Persuasion,novel",
    }
    for name, text in tables.items():
        (tmp_path / name).write_text(text)
    flags = [f"--{name}={tmp_path / name}" for name in tables]
    return lambda *arguments, **expected: run_command(*arguments, *flags, **expected)


def test_similar_items_print_reasons_and_a_note_on_a_short_list(run):
    result = run("recommend-similar", "x")
    assert "1 person rated both" in result.stdout
    assert "both are in novel" in result.stdout
    assert "shares raters with related items" in result.stdout
    assert "Found 3 of 10." in result.stderr


def test_similar_items_take_a_user_and_filters(run):
    arguments = "recommend-similar", "x", "--user", "ana", "--allow", "y", "--format", "json"
    result = json.loads(run(*arguments).stdout)
    assert (result["item"], result["user"]) == ("x", "ana")
    assert result["items"] == [
        {
            "rank": 1,
            "item": "y",
            "title": None,
            "score": 1.0,
            "reason": "1 person rated both; rated by 1 person you trust",
        }
    ]


def test_suggested_users_have_the_documented_keys(run):
    result = json.loads(run("recommend-users", "ana", "--format", "json").stdout)
    expected = {"user": "cy", "score": 1.0, "reason": "trusted by ben, whom you trust"}
    assert result == {"user": "ana", "users": [expected]}
    assert run("recommend-users", "ana", "--format", "csv").stdout.startswith("user,score,reason")


@pytest.mark.parametrize(
    "arguments",
    [
        ("recommend-users", "missing"),
        ("recommend-similar", "missing"),
        ("recommend-similar", "x", "--user", "missing"),
        ("recommend-similar", "x", "--category", "missing"),
    ],
)
def test_an_unknown_name_is_reported(run, arguments):
    assert "missing" in run(*arguments, exit_code=1).stderr
