"""Running one worker's application under uvicorn."""

import asyncio
import gc
import math
from contextlib import AbstractContextManager, nullcontext
from typing import Any, cast

import uvicorn
from uvicorn.protocols.http.httptools_impl import HttpToolsProtocol

from graphrec.service.app import create_app
from graphrec.service.backend import Backend
from graphrec.service.config import HttpConfig
from graphrec.service.metrics import RequestMetrics
from graphrec.service.transport import CoalescingTransport


class _HttpProtocol(HttpToolsProtocol):
    """Sends a response's headers and body together."""

    def connection_made(self, transport: asyncio.Transport) -> None:  # type: ignore[override]
        super().connection_made(cast(Any, CoalescingTransport(transport)))


class HttpServer(uvicorn.Server):
    """Serves `backend` until `should_exit` is set, then finishes the requests in progress."""

    def __init__(self, backend: Backend, config: HttpConfig, metrics: RequestMetrics) -> None:
        super().__init__(
            uvicorn.Config(
                create_app(backend, config, metrics),
                http=_HttpProtocol,
                lifespan="off",
                ws="none",
                log_config=None,
                access_log=False,
                server_header=False,
                proxy_headers=False,
                timeout_graceful_shutdown=math.ceil(config.timeout_seconds),
            )
        )
        backend.recommender.warm_up()
        # A full collection would traverse all of numba's objects, and stall every request.
        gc.freeze()

    def capture_signals(self) -> AbstractContextManager[None]:  # type: ignore[override]
        """Leave signals to the caller. uvicorn would raise them again after shutting down."""
        return nullcontext()
