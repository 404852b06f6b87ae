"""The commands recommend, explain, neighbors, batch and fit."""

from pathlib import Path
from typing import Annotated, Literal

import typer

from graphrec.api.options import FEED_OPTIONS
from graphrec.cli.option_groups import OptionGroup, with_options
from graphrec.cli.options import (
    FILTER_FLAGS,
    NEIGHBORHOOD_FLAGS,
    RANKER_FLAGS,
    SOURCE_FLAGS,
    ClusterOption,
    FormatOption,
    ItemArgument,
    RankerOption,
    UserArgument,
    read_filters,
)
from graphrec.cli.output import (
    OutputFormat,
    print_json,
    print_note,
    print_record,
    print_result,
    print_table,
    print_text,
)
from graphrec.cli.progress import TerminalProgress
from graphrec.cli.sources import open_recommender
from graphrec.methods.registry import NEIGHBORHOODS
lazy from graphrec.api.lookups import TrustedRatingList
lazy from graphrec.api.results import Contributor, Explanation, Neighbors, Recommendations
lazy from graphrec.io import read_ids

app = typer.Typer()

FEED_FLAGS = OptionGroup("feed", FEED_OPTIONS)
CountOption = Annotated[int, typer.Option("-n", help="The number of items per user.")]
NeighborhoodOption = Annotated[
    Literal[*NEIGHBORHOODS],  # type: ignore[valid-type]
    typer.Option(help="How to select the neighbours."),
]


@app.command(cls=with_options(FILTER_FLAGS, FEED_FLAGS, RANKER_FLAGS, *SOURCE_FLAGS))
def recommend(
    context: typer.Context,
    user: UserArgument,
    n: CountOption = 10,
    method: RankerOption = "auto",
    output_format: FormatOption = OutputFormat.TABLE,
) -> None:
    """Recommend items to a user, each with its reason."""
    options = read_filters(context) | RANKER_FLAGS.get_values(context)
    options |= FEED_FLAGS.get_values(context)
    recommendations = open_recommender(context).recommend(user, n, method, **options)
    print_result(recommendations, output_format, print_recommendations)
    for note in recommendations.notes:
        print_note(note)
    if "cursor" in options and recommendations.next_cursor and output_format != OutputFormat.JSON:
        print_note(f"Next page: --cursor {recommendations.next_cursor}")


def print_recommendations(recommendations: Recommendations) -> None:
    rows = [
        (entry.rank, entry.item, entry.title, entry.score, entry.reason)
        for entry in recommendations
    ]
    print_table(("#", "item", "title", "score", "why"), rows)


@app.command(cls=with_options(RANKER_FLAGS, *SOURCE_FLAGS))
def explain(
    context: typer.Context,
    user: UserArgument,
    item: ItemArgument,
    method: RankerOption = "auto",
    people: Annotated[int, typer.Option(help="The number of top contributors to show.")] = 20,
    cypher: Annotated[
        bool, typer.Option("--cypher", help="Print a query that draws it in Neo4j Browser.")
    ] = False,
    output_format: FormatOption = OutputFormat.TABLE,
) -> None:
    """Show the people behind a recommendation."""
    options = RANKER_FLAGS.get_values(context)
    explanation = open_recommender(context).explain(user, item, method, people=people, **options)
    if cypher:
        print(explanation.to_cypher())
    else:
        print_result(explanation, output_format, _print_explanation)


def _print_explanation(explanation: Explanation) -> None:
    score = "" if explanation.score is None else f", score {explanation.score:.3f}"
    print_text(
        f"{explanation.title or explanation.item} for {explanation.user} "
        f"({explanation.method}{score}): {explanation.reason}\n"
    )
    rows = [
        (
            contributor.user,
            f"{contributor.rating:g}",
            f"{contributor.share:.1%}",
            _describe_relation(contributor),
            _describe_co_rated_items(contributor),
        )
        for contributor in explanation.people
    ]
    print_table(("who", "rating", "share", "tie", "both rated"), rows)
    if (omitted_count := explanation.n_people - len(rows)) > 0:
        print_text(f"... and {omitted_count:,} more; --people shows them.")


