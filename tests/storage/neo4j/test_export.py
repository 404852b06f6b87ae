import pytest

import graphrec
from tests.commands import run_command
from tests.storage.neo4j.helpers import make_unusual_frames


@pytest.fixture
def backup(database, tmp_path):
    """The directory of an export, and a function that reads its files."""
    database.load(**make_unusual_frames())
    directory = tmp_path / "backup"
    database.export(directory)
    return directory, lambda: {path.name: path.read_bytes() for path in directory.iterdir()}


def test_an_unfinished_graph_is_not_exported(backup, cypher):
    directory, read_files = backup
    expected = read_files()
    cypher("CREATE (:Graphrec:GraphrecUnfinished {key: 'killed'})")
    cypher("MATCH ()-[rated:RATED]->() DELETE rated")
    assert "unfinished" in run_command("export", directory, exit_code=1).stderr
    assert read_files() == expected


def test_an_empty_database_does_not_replace_a_backup(database, backup, tmp_path):
    directory, read_files = backup
    expected = read_files()
    database.reset()
    with pytest.raises(graphrec.InputError, match="holds an earlier export"):
        database.export(directory)
    assert read_files() == expected
    database.export(tmp_path / "empty")
    assert (tmp_path / "empty" / "ratings.csv").exists()


def test_a_malformed_record_is_reported_and_the_rest_exported(database, cypher, backup):
    directory, read_files = backup
    expected = read_files()
    cypher("MATCH (u:User {id: '7'}), (i:Item {id: 'NA'}) CREATE (u)-[:RATED]->(i)")
    assert "Skipped 1 malformed record" in run_command("export", directory).stderr
    assert read_files() == expected
    assert "from '7' to 'NA' in Neo4j has no `rating`" in run_command("stats").stderr
    assert "Skipped 1 malformed record" in database.recommend("007").notes[0]
    assert database.stats()["malformed"] == 1
    database.rate("7", "NA", 1)
    assert database.stats()["malformed"] == 0
