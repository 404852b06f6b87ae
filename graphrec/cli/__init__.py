"""The command line: one module per group of commands, each a thin layer over `graphrec.api`."""

import gc
import re
import sys
from pathlib import Path
from typing import Annotated, Any

import typer
from typer.core import TyperGroup

import graphrec
from graphrec.cli import (
    community,
    database,
    evaluate,
    load,
    mapping,
    mutations,
    overview,
    predict,
    recommend,
    related,
    serve,
)
from graphrec.cli.output import print_note
from graphrec.errors import GraphrecError

_URL_PASSWORD_PATTERN = re.compile(r"(://[^\s:/]*:)\S+@")


class _ErrorReportingGroup(TyperGroup):
    """Prints an expected error as one line, with any URL's password masked, and exits with 1."""

    def invoke(self, ctx: Any) -> Any:
        try:
            return super().invoke(ctx)
        except BrokenPipeError:
            raise
        except (GraphrecError, OSError) as error:
            print_note(_URL_PASSWORD_PATTERN.sub(r"\1***@", f"Error: {error}"))
            raise typer.Exit(1) from error


app = typer.Typer(
    cls=_ErrorReportingGroup,
    help="Trust-aware recommendations with reasons. New here? Run: graphrec demo",
    no_args_is_help=True,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
)
_COMMAND_MODULES = (
    overview,
    load,
    mapping,
    mutations,
    community,
    recommend,
    related,
    predict,
    evaluate,
    serve,
)
for module in _COMMAND_MODULES:
    app.add_typer(module.app)
app.add_typer(database.app, name="db")


def _print_version(is_requested: bool) -> None:
    if is_requested:
        print(f"graphrec {graphrec.__version__}")
        raise typer.Exit


@app.callback()
def _declare_global_options(
    demo: Annotated[
        bool, typer.Option("--demo", help="Use the demo's database, which is separate from yours.")
    ] = False,
    mapping_path: Annotated[
        Path | None,
        typer.Option(
            "--mapping",
            metavar="FILE",
            help="Read an existing graph in Neo4j by this mapping. Default: GRAPHREC_MAPPING.",
        ),
    ] = None,
    version: Annotated[
        bool,
        typer.Option("--version", callback=_print_version, is_eager=True, help="Show the version."),
    ] = False,
) -> None:
    """Commands read these options from the root context."""


def main() -> None:
    for stream in (sys.stdout, sys.stderr):
        stream.reconfigure(encoding="utf-8", errors="backslashreplace")  # type: ignore[union-attr]
    # Imports allocate many objects and no garbage, so collections then and at exit free nothing.
    gc.set_threshold(100_000)
    try:
        app()
    finally:
        gc.freeze()
