from graphrec.storage.local_server.releases import CURRENT_RELEASE
from graphrec.storage.neo4j.config import ConnectionConfig
from tests.neo4j_fixtures import run_cypher
from tests.storage.local_server.helpers import get_server_version


def test_integration_tests_run_on_the_pinned_version_named_by_the_environment(empty_neo4j):
    assert ConnectionConfig.from_environment() == empty_neo4j
    assert get_server_version(empty_neo4j) == CURRENT_RELEASE.version
    assert run_cypher(empty_neo4j, "MATCH (n) RETURN n") == []
