"""Trust-aware recommendations with reasons.

The imports are lazy, so that the command line starts without numba or pandas.
"""

lazy from importlib.metadata import version

from graphrec.errors import (
    DatabaseError,
    GraphrecError,
    InputError,
    LimitError,
    NotFoundError,
    UnavailableError,
)
lazy from graphrec.api.administration import browser_link, server_status, stop_server
lazy from graphrec.api.database import Database, connect
lazy from graphrec.api.demo import demo
lazy from graphrec.api.recommender import Recommender, from_files
lazy from graphrec.graph import Graph

__all__ = [
    "Database",
    "DatabaseError",
    "Graph",
    "GraphrecError",
    "InputError",
    "LimitError",
    "NotFoundError",
    "Recommender",
    "UnavailableError",
    "browser_link",
    "connect",
    "demo",
    "from_files",
    "server_status",
    "stop_server",
]


def __getattr__(name: str) -> str:
    """Read `__version__` from the package metadata on demand."""
    if name == "__version__":
        return version("graphrec")
    raise AttributeError(f"module 'graphrec' has no attribute {name!r}")


def __dir__() -> list[str]:
    return __all__
