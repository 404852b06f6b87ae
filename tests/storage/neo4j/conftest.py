from functools import partial

import pytest

import graphrec
from tests.neo4j_fixtures import run_cypher
from tests.storage.neo4j.foreign_graphs import drop_indexes


@pytest.fixture
def database(empty_neo4j):
    with graphrec.connect() as connected:
        yield connected


@pytest.fixture
def cypher(empty_neo4j):
    """A function that runs Cypher as another client of the same server."""
    return partial(run_cypher, empty_neo4j)


@pytest.fixture
def small_batches(monkeypatch):
    """Make a small graph take every code path that a large one does."""
    monkeypatch.setattr("graphrec.storage.neo4j.writer.NODE_BATCH_SIZE", 25)
    monkeypatch.setattr("graphrec.storage.neo4j.writer.EDGE_BATCH_SIZE", 100)
    monkeypatch.setattr("graphrec.storage.neo4j.deletion.DELETE_BATCH_SIZE", 150)
    monkeypatch.setattr("graphrec.storage.neo4j.nodes.NODE_PAGE_SIZE", 15)
    monkeypatch.setattr("graphrec.storage.neo4j.reader.EDGE_CHUNK_SIZE", 100)


@pytest.fixture
def foreign_cypher(cypher):
    """As `cypher`, for a test that calls `index_ids`."""
    drop_indexes(cypher)
    yield cypher
    drop_indexes(cypher)
