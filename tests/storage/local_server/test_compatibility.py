"""Servers named by NEO4J_URI: the oldest supported release, and both Cypher versions."""

import re
from functools import partial

import pandas as pd
import pytest
from neo4j import GraphDatabase
from neo4j.exceptions import Neo4jError

import graphrec
from graphrec.runtime.progress import SILENT
from graphrec.storage.local_server import LocalServer
from graphrec.storage.local_server.directory import ServerDirectory
from graphrec.storage.local_server.launcher import Launcher
from graphrec.storage.local_server.releases import CURRENT_RELEASE, LEGACY_RELEASE
from graphrec.storage.neo4j.config import ConnectionConfig
from graphrec.storage.neo4j.queries import CYPHER_DIRECTORY
from tests.neo4j_fixtures import delete_everything, run_cypher
from tests.storage.local_server.helpers import get_server_version
from tests.storage.neo4j import foreign_graphs


def set_default_language(address, cypher_version):
    run_cypher(address, f"ALTER DATABASE neo4j SET DEFAULT LANGUAGE CYPHER {cypher_version}")
    query = "SHOW DATABASE neo4j YIELD defaultLanguage"
    assert run_cypher(address, query)[0][0] == f"CYPHER {cypher_version}"


@pytest.fixture(
    scope="module",
    params=[
        pytest.param(None, marks=pytest.mark.upgrade),
        pytest.param(5, marks=pytest.mark.slow),
        25,
    ],
    ids=["neo4j-5.26", "cypher-5", "cypher-25"],
)
def server_address(request, tmp_path_factory):
    if request.param is None:
        home = tmp_path_factory.mktemp("legacy-server").resolve()
        directory = ServerDirectory(home / "neo4j")
        directory.create()
        try:
            ports = Launcher(directory, LEGACY_RELEASE, SILENT).start_server().ports
            address = ConnectionConfig(ports.bolt_uri, "neo4j", directory.read_password())
            assert get_server_version(address) == LEGACY_RELEASE.version
            yield address
        finally:
            LocalServer(home).stop()
    else:
        address = request.getfixturevalue("neo4j_address")
        assert get_server_version(address) == CURRENT_RELEASE.version
        try:
            set_default_language(address, request.param)
            yield address
        finally:
            set_default_language(address, 5)


def test_every_cypher_file_compiles(server_address):
    paths, errors = sorted(CYPHER_DIRECTORY.rglob("*.cypher")), {}
    auth = server_address.username, server_address.password
    with GraphDatabase.driver(server_address.uri, auth=auth) as driver, driver.session() as session:
        for path in paths:
            query = path.read_text(encoding="utf-8")
            example = re.search(r"^// :param (.*)", query, re.MULTILINE)
            try:
                parameters = session.run(f"RETURN {example[1]}").single()[0] if example else {}
                session.run(f"EXPLAIN\n{query}", parameters).consume()
            except Neo4jError as error:
                errors[str(path.relative_to(CYPHER_DIRECTORY))] = error.message
    assert paths
    assert errors == {}


def test_public_api_end_to_end(server_address, monkeypatch):
    delete_everything(server_address)
    monkeypatch.setenv("NEO4J_URI", server_address.uri)
    monkeypatch.setenv("NEO4J_PASSWORD", server_address.password)
    ratings = pd.DataFrame({"user": ["ana", "bo", "bo"], "item": ["x", "x", "y"], "rating": 5})
    trust = pd.DataFrame({"truster": ["ana"], "trustee": ["bo"]})
    items = pd.DataFrame({"item": ["y"], "title": ["Title"], "categories": ["drama"]})

    def get_counts():
        stats = database.stats()
        return [stats[name] for name in ("users", "items", "ratings", "trusts")]

    def recommend_items(recommender):
        return sorted(entry.item for entry in recommender.recommend("ana", 2, "trust-bfs"))

    with graphrec.connect() as database:
        database.load(ratings.assign(user=["old", "older", "older"]))
        assert get_counts() == [2, 2, 3, 0]
        database.load(ratings, trust, items, replace=True)
        assert get_counts() == [2, 2, 3, 1]
        database.rate("cy", "z", 5)
        database.trust("bo", "cy")
        assert get_counts() == [3, 3, 4, 2]

        # A new connection has no graph in memory, so it fetches the user's subgraph.
        with graphrec.connect() as subgraph_database:
            assert recommend_items(subgraph_database) == ["y", "z"]
        assert recommend_items(graphrec.Recommender(database.graph)) == ["y", "z"]

        assert database.forget("cy")
        assert recommend_items(database) == ["y"]
        database.reset()
        assert get_counts() == [0, 0, 0, 0]


def test_a_mapped_graph_end_to_end(server_address):
    delete_everything(server_address)
    cypher, tables = partial(run_cypher, server_address), foreign_graphs.make_tables()
    foreign_graphs.create_graph(cypher, foreign_graphs.MOVIES_MAPPING, tables)
    connect = partial(graphrec.connect, server_address.uri, password=server_address.password)
    try:
        foreign_graphs.index_ids(cypher, foreign_graphs.MOVIES_MAPPING)
        with connect() as database:
            mapping = database.infer_mapping().mapping.to_dict()
        with connect(mapping=mapping) as mapped:
            from_subgraph = mapped.recommend(1, 3, "trust-cf")
            assert mapped.replica.graph is None
            mapped.batch(n=3, method="trust-cf", write_back=True)
    finally:
        foreign_graphs.drop_indexes(cypher)
    stored = cypher(
        "MATCH (:Person {personId: 1})-[r:RECOMMENDED]->(m) RETURN m.title ORDER BY r.rank"
    )
    assert len(stored) == 3
    assert [record[0] for record in stored] == [entry.item for entry in from_subgraph]
