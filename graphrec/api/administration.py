"""Server operations behind `graphrec db`: stop, status and the link to Neo4j Browser."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

from graphrec.api.server import (
    get_external_config,
    get_local_server,
    resolve_connection,
    resolve_home_directory,
)
from graphrec.errors import InputError
from graphrec.runtime.limits import validate_id
from graphrec.runtime.progress import SILENT, Progress
from graphrec.storage.local_server import LocalServer
from graphrec.storage.neo4j.browser import (
    QUERY_PARAMETERS,
    build_editor_link,
    build_inspection_query,
)
from graphrec.storage.neo4j.mapping import MappingSource
lazy from graphrec.api.database import connect
lazy from graphrec.storage.neo4j.subgraph import Subgraph


@dataclass(frozen=True)
class BrowserLink:
    """`link` opens Neo4j Browser at `url` with `query` in its editor."""

    url: str
    link: str
    query: str
    uri: str
    username: str
    password_file: Path | None
    """None for the server in NEO4J_URI."""


def stop_server(*, demo: bool = False) -> bool:
    """Stop the demo's server and, unless `demo` is true, the local one. Return whether any ran."""
    home_directories = {resolve_home_directory(demo), resolve_home_directory(demo=True)}
    stop_results = [LocalServer(directory).stop() for directory in home_directories]
    return any(stop_results)


def server_status(*, demo: bool = False) -> dict[str, Any]:
    """Describe the selected server without starting it.

    Raise UnavailableError if the connection to the server in NEO4J_URI fails.
    """
    if config := get_external_config(demo):
        connect(mapping=False).close()
        return {"server": "NEO4J_URI", "running": True, "uri": config.uri}
    status = LocalServer(resolve_home_directory(demo)).get_status()
    return {
        "server": "demo" if demo else "local",
        "running": status.running,
        "uri": status.bolt_uri,
        "browser": status.browser_url,
        "pid": status.pid,
        "folder": str(status.directory),
        "password_file": str(status.password_file),
        "log_file": str(status.log_file),
    }


def browser_link(
    user: str | int | None = None,
    *,
    item: str | int | None = None,
    query_name: str | None = None,
    mapping: MappingSource | None = None,
    demo: bool = False,
    progress: Progress = SILENT,
) -> BrowserLink:
    """Return a Browser link for the file `query_name` in cypher/browser, on `user` and `item`.

    The default query shows the item's raters near the user, else the user's neighbourhood, else
    the most trusted users. `mapping` is as in `connect`.
    """
    arguments = {"user": user, "item": item}
    ids = {name: validate_id(id_, name) for name, id_ in arguments.items() if id_ is not None}
    if query_name is None:
        query_name = (
            "why_this_item" if "item" in ids else "neighborhood" if ids else "most_trusted_users"
        )
    if query_name not in QUERY_PARAMETERS:
        raise InputError(f"The queries are {', '.join(QUERY_PARAMETERS)}; got {query_name!r}.")
    if tuple(ids) != (parameters := QUERY_PARAMETERS[query_name]):
        usage = " and ".join(parameters).upper() or "no USER or ITEM"
        raise InputError(f"The query {query_name} takes {usage}.")
    with connect(mapping=mapping, demo=demo, progress=progress) as database:
        subgraph = Subgraph(database.store)
        # Each raises NotFoundError for an unknown id.
        if "user" in ids:
            subgraph.add_user(ids["user"])
        if "item" in ids:
            subgraph.add_item(ids["item"])
        query = build_inspection_query(query_name, database.store.mapping, **ids)
    config = resolve_connection(demo=demo)
    if server := get_local_server(demo):
        status = server.get_status()
        url, password_file = str(status.browser_url), status.password_file
    else:
        url, password_file = _build_default_browser_url(config.uri), None
    link = build_editor_link(url, config.uri, query)
    return BrowserLink(url, link, query, config.uri, config.username, password_file)


def _build_default_browser_url(bolt_uri: str) -> str:
    """Return Browser's URL on the host of `bolt_uri`, assuming Neo4j's default ports."""
    parts = urlsplit(bolt_uri)
    host = parts.netloc.removesuffix(f":{parts.port}")
    is_encrypted = "+s" in parts.scheme
    return f"https://{host}:7473/browser/" if is_encrypted else f"http://{host}:7474/browser/"
