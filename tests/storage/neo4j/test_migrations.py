"""Opening databases in schema 1, with the records and constraints that release wrote."""

from concurrent.futures import ThreadPoolExecutor

import pytest

import graphrec
from graphrec import Graph
from graphrec.storage.neo4j.connection import Connection
from graphrec.storage.neo4j.migrations import SCHEMA_VERSION, create_constraints, migrate_schema
from tests.graphs import build_graph, generate_rows
from tests.storage.neo4j.helpers import fetch_contents, get_contents, make_frames

RATINGS, LINKS = generate_rows(0)
UNFINISHED_DATA = make_frames([("a", "x", 5, 1e9), ("b", "x", 4, 1e9)])
# The key under which schema 1 recorded a load of UNFINISHED_DATA.
UNFINISHED_KEY = "0f096a494f24a20eaebb8be69d9f0b1f02ad4697b40e785c8a4e448429fb898a"
CREATE_JOB = "CREATE (:Graphrec:GraphrecUnfinished {key: $key, began: 1.7e9, sources: []})"


@pytest.fixture(autouse=True)
def schema_1(database, cypher):
    create_constraints(database.store.connection)
    cypher(
        """
        CREATE (:Graphrec {key: 'schema', version: 1})
        FOREACH (row IN $ratings | MERGE (user:User {id: row[0]}) MERGE (item:Item {id: row[1]})
          CREATE (user)-[:RATED {rating: row[2]}]->(item))
        FOREACH (row IN $links | MERGE (user:User {id: row[0]}) MERGE (other:User {id: row[1]})
          CREATE (user)-[:TRUSTS {weight: row[2]}]->(other))""",
        ratings=RATINGS,
        links=LINKS,
    )


def test_reads_do_not_migrate(database):
    state = database.store.fetch_state()
    assert get_contents(database.graph) == get_contents(build_graph(RATINGS, LINKS))
    assert database.stats()["rating_scale"] is None
    assert database.store.fetch_state() == state
    assert state.schema_version == 1


def test_concurrent_first_writes_agree_on_one_migration(database):
    def write_and_get_salt(_):
        with graphrec.connect() as client:
            client.unrate("nobody", "nothing")
            return client.store.fetch_state().salt

    with ThreadPoolExecutor(4) as executor:
        (salt,) = set(executor.map(write_and_get_salt, range(4)))
    migrate_schema(database.store.connection, 0)

    state = database.store.fetch_state()
    assert (state.schema_version, state.rating_scale, state.salt) == (SCHEMA_VERSION, (1, 5), salt)
    assert salt
    assert fetch_contents(database) == get_contents(build_graph(RATINGS, LINKS))


def test_a_migration_killed_before_its_version_is_stored_is_repeated(database, monkeypatch):
    write = Connection.write

    def write_then_kill(*arguments):
        write(*arguments)
        raise KeyboardInterrupt

    with monkeypatch.context() as patch:
        patch.setattr(Connection, "write", write_then_kill)
        with pytest.raises(KeyboardInterrupt):
            database.forget("u1")
    interrupted = database.store.fetch_state()
    assert interrupted.schema_version == 1

    assert database.forget("u1")
    state = database.store.fetch_state()
    assert (state.schema_version, state.salt) == (SCHEMA_VERSION, interrupted.salt)


def test_a_stored_outlier_survives_and_prevents_a_scale(database, cypher):
    cypher("CREATE (:User {id: 'a'})-[:RATED {rating: 500.0}]->(:Item {id: 'x'})")
    database.trust("a", "u1")
    assert database.stats()["rating_scale"] is None
    assert database.graph.ratings.values.max() == 500


def test_an_unfinished_load_is_finished_by_its_repeat(database, cypher):
    cypher(CREATE_JOB, key=UNFINISHED_KEY)
    database.trust("u1", "u2")
    assert database.stats()["unfinished_load"]
    database.load(**UNFINISHED_DATA)
    assert not database.stats()["unfinished_load"]


@pytest.mark.parametrize("is_reset", [False, True])
def test_an_unfinished_wipe_is_finished_by_a_reset_or_a_replace(database, cypher, is_reset):
    cypher(CREATE_JOB, key="wipe")
    data = make_frames([("a", "x", 5)], [("a", "b", 1)])
    database.load(**data)
    assert database.stats()["unfinished_load"]

    if is_reset:
        database.reset()
    database.load(**data, replace=not is_reset)

    assert not database.stats()["unfinished_load"]
    assert fetch_contents(database) == get_contents(Graph.from_frames(**data))
