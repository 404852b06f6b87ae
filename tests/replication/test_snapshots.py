"""The snapshot and the change log spare a new process the fetch, and both are optional."""

import shutil

import pytest

import graphrec
from graphrec.runtime.paths import get_home_directory
from tests.storage.neo4j.helpers import (
    RecordingProgress,
    fetch_contents,
    get_contents,
    make_unusual_frames,
)

FETCH_TASK = "Fetching the graph"


def read_in_new_connection():
    """Return the graph that a new connection sees, and whether it had to fetch it."""
    with graphrec.connect(progress=RecordingProgress()) as connection:
        return get_contents(connection.graph), FETCH_TASK in connection.progress.tasks


def find_files_containing(text, directory):
    files = (path for path in directory.rglob("*") if path.is_file())
    return {path.name for path in files if text.encode() in path.read_bytes()}


@pytest.fixture
def snapshot_path(database):
    database.load(**make_unusual_frames())
    assert read_in_new_connection() == (fetch_contents(database), True)
    (path,) = get_home_directory().rglob("graph.snapshot")
    return path


def test_logged_writes_need_no_fetch(database, snapshot_path):
    assert snapshot_path.stat().st_mode & 0o077 == 0
    assert database.graph.n_trusts == 11
    for write in (
        lambda: database.rate("new", "thing", 4),
        lambda: database.rate("007", "7", 2, at=5),
        lambda: database.trust("new", "007", 0.5),
        lambda: database.unrate("7", "1e5"),
        lambda: database.unrate("7", "never rated"),
        lambda: database.untrust("007", "7"),
        lambda: database.rate("new", "thing", 1),
    ):
        write()
        assert not database.refresh()
        assert get_contents(database.graph) == fetch_contents(database)
        assert read_in_new_connection() == (fetch_contents(database), False)


@pytest.mark.parametrize(
    "corrupt",
    [
        lambda content: content[: len(content) // 2],
        lambda content: content.replace(b"007", b"008"),
        lambda content: content.replace(b'"drama"', b'"dreme"'),
    ],
)
def test_a_corrupt_snapshot_is_fetched_again(database, snapshot_path, corrupt):
    snapshot_path.write_bytes(corrupt(snapshot_path.read_bytes()))
    assert read_in_new_connection() == (fetch_contents(database), True)
    assert read_in_new_connection() == (fetch_contents(database), False)


def test_an_external_commit_between_logged_ones_is_fetched(database, cypher, snapshot_path):
    database.rate("007", "7", 1)
    cypher("MATCH (:User {id: '7'})-[rated:RATED]->() SET rated.rating = 0.25")
    database.rate("007", "7", 2)
    assert read_in_new_connection() == (fetch_contents(database), True)


def test_forget_removes_the_user_from_every_file_and_the_log(
    database, cypher, snapshot_path, tmp_path, monkeypatch
):
    home, other_home = get_home_directory(), tmp_path / "other-home"
    database.trust("007", "secretive")
    database.rate("secretive", "new item", 5)
    database.trust("secretive", "new user")
    database.recommend("secretive")
    with monkeypatch.context() as patch:
        patch.setenv("GRAPHREC_HOME", str(other_home))
        lagging = graphrec.connect(progress=RecordingProgress())
    with lagging:
        assert "secretive" in lagging.graph.users
        database.rate("secretive", "newer item", 1)
        database.replica.compact()
        shutil.copy(snapshot_path, snapshot_path.with_name(".graph.snapshot.1234.part"))
        shutil.copytree(snapshot_path.parent, snapshot_path.parent.with_name("earlier-database"))
        assert len(find_files_containing("secretive", home)) == 2
        assert find_files_containing("secretive", other_home)

        assert database.forget("secretive")

        assert not find_files_containing("secretive", home)
        assert "secretive" not in str(cypher("MATCH (node) RETURN properties(node)"))
        assert (
            get_contents(lagging.graph) == get_contents(database.graph) == fetch_contents(database)
        )
        assert lagging.progress.tasks.count(FETCH_TASK) == 1
    assert not find_files_containing("secretive", tmp_path)
    assert not database.forget("secretive")


@pytest.mark.parametrize("failure", ["no directory", "full disk"])
def test_commands_work_when_no_cache_can_be_written(database, monkeypatch, tmp_path, failure):
    database.load(**make_unusual_frames())
    if failure == "no directory":
        # A path below a regular file cannot be created, even by root.
        (tmp_path / "file").touch()
        monkeypatch.setenv("GRAPHREC_HOME", str(tmp_path / "file" / "home"))
    else:
        monkeypatch.setattr("os.fsync", raise_no_space)
        monkeypatch.setattr("tempfile.TemporaryFile", raise_no_space)
    with graphrec.connect() as connection:
        assert len(connection.recommend("007", 3)) == 3
        assert connection.predict("007", "NA").prediction is not None
        connection.rate("007", "NA", 2)
        assert connection.forget("7")
        assert get_contents(connection.graph) == fetch_contents(database)
    assert not list(tmp_path.rglob("*.snapshot"))


def raise_no_space(*_):
    raise OSError(28, "No space left on device")
