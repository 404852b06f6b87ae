import json
import time

import pytest

import graphrec
from tests.commands import run_command


def get_stats(output_format="json"):
    stdout = run_command("stats", "--format", output_format).stdout
    return json.loads(stdout) if output_format == "json" else stdout


@pytest.fixture
def ratings_path(tmp_path):
    path = tmp_path / "ratings.csv"
    path.write_text("user,item,rating\nana,dune,5\nana,emma,1\nben,dune,4\n")
    return path


@pytest.mark.parametrize("arguments", ["", "1", "1 5 --clear", "1 --clear"])
def test_set_scale_requires_both_bounds_or_clear(arguments, tmp_path):
    assert "MIN and MAX" in run_command("set-scale", *arguments.split(), exit_code=1).stderr
    assert not (tmp_path / "home").exists()


def test_error_masks_the_password_of_a_url():
    stderr = run_command("recommend", "ana", "-m", "db://ana:s3@cret@host/x", exit_code=1).stderr
    assert "db://ana:***@host/x" in stderr


@pytest.mark.usefixtures("empty_neo4j")
def test_rating_scale_is_set_enforced_and_cleared():
    run_command("set-scale", -2, 2)
    assert get_stats()["rating_scale"] == [-2, 2]
    assert "-2 to 2" in get_stats("table")
    header, row = get_stats("csv").splitlines()
    assert header.endswith(",rating_scale_min,rating_scale_max")
    assert list(map(float, row.split(",")[-2:])) == [-2, 2]

    assert "ana rated" not in run_command("rate", "ana", "dune", 3, exit_code=1).stderr
    run_command("set-scale", "--clear")
    assert get_stats()["rating_scale"] is None
    assert "ana rated dune 3" in run_command("rate", "ana", "dune", 3).stderr


@pytest.mark.usefixtures("empty_neo4j")
def test_rate_corrects_a_rating_that_is_dated_in_the_future():
    with graphrec.connect() as database:
        database.rate("ana", "dune", 5, at=time.time() + 3_600)
        run_command("rate", "ana", "dune", 1)
        assert database.graph.ratings.values.tolist() == [1]


@pytest.mark.usefixtures("empty_neo4j")
def test_replace_confirms_only_actual_deletions(ratings_path):
    replace_arguments = ("load", "--ratings", ratings_path, "--replace")
    run_command(*replace_arguments)
    assert "Delete" not in run_command(*replace_arguments).stderr

    run_command("rate", "ben", "emma", 2)
    stderr = run_command(*replace_arguments, answer="n\n", exit_code=1).stderr
    assert "Delete 0 users, 0 items, 1 ratings and 0 trust links" in stderr
    assert get_stats()["ratings"] == 4
    assert "deleted" in run_command(*replace_arguments, answer="y\n").stdout
    assert get_stats()["ratings"] == 3


@pytest.mark.usefixtures("empty_neo4j")
def test_forgotten_user_is_loaded_only_with_restore_forgotten(ratings_path):
    run_command("load", "--ratings", ratings_path)
    run_command("forget", "ana", "--yes")
    run_command("load", "--ratings", ratings_path)
    assert get_stats()["ratings"] == 1
    run_command("load", "--ratings", ratings_path, "--restore-forgotten")
    assert get_stats()["ratings"] == 3
