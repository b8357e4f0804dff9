"""Implements `--root-path`, which serves the daemon below a path that a proxy may or may not strip."""

from collections.abc import Awaitable

from starlette.responses import RedirectResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send


class RootPath:
    """Adds the prefix to each request path and `Location` header that lacks it. ASGI expects it in the path."""

    def __init__(self, app: ASGIApp, prefix: str) -> None:
        self._app = app
        self._prefix, self._raw = prefix, prefix.encode()

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        def send_located(message: Message) -> Awaitable[None]:
            if message["type"] == "http.response.start":
                headers = message.get("headers", ())
                message["headers"] = [(k, self._located(v) if k == b"location" else v) for k, v in headers]
            return send(message)

        if scope["path"] == self._prefix:  # the page's links are relative
            await RedirectResponse(f"{self._prefix}/")(scope, receive, send)
            return
        if not scope["path"].startswith(f"{self._prefix}/"):
            scope["path"], scope["raw_path"] = self._prefix + scope["path"], self._raw + scope["raw_path"]
        scope["root_path"] = self._prefix
        await self._app(scope, receive, send_located if scope["type"] == "http" else send)

    def _located(self, location: bytes) -> bytes:
        bare = location.startswith(b"/") and not location.startswith(self._raw + b"/")
        return self._raw + location if bare else location
