"""The request models.

The names of the `*Body` models are public, as OpenAPI schema names.
"""

from collections.abc import Iterable
from functools import partial
from typing import Annotated, Any
from urllib.parse import unquote

from fastapi import Path
from pydantic import AfterValidator, BaseModel, ConfigDict, Field, StrictInt, create_model

from graphrec.api import options
from graphrec.methods.registry import NEIGHBORHOODS, PREDICTORS, RANKERS
from graphrec.runtime import limits
from graphrec.runtime.options import OptionSpec

PathId = Annotated[
    str,
    Path(description="An id, percent-encoded: a slash is %2F."),
    AfterValidator(partial(unquote, errors="strict")),
]
Count = Annotated[int, Field(ge=1, le=limits.MAX_N)]
FiniteFloat = Annotated[float, Field(strict=True, allow_inf_nan=False)]
IdList = list[str | StrictInt]


class RequestModel(BaseModel):
    """Rejects unknown fields, so that a misspelt filter is an error and is not ignored."""

    model_config = ConfigDict(extra="forbid")

    def to_arguments(self) -> dict[str, Any]:
        """Return the fields that the request set, as keyword arguments of the Python API."""
        return {name: getattr(self, name) for name in self.model_fields_set}


def _build_field(option: OptionSpec, value_type: Any = None) -> tuple[Any, Any]:
    """Return an optional field for `option`, of `value_type` or else of the declared type."""
    if value_type is None:
        value_type = list[option.value_type] if option.is_repeatable else option.value_type  # type: ignore[name-defined]
    return value_type | None, Field(None, description=option.description)


def _build_fields(option_specs: Iterable[OptionSpec]) -> dict[str, Any]:
    return {option.name: _build_field(option) for option in option_specs}


def _build_choice_field(choices: Iterable[str], default: str) -> tuple[Any, Any]:
    """Return a field that documents `choices`. The Python API validates it, with a better error."""
    return str, Field(default, json_schema_extra={"enum": list(choices)})


def _build_model(name: str, example: Any = None, /, **fields: Any) -> Any:
    config = ConfigDict(json_schema_extra={"examples": [example]}) if example else None
    return create_model(name, __base__=RequestModel, __config__=config, **fields)


# The order of the fields is the order of the parameters in OpenAPI and in generated clients.
_NEIGHBORHOOD_FIELDS = _build_fields(options.NEIGHBORHOOD_OPTIONS)
_RANKER_FIELDS = (
    _NEIGHBORHOOD_FIELDS
    | {"method": _build_choice_field(RANKERS, "auto")}
    | _build_fields(options.RANKER_OPTIONS)
)
_PREDICTOR_FIELDS = {"method": _build_choice_field(PREDICTORS, "auto")} | _build_fields(
    sorted(options.PREDICTOR_OPTIONS, key=lambda option: option.name in _RANKER_FIELDS)
)
_LIST_FIELDS = _RANKER_FIELDS | {"n": (Count, 10)}
# JSON ids may be integers, and a filter on anything but item ids may be a single string.
_BODY_FILTER_FIELDS = {
    option.name: _build_field(
        option, IdList if option in options.ITEM_ID_FILTER_OPTIONS else IdList | str
    )
    for option in options.FILTER_OPTIONS
}

_TRACK_FIELD = bool, Field(True, description="Count the list's impressions in /metrics.")
_FEED_FIELDS = _build_fields(options.FEED_OPTIONS) | {"track": _TRACK_FIELD}

RecommendQuery = _build_model(
    "RecommendQuery",
    **_LIST_FIELDS,
    **_build_fields(options.FILTER_OPTIONS),
    **_FEED_FIELDS,
)
RecommendBody = _build_model(
    "RecommendBody",
    {"n": 5, "exclude": ["100"]},
    **_LIST_FIELDS,
    **_BODY_FILTER_FIELDS,
    **_FEED_FIELDS,
)
VisitorBody = _build_model(
    "VisitorBody",
    {"ratings": {"100": 5}, "trusts": ["1"], "n": 5},
    **_LIST_FIELDS,
    **_BODY_FILTER_FIELDS,
    ratings=(dict[str, FiniteFloat], Field({}, description="The visitor's rating of each item.")),
    trusts=(IdList, Field([], description="The users whom the visitor trusts.")),
    cursor=_FEED_FIELDS["cursor"],
    track=_TRACK_FIELD,
)
SimilarQuery = _build_model(
    "SimilarQuery",
    n=(Count, 10),
    user=(str | None, Field(None, description="The user who will see the list.")),
    **_build_fields(options.FILTER_OPTIONS),
    track=_TRACK_FIELD,
)
ExplainQuery = _build_model(
    "ExplainQuery",
    **_RANKER_FIELDS,
    people=(Count, Field(20, description="The number of top contributors to list.")),
)
NeighborsQuery = _build_model(
    "NeighborsQuery", **_NEIGHBORHOOD_FIELDS, by=_build_choice_field(NEIGHBORHOODS, "trust")
)
PredictQuery = _build_model("PredictQuery", **_PREDICTOR_FIELDS)


class SearchQuery(RequestModel):
    q: str = Field("", max_length=limits.MAX_ID_LENGTH, description="Text to find, in any case.")
    n: Count = 10


class SuggestionsQuery(RequestModel):
    n: Count = 10


class NetworkQuery(RequestModel):
    include: list[str] | None = Field(None, description="More users whose links to report.")
