"""Neo4j: the schema, loading, fetching writes and the change log."""

lazy from graphrec.storage.neo4j.mutation_writer import WriteResult
lazy from graphrec.storage.neo4j.store import Neo4jStore
lazy from graphrec.storage.neo4j.subgraph import Subgraph

__all__ = ["Neo4jStore", "Subgraph", "WriteResult"]
