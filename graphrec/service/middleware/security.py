"""Checks of Host, Origin, token and body size, and the security headers of responses."""

from functools import lru_cache

from fastapi import Response
from starlette.exceptions import HTTPException
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from graphrec.service.config import AccessPolicy
from graphrec.service.problems import build_error_response

MAX_BODY_BYTES = 4 << 20
_BODY_TOO_LARGE_MESSAGE = f"The body is larger than the limit of {MAX_BODY_BYTES:,} bytes."

# These expose no user data, and the pages must load before they can prompt for the token.
_PUBLIC_PATHS = ("/", "/docs", "/health", "/openapi.json")
_PUBLIC_PATH_PREFIXES = ("/static/", "/swagger/")
_CONTENT_SECURITY_POLICY = (
    b"default-src 'self'; img-src 'self' data:; style-src 'self' 'unsafe-inline'; "
    b"base-uri 'none'; frame-ancestors 'none'"
)
_RESPONSE_HEADERS = [
    (b"cache-control", b"no-store"),
    (b"content-security-policy", _CONTENT_SECURITY_POLICY),
    (b"cross-origin-resource-policy", b"same-origin"),
    (b"x-content-type-options", b"nosniff"),
]


class SecurityMiddleware:
    """Rejects requests that violate `policy`, and sets `scope["authorized"]`."""

    def __init__(self, app: ASGIApp, policy: AccessPolicy) -> None:
        self._app, self._policy = app, policy
        self._is_allowed_host = lru_cache(64)(policy.is_allowed_host)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                message["headers"] = [*message["headers"], *_RESPONSE_HEADERS]
            await send(message)

        # Routes match the undecoded path, so that an id may contain an encoded slash.
        scope["path"] = scope["raw_path"].decode("latin-1")
        headers = dict(scope["headers"])
        scope["authorized"] = self._policy.is_authorized(headers.get(b"authorization", b""))
        handler = self._check_request(scope, headers) or self._app
        await handler(scope, _limit_body_size(receive), send_with_headers)

    def _check_request(self, scope: Scope, headers: dict[bytes, bytes]) -> Response | None:
        """Return the error response for a rejected request, or None."""
        host, origin = headers.get(b"host", b"").decode("latin-1"), headers.get(b"origin")
        if not self._is_allowed_host(host):
            return build_error_response(
                403, f"The Host {host!r} is not allowed. To allow it, serve with --allow-host NAME."
            )
        if origin is not None and not self._policy.is_allowed_origin(
            origin.decode("latin-1"), host
        ):
            return build_error_response(
                403, "The Origin is not allowed: this API refuses cross-origin requests."
            )
        path = scope["path"]
        if not (
            scope["authorized"] or path in _PUBLIC_PATHS or path.startswith(_PUBLIC_PATH_PREFIXES)
        ):
            return build_error_response(
                401, "Send the service's GRAPHREC_TOKEN as: Authorization: Bearer TOKEN"
            )
        if int(headers.get(b"content-length", 0)) > MAX_BODY_BYTES:
            return build_error_response(413, _BODY_TOO_LARGE_MESSAGE)
        return None


def _limit_body_size(receive: Receive) -> Receive:
    """Wrap `receive` to enforce MAX_BODY_BYTES on a chunked body, which has no Content-Length."""
    received_bytes = 0

    async def receive_within_limit() -> Message:
        nonlocal received_bytes
        message = await receive()
        received_bytes += len(message.get("body", b""))
        if received_bytes > MAX_BODY_BYTES:
            raise HTTPException(413, _BODY_TOO_LARGE_MESSAGE)
        return message

    return receive_within_limit