def _describe_relation(contributor: Contributor) -> str:
    match contributor.tie:
        case "trusts_user":
            return " → ".join(reversed(contributor.path))
        case "same_circle":
            return f"both linked to {contributor.path[1]}"
        case "co_rated":
            return "rated the same items"
        case _:
            return " → ".join(contributor.path) or "similar taste"


def _describe_co_rated_items(contributor: Contributor) -> str | None:
    omitted_count = contributor.n_co_rated - len(contributor.co_rated)
    suffix = f" and {omitted_count:,} more" if omitted_count else ""
    return ", ".join(contributor.co_rated) + suffix or None


@app.command("get-trusted-ratings", cls=with_options(*SOURCE_FLAGS))
def get_trusted_ratings(
    context: typer.Context,
    user: UserArgument,
    item: ItemArgument,
    output_format: FormatOption = OutputFormat.TABLE,
) -> None:
    """Show how the users whom a user trusts rated an item."""
    result = open_recommender(context).get_trusted_ratings(user, item)
    print_result(result, output_format, _print_trusted_ratings)
    if not result.ratings:
        print_note(f"Nobody whom {result.user} trusts has a public rating of {result.item}.")


def _print_trusted_ratings(result: TrustedRatingList) -> None:
    rows = [(entry.name, f"{entry.rating:g}", entry.weight) for entry in result.ratings]
    print_table(("who", "rating", "weight"), rows)


@app.command("neighbors", cls=with_options(NEIGHBORHOOD_FLAGS, *SOURCE_FLAGS))
def list_neighbors(
    context: typer.Context,
    user: UserArgument,
    by: NeighborhoodOption = "trust",
    output_format: FormatOption = OutputFormat.TABLE,
) -> None:
    """Show a user's neighbours, with weight and depth."""
    result = open_recommender(context).neighbors(user, by, **NEIGHBORHOOD_FLAGS.get_values(context))
    print_result(result, output_format, _print_neighbors)
    if not result.neighbors:
        print_note(f"{result.user} has no neighbours by {by}.")


def _print_neighbors(result: Neighbors) -> None:
    print_table(("user", "weight", "depth"), result.neighbors)


@app.command("batch", cls=with_options(FILTER_FLAGS, RANKER_FLAGS, *SOURCE_FLAGS))
def write_batch(
    context: typer.Context,
    output_path: Annotated[
        Path | None, typer.Option("--out", metavar="FILE", help="A .csv or .parquet file to write.")
    ] = None,
    write_back: Annotated[
        bool,
        typer.Option("--write-back", help="Store the lists in Neo4j as RECOMMENDED relationships."),
    ] = False,
    n: CountOption = 100,
    method: RankerOption = "auto",
    users_path: Annotated[
        Path | None,
        typer.Option("--users", metavar="FILE", help="Only these users, one id per line."),
    ] = None,
    cluster: ClusterOption = None,
) -> None:
    """Write every user's list to a file, or back to Neo4j."""
    if output_path is None and not write_back:
        raise typer.BadParameter("Pass --out FILE, --write-back or both.")
    options = read_filters(context) | RANKER_FLAGS.get_values(context)
    user_ids = None if users_path is None else read_ids(users_path, TerminalProgress())
    recommender = open_recommender(context)
    recommender.batch(
        output_path, n, method, users=user_ids, cluster=cluster, write_back=write_back, **options
    )
    if output_path is not None:
        print_note(f"Wrote {output_path}")


@app.command("fit", cls=with_options(*SOURCE_FLAGS))
def fit_models(context: typer.Context, output_format: FormatOption = OutputFormat.TABLE) -> None:
    """Fit `auto` now, and show its validation metrics."""
    metrics_by_task = open_recommender(context).fit()
    if output_format == OutputFormat.JSON:
        print_json(metrics_by_task)
        return
    record = {
        f"{task} {name}": value
        for task, metrics in metrics_by_task.items()
        for name, value in metrics.items()
    }
    print_record(record, output_format)
