"""An interrupted load is reported, loses no acknowledged write, and is finished by a repeat."""

import subprocess
import sys
from itertools import count

import pytest

import graphrec
from graphrec import Graph, UnavailableError
from graphrec.storage.neo4j.connection import Connection
from tests.commands import run_command
from tests.graphs import generate_rows
from tests.neo4j_fixtures import kill_server
from tests.storage.neo4j.helpers import (
    RecordingProgress,
    fetch_contents,
    fetch_links,
    fetch_ratings,
    get_contents,
    make_frames,
)

RATINGS, LINKS = generate_rows(4, n_ratings=150, n_links=40)
DATA = make_frames(RATINGS, LINKS)
KILLED_LOADER_SCRIPT = """
import os, signal, sys
import graphrec
from graphrec.storage.neo4j import writer

write_batch = writer._EdgeWriter._write_batch

def write_batch_then_kill(self, rows, transaction):
    counts = write_batch(self, rows, transaction)
    if rows.row_count < 100:
        os.kill(os.getpid(), signal.SIGKILL)
    return counts

writer.EDGE_BATCH_SIZE, writer._EdgeWriter._write_batch = 100, write_batch_then_kill
writer.schedule_ratings = lambda users: [[writer.np.arange(len(users))]]
graphrec.connect().load(sys.argv[1])
"""


class SimulatedKill(BaseException):
    pass


def load_until_killed(database, commit_count, monkeypatch, **options):
    """Stop the load after `commit_count` commits. Return whether it was stopped."""
    commits = count(1)

    def wrap_commit(method):
        def commit(*arguments):
            result = method(*arguments)
            if next(commits) >= commit_count:
                raise SimulatedKill
            return result

        return commit

    with monkeypatch.context() as patch:
        patch.setattr(Connection, "write", wrap_commit(Connection.write))
        patch.setattr(Connection, "transact", wrap_commit(Connection.transact))
        try:
            database.load(**DATA, **options)
        except SimulatedKill:
            return True
    return False


def test_a_replace_killed_after_any_commit_keeps_the_shared_rows(
    database, small_batches, monkeypatch
):
    old = make_frames([*RATINGS[:20], ("old", "old item", 1)], [*LINKS[:10], ("old", "u1", 1)])
    expected, unfinished_flags = get_contents(Graph.from_frames(**DATA)), []
    for commit_count in count(1):
        database.load(**old, replace=True)
        if not load_until_killed(database, commit_count, monkeypatch, replace=True):
            break
        unfinished_flags.append(database.stats()["unfinished_load"])
        assert {row[:2] for row in RATINGS[:20]} <= fetch_ratings(database).keys()
        assert {row[:2] for row in LINKS[:10]} <= fetch_links(database).keys()
        database.load(**DATA)
        assert database.stats()["unfinished_load"] == unfinished_flags[-1]
        database.load(**DATA, replace=True)
        assert fetch_contents(database) == expected
        assert not database.stats()["unfinished_load"]
    assert len(unfinished_flags) > 7
    assert unfinished_flags == [True] * (len(unfinished_flags) - 1) + [False]


def test_an_unchanged_write_is_protected_from_an_unfinished_replace(database, monkeypatch):
    database.trust("a", "b")
    assert load_until_killed(database, 1, monkeypatch, replace=True)
    database.trust("a", "b")
    database.load(**DATA, replace=True)
    assert ("a", "b") in fetch_links(database)


def test_a_loader_killed_inside_a_transaction(database, tmp_path):
    file = tmp_path / "ratings.csv"
    DATA["ratings"].to_csv(file, index=False)
    assert subprocess.run([sys.executable, "-c", KILLED_LOADER_SCRIPT, file]).returncode == -9

    assert (database.stats()["ratings"], database.stats()["unfinished_load"]) == (100, True)
    for command in ("stats", "recommend u1", "recommend u1 -m cf-user"):
        assert "unfinished" in run_command(*command.split()).stderr
    database.progress = progress = RecordingProgress()
    database.load(**make_frames([("u1", "i0", 1)]))
    assert "Another load or reset is unfinished" in progress.notes[-1]
    database.unrate("u1", "i0")

    database.load(file)
    assert fetch_contents(database) == get_contents(Graph.from_frames(DATA["ratings"]))
    assert "unfinished" not in run_command("recommend", "u1").stderr


@pytest.mark.restart
def test_neo4j_killed_in_the_middle_of_a_load(empty_disposable_server, small_batches):
    batch_numbers = count()

    def write_then_kill(task):
        if task == "Loading ratings and trust" and next(batch_numbers) == 0:
            database.trust("acknowledged", "u1")
            kill_server(empty_disposable_server)

    with graphrec.connect() as database:
        with (
            graphrec.connect(progress=RecordingProgress(write_then_kill)) as loader,
            pytest.raises(UnavailableError, match="Cannot reach"),
        ):
            loader.load(**DATA)

        empty_disposable_server.start()
        stats = database.stats()
        assert stats["ratings"] > 0
        assert (stats["trusts"], stats["unfinished_load"]) == (1, True)
        database.load(**DATA)

        assert database.forget("acknowledged")
        assert fetch_contents(database) == get_contents(Graph.from_frames(**DATA))
        assert not database.stats()["unfinished_load"]
