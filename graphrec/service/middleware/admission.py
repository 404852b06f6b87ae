"""What precedes every request's handler: the deadline, and catching up on writes."""

import asyncio

from starlette.types import ASGIApp, Receive, Scope, Send

from graphrec.errors import GraphrecError, InputError
from graphrec.service.backend import Backend
from graphrec.service.coordinator import Coordinator
from graphrec.service.deadlines import RequestContext, await_within_deadline, current_request
from graphrec.service.problems import convert_to_response
from graphrec.service.responses import SEQUENCE_HEADER

_SEQUENCE_HEADER_NAME = SEQUENCE_HEADER.lower().encode()
_MAX_SEQUENCE_DIGITS = 19


class AdmissionMiddleware:
    """Gives each request a deadline `timeout_seconds` ahead, and every earlier write."""

    def __init__(self, app: ASGIApp, backend: Backend, timeout_seconds: float) -> None:
        self._app, self._backend, self._timeout_seconds = app, backend, timeout_seconds

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        handler, loop = self._app, asyncio.get_running_loop()
        current_request.set(RequestContext(receive, loop.time(), self._timeout_seconds))
        try:
            await self._backend.catch_up()
            sequence = _parse_sequence(scope)
            if sequence > self._backend.graph.sequence:
                await await_within_deadline(
                    self._backend.call(Coordinator.wait_for_sequence, sequence)
                )
        except GraphrecError as error:
            handler = convert_to_response(error)
        await handler(scope, receive, send)


def _parse_sequence(scope: Scope) -> int:
    """Return the sequence that the request demands, or 0. Without the token, it demands none."""
    for name, value in scope["headers"]:
        if name == _SEQUENCE_HEADER_NAME and scope["authorized"]:
            if not value.isdigit() or len(value) > _MAX_SEQUENCE_DIGITS:
                raise InputError(
                    f"{SEQUENCE_HEADER} must be the whole number that a write returned; "
                    f"got {value.decode('latin-1')!r}."
                )
            return int(value)
    return 0
