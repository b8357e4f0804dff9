"""Gives each request an id, and reports it to the log and the metrics when it ends."""

import itertools
import logging
import re
import secrets
import time
from collections.abc import Awaitable
from typing import Protocol

from starlette.types import ASGIApp, Message, Receive, Scope, Send

from ringd.telemetry.logs import request_id

from .scopes import HEALTH, RESPONSE_STARTS, header, route_path

log = logging.getLogger("ringd.request")

_VALID_ID = re.compile(rb"[\w.:=+/@-]{1,128}")
_POLLED = *HEALTH, "/metrics"
_SWITCHED, _CLIENT_LEFT = 101, 499  # 499 is nginx's status for a client that left before the response


class Observer(Protocol):
    def began(self, scope: Scope) -> None: ...
    def ended(self, scope: Scope, status: int, seconds: float) -> None: ...


class AccessLog:
    def __init__(self, app: ASGIApp, observer: Observer | None) -> None:
        self._app = app
        self._observer = observer
        self._id_prefix, self._serials = secrets.token_hex(4).encode(), itertools.count(1)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        started, status = time.perf_counter(), _CLIENT_LEFT
        given = header(scope, b"x-request-id")
        id = given if given and _VALID_ID.fullmatch(given) else b"%s-%d" % (self._id_prefix, next(self._serials))
        request_id.set(id.decode())

        def send_marked(message: Message) -> Awaitable[None]:  # not a coroutine: a socket's every frame passes here
            nonlocal status
            if status == _CLIENT_LEFT and message["type"] in (*RESPONSE_STARTS, "websocket.accept"):
                status = message.get("status", _SWITCHED)
                message["headers"] = [*message.get("headers", ()), (b"x-request-id", id)]
            return send(message)

        if self._observer:
            self._observer.began(scope)
        try:
            await self._app(scope, receive, send_marked)
        finally:
            seconds = time.perf_counter() - started
            if self._observer:
                self._observer.ended(scope, status, seconds)
            _report(scope, status, seconds)


def _report(scope: Scope, status: int, seconds: float) -> None:
    """Log one request. The query and the headers are left out, since they could hold a token."""
    path = route_path(scope)
    level = logging.DEBUG if path in _POLLED and status in (200, 503) else logging.INFO
    if log.isEnabledFor(level):
        fields = {
            "method": scope.get("method", "WS"),
            "path": path[:256],
            "status": status,
            "ms": round(seconds * 1e3, 2),
            "client": (scope.get("client") or ("",))[0][:64],
        }
        log.log(level, "request", extra={"fields": fields})
