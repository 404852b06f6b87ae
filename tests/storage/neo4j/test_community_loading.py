"""Loading, replacing and exporting item fields, profiles, dismissals, blocks and events."""

import time

import pandas as pd
import pytest

import graphrec
from graphrec import InputError
from graphrec.api.loading import ParsedDataset
from graphrec.storage.neo4j.bulk_import import import_plan
from graphrec.storage.neo4j.planner import LoadOptions
from tests.commands import run_command
from tests.storage.neo4j.helpers import fetch_contents, fetch_links, get_contents, make_trust_frame

COLUMNS = {
    "ratings": ["user", "item", "rating", "private"],
    "trust": ["truster", "trustee", "weight"],
    "items": ["item", "title", "description", "available", "added_at"],
    "events": ["user", "item", "kind", "time"],
    "dismissals": ["user", "item"],
    "profiles": ["user", "name", "private"],
}


def make_frames(**rows_by_table):
    return {name: pd.DataFrame(rows, columns=COLUMNS[name]) for name, rows in rows_by_table.items()}


def make_all_frames():
    return make_frames(
        ratings=[("a", "x", 5, True), ("b", "x", 4, False), ("b", "y", 2, None)],
        trust=[("a", "b", 1), ("a", "c, d", -3), ("b", "a", -1), ("b", "e", 0)],
        items=[("x", "X", '=Two\n"lines" ', False, 20_000_101), ("z", None, None, None, 0)],
        events=[("a", "x", "view", 1e9), ("a", "x", "view", 2.5), ("f", "w, v", "-buy", None)],
        dismissals=[("a", "y"), ("g", "007")],
        profiles=[("a", "@Ana", None), ("h", None, True)],
    )


@pytest.fixture
def loaded(database, small_batches):
    database.load(**make_all_frames())
    return database


def test_an_export_loads_back_to_the_same_graph(loaded, tmp_path):
    expected = fetch_contents(loaded)
    assert all(value for key, value in expected.items() if key not in ("times", "categories"))
    assert expected == get_contents(graphrec.from_files(**make_all_frames()).graph)
    loaded.export(tmp_path)
    paths = {name: tmp_path / f"{name}.csv" for name in COLUMNS}
    assert get_contents(graphrec.from_files(**paths).graph) == expected
    assert not loaded.store.plan_load(*get_load_arguments(paths)).has_changes
    loaded.reset()
    loaded.set_user("stale", name="Stale")
    loaded.block_user("a", "b")
    loaded.trust("b", "a")
    loaded.record_event("a", "old", "view")
    loaded.dismiss_item("b", "x")
    run_command("load", "--replace", "--yes", *(f"--{k}={path}" for k, path in paths.items()))
    assert fetch_contents(loaded) == expected


def get_load_arguments(paths):
    return ParsedDataset.read(**paths).dataset, LoadOptions(time.time(), replace=True)


def test_a_later_export_leaves_no_stale_rows(loaded, tmp_path):
    loaded.export(tmp_path)
    for user in "afgh":
        loaded.forget(user)
    loaded.export(tmp_path)
    for name in ("events", "dismissals", "profiles"):
        assert (tmp_path / f"{name}.csv").read_text() == ",".join(COLUMNS[name]) + "\n"
    loaded.export(tmp_path / "new")
    assert len(list((tmp_path / "new").iterdir())) == 3


@pytest.mark.parametrize("diff_ratio", [0, 100])
def test_a_load_changes_only_the_stated_flags(loaded, monkeypatch, diff_ratio):
    monkeypatch.setattr("graphrec.storage.neo4j.planner.MAX_DIFF_SIZE_RATIO", diff_ratio)
    expected = fetch_contents(loaded)
    written = loaded.load(**make_all_frames()).written
    assert {counts["created"] + counts["updated"] for counts in written.values()} == {0}
    loaded.load(pd.DataFrame({"user": ["a"], "item": ["x"], "rating": [5]}))
    assert fetch_contents(loaded) == expected
    loaded.load(
        **make_frames(
            ratings=[("a", "x", 5, False), ("b", "x", 4, True)],
            items=[("x", None, None, True, None)],
            profiles=[("h", None, False)],
        )
    )
    changes = {"private_ratings": [("b", "x")], "unavailable": [], "private_users": []}
    assert fetch_contents(loaded) == expected | changes


def test_a_replace_keeps_the_tables_that_it_is_not_given(loaded):
    expected = fetch_contents(loaded)
    loaded.load(
        make_all_frames()["ratings"], make_trust_frame(("a", "b"), ("e", "e")), replace=True
    )
    assert fetch_contents(loaded) == expected


@pytest.mark.parametrize("table", ["events", "dismissals", "profiles"])
def test_an_empty_input_replaces_no_table(loaded, table):
    with pytest.raises(InputError, match=f"The {table} input has no usable rows"):
        loaded.load(**make_all_frames() | make_frames(**{table: []}), replace=True)


def test_a_replace_keeps_the_writes_made_after_it_began(loaded):
    parsed = ParsedDataset.read(**make_all_frames())
    loaded.record_event("b", "y", "like", 7)
    loaded.dismiss_item("b", "z")
    loaded.block_user("a", "b")
    loaded.trust("b", "a")
    expected = fetch_contents(loaded)
    loaded.load_dataset(parsed, replace=True)
    assert fetch_contents(loaded) == expected
    assert fetch_links(loaded) == {("b", "a"): 1}


def test_a_load_skips_a_forgotten_user_except_later_events(loaded):
    loaded.forget("a")
    expected = fetch_contents(loaded)
    report = loaded.load(**make_all_frames())
    assert fetch_contents(loaded) == expected
    skipped = [report.forgotten[name] for name in ("events", "dismissals", "blocks", "profiles")]
    assert skipped == [2, 1, 2, 1]
    event = "a", "x", "view", float(int(time.time()) + 5)
    loaded.load(**make_frames(events=[event]))
    assert fetch_contents(loaded)["events"] == [event, *expected["events"]]


def test_the_offline_importer_receives_the_private_flags(database, monkeypatch, tmp_path):
    monkeypatch.setattr("graphrec.storage.neo4j.bulk_import.MIN_IMPORT_ROWS", 0)
    store, flags = database.store, {}

    def record_flags(write_files, _):
        for option in write_files(tmp_path)[2:]:
            _, label, file_name = option.split("=")
            if "graphrecPrivate:boolean" in (table := pd.read_csv(tmp_path / file_name)):
                flags[label] = table["graphrecPrivate:boolean"].dropna().tolist()

    plan = store.plan_load(*get_load_arguments(make_all_frames()))
    store.connection.write("load/begin", plan.job.to_parameters())
    import_plan(store.connection, record_flags, store.fetch_state(), plan)
    assert flags == {"User": [True], "RATED": [True]}
