"""Installation and lifecycle of the Neo4j Community server that graphrec manages."""

from graphrec.storage.local_server.server import LocalServer, ServerStatus

__all__ = ["LocalServer", "ServerStatus"]
