"""Loading and resetting through Neo4j's offline importer."""

import pytest
from neo4j import GraphDatabase

import graphrec
from graphrec import Graph
from graphrec.storage.local_server import offline_import
from graphrec.storage.local_server.directory import ServerDirectory
from tests.neo4j_fixtures import delete_everything, run_cypher
from tests.storage.neo4j.helpers import (
    RecordingProgress,
    fetch_contents,
    get_contents,
    make_frames,
    make_unusual_frames,
)


@pytest.fixture
def database(empty_disposable_server, monkeypatch):
    monkeypatch.setattr("graphrec.storage.neo4j.bulk_import.MIN_IMPORT_ROWS", 0)
    with graphrec.connect(progress=RecordingProgress()) as database:
        yield database


@pytest.mark.slow
def test_next_start_completes_an_interrupted_swap(
    database, empty_disposable_server, monkeypatch, tmp_path
):
    def interrupt(directory):
        raise KeyboardInterrupt

    data = make_unusual_frames()
    data["items"].to_csv(tmp_path / "items.csv", index=False)
    data["items"] = tmp_path / "items.csv"
    with monkeypatch.context() as patch:
        patch.setattr(ServerDirectory, "install_imported_store", interrupt)
        with pytest.raises(KeyboardInterrupt):
            database.load(**data)

    empty_disposable_server.start()
    assert database.stats()["unfinished_load"]
    written = database.load(**data).written

    for counts in (written["ratings"], written["trusts"]):
        assert {name: count for name, count in counts.items() if count} == {"unchanged": 11}
    assert fetch_contents(database) == get_contents(Graph.from_frames(**make_unusual_frames()))
    assert not database.stats()["unfinished_load"]
    assert len(run_cypher(empty_disposable_server.start(), "SHOW CONSTRAINTS")) == 3


@pytest.mark.slow
def test_a_write_just_before_the_swap_is_kept(database, empty_disposable_server, monkeypatch):
    address, stop_process = empty_disposable_server.start(), offline_import.stop_process

    def write_then_stop(directory):
        run_cypher(address, "CREATE (:Acknowledged)")
        stop_process(directory)

    monkeypatch.setattr(offline_import, "stop_process", write_then_stop)
    database.load(**make_unusual_frames())

    assert len(run_cypher(address, "MATCH (n:Acknowledged) RETURN n")) == 1
    assert fetch_contents(database) == get_contents(Graph.from_frames(**make_unusual_frames()))


def test_foreign_data_indexes_and_clients_prevent_a_swap(database, empty_disposable_server):
    address = empty_disposable_server.start()

    def load_and_clear(user="a"):
        database.load(**make_frames([(user, "x", 1)]))
        delete_everything(address)

    run_cypher(address, "CREATE (:Foreign)")
    load_and_clear()
    run_cypher(address, "CREATE INDEX foreign_name FOR (n:Foreign) ON n.name")
    load_and_clear()
    run_cypher(address, "DROP INDEX foreign_name")
    with GraphDatabase.driver(address.uri, auth=(address.username, address.password)) as driver:
        driver.verify_connectivity()
        load_and_clear()
    load_and_clear("line\nbreak")
    assert "Importing" not in database.progress.tasks


@pytest.mark.parametrize(
    "foreign_write",
    [
        "CREATE (:Foreign)",
        "SET a:Foreign",
        "SET a.email = 'a@example.org'",
        "CREATE (a)-[:BOUGHT]->(x)",
        "CREATE (x)-[:TRUSTS]->(a)",
    ],
)
def test_reset_uses_cypher_if_the_store_has_foreign_data(
    database, empty_disposable_server, foreign_write
):
    database.rate("a", "x", 1)
    run_cypher(empty_disposable_server.start(), f"MATCH (a:User), (x:Item) {foreign_write}")
    database.reset()
    assert database.progress.tasks == ["Deleting the old graph"]


@pytest.mark.restart
def test_reset_swaps_a_store_that_has_only_managed_data(database):
    database.rate("a", "x", 1)
    assert database.graph.n_ratings == 1
    database.reset()
    assert "Importing" in database.progress.tasks
    assert "Deleting the old graph" not in database.progress.tasks
    stats = database.stats()
    assert not any(stats[key] for key in ("users", "items", "ratings", "trusts", "unfinished_load"))
    database.trust("b", "c")
    assert database.graph.users.ids == ["b", "c"]


def test_importer_failure_reports_its_cause_and_leaves_the_server_running(empty_disposable_server):
    def write_files(directory):
        (directory / "0.csv").write_text(":ID,rating:double\n0,not-a-number\n")
        return ["--nodes=User=0.csv"]

    pid, progress = empty_disposable_server.get_status().pid, RecordingProgress()
    assert not empty_disposable_server.import_store(write_files, lambda: True, progress)
    assert "Property value is invalid" in progress.notes[0]
    assert empty_disposable_server.get_status().pid == pid


def test_forget_deletes_the_staging_files_of_a_killed_import(database, empty_disposable_server):
    staging_directory = ServerDirectory(
        empty_disposable_server.get_status().directory
    ).staging_directory
    staging_directory.mkdir()
    (staging_directory / "0.csv").write_text("0,ana")
    database.forget("ana")
    assert not staging_directory.exists()


@pytest.mark.parametrize("moved", [(), ("databases",), ("databases", "transactions")])
def test_installing_an_imported_store_resumes_at_any_step(tmp_path, moved):
    directory = ServerDirectory(tmp_path)
    for subdirectory in ("databases", "transactions"):
        paths = [
            directory.data_directory
            / subdirectory
            / "neo4j"
            / ("new" if subdirectory in moved else "old")
        ]
        paths += (
            []
            if subdirectory in moved
            else [directory.imported_store / subdirectory / "neo4j" / "new"]
        )
        for path in paths:
            path.parent.mkdir(parents=True)
            path.touch()
    directory.install_imported_store()
    assert [path.name for path in directory.data_directory.glob("*/neo4j/*")] == ["new", "new"]
    assert not directory.imported_store.exists()
