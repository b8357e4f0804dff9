"""Answers on the daemon's socket while no server does, so that no client waits in its backlog."""

import asyncio
import contextlib
import socket
from typing import Any

import uvicorn
from starlette.responses import JSONResponse, Response
from starlette.types import Receive, Scope, Send

from ringd.errors import Unavailable
from ringd.middleware import wrap
from ringd.middleware.listener import configure
from ringd.middleware.scopes import LIVE, refuse, route_path
from ringd.settings import Settings

_LINGER = 10.0  # seconds for which the rest of a body is read and dropped
_TO_ASK = 2.0  # seconds


class StandIn:
    def __init__(self, listener: socket.socket, settings: Settings) -> None:
        self.live = True  # the supervisor still expects to mend things, so the daemon should be left alone
        self._listener = listener
        self._refusal = Unavailable("the daemon is starting", "starting")
        self._retry_after = 1
        self._app = wrap(self._answer, settings)
        config = configure(
            self,
            settings,
            headers=[("Connection", "close")],  # the next request may find a server
            http="h11",  # which, unlike httptools, can bound a request's headers
            h11_max_incomplete_event_size=settings.limits.header_bytes,
        )
        config.load()
        self._server = uvicorn.Server(config)
        self._server.lifespan = config.lifespan_class(config)
        self._server.server_state.default_headers = config.encoded_headers
        self._server.servers = []

    async def open(self, refusal: Unavailable, retry_after: int = 1) -> None:
        """Accept connections, if it does not already, and give them this answer."""
        self._refusal, self._retry_after = refusal, retry_after
        if not self._server.servers:
            await self._server.startup([self._listener.dup()])

    def close(self) -> None:
        """Accept no more. Those already accepted still get their answer, if they ask soon."""
        if self._server.servers:
            self._server.servers.pop().close()
            asyncio.get_running_loop().call_later(_TO_ASK, self._hang_up, set(self._server.server_state.connections))

    def _hang_up(self, connections: set[Any]) -> None:
        """A browser connects ahead of need, and would be told long afterwards that there is no server."""
        for connection in connections & self._server.server_state.connections:
            connection.shutdown()

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        """Closing on an unread body would reset the connection, and the sender would never see its answer."""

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

    async def _answer(self, scope: Scope, receive: Receive, send: Send) -> None:
        response: Response = refuse(self._refusal, {"Retry-After": str(self._retry_after)})
        if self.live and route_path(scope) == LIVE:
            response = JSONResponse({"status": "live"})
        await response(scope, receive, send)
