"""Recording each request's status and latency."""

import time

from starlette.types import ASGIApp, Message, Receive, Scope, Send

from graphrec.service.metrics import RequestMetrics


class MetricsMiddleware:
    def __init__(self, app: ASGIApp, metrics: RequestMetrics) -> None:
        self._app, self._metrics = app, metrics

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        start_time = time.perf_counter()

        async def send_and_record(message: Message) -> None:
            if message["type"] == "http.response.start":
                route = getattr(scope.get("route"), "path", "")
                seconds = time.perf_counter() - start_time
                self._metrics.record_request(scope["method"], route, message["status"], seconds)
            await send(message)

        await self._app(scope, receive, send_and_record)
