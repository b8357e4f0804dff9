"""Reading an ASGI scope, and refusing one."""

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
    """The path below `--root-path`."""
    path: str = scope["path"]
    return path.removeprefix(scope.get("root_path", ""))


def header(scope: Scope, name: bytes) -> bytes | None:
    """The first of that name, which is in lower case."""
    headers: list[tuple[bytes, bytes]] = scope["headers"]
    for key, value in headers:
        if key == name:
            return value
    return None


def refuse(refusal: ApiError, headers: Mapping[str, str] | None = None) -> Response:
    """The problem that `api.problems` would send. It also denies a WebSocket."""
    status = HTTPStatus(refusal.status)
    body = {
        "type": "about:blank",
        "title": status.phrase,
        "status": status,
        "code": refusal.code,
        "detail": refusal.detail,
    }
    return Response(json.dumps(body, separators=(",", ":")), status.value, headers, "application/problem+json")
