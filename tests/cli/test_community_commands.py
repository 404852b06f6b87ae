import json

import graphrec
from tests.commands import run_command


def fetch_graph():
    with graphrec.connect() as database:
        return database.graph


def test_item_fields_are_set_cleared_and_deleted(empty_neo4j):
    flags = "--title Dune --category a --category b --unavailable --added-at 1970-01-02"
    run_command("set-item", "x", *flags.split())
    run_command("set-item", "x", "--description", "Sand", "--clear", "title")
    assert "Nothing changed" in run_command("set-item", "x", "--unavailable").stderr
    assert "1970-01-02T00:00:00Z" in run_command("get-item", "x").stdout
    assert json.loads(run_command("get-item", "x", "--format", "json").stdout) == {
        "item": "x",
        "n_ratings": 0,
        "mean_rating": None,
        "title": None,
        "categories": ["a", "b"],
        "description": "Sand",
        "available": False,
        "added_at": 86_400,
    }
    conflict = run_command("set-item", "x", "--title", "T", "--clear", "title", exit_code=1)
    assert "both set and cleared" in conflict.stderr
    assert "Nothing was deleted" in run_command("delete-item", "x", exit_code=1).stderr
    run_command("delete-item", "x", "--yes")
    assert not fetch_graph().items


def test_user_commands_write_and_undo(empty_neo4j, tmp_path):
    run_command("set-user", "a", "--name", "Ana", "--private")
    run_command("rate", "a", "x", 4, "--private")
    run_command("dismiss-item", "a", "y")
    run_command("block-user", "a", "b")
    run_command("record-event", "a", "x", "view", "--at", "1000")
    assert (
        "'noon'" in run_command(*["record-event", "a", "x", "v", "--at=noon"], exit_code=1).stderr
    )
    graph = fetch_graph()
    assert graph.ratings.values.tolist() == [4]
    assert graph.community.to_rows() == {
        "names": {"a": "Ana"},
        "private_users": ["a"],
        "private_ratings": [("a", "x")],
        "dismissals": [("a", "y")],
        "blocks": [("a", "b")],
        "events": [("a", "x", "view", 1000)],
    }
    run_command("export", tmp_path / "a", "--user", "a")
    (path,) = (tmp_path / "a").iterdir()
    exported = json.loads(path.read_text(encoding="utf-8"))
    assert (path.name, exported["name"], len(exported["events"])) == ("user.json", "Ana", 1)
    run_command("set-user", "a", "--name", "", "--public")
    run_command("rate", "a", "x", 4)
    run_command("undismiss-item", "a", "y")
    run_command("unblock-user", "a", "b")
    assert [name for name, rows in fetch_graph().community.to_rows().items() if rows] == ["events"]
