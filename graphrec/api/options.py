"""The option sets from which the CLI derives its flags and the service its request fields."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

from graphrec.methods.registry import NEIGHBORHOODS, PREDICTORS, RANKERS, Method
from graphrec.methods.settings import MethodSettings
from graphrec.runtime.options import OptionSpec, declare_option, list_options

# These settings combine the neighbours' ratings, and have no effect on who the neighbours are.
_AGGREGATION_OPTION_NAMES = ("rank", "unweighted", "variance_penalty", "max_variance", "diversity")


@dataclass(frozen=True)
class FilterOptions:
    """The item filters that `recommend` and `batch` take as keyword arguments."""

    category: tuple[str, ...] = declare_option((), "Only items in one of these categories.")
    exclude: tuple[str, ...] = declare_option((), "Never these items.", metavar="ITEM")
    allow: tuple[str, ...] = declare_option((), "Only these items.", metavar="ITEM")


@dataclass(frozen=True)
class FeedOptions:
    """The keyword arguments of `recommend` for paging, and for users who are not stored."""

    cursor: str | None = declare_option(
        None, "The next_cursor of the previous page.", metavar="CURSOR"
    )
    allow_unknown_user: bool = declare_option(False, "Serve an unknown user as a visitor.")


def list_method_options(methods: Iterable[Method[Any]]) -> list[OptionSpec]:
    """Return the fields of `MethodSettings` that at least one of `methods` accepts."""
    accepted_names = {name for method in methods for name in method.options}
    return [option for option in METHOD_OPTIONS if option.name in accepted_names]


METHOD_OPTIONS = list_options(MethodSettings)
RANKER_OPTIONS = list_method_options(RANKERS.values())
PREDICTOR_OPTIONS = list_method_options(PREDICTORS.values())
NEIGHBORHOOD_OPTIONS = [
    option
    for option in list_method_options(RANKERS[name] for name in NEIGHBORHOODS.values())
    if option.name not in _AGGREGATION_OPTION_NAMES
]
FEED_OPTIONS = list_options(FeedOptions)
FILTER_OPTIONS = list_options(FilterOptions)
ITEM_ID_FILTER_OPTIONS = [option for option in FILTER_OPTIONS if option.metavar == "ITEM"]
