"""The commands rate, unrate, trust, untrust, forget and set-scale."""

from typing import Annotated

import typer

from graphrec.cli.options import ItemArgument, UserArgument, YesOption
from graphrec.cli.output import print_note, require_confirmation
from graphrec.cli.sources import open_database
from graphrec.errors import InputError
from graphrec.runtime.limits import validate_id

app = typer.Typer()

TrusteeArgument = Annotated[str, typer.Argument(metavar="OTHER", help="The trusted user's id.")]
# Without this setting, a negative number is parsed as an option.
_ALLOW_NEGATIVE_NUMBERS = {"ignore_unknown_options": True}


@app.command(context_settings=_ALLOW_NEGATIVE_NUMBERS)
def rate(
    context: typer.Context,
    user: UserArgument,
    item: ItemArgument,
    rating: Annotated[float, typer.Argument(metavar="VALUE", help="The rating.")],
    private: Annotated[
        bool, typer.Option("--private", help="Never show this rating to other users.")
    ] = False,
) -> None:
    """Add or change a rating. A new user or item is created."""
    user, item = validate_id(user, "user"), validate_id(item, "item")
    # A write with the current time changes nothing only if the stored rating has a later time.
    if not open_database(context).rate(user, item, rating, private=private):
        raise InputError(
            f"Nothing changed: the stored rating of {item} by {user} has a later time than now. "
            "Check the clock, or run `graphrec unrate` first."
        )
    print_note(f"{user} rated {item} {rating:g}.")


@app.command()
def unrate(context: typer.Context, user: UserArgument, item: ItemArgument) -> None:
    """Delete a rating."""
    if open_database(context).unrate(user, item):
        print_note(f"Deleted the rating of {item} by {user}.")
    else:
        print_note(f"Nothing changed: {user} has not rated {item}.")


@app.command()
def trust(
    context: typer.Context,
    user: UserArgument,
    other: TrusteeArgument,
    weight: Annotated[float, typer.Option(help="The link's weight; above 0.")] = 1.0,
) -> None:
    """Add or change a trust link. New users are created."""
    open_database(context).trust(user, other, weight)
    print_note(f"{user} trusts {other}.")


@app.command()
def untrust(context: typer.Context, user: UserArgument, other: TrusteeArgument) -> None:
    """Delete a trust link."""
    if open_database(context).untrust(user, other):
        print_note(f"{user} no longer trusts {other}.")
    else:
        print_note(f"Nothing changed: {user} does not trust {other}.")


@app.command()
def forget(context: typer.Context, user: UserArgument, assume_yes: YesOption = False) -> None:
    """Delete a user, with their ratings, links and everything else stored about them."""
    database = open_database(context)
    counts = database.deletion_counts(user)
    summary = f"{user}, with {counts['ratings']:,} ratings and {counts['trusts']:,} trust links"
    require_confirmation(f"Delete {summary}?", assume_yes)
    database.forget(user)
    print_note(f"Deleted {summary}.")


@app.command(context_settings=_ALLOW_NEGATIVE_NUMBERS)
def set_scale(
    context: typer.Context,
    minimum: Annotated[
        float | None, typer.Argument(metavar="[MIN]", help="The lowest valid rating.")
    ] = None,
    maximum: Annotated[
        float | None, typer.Argument(metavar="[MAX]", help="The highest valid rating.")
    ] = None,
    clear: Annotated[bool, typer.Option("--clear", help="Remove the rating scale.")] = False,
) -> None:
    """Set the rating scale. Ratings outside it are refused."""
    if clear and minimum is None:
        open_database(context).clear_scale()
        print_note("Cleared the rating scale.")
    elif not clear and minimum is not None and maximum is not None:
        open_database(context).set_scale(minimum, maximum)
        print_note(f"The rating scale is {minimum:g} to {maximum:g}.")
    else:
        raise InputError("Pass either MIN and MAX, as in `graphrec set-scale 1 5`, or --clear.")
