"""The infer-mapping command."""

import typer

from graphrec.cli.options import FormatOption
from graphrec.cli.output import OutputFormat, print_result
from graphrec.cli.sources import connect_database

app = typer.Typer()


@app.command()
def infer_mapping(context: typer.Context, output_format: FormatOption = OutputFormat.TABLE) -> None:
    """Inspect an existing graph in Neo4j, and print a file for --mapping."""
    # GRAPHREC_MAPPING may name the very file that this output is redirected to.
    inferred = connect_database(context, mapping=False).infer_mapping()
    print_result(inferred, output_format, lambda result: print(result.to_toml(), end=""))
