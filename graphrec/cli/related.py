"""The commands recommend-similar and recommend-users."""

from typing import Annotated

import typer

from graphrec.cli.option_groups import with_options
from graphrec.cli.options import (
    FILTER_FLAGS,
    SOURCE_FLAGS,
    FormatOption,
    ItemArgument,
    UserArgument,
    read_filters,
)
from graphrec.cli.output import OutputFormat, print_note, print_result, print_table
from graphrec.cli.sources import open_recommender

app = typer.Typer()


@app.command(cls=with_options(FILTER_FLAGS, *SOURCE_FLAGS))
def recommend_similar(
    context: typer.Context,
    item: ItemArgument,
    n: Annotated[int, typer.Option("-n", help="The number of items.")] = 10,
    user: Annotated[
        str | None, typer.Option("--user", metavar="USER", help="Personalise for this user.")
    ] = None,
    output_format: FormatOption = OutputFormat.TABLE,
) -> None:
    """Recommend items similar to an item, each with its reason."""
    filters = read_filters(context)
    similar = open_recommender(context).recommend_similar(item, n, user=user, **filters)
    headers = "#", "item", "title", "score", "why"
    print_result(similar, output_format, lambda result: print_table(headers, result))
    for note in similar.notes:
        print_note(note)


@app.command(cls=with_options(*SOURCE_FLAGS))
def recommend_users(
    context: typer.Context,
    user: UserArgument,
    n: Annotated[int, typer.Option("-n", help="The number of users.")] = 10,
    output_format: FormatOption = OutputFormat.TABLE,
) -> None:
    """Suggest users to trust, each with a reason."""
    suggestions = open_recommender(context).recommend_users(user, n)
    headers = "user", "score", "why"
    print_result(suggestions, output_format, lambda result: print_table(headers, result))
    if not suggestions:
        print_note(f"There is nobody to suggest to {suggestions.user}.")
