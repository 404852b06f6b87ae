"""JSON error responses: `error` is a stable code, and `detail` describes the cause."""

import json
from collections.abc import Mapping
from http import HTTPStatus
from typing import Any, NamedTuple

from fastapi import FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from starlette.exceptions import HTTPException

from graphrec.errors import (
    DatabaseError,
    GraphrecError,
    InputError,
    NotFoundError,
    UnavailableError,
)
from graphrec.service.errors import (
    ClientDisconnectedError,
    DeadlineExceededError,
    OverloadedError,
    ReadOnlyError,
)

# nginx's status for a request that its client abandoned. Only the metrics show it.
CLIENT_CLOSED_REQUEST = 499
_MAX_VALIDATION_ERRORS = 5
_MAX_DETAIL_LENGTH = 2_000


class Problem(NamedTuple):
    error: str
    detail: str


_ERROR_CODES = {
    400: "bad_request",
    401: "unauthorized",
    403: "forbidden",
    404: "not_found",
    405: "method_not_allowed",
    413: "too_large",
    422: "invalid_input",
    500: "internal_error",
    502: "database_error",
    503: "database_unavailable",
    504: "timeout",
}
# The first matching class applies, so subclasses precede their bases.
_EXCEPTION_STATUSES = (
    (ReadOnlyError, 403),
    (ClientDisconnectedError, CLIENT_CLOSED_REQUEST),
    (DeadlineExceededError, 504),
    (NotFoundError, 404),
    (InputError, 422),
    (UnavailableError, 503),
    (DatabaseError, 502),
    (GraphrecError, 400),
)
_STATUS_HEADERS = {401: {"WWW-Authenticate": "Bearer"}, 503: {"Retry-After": "1"}}
_ROUTING_HINTS = {
    404: "There is no such route; /docs lists them. In a path, write an id's slash as %2F.",
    405: "This route does not take that HTTP method; /docs lists the methods that it takes.",
}


def build_error_response(
    status: int, detail: str, headers: Mapping[str, str] | None = None, code: str | None = None
) -> Response:
    """Return a `Problem` response. `headers` and `code` default to those of `status`."""
    code = code or _ERROR_CODES.get(status, "error")
    # json.dumps escapes to ASCII, which matters if `detail` quotes a lone surrogate.
    body = json.dumps(Problem(code, detail[:_MAX_DETAIL_LENGTH])._asdict())
    return Response(body, status, headers or _STATUS_HEADERS.get(status), "application/json")


def register_error_handlers(app: FastAPI) -> None:
    for error_type in (GraphrecError, RequestValidationError, HTTPException, Exception):
        app.add_exception_handler(error_type, _handle_error)


async def _handle_error(request: Request, error: Exception) -> Response:
    return convert_to_response(error)


def convert_to_response(error: Exception) -> Response:
    """Return the response that reports `error`. An unexpected one gets status 500."""
    if isinstance(error, OverloadedError):
        return build_error_response(503, str(error), code="overloaded")
    if isinstance(error, RequestValidationError):
        return build_error_response(
            422, " ".join(map(_describe_validation_error, error.errors()[:_MAX_VALIDATION_ERRORS]))
        )
    if isinstance(error, HTTPException):
        status = error.status_code
        has_default_detail = error.detail == HTTPStatus(status).phrase
        hint = _ROUTING_HINTS.get(status) if has_default_detail else None
        return build_error_response(status, hint or error.detail, error.headers)
    for error_type, status in _EXCEPTION_STATUSES:
        if isinstance(error, error_type):
            return build_error_response(status, str(error))
    return build_error_response(
        500, "Internal error in graphrec. The service's log has the traceback."
    )


def _describe_validation_error(error: Mapping[str, Any]) -> str:
    location, *field_path = error["loc"]
    subject = (
        f"{'.'.join(map(str, field_path))} in the {location}" if field_path else f"The {location}"
    )
    is_unknown_field = error["type"] == "extra_forbidden"
    return f"{subject}: {'This route has no such field' if is_unknown_field else error['msg']}."
