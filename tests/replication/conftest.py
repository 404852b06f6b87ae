from tests.storage.neo4j.conftest import cypher, database  # noqa: F401
