"""Responds with 503 on the daemon's socket while no server does, so that no client waits in the listen backlog."""

import asyncio
import contextlib
import socket
import time

import uvicorn
from starlette.responses import JSONResponse, Response
from starlette.types import Receive, Scope, Send

from ringd.errors import Unavailable
from ringd.middleware import wrap
from ringd.middleware.connections import Connections
from ringd.middleware.listener import configure
from ringd.middleware.scopes import LIVE, error_response, route_path
from ringd.settings import Settings

from .open_files import fit_limits

_LINGER = 10.0  # seconds for which the rest of a body is read and dropped
_REQUEST_SECONDS = 2.0  # for which an accepted connection may still send its request, after `close`


class FallbackServer:
    def __init__(self, listener: socket.socket, settings: Settings) -> None:
        self.live = True  # the supervisor still expects to recover, so the liveness probe passes
        self._listener = listener
        self._error = Unavailable("the daemon is starting", "starting")
        self._retry_after = 1
        self._app = wrap(self._respond, settings)
        config = configure(
            self,
            settings,
            headers=[("Connection", "close")],  # the next request may find a server
            http="h11",  # which, unlike httptools, can bound a request's headers
            h11_max_incomplete_event_size=settings.limits.header_bytes,
        )
        config.load()
        self._server = uvicorn.Server(config)
        self._server.server_state.default_headers = config.encoded_headers
        self._connections = Connections(fit_limits(settings.limits).connections)
        self._is_open = False

    def open(self, error: Unavailable, retry_after: int = 1) -> None:
        """Start accepting connections, unless it does already, and respond to them with this error."""
        self._error, self._retry_after = error, retry_after
        self._is_open = True
        self._connections.start(self._listener, self._server)

    def close(self) -> None:
        """Stop accepting connections. Those already accepted still get a response, if their request comes soon.

        The rest are closed, because a browser connects ahead of need and would get a stale 503 much later.
        """
        if self._is_open:
            self._is_open = False
            self._connections.stop()
            asyncio.get_running_loop().call_later(_REQUEST_SECONDS, self._connections.close_idle, time.monotonic())

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        """Respond, and then drain the request's body.

        Closing with the body unread would reset the connection, and the client would never see the response.
        """

        async def send_lingering(message: Scope) -> None:
            await send({**message, "more_body": True})

        if scope["type"] != "http":
            await self._app(scope, receive, send)
            return
        await self._app(scope, receive, send_lingering)
        with contextlib.suppress(TimeoutError):
            async with asyncio.timeout(_LINGER):
                while (await receive()).get("more_body"):
                    pass
        await send({"type": "http.response.body"})

    async def _respond(self, scope: Scope, receive: Receive, send: Send) -> None:
        response: Response = error_response(self._error, {"Retry-After": str(self._retry_after)})
        if self.live and route_path(scope) == LIVE:
            response = JSONResponse({"status": "live"})
        await response(scope, receive, send)
