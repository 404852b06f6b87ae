"""The real Neo4j that integration tests run on."""

import gc
import os
import secrets
import warnings
from contextlib import closing, suppress

import psutil
import pytest
lazy from neo4j import GraphDatabase
lazy from testcontainers.community.neo4j import Neo4jContainer

from graphrec.storage.local_server import LocalServer
from graphrec.storage.local_server.releases import CURRENT_RELEASE
from graphrec.storage.neo4j.config import ConnectionConfig
lazy import docker


def is_docker_available():
    # If no engine is listening, Docker's client leaks its socket to the garbage collector.
    with warnings.catch_warnings(action="ignore", category=ResourceWarning):
        with (
            suppress(docker.errors.DockerException, OSError),
            closing(docker.from_env(timeout=5)) as client,
        ):
            return client.info()["OSType"] == "linux"
        gc.collect()
    return False


def run_cypher(address, query, **parameters):
    """Return the records of `query`, using the driver directly and not graphrec's store."""
    auth = (address.username, address.password)
    with (
        GraphDatabase.driver(address.uri, auth=auth) as driver,
        driver.session(database=address.database) as session,
    ):
        return list(session.run(query, parameters))


def delete_everything(address):
    run_cypher(address, "MATCH (n) CALL (n) { DETACH DELETE n } IN TRANSACTIONS")


@pytest.fixture(scope="session")
def neo4j_address(tmp_path_factory):
    """A server for this test run alone: a container if Docker is available, else a local one.

    With GRAPHREC_TEST_HOME set, the local server in that home is reused and left running.
    """
    if reusable_home := os.environ.get("GRAPHREC_TEST_HOME"):
        yield LocalServer(reusable_home).start()
    elif is_docker_available():
        image, password = f"neo4j:{CURRENT_RELEASE.version}-community", secrets.token_hex(16)
        container = Neo4jContainer(image, username="neo4j", password=password)
        for name, value in {
            "dbms.usage_report.enabled": "false",
            **CURRENT_RELEASE.settings,
        }.items():
            container.with_env(f"NEO4J_{name.replace('_', '__').replace('.', '_')}", value)
        with container:
            yield ConnectionConfig(container.get_connection_url(), "neo4j", password)
    else:
        server = LocalServer(tmp_path_factory.mktemp("shared-server"))
        try:
            yield server.start()
        finally:
            server.stop()


@pytest.fixture
def empty_neo4j(neo4j_address, private_environment, monkeypatch):
    """The shared server with no nodes in it, named by the NEO4J_* variables."""
    delete_everything(neo4j_address)
    monkeypatch.setenv("NEO4J_URI", neo4j_address.uri)
    monkeypatch.setenv("NEO4J_USERNAME", neo4j_address.username)
    monkeypatch.setenv("NEO4J_PASSWORD", neo4j_address.password)
    return neo4j_address


@pytest.fixture(scope="session")
def disposable_home(tmp_path_factory):
    """As GRAPHREC_HOME, this makes `disposable_server` the local server."""
    return tmp_path_factory.mktemp("spare-server")


@pytest.fixture(scope="session")
def disposable_server(disposable_home):
    """A server that tests may stop or kill. Each calls `start()` itself."""
    server = LocalServer(disposable_home)
    yield server
    server.stop()


@pytest.fixture
def empty_disposable_server(disposable_server, disposable_home, private_environment, monkeypatch):
    """`disposable_server`, running, with no nodes in it, and as the local server."""
    monkeypatch.setenv("GRAPHREC_HOME", str(disposable_home))
    delete_everything(disposable_server.start())
    return disposable_server


def kill_server(server):
    """Send SIGKILL to the local `server`, and wait until it exits."""
    process = psutil.Process(server.get_status().pid)
    process.kill()
    process.wait(30)
