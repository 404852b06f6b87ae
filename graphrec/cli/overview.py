"""The commands demo, stats, export and methods."""

from pathlib import Path
from typing import Annotated

import typer

from graphrec.cli.option_groups import with_options
from graphrec.cli.options import SOURCE_FLAGS, FormatOption
from graphrec.cli.output import OutputFormat, print_note, print_record, print_table, print_text
from graphrec.cli.progress import TerminalProgress
from graphrec.cli.recommend import print_recommendations
from graphrec.cli.sources import open_recommender
from graphrec.methods.registry import PREDICTORS, RANKERS
lazy from graphrec.api.demo import demo
lazy from graphrec.datasets.demo import NEWCOMER

app = typer.Typer()


@app.command("demo")
def run_demo() -> None:
    """Try graphrec on a synthetic community, separate from your data."""
    with demo(progress=TerminalProgress()) as database:
        counts, recommendations = database.stats(), database.recommend(NEWCOMER, 5)
        neighbors = database.neighbors(NEWCOMER).neighbors
    trusted_users = [neighbor.user for neighbor in neighbors if neighbor.depth == 1]
    print_text(
        "A synthetic community of readers, in its own Neo4j: {users:,} users, {items:,} books, "
        "{ratings:,} ratings and {trusts:,} trust links.\n".format_map(counts)
    )
    print_text(f"{NEWCOMER} is new, has rated nothing, and trusts {' and '.join(trusted_users)}.\n")
    print_recommendations(recommendations)
    pair = f"{NEWCOMER} {recommendations.items[0].item}"
    print_text("\nWhat to type next (in a clone, after `uv run`):\n")
    print_table(
        None,
        [
            (f"  graphrec --demo explain {pair}", "the people behind the first book"),
            (f"  graphrec --demo rate {pair} 5", "rate it, then:"),
            (f"  graphrec --demo recommend {NEWCOMER}", "see the list change"),
            ("  graphrec --demo serve", "explore it all in your browser"),
            ("  graphrec load --ratings FILE --trust FILE", "load your own data"),
            ("  graphrec db stop", "stop Neo4j"),
        ],
    )


@app.command("stats", cls=with_options(*SOURCE_FLAGS))
def print_stats(context: typer.Context, output_format: FormatOption = OutputFormat.TABLE) -> None:
    """Count the users, items, ratings and trust links."""
    stats = open_recommender(context).stats()
    if output_format != OutputFormat.JSON and "rating_scale" in stats:
        scale = stats.pop("rating_scale")
        if output_format == OutputFormat.CSV:
            stats["rating_scale_min"], stats["rating_scale_max"] = scale or (None, None)
        else:
            stats["rating_scale"] = f"{scale[0]:g} to {scale[1]:g}" if scale else "none"
    print_record(stats, output_format)


@app.command("export", cls=with_options(*SOURCE_FLAGS))
def export_graph(
    context: typer.Context,
    directory: Annotated[Path, typer.Argument(metavar="DIR", help="The output directory.")],
    user: Annotated[
        str | None,
        typer.Option(metavar="ID", help="Write everything held about this user, as user.json."),
    ] = None,
) -> None:
    """Write ratings.csv, trust.csv and items.csv, and any events, dismissals and profiles."""
    *names, last_name = (path.name for path in open_recommender(context).export(directory, user))
    listing = f"{', '.join(names)} and {last_name}" if names else last_name
    print_note(f"Wrote {listing} to {directory}")


@app.command("methods")
def list_methods() -> None:
    """List the methods and their options."""
    print_table(
        ("for", "method", "what it does", "options", "source"),
        [
            (
                task,
                method.name,
                method.summary,
                " ".join(f"--{option.replace('_', '-')}" for option in method.options),
                method.citation,
            )
            for task, registry in (("recommend", RANKERS), ("predict", PREDICTORS))
            for method in registry.values()
        ],
    )
