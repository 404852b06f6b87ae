"""The arguments, flags and flag groups that several commands share."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Annotated, Any

import typer

from graphrec.api import options
from graphrec.cli.option_groups import OptionGroup
from graphrec.cli.output import OutputFormat
from graphrec.cli.progress import TerminalProgress
from graphrec.io import ReadOptions
from graphrec.methods.registry import PREDICTORS, RANKERS, Method, get_method
from graphrec.runtime.options import declare_option, list_options
lazy from graphrec.io import read_ids


@dataclass(frozen=True)
class InputFiles:
    """The file arguments of `from_files` and `Database.load`."""

    ratings: Path | None = declare_option(
        None, "Ratings: user, item, rating, time.", metavar="FILE"
    )
    trust: Path | None = declare_option(
        None, "Trust links: truster, trustee, weight.", metavar="FILE"
    )
    items: Path | None = declare_option(None, "Items: id, title, categories.", metavar="FILE")
    events: Path | None = declare_option(None, "Events: user, item, kind, time.", metavar="FILE")
    dismissals: Path | None = declare_option(None, "Dismissals: user, item.", metavar="FILE")
    profiles: Path | None = declare_option(None, "Profiles: user, name, private.", metavar="FILE")


def _build_method_option(methods: Mapping[str, Method[Any]]) -> Any:
    """Return a `--method` flag that rejects a name missing from `methods` during parsing."""
    return typer.Option(
        "--method",
        "-m",
        help=f"One of: {', '.join(methods)}.",
        callback=lambda name: get_method(methods, name).name,
        autocompletion=lambda: list(methods),
    )


UserArgument = Annotated[str, typer.Argument(metavar="USER", help="A user's id.")]
ItemArgument = Annotated[str, typer.Argument(metavar="ITEM", help="An item's id.")]
FormatOption = Annotated[OutputFormat, typer.Option("--format", help="The output format.")]
YesOption = Annotated[bool, typer.Option("--yes", "-y", help="Delete without confirmation.")]
RankerOption = Annotated[str, _build_method_option(RANKERS)]
PredictorOption = Annotated[str, _build_method_option(PREDICTORS)]
ClusterOption = Annotated[
    str | None, typer.Option(metavar="ADDRESS", help="Run on this Dask scheduler's workers.")
]

FILE_FLAGS = OptionGroup("file", list_options(InputFiles))
READ_FLAGS = OptionGroup("read", list_options(ReadOptions))
SOURCE_FLAGS = (FILE_FLAGS, READ_FLAGS)
METHOD_FLAGS = OptionGroup("method", options.METHOD_OPTIONS)
RANKER_FLAGS = OptionGroup("ranker", options.RANKER_OPTIONS)
PREDICTOR_FLAGS = OptionGroup("predictor", options.PREDICTOR_OPTIONS)
NEIGHBORHOOD_FLAGS = OptionGroup("neighborhood", options.NEIGHBORHOOD_OPTIONS)
_FILTER_FILE_OPTIONS = [
    replace(
        option,
        name=f"{option.name}_file",
        value_type=Path,
        is_repeatable=False,
        description=f"Like --{option.name}, with one id per line.",
        metavar="FILE",
    )
    for option in options.ITEM_ID_FILTER_OPTIONS
]
FILTER_FLAGS = OptionGroup("filter", [*options.FILTER_OPTIONS, *_FILTER_FILE_OPTIONS])


def select_method_flags(*names: str) -> OptionGroup:
    """Return a group with only the fields of `MethodSettings` in `names`."""
    return OptionGroup("method", (spec for spec in options.METHOD_OPTIONS if spec.name in names))


def read_filters(context: typer.Context) -> dict[str, Any]:
    """Return the values of `FILTER_FLAGS`, with each file's ids merged into its filter."""
    filters = FILTER_FLAGS.get_values(context)
    for option in options.ITEM_ID_FILTER_OPTIONS:
        if path := filters.pop(f"{option.name}_file", None):
            item_ids = read_ids(path, TerminalProgress())
            filters[option.name] = [*filters.get(option.name, ()), *item_ids]
    return filters
