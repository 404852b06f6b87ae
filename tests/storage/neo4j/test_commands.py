import json
import socket
from urllib.parse import parse_qs, urlsplit

import pytest

from graphrec.storage.neo4j.browser import build_inspection_query
from tests.commands import run_command


@pytest.fixture
def files(tmp_path):
    (tmp_path / "r.csv").write_text("user,item,rating\nana,x,1\nana,x,5\nbo,x,4\nbo,y,2\n")
    (tmp_path / "t.csv").write_text("truster,trustee\nana,bo\nbo,bo\n")
    return "--ratings", tmp_path / "r.csv", "--trust", tmp_path / "t.csv"


def get_counts():
    stats = json.loads(run_command("stats", "--format", "json").stdout)
    return [stats[name] for name in ("users", "items", "ratings", "trusts")]


def test_load_reports_what_it_read_merged_and_skipped(empty_neo4j, files):
    assert run_command("load", *files).stdout.splitlines() == [
        "ratings: 4 rows read, 1 repeats merged",
        "trust: 2 rows read, 1 self-links skipped",
        "",
        "          loaded   created   updated   unchanged   deleted",
        "─" * 58,
        "users          2         2         0           0         0",
        "items          2         2         0           0         0",
        "ratings        3         3         0           0         0",
        "trusts         1         1         0           0         0",
    ]
    report = json.loads(run_command("load", *files, "--format", "json").stdout)
    assert (report["ratings"], report["written"]["ratings"]["unchanged"]) == (3, 3)


def test_a_dry_run_and_refused_loads_start_no_server(files, tmp_path):
    assert "user = user" in run_command("load", *files, "--dry-run").stdout
    assert "nothing to load" in run_command("load", exit_code=1).stderr
    assert "without --demo" in run_command("--demo", "load", *files, exit_code=1).stderr
    assert "No local Neo4j is running" in run_command("db", "stop").stderr
    assert json.loads(run_command("db", "status", "--format", "json").stdout)["running"] is False
    assert not (tmp_path / "home").exists()


def test_single_writes(empty_neo4j):
    run_command("trust", "ana", "bo", "--weight", "0.5")
    assert run_command("rate", "bo", "x", "-1.5").stderr == "bo rated x -1.5.\n"
    output = run_command("recommend", "ana", "-m", "trust-cf-rw", "--format", "json").stdout
    assert [(entry["item"], entry["score"]) for entry in json.loads(output)["items"]] == [
        ("x", -1.5)
    ]
    for arguments in (("unrate", "bo", "x"), ("untrust", "ana", "bo")):
        assert "Nothing changed" not in run_command(*arguments).stderr
        assert "Nothing changed" in run_command(*arguments).stderr
    assert "finite" in run_command("rate", "bo", "x", "nan", exit_code=1).stderr
    assert "no user 'cy'" in run_command("forget", "cy", "--yes", exit_code=1).stderr
    assert get_counts() == [2, 1, 0, 0]


@pytest.mark.parametrize(
    ("arguments", "prompt", "expected_counts"),
    [
        ("forget bo", "Delete bo, with 2 ratings and 1 trust links?", [1, 2, 1, 0]),
        ("db reset", "Delete 2 users, 2 items, 3 ratings and 1 trust links?", [0, 0, 0, 0]),
        ("load --replace", "2 ratings and 0 trust links", [2, 1, 1, 1]),
    ],
)
def test_deletion_asks_for_confirmation_with_counts(
    empty_neo4j, files, arguments, prompt, expected_counts
):
    run_command("load", *files)
    files[1].write_text("user,item,rating\nana,x,5\n")
    command = [*arguments.split(), *(files[:2] if "load" in arguments else ())]
    for answer in ("n\n", ""):
        assert prompt in run_command(*command, answer=answer, exit_code=1).stderr
        assert get_counts() == [2, 2, 3, 1]
    run_command(*command, answer="y\n")
    assert get_counts() == expected_counts


def test_a_wrong_password_or_database_is_explained(empty_neo4j, monkeypatch):
    assert empty_neo4j.uri in run_command("db", "status").stdout
    monkeypatch.setenv("NEO4J_DATABASE", "missing")
    assert "Check NEO4J_DATABASE" in run_command("stats", exit_code=1).stderr
    monkeypatch.setenv("NEO4J_PASSWORD", "not-the-password")
    assert "refused the password" in run_command("stats", exit_code=1).stderr


@pytest.mark.parametrize("listening", [False, True])
def test_a_dead_or_silent_server_is_explained(monkeypatch, listening):
    monkeypatch.setattr("graphrec.storage.neo4j.connection.ACQUISITION_TIMEOUT_SECONDS", 0.2)
    with socket.socket() as server_socket:
        server_socket.bind(("127.0.0.1", 0))
        if listening:
            server_socket.listen()
        monkeypatch.setenv("NEO4J_URI", f"bolt://127.0.0.1:{server_socket.getsockname()[1]}")
        assert "Cannot reach Neo4j" in run_command("stats", exit_code=1).stderr


def test_a_uri_with_no_scheme_is_explained(monkeypatch):
    monkeypatch.setenv("NEO4J_URI", "my server")
    assert "must look like bolt://" in run_command("stats", exit_code=1).stderr


def test_browser_opens_with_the_users_query_and_prints_no_password(
    empty_disposable_server, monkeypatch
):
    opened_urls = []
    monkeypatch.setattr("webbrowser.open", opened_urls.append)
    status = json.loads(run_command("db", "start", "--format", "json").stdout)
    run_command("trust", "a&b", "bo")

    stdout = run_command("db", "browser", "a&b").stdout

    assert opened_urls[0].startswith(status["browser"])
    assert parse_qs(urlsplit(opened_urls[0]).query)["arg"] == [
        build_inspection_query("neighborhood", user="a&b")
    ]
    assert status["password_file"] in stdout
    assert empty_disposable_server.start().password not in stdout
    assert "no user 'cy'" in run_command("db", "browser", "cy", exit_code=1).stderr
