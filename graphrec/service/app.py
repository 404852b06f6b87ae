"""Assembly of the routers, the static pages and the middleware into one ASGI application."""

import mimetypes
from pathlib import Path

from fastapi import FastAPI, Response
from fastapi.responses import FileResponse
from fastapi.routing import APIRoute
from fastapi.staticfiles import StaticFiles
from starlette.routing import Mount, Route
from starlette.types import ASGIApp

import graphrec
from graphrec.service.backend import Backend
from graphrec.service.config import HttpConfig
from graphrec.service.metrics import RequestMetrics
from graphrec.service.middleware.admission import AdmissionMiddleware
from graphrec.service.middleware.dispatch import DispatchMiddleware
from graphrec.service.middleware.metrics import MetricsMiddleware
from graphrec.service.middleware.security import SecurityMiddleware
from graphrec.service.problems import register_error_handlers
from graphrec.service.routers import browsing, monitoring, mutations, recommendations

_STATIC_DIRECTORY = Path(__file__).with_name("static")


def create_app(backend: Backend, config: HttpConfig, metrics: RequestMetrics) -> ASGIApp:
    """Return the application that serves `backend`, and counts its requests in `metrics`."""
    app = FastAPI(
        title="graphrec",
        summary="Trust-aware recommendations with reasons.",
        version=graphrec.__version__,
        docs_url=None,
        redoc_url=None,
        # Clients normalise /users/ana/ratings/.. to /users/ana/, which must not delete ana.
        redirect_slashes=False,
    )
    register_error_handlers(app)
    routers = [
        recommendations.create_router(backend, metrics.impressions),
        mutations.create_router(backend),
        browsing.create_router(backend),
        monitoring.create_router(backend, metrics),
    ]
    for router in routers:
        app.include_router(router)
    _mount_pages(app)
    if config.access_policy.token:
        _add_security_scheme(app)
    routes = [route for router in routers for route in router.routes if isinstance(route, APIRoute)]
    metrics.register_routes(
        route.path for route in (*routes, *app.routes) if isinstance(route, Route | Mount)
    )
    handler: ASGIApp = DispatchMiddleware(app, routes)
    handler = AdmissionMiddleware(handler, backend, config.timeout_seconds)
    return MetricsMiddleware(SecurityMiddleware(handler, config.access_policy), metrics)


def _mount_pages(app: FastAPI) -> None:
    @app.get("/", include_in_schema=False)
    async def get_explorer_page() -> Response:
        return FileResponse(_STATIC_DIRECTORY / "index.html")

    @app.get("/docs", include_in_schema=False)
    async def get_docs_page() -> Response:
        return FileResponse(_STATIC_DIRECTORY / "docs.html")

    # The Windows registry may map .js to text/plain, which browsers refuse to execute.
    mimetypes.add_type("text/javascript", ".js")
    app.mount("/static", StaticFiles(directory=_STATIC_DIRECTORY))
    app.mount("/swagger", StaticFiles(packages=[("fastapi_offline", "static")]))


def _add_security_scheme(app: FastAPI) -> None:
    """Declare the bearer token in OpenAPI, so that the docs page offers a field for it."""
    schema = app.openapi()
    schema["components"]["securitySchemes"] = {"token": {"type": "http", "scheme": "bearer"}}
    schema["security"] = [{"token": []}]
