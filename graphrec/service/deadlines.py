"""The deadline of the current request, and detection of its client's disconnection."""

import asyncio
from collections.abc import Awaitable
from contextvars import ContextVar
from typing import NamedTuple

from starlette.types import Receive

from graphrec.service.errors import ClientDisconnectedError, DeadlineExceededError


class RequestContext(NamedTuple):
    """`start_time` is on the event loop's clock."""

    receive: Receive
    start_time: float
    timeout_seconds: float


current_request = ContextVar[RequestContext]("current_request")


async def await_within_deadline[Result](awaitable: Awaitable[Result]) -> Result:
    """Return the result of `awaitable`, or cancel it at the current request's deadline."""
    request = current_request.get()
    try:
        async with asyncio.timeout_at(request.start_time + request.timeout_seconds):
            return await awaitable
    except TimeoutError:
        raise DeadlineExceededError(request.timeout_seconds) from None


async def await_while_connected[Result](awaitable: Awaitable[Result]) -> Result:
    """As `await_within_deadline`, and also cancel if the client disconnects.

    This consumes whatever is left of the request's body.
    """
    result = asyncio.ensure_future(awaitable)
    disconnection = asyncio.create_task(_wait_for_disconnection(current_request.get().receive))
    try:
        await await_within_deadline(
            asyncio.wait((result, disconnection), return_when=asyncio.FIRST_COMPLETED)
        )
        if result.done():
            return result.result()
        raise disconnection.exception() or ClientDisconnectedError
    finally:
        result.cancel()
        disconnection.cancel()


async def _wait_for_disconnection(receive: Receive) -> None:
    while (await receive())["type"] != "http.disconnect":
        pass
