import time

import pytest

import graphrec
from graphrec import Graph
from tests.neo4j_fixtures import run_cypher
from tests.storage.neo4j.helpers import (
    RecordingProgress,
    fetch_contents,
    fetch_ratings,
    get_contents,
    make_frames,
)

LINKS = [("a", "secretive", 1), ("secretive", "b", 1), ("a", "b", 1)]
DATA = make_frames(
    [("a", "x", 5, None), ("secretive", "x", 1, 1e9), ("secretive", "y", 2, None)], LINKS
)


@pytest.fixture
def forgotten(database):
    database.load(**DATA)
    database.forget("secretive")
    return database


@pytest.mark.parametrize("replace", [False, True])
def test_a_load_skips_and_counts_the_rows_of_a_forgotten_user(forgotten, cypher, replace):
    expected, forgotten.progress = fetch_contents(forgotten), RecordingProgress()
    report = forgotten.load(**DATA, replace=replace)

    assert fetch_contents(forgotten) == expected
    assert report.to_dict()["forgotten"] == {"users": 1, "ratings": 2, "trusts": 2}
    assert "Skipped 2 ratings and 2 trust links" in forgotten.progress.notes[-1]
    assert "secretive" not in str(cypher("MATCH (node) RETURN properties(node)"))


def test_a_rating_made_after_the_deletion_is_loaded(forgotten):
    now = int(time.time()) + 1
    forgotten.load(**make_frames([("secretive", "x", 1, 1e9), ("secretive", "z", 3, now)]))
    assert fetch_ratings(forgotten) == {("a", "x"): (5, None), ("secretive", "z"): (3, now)}


@pytest.mark.parametrize(
    "clear_tombstone",
    [
        lambda database: database.load(**DATA, restore_forgotten=True),
        lambda database: database.rate("secretive", "x", 1, at=1e9),
        lambda database: database.trust("secretive", "b"),
        lambda database: database.reset(),
    ],
    ids=["restore", "rate", "trust", "reset"],
)
def test_a_tombstone_can_be_cleared(forgotten, clear_tombstone):
    clear_tombstone(forgotten)
    assert not any(forgotten.load(**DATA).forgotten.values())
    assert fetch_contents(forgotten) == get_contents(Graph.from_frames(**DATA))


def test_another_users_write_keeps_the_tombstone(forgotten):
    forgotten.trust("b", "secretive")
    assert forgotten.load(**DATA).forgotten["ratings"] == 2


@pytest.mark.slow
def test_the_offline_importer_keeps_tombstones_salt_and_scale(empty_disposable_server, monkeypatch):
    monkeypatch.setattr("graphrec.storage.neo4j.bulk_import.MIN_IMPORT_ROWS", 0)
    with graphrec.connect(progress=RecordingProgress()) as database:
        database.trust("secretive", "b")
        database.forget("secretive")
        database.forget("b")
        database.set_scale(0.5, 7)
        state, database_id = database.store.fetch_state(), database.store.get_database_id()

        database.load(**DATA)

        assert database.store.get_database_id() != database_id
        assert database.store.fetch_state()._replace(version=state.version) == state
        assert database.load(**DATA).forgotten == {"users": 2, "ratings": 2, "trusts": 3}
        assert fetch_contents(database)["users"] == ["a"]
    assert len(run_cypher(empty_disposable_server.start(), "SHOW CONSTRAINTS")) == 3
