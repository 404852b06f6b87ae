import pytest

import graphrec
from tests.service.running import make_sample_frames, run_service


@pytest.fixture(scope="module", autouse=True)
def configure_service_environment():
    with pytest.MonkeyPatch.context() as patch:
        patch.delenv("GRAPHREC_TOKEN", raising=False)
        yield


@pytest.fixture(scope="module")
def recommender():
    return graphrec.Recommender(graphrec.Graph.from_frames(*make_sample_frames()))


@pytest.fixture(scope="module")
def read_only_client(recommender):
    """A client of a service with no database."""
    with run_service(recommender) as client:
        yield client


@pytest.fixture
def database(empty_neo4j):
    with graphrec.connect() as database:
        database.load(*make_sample_frames())
        yield database


@pytest.fixture
def database_client(database):
    """A client of a service on Neo4j. `database` is another client of that Neo4j."""
    with graphrec.connect() as service_database, run_service(service_database) as client:
        yield client
