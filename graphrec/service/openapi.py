"""The OpenAPI description of operations and their responses.

Operation ids and schema names are public, since generated clients use them. They are stated
explicitly, so that renaming a Python function or class does not change them.
"""

import operator
from functools import cache, reduce
from typing import Any, Union, get_args, get_origin, get_type_hints

from pydantic import create_model

from graphrec.api import lookups, predictions, results
from graphrec.service import browsing, network
from graphrec.service.problems import Problem
from graphrec.service.responses import SEQUENCE_HEADER, Health, WriteResponse

# A class that is not listed is published under its own name.
_SCHEMA_NAMES: dict[Any, str] = {
    browsing.GraphOverview: "Overview",
    browsing.ItemSummary: "Item",
    browsing.MethodSummary: "MethodSummary",
    browsing.TrustLink: "Link",
    browsing.UserRating: "Rating",
    browsing.UserSummary: "User",
    lookups.Item: "ItemDetails",
    network.EgoNetwork: "Network",
    network.NetworkMember: "Member",
    predictions.Prediction: "Prediction",
    Problem: "Problem",
    results.Contributor: "Backer",
    results.Explanation: "Explanation",
    results.Neighbor: "Neighbor",
    results.Neighbors: "Neighbors",
    results.Recommendations: "Recommendations",
    results.Recommended: "Recommended",
    Health: "Health",
    WriteResponse: "Written",
}
_SEQUENCE_SCHEMA = {"type": "integer", "minimum": 0}
_SEQUENCE_PARAMETER = {
    "name": SEQUENCE_HEADER,
    "in": "header",
    "required": False,
    "schema": _SEQUENCE_SCHEMA,
    "description": "The value that a write returned. The response then reflects that write.",
}


def describe_operation(operation_id: str, result_type: Any) -> dict[str, Any]:
    """Return the route decorator's arguments for an operation that responds with `result_type`."""
    problem_model = build_response_model(Problem)
    responses: dict[int | str, Any] = {
        200: {"model": build_response_model(result_type)},
        "4XX": {"model": problem_model, "description": "Refused; `detail` says why"},
        503: {"model": problem_model, "description": "Overloaded, or Neo4j is down"},
        504: {"model": problem_model, "description": "The request timed out"},
    }
    if result_type is WriteResponse:
        header = {"schema": _SEQUENCE_SCHEMA, "description": "The write's number in commit order."}
        responses[200]["headers"] = {SEQUENCE_HEADER: header}
    return {
        "operation_id": operation_id,
        "name": operation_id,
        "responses": responses,
        "openapi_extra": {"parameters": [_SEQUENCE_PARAMETER]},
    }


@cache
def build_response_model(result_type: Any) -> Any:
    """Return `result_type` with its dataclasses and named tuples replaced by pydantic models."""
    origin = get_origin(result_type)
    if origin is list:
        return list[build_response_model(get_args(result_type)[0])]  # type: ignore[misc]
    if origin is Union:
        return reduce(operator.or_, map(build_response_model, get_args(result_type)))
    if origin or not result_type.__module__.startswith("graphrec."):
        return result_type
    fields: dict[str, Any] = {
        name: (build_response_model(field_type), ...)
        for name, field_type in get_type_hints(result_type).items()
        if not name.startswith("_")
    }
    class_name, docstring = result_type.__name__, result_type.__doc__
    # Python generates a signature as the docstring of a class that has none.
    description = None if docstring.startswith(f"{class_name}(") else docstring
    return create_model(_SCHEMA_NAMES.get(result_type, class_name), __doc__=description, **fields)
