"""The serve command."""

from typing import Annotated

import typer

from graphrec.cli.option_groups import with_options
from graphrec.cli.options import SOURCE_FLAGS
from graphrec.cli.sources import open_recommender
lazy from graphrec.service import Server

app = typer.Typer()


@app.command(cls=with_options(*SOURCE_FLAGS))
def serve(
    context: typer.Context,
    host: Annotated[
        str, typer.Option(help="The address to listen on. Beyond loopback, set GRAPHREC_TOKEN.")
    ] = "127.0.0.1",
    port: Annotated[int, typer.Option(min=0, max=65535, help="0 selects a free port.")] = 8000,
    allow_host: Annotated[
        list[str] | None,
        typer.Option(metavar="NAME", help="A host name that clients may use. May be repeated."),
    ] = None,
    workers: Annotated[
        int | None,
        typer.Option(
            min=0,
            help="Worker processes. By default one per CPU, up to 4. 0 uses a single process.",
        ),
    ] = None,
    timeout: Annotated[
        float, typer.Option(metavar="SECONDS", help="Cancel a request that takes longer.")
    ] = 30.0,
    refit_delay: Annotated[
        float,
        typer.Option(metavar="SECONDS", help="Refit this long after a user is forgotten."),
    ] = 60.0,
) -> None:
    """Serve the HTTP API and the explorer. From files, it is read-only."""
    with Server(
        host,
        port,
        allow_hosts=allow_host or (),
        workers=workers,
        timeout=timeout,
        refit_delay=refit_delay,
    ) as server:
        server.run(open_recommender(context))
