"""JSON responses that bypass FastAPI's validation and encoding of return values."""

from fastapi import Response
from pydantic_core import to_json


def build_json_response(content: object, headers: dict[str, str] | None = None) -> Response:
    return Response(to_json(content), headers=headers, media_type="application/json")
