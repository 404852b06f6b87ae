"""Calling endpoints directly, since FastAPI's request handling takes as long as a short query.

The routes remain ordinary FastAPI routes, which define the OpenAPI document.
"""

import json
from collections import defaultdict
from collections.abc import Iterable
from typing import Any, get_args, get_origin, get_type_hints
from urllib.parse import parse_qsl

from fastapi import Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.routing import APIRoute
from pydantic import ValidationError, create_model
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect
from starlette.types import ASGIApp, Receive, Scope, Send

from graphrec.service.deadlines import await_within_deadline
from graphrec.service.errors import ClientDisconnectedError
from graphrec.service.problems import convert_to_response
from graphrec.service.schemas import PathId

_MODEL_PARAMETERS = ("query", "body")


class DispatchMiddleware:
    """Handles those `routes` whose endpoints take only path ids, `query` and `body`.

    Every other request goes to `app`.
    """

    def __init__(self, app: ASGIApp, routes: Iterable[APIRoute]) -> None:
        self._app = app
        self._handlers_by_method: dict[str, list[_RouteHandler]] = defaultdict(list)
        for route in routes:
            supported_names = {*route.param_convertors, *_MODEL_PARAMETERS, "return"}
            if get_type_hints(route.endpoint).keys() <= supported_names:
                for method in route.methods or ():
                    self._handlers_by_method[method].append(_RouteHandler(route))

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        for handler in self._handlers_by_method.get(scope["method"], ()):
            if match := handler.route.path_regex.match(scope["path"]):
                break
        else:
            await self._app(scope, receive, send)
            return
        scope["route"] = handler.route
        try:
            response = await handler.handle_request(scope, receive, match.groupdict())
        except Exception as error:
            response = convert_to_response(error)
            if response.status_code == 500:
                await response(scope, receive, send)
                raise  # For uvicorn to log.
        await response(scope, receive, send)


class _RouteHandler:
    """Validates all the arguments of one route's endpoint in a single call to pydantic."""

    def __init__(self, route: APIRoute) -> None:
        self.route, hints = route, get_type_hints(route.endpoint)
        fields: dict[str, Any] = {
            name: (hints[name], None if type(None) in get_args(hints[name]) else ...)
            for name in _MODEL_PARAMETERS
            if name in hints
        }
        self._parameter_names = tuple(fields)
        self._arguments_model: Any = create_model(
            "Arguments", path=(dict[str, PathId], ...), **fields
        )
        query_fields = hints["query"].model_fields if "query" in hints else {}
        self._repeatable_names = {
            name
            for name, field in query_fields.items()
            if any(get_origin(member_type) is list for member_type in get_args(field.annotation))
        }

    async def handle_request(
        self, scope: Scope, receive: Receive, path_parameters: dict[str, str]
    ) -> Response:
        inputs: dict[str, Any] = {"path": path_parameters}
        if "query" in self._parameter_names:
            inputs["query"] = self._parse_query(scope["query_string"])
        if "body" in self._parameter_names and (body := await _read_body(scope, receive)):
            inputs["body"] = _parse_json(body)
        try:
            arguments = vars(self._arguments_model.model_validate(inputs))
        except ValidationError as error:
            raise RequestValidationError(error.errors()) from None
        response: Response = await self.route.endpoint(**arguments.pop("path"), **arguments)
        return response

    def _parse_query(self, query_string: bytes) -> dict[str, Any]:
        query: dict[str, Any] = {}
        for name, value in parse_qsl(query_string.decode("latin-1"), keep_blank_values=True):
            if name in self._repeatable_names:
                query.setdefault(name, []).append(value)
            else:
                query[name] = value
        return query


async def _read_body(scope: Scope, receive: Receive) -> bytes:
    try:
        return await await_within_deadline(Request(scope, receive).body())
    except ClientDisconnect:
        raise ClientDisconnectedError from None


def _parse_json(body: bytes) -> object:
    # Content-Type is ignored, since `curl -d` labels JSON as a form. The Origin check rejects
    # cross-site forms.
    try:
        return json.loads(body)
    except json.JSONDecodeError as error:
        raise HTTPException(422, f"The body is not valid JSON: {error.msg}.") from None
    except (ValueError, RecursionError) as error:
        raise HTTPException(400, f"The body cannot be parsed: {error}") from None
