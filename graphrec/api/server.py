"""Selection of the Neo4j server: the one in NEO4J_URI, the local one or the demo's."""

from pathlib import Path

from graphrec.runtime.paths import get_home_directory
from graphrec.runtime.progress import SILENT, Progress
from graphrec.storage.local_server import LocalServer
from graphrec.storage.neo4j.config import ConnectionConfig


def resolve_home_directory(demo: bool = False) -> Path:
    """Return GRAPHREC_HOME, or its subdirectory for the demo if `demo` is true."""
    return get_home_directory() / "demo" if demo else get_home_directory()


def get_external_config(demo: bool = False) -> ConnectionConfig | None:
    """Return the connection that NEO4J_URI configures, or None if it is unset or `demo` is true."""
    return None if demo else ConnectionConfig.from_environment()


def resolve_connection(*, demo: bool = False, progress: Progress = SILENT) -> ConnectionConfig:
    """Return the external server's connection, or start the local server and return its own."""
    return get_external_config(demo) or LocalServer(resolve_home_directory(demo)).start(progress)


def get_local_server(demo: bool = False) -> LocalServer | None:
    """Return the local server without starting it, or None if NEO4J_URI selects another."""
    return None if get_external_config(demo) else LocalServer(resolve_home_directory(demo))
