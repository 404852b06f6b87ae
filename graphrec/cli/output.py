"""Terminal output: results on stdout, notes and confirmation prompts on stderr."""

import json
import re
import sys
from collections.abc import Callable, Iterable, Mapping, Sequence
from enum import StrEnum
from typing import Any, Protocol

import typer
lazy import pandas as pd
lazy from rich.box import SIMPLE_HEAD
lazy from rich.console import Console
lazy from rich.table import Table
lazy from rich.text import Text

from graphrec.errors import InputError
lazy from graphrec.io import format_csv

# Unescaped, control characters in an id or a title would be interpreted by the terminal.
_CONTROL_CHARACTER_PATTERN = re.compile(r"[\x00-\x09\x0b-\x1f\x7f-\x9f]")
_UNWRAPPED_WIDTH = 10_000


class OutputFormat(StrEnum):
    TABLE = "table"
    JSON = "json"
    CSV = "csv"


class Result(Protocol):
    def to_dict(self) -> Mapping[str, Any]: ...
    def to_frame(self) -> pd.DataFrame: ...


def escape_control_characters(text: str) -> str:
    return _CONTROL_CHARACTER_PATTERN.sub(lambda match: ascii(match[0])[1:-1], text)


def print_text(message: str) -> None:
    """Print `message` to stdout, with control characters escaped."""
    print(escape_control_characters(message))


def print_note(message: str) -> None:
    """Print `message` to stderr, with control characters escaped."""
    print(escape_control_characters(message), file=sys.stderr)


def require_confirmation(prompt: str, assume_yes: bool) -> None:
    """Raise InputError unless `assume_yes` is true or the user confirms `prompt`."""
    try:
        is_confirmed = assume_yes or typer.confirm(escape_control_characters(prompt), err=True)
    except typer.Abort:
        is_confirmed = False
    if not is_confirmed:
        raise InputError("Nothing was deleted. To skip the confirmation prompt, pass --yes.")


def format_counts(counts: Mapping[str, int]) -> str:
    """Describe the `users`, `items`, `ratings` and `trusts` entries of `counts`."""
    template = "{users:,} users, {items:,} items, {ratings:,} ratings and {trusts:,} trust links"
    return template.format_map(counts)


def print_result[ResultT: Result](
    result: ResultT, output_format: OutputFormat, print_as_table: Callable[[ResultT], None]
) -> None:
    """Print `result` as JSON or CSV, or pass it to `print_as_table`."""
    if output_format == OutputFormat.JSON:
        print_json(result.to_dict())
    elif output_format == OutputFormat.CSV:
        print_csv(result.to_frame())
    else:
        print_as_table(result)


def print_record(record: Mapping[str, Any], output_format: OutputFormat) -> None:
    """Print the flat mapping `record` as a JSON object, one CSV row or a two-column table."""
    if output_format == OutputFormat.JSON:
        print_json(record)
    elif output_format == OutputFormat.CSV:
        print_csv(pd.DataFrame([record]))
    else:
        print_table(None, [(name.replace("_", " "), value) for name, value in record.items()])


def print_json(data: object) -> None:
    print(json.dumps(data, indent=2, ensure_ascii=False, allow_nan=False))


def print_csv(frame: pd.DataFrame) -> None:
    sys.stdout.write(format_csv(frame))


def print_table(headers: Sequence[str] | None, rows: Iterable[Sequence[Any]]) -> None:
    """Print `rows`, right-aligning numeric columns and omitting columns that are all None."""
    columns = {
        index: column
        for index, column in enumerate(zip(*rows, strict=True))
        if any(value is not None for value in column)
    }
    if not columns:
        return
    table = Table(box=SIMPLE_HEAD, show_header=bool(headers), show_edge=False, pad_edge=False)
    for index, column in columns.items():
        is_numeric = all(isinstance(value, int | float | None) for value in column)
        table.add_column(
            Text(headers[index] if headers else ""),
            justify="right" if is_numeric else "left",
            overflow="fold",
            no_wrap=is_numeric,
        )
    for row in zip(*columns.values(), strict=True):
        table.add_row(*(Text(_format_cell(value)) for value in row))
    # Redirected output keeps each row on one line.
    console = Console(width=None if sys.stdout.isatty() else _UNWRAPPED_WIDTH)
    with console.capture() as capture:
        console.print(table)
    print("\n".join(line.rstrip() for line in capture.get().splitlines()))


def _format_cell(value: object) -> str:
    if isinstance(value, bool):
        return "yes" if value else "no"
    if isinstance(value, int):
        return f"{value:,}"
    if isinstance(value, float):
        return f"{value:.3f}"
    return "" if value is None else escape_control_characters(str(value)).replace("\n", " ")
