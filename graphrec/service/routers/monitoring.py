"""The routes for the health check and the Prometheus metrics."""

from fastapi import APIRouter, Request, Response
from fastapi.responses import PlainTextResponse
from prometheus_client import CONTENT_TYPE_LATEST

from graphrec.service.backend import Backend
from graphrec.service.coordinator import Coordinator
from graphrec.service.metrics import RequestMetrics, format_metrics
from graphrec.service.openapi import describe_operation
from graphrec.service.responses import Health
from graphrec.service.routers.responses import build_json_response


def create_router(backend: Backend, metrics: RequestMetrics) -> APIRouter:
    router = APIRouter(tags=["Operate"])

    @router.get("/health", **describe_operation("health", Health))
    async def get_health(request: Request) -> Response:
        """200 whenever reads are available. `neo4j` says whether writes are too."""
        health = await backend.call(Coordinator.check_health)
        if not request["authorized"]:
            health = health._replace(detail=None)
        return build_json_response(health._asdict())

    @router.get(
        "/metrics", operation_id="metrics", name="metrics", response_class=PlainTextResponse
    )
    async def get_metrics() -> Response:
        """Request counts, latencies, impressions, clicks and the graph's size, for Prometheus."""
        status = await backend.call(Coordinator.get_status)
        content = format_metrics(metrics, backend.graph, status)
        return Response(content, media_type=CONTENT_TYPE_LATEST)

    return router
