"""The commands db start, stop, status, browser and reset."""

from typing import Annotated
lazy import webbrowser

import typer

from graphrec.cli.options import FormatOption, YesOption
from graphrec.cli.output import (
    OutputFormat,
    format_counts,
    print_note,
    print_record,
    print_text,
    require_confirmation,
)
from graphrec.cli.progress import TerminalProgress
from graphrec.cli.sources import get_mapping_path, is_demo, open_database
lazy from graphrec.api.administration import browser_link, server_status, stop_server
lazy from graphrec.api.server import resolve_connection

app = typer.Typer(help="Start, stop, inspect or empty Neo4j.", no_args_is_help=True)


@app.command("start")
def start_database(
    context: typer.Context, output_format: FormatOption = OutputFormat.TABLE
) -> None:
    """Start the local Neo4j, installing it if necessary. Other commands do this automatically."""
    resolve_connection(demo=is_demo(context), progress=TerminalProgress())
    print_status(context, output_format)


@app.command("stop")
def stop_database(context: typer.Context) -> None:
    """Stop the local Neo4j and the demo's. Their data is kept."""
    if stop_server(demo=is_demo(context)):
        print_note("Stopped the local Neo4j. Its data stays, and the next command starts it again.")
    else:
        print_note("No local Neo4j is running.")


@app.command("status")
def print_status(context: typer.Context, output_format: FormatOption = OutputFormat.TABLE) -> None:
    """Show which Neo4j is used, and whether it is running."""
    status = server_status(demo=is_demo(context))
    if output_format == OutputFormat.TABLE:
        # As text, the process id gets no thousands separator.
        status = {
            name: str(value) if name == "pid" else value
            for name, value in status.items()
            if value is not None
        }
    print_record(status, output_format)


@app.command("browser")
def open_browser(
    context: typer.Context,
    user: Annotated[
        str | None, typer.Argument(metavar="[USER]", help="The user whose neighbourhood to draw.")
    ] = None,
    item: Annotated[
        str | None, typer.Argument(metavar="[ITEM]", help="Draw this item's raters near the user.")
    ] = None,
    query_name: Annotated[
        str | None,
        typer.Option("--query", metavar="NAME", help="Another query, such as web_of_trust."),
    ] = None,
    should_open: Annotated[
        bool, typer.Option("--open/--no-open", help="Open the link, or only print it.")
    ] = True,
) -> None:
    """Open Neo4j Browser with a prepared query, and show how to log in."""
    browser = browser_link(
        user,
        item=item,
        query_name=query_name,
        mapping=get_mapping_path(context),
        demo=is_demo(context),
        progress=TerminalProgress(),
    )
    print_text(f"Neo4j Browser: {browser.url}")
    print_text(f"Connect URL:   {browser.uri}")
    print_text(f"Username:      {browser.username}")
    print_text(f"Password:      in {browser.password_file or 'NEO4J_PASSWORD'}")
    print_text("\nThis link puts the query in its editor; log in, then press Ctrl+Enter:")
    print_text(browser.link)
    if should_open:
        webbrowser.open(browser.link)


@app.command("reset")
def reset_database(context: typer.Context, assume_yes: YesOption = False) -> None:
    """Delete every user, item, rating and trust link. Other data in the database is kept."""
    database = open_database(context)
    counts = database.deletion_counts()
    if any(counts.values()):
        require_confirmation(f"Delete {format_counts(counts)}?", assume_yes)
    database.reset()
    print_note(f"Deleted {format_counts(counts)}.")
