"""The HTTP API and the explorer page."""

from importlib.util import find_spec

from graphrec.errors import MissingExtraError
lazy from graphrec.service.server import Server

if not all(map(find_spec, ("fastapi", "prometheus_client", "uvicorn"))):
    raise MissingExtraError("The HTTP service", "serve")

__all__ = ["Server"]
