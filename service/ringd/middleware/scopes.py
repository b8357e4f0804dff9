"""Helpers that read an ASGI scope, and that reject a request without FastAPI."""

import json
from collections.abc import Mapping
from http import HTTPStatus

from starlette.responses import Response
from starlette.types import Scope

from ringd.errors import ApiError

LIVE = "/health/live"
HEALTH = LIVE, "/health/ready"
RESPONSE_STARTS = "http.response.start", "websocket.http.response.start"


def route_path(scope: Scope) -> str:
    """Return the request's path below `--root-path`."""
    path: str = scope["path"]
    return path.removeprefix(scope.get("root_path", ""))


def header(scope: Scope, name: bytes) -> bytes | None:
    """Return the first header of that name. Give the name in lower case."""
    headers: list[tuple[bytes, bytes]] = scope["headers"]
    for key, value in headers:
        if key == name:
            return value
    return None


def error_response(error: ApiError, headers: Mapping[str, str] | None = None) -> Response:
    """Return the response that `api.problems` would send for an error. It can also deny a WebSocket."""
    status = HTTPStatus(error.status)
    body = {
        "type": "about:blank",
        "title": status.phrase,
        "status": status,
        "code": error.code,
        "detail": error.detail,
    }
    return Response(json.dumps(body, separators=(",", ":")), status.value, headers, "application/problem+json")
