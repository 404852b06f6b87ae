"""Opening the homes and export files that graphrec 0.1 wrote, with that version really running."""

import json
import os
import shutil

import psutil
import pytest

import graphrec
from graphrec.storage.local_server import LocalServer
from graphrec.storage.local_server.directory import ServerDirectory
from graphrec.storage.local_server.releases import CURRENT_RELEASE, LEGACY_RELEASE
from tests.neo4j_fixtures import kill_server, run_cypher
from tests.storage.local_server import legacy_homes
from tests.storage.local_server.helpers import get_server_version, spawn_start_command, wait_until
from tests.storage.local_server.legacy_homes import serialize_graph
from tests.subprocesses import PROJECT_ROOT, create_environment, run_checked

pytestmark = pytest.mark.upgrade

LEGACY_COMMIT = "9dd0f23"


@pytest.fixture(scope="module")
def legacy_output(tmp_path_factory):
    """The directory that legacy_homes.py wrote. Its demo server is still running."""
    directory = tmp_path_factory.mktemp("legacy").resolve()
    archive = directory / "source.tar"
    run_checked("git", "archive", "--output", archive, LEGACY_COMMIT, cwd=PROJECT_ROOT)
    shutil.unpack_archive(archive, directory / "source")
    scripts = create_environment(directory / "environment", directory / "source")
    environment = {
        name: value
        for name, value in os.environ.items()
        if name != "PYTHONPATH" and not name.startswith("NEO4J_")
    }
    try:
        command = scripts / "python", "-P", legacy_homes.__file__, directory
        run_checked(*command, cwd=directory, env=environment)
        yield directory
    finally:
        for home in ("running", "running/demo"):
            LocalServer(directory / home).stop()


@pytest.fixture
def home(tmp_path):
    """GRAPHREC_HOME, whose server is stopped after the test."""
    yield tmp_path.resolve() / "home"
    LocalServer(tmp_path / "home").stop()


def read_expected(legacy_output, state):
    return json.loads((legacy_output / f"{state}.json").read_text())


def assert_upgraded(home, expected, *, demo=False):
    """Check the graph through the old home's caches, then from Neo4j alone, then write to it."""
    with graphrec.connect(demo=demo) as database:
        assert serialize_graph(database) == expected
    address = LocalServer(home).start()
    assert get_server_version(address) == CURRENT_RELEASE.version
    shutil.rmtree(home / "databases", ignore_errors=True)
    with graphrec.connect(demo=demo) as database:
        assert serialize_graph(database) == expected
        database.rate("after", "upgrade", 3)
    assert len(run_cypher(address, "MATCH (:User {id: 'after'})-[r:RATED]->() RETURN r")) == 1
    assert {row["state"] for row in run_cypher(address, "SHOW INDEXES")} == {"ONLINE"}


def test_running_demo_server_is_upgraded_on_the_same_address(legacy_output, monkeypatch):
    monkeypatch.setenv("GRAPHREC_HOME", str(legacy_output / "running"))
    server = LocalServer(legacy_output / "running" / "demo")
    before = server.get_status()
    password = before.password_file.read_text().strip()
    assert LEGACY_RELEASE.main_class in psutil.Process(before.pid).cmdline()

    assert_upgraded(before.directory.parent, read_expected(legacy_output, "running"), demo=True)

    assert (server.start().uri, server.start().password) == (before.bolt_uri, password)
    with graphrec.connect(demo=True) as database:
        assert len(database.recommend("nadia", n=3).to_frame()) == 3
    server.stop()


def test_stopped_store_is_upgraded_without_the_legacy_server(legacy_output, home, monkeypatch):
    shutil.copytree(legacy_output / "stopped", home)
    monkeypatch.delattr("graphrec.storage.local_server.upgrade.Launcher")
    assert_upgraded(home, read_expected(legacy_output, "stopped"))


def test_interrupted_import_swap_is_completed(legacy_output, home):
    shutil.copytree(legacy_output / "swapping", home)
    assert (home / "neo4j" / "imported").is_dir()
    assert_upgraded(home, read_expected(legacy_output, "swapping"))
    assert not (home / "neo4j" / "imported").exists()


def test_killed_store_is_recovered_despite_a_kill_at_each_step(legacy_output, home):
    shutil.copytree(legacy_output / "killed", home)
    server, directory = LocalServer(home), ServerDirectory(home / "neo4j")

    def interrupt_upgrade(release, log_message, *, kills_server):
        previous_log = directory.read_log()

        def has_reached_step():
            log = directory.read_log()
            is_new_log = log[:200] != previous_log[:200]
            return is_new_log and f"Neo4j {release.version}" in log and log_message in log

        with spawn_start_command(home) as command:
            wait_until(has_reached_step, command)
            command.kill()
        if kills_server:
            kill_server(server)

    interrupt_upgrade(LEGACY_RELEASE, "Starting", kills_server=True)
    interrupt_upgrade(LEGACY_RELEASE, "Bolt enabled", kills_server=False)
    assert directory.read_version() == LEGACY_RELEASE.version
    interrupt_upgrade(CURRENT_RELEASE, "Starting", kills_server=True)
    interrupt_upgrade(CURRENT_RELEASE, "Bolt enabled", kills_server=True)

    assert_upgraded(home, read_expected(legacy_output, "killed"))


def test_export_files_load_to_the_same_graph(legacy_output, empty_neo4j):
    files = [legacy_output / "export" / f"{name}.csv" for name in ("ratings", "trust", "items")]
    with graphrec.connect() as database:
        database.load(*files)
        assert serialize_graph(database) == read_expected(legacy_output, "stopped")
