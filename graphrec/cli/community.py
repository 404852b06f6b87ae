"""Commands for the catalog, profiles, dismissals, blocks and events."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from datetime import UTC, datetime
from enum import StrEnum, auto
from typing import Annotated, Any

import typer
lazy import numpy as np

from graphrec.cli.option_groups import with_options
from graphrec.cli.options import SOURCE_FLAGS, FormatOption, ItemArgument, UserArgument, YesOption
from graphrec.cli.output import OutputFormat, print_note, print_record, require_confirmation
from graphrec.cli.sources import open_database, open_recommender
from graphrec.errors import InputError

app = typer.Typer()

BlockedArgument = Annotated[str, typer.Argument(metavar="OTHER", help="The blocked user's id.")]
_TIME_HELP = "Unix seconds or ISO 8601; UTC unless it has a zone."


class ClearableField(StrEnum):
    TITLE = auto()
    CATEGORIES = auto()
    DESCRIPTION = auto()
    ADDED_AT = "added-at"


@app.command()
def set_item(
    context: typer.Context,
    item: ItemArgument,
    title: Annotated[str | None, typer.Option(help="The item's title.")] = None,
    categories: Annotated[
        list[str] | None,
        typer.Option("--category", help="A category. May be repeated; replaces the stored ones."),
    ] = None,
    description: Annotated[str | None, typer.Option(help="The item's description.")] = None,
    available: Annotated[
        bool | None,
        typer.Option("--available/--unavailable", help="Whether the item may be recommended."),
    ] = None,
    added_at: Annotated[
        str | None, typer.Option(metavar="TIME", help=f"When it was added: {_TIME_HELP}")
    ] = None,
    clear: Annotated[
        list[ClearableField] | None, typer.Option(help="A field to clear. May be repeated.")
    ] = None,
) -> None:
    """Create an item, or change some of its fields."""
    values = {
        "title": title,
        "categories": categories or None,
        "description": description,
        "available": available,
        "added_at": _parse_time(added_at, "--added-at"),
    }
    fields = _merge_fields(values, [field.name.lower() for field in clear or ()])
    is_changed = open_database(context).set_item(item, **fields)
    _print_outcome(is_changed, f"Saved item {item}", f"item {item} already has those values")


@app.command(cls=with_options(*SOURCE_FLAGS))
def get_item(
    context: typer.Context, item: ItemArgument, output_format: FormatOption = OutputFormat.TABLE
) -> None:
    """Show an item's fields, with the count and mean of its public ratings."""
    record = open_recommender(context).get_item(item).to_dict()
    if output_format == OutputFormat.TABLE:
        record["categories"] = ", ".join(record["categories"])
        if (seconds := record["added_at"]) is not None:
            record["added_at"] = str(np.datetime64(int(seconds), "s")) + "Z"
    print_record(record, output_format)


@app.command()
def delete_item(context: typer.Context, item: ItemArgument, assume_yes: YesOption = False) -> None:
    """Delete an item, with its ratings, dismissals and events."""
    database = open_database(context)
    require_confirmation(f"Delete {item}, with its ratings, dismissals and events?", assume_yes)
    _print_outcome(database.delete_item(item), f"Deleted item {item}", f"there is no item {item}")


@app.command()
def set_user(
    context: typer.Context,
    user: UserArgument,
    name: Annotated[
        str | None, typer.Option(help="The name that reasons show. An empty one clears it.")
    ] = None,
    private: Annotated[
        bool | None,
        typer.Option("--private/--public", help="Whether to hide all their ratings from others."),
    ] = None,
) -> None:
    """Create a user, or change their display name or privacy."""
    fields = _merge_fields({"name": name, "private": private})
    is_changed = open_database(context).set_user(user, **fields)
    _print_outcome(is_changed, f"Saved user {user}", f"user {user} already has those values")


@app.command()
def dismiss_item(context: typer.Context, user: UserArgument, item: ItemArgument) -> None:
    """Never recommend an item to a user."""
    is_changed = open_database(context).dismiss_item(user, item)
    _print_outcome(is_changed, f"{user} dismissed {item}", f"{user} has already dismissed {item}")


@app.command()
def undismiss_item(context: typer.Context, user: UserArgument, item: ItemArgument) -> None:
    """Delete a dismissal."""
    _print_outcome(
        open_database(context).undismiss_item(user, item),
        f"Deleted the dismissal of {item} by {user}",
        f"{user} has not dismissed {item}",
    )


@app.command()
def block_user(context: typer.Context, user: UserArgument, other: BlockedArgument) -> None:
    """Remove another user's influence on a user's lists, and any trust link to them."""
    is_changed = open_database(context).block_user(user, other)
    _print_outcome(is_changed, f"{user} blocks {other}", f"{user} already blocks {other}")


@app.command()
def unblock_user(context: typer.Context, user: UserArgument, other: BlockedArgument) -> None:
    """Delete a block."""
    is_changed = open_database(context).unblock_user(user, other)
    _print_outcome(is_changed, f"{user} no longer blocks {other}", f"{user} does not block {other}")


@app.command()
def record_event(
    context: typer.Context,
    user: UserArgument,
    item: ItemArgument,
    kind: Annotated[str, typer.Argument(metavar="KIND", help="Such as view, like or purchase.")],
    at: Annotated[
        str | None, typer.Option(metavar="TIME", help=f"{_TIME_HELP}  [default: now]")
    ] = None,
) -> None:
    """Add an event. It never changes a rating."""
    seconds = _parse_time(at, "--at")
    _print_outcome(
        open_database(context).record_event(user, item, kind, seconds),
        f"Recorded a {kind} event of {user} on {item}",
        "that event is already stored",
    )


def _merge_fields(values: Mapping[str, Any], cleared_names: Sequence[str] = ()) -> dict[str, Any]:
    """Return the `values` that were passed, with None for each of `cleared_names`."""
    fields = {name: value for name, value in values.items() if value is not None}
    if conflicts := fields.keys() & cleared_names:
        raise InputError(f"The field {min(conflicts)} is both set and cleared. Pass only one.")
    return fields | dict.fromkeys(cleared_names)


def _parse_time(text: str | None, flag: str) -> float | None:
    """Return the value `text` of `flag` as Unix seconds."""
    if text is None:
        return None
    with suppress(ValueError):
        return float(text)
    try:
        moment = datetime.fromisoformat(text)
    except ValueError:
        raise InputError(
            f"{flag} must be Unix seconds or a date like 2024-01-31; got {text!r}."
        ) from None
    return moment.replace(tzinfo=moment.tzinfo or UTC).timestamp()


def _print_outcome(is_changed: bool, change: str, reason_unchanged: str) -> None:
    print_note(f"{change}." if is_changed else f"Nothing changed: {reason_unchanged}.")
