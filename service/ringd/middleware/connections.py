"""Accepts connections up to a limit, and makes room for a new one by closing one that is idle.

The event loop's own server accepts all that arrive, until the process has no file descriptors left. This one counts a
connection from `accept` to `close`, so the count includes TLS handshakes and WebSockets.

A connection is *anonymous* until it makes a request that needs the token and has it. Those are closed first.
"""

import asyncio
import logging
import select
import socket
import time
from contextlib import suppress
from typing import Any

import uvicorn
from starlette.types import ASGIApp, Receive, Scope, Send

from ringd.errors import Unavailable

from .auth import is_public
from .scopes import error_response

log = logging.getLogger("ringd.lifecycle")

SPARE = 8  # connections over the limit, which lets a health probe or a 503 through when none is idle
_GRACE = 0.1  # seconds for which a connection must have been idle before it is closed
_RETRY = 0.02  # seconds between two attempts to make room
_WARN_EVERY = 60  # seconds
_STATE_KEY = "ringd.socket"


class _Socket(socket.socket):
    """An accepted socket, which tells its `Connections` when the event loop is done with it."""

    owner: "Connections"
    protocol: Any  # uvicorn's
    requests = 0  # under way, without the public ones

    def close(self) -> None:
        self.owner.forget(self)
        super().close()

    def detach(self) -> int:
        """Give up the descriptor. uvloop calls this in place of `close`."""
        self.owner.forget(self)
        return super().detach()

    def is_in_use(self, *, anonymous: bool) -> bool:
        """Whether a request is arriving or a response is leaving. An anonymous client that does not read is idle."""
        poll = select.poll()
        poll.register(self, select.POLLIN | select.POLLOUT)
        events, cycle = sum(events for _, events in poll.poll(0)), self.protocol.cycle
        if not events & select.POLLOUT:
            return not anonymous
        if events & select.POLLIN or (cycle and not cycle.response_started):
            return True
        return not anonymous and self.protocol.transport.get_write_buffer_size() > 0


class Connections:
    """The connections of one uvicorn server. Only the event loop may use it."""

    def __init__(self, limit: int) -> None:
        self.limit = limit
        self._anonymous: dict[_Socket, float] = {}  # with the time since when each is idle, oldest first
        self._idle: dict[_Socket, float] = {}
        self._busy: set[_Socket] = set()
        self._closing: set[_Socket] = set()
        self._handshakes: set[asyncio.Task[None]] = set()
        self._listener: socket.socket | None = None
        self._retry: asyncio.TimerHandle | None = None
        self._paused = False
        self._next_warning = 0.0

    def start(self, listener: socket.socket, server: uvicorn.Server) -> None:
        """Accept connections for a server whose configuration is loaded, unless it does so already."""
        if not self._listener:
            self._listener, self._server, self._loop = listener, server, asyncio.get_running_loop()
            listener.setblocking(False)
            self._paused = True
            self._resume()

    def stop(self) -> None:
        """Accept no more connections. Those that are open stay so."""
        self._pause()
        self._listener = None

    def close_idle(self, accepted_before: float) -> None:
        """Close the anonymous connections from before a `time.monotonic` that are not in the middle of a request."""
        for connection, accepted in list(self._anonymous.items()):
            if accepted < accepted_before and not (connection.protocol.cycle or connection.is_in_use(anonymous=True)):
                self._close(connection)

    def track(self, app: ASGIApp) -> ASGIApp:
        """Wrap an application, inside the token check, so that no connection is closed in the middle of a request."""

        async def tracked(scope: Scope, receive: Receive, send: Send) -> None:
            connection: _Socket = scope["state"][_STATE_KEY]
            if is_public(scope):
                await app(scope, receive, send)
                return
            if connection not in self._busy and len(self._busy) >= self.limit:
                detail = f"all {self.limit} connections are in use (--max-connections); try again"
                headers = {"Retry-After": "1"} | ({"Connection": "close"} if scope["type"] == "http" else {})
                await error_response(Unavailable(detail, "too_many_connections"), headers)(scope, receive, send)
                return
            self._begin_request(connection)
            try:
                await app(scope, receive, send)
            finally:
                self._end_request(connection)

        return tracked

    def forget(self, connection: _Socket) -> None:
        """Stop counting a connection that has closed."""
        self._anonymous.pop(connection, None)
        self._idle.pop(connection, None)
        self._busy.discard(connection)
        self._closing.discard(connection)
        connection.protocol = None  # which refers to the socket in turn
        self._resume()

    @property
    def _count(self) -> int:
        return len(self._anonymous) + len(self._idle) + len(self._busy)

    def _begin_request(self, connection: _Socket) -> None:
        connection.requests += 1
        if self._anonymous.pop(connection, None) or self._idle.pop(connection, None):
            self._busy.add(connection)
        if len(self._busy) + len(self._idle) > self.limit and connection.protocol and connection.protocol.cycle:
            connection.protocol.cycle.keep_alive = False  # or clients that are never idle would keep the spare places

    def _end_request(self, connection: _Socket) -> None:
        connection.requests -= 1
        if connection in self._busy and not connection.requests:
            self._busy.remove(connection)
            self._idle[connection] = time.monotonic()

    # Accepting.

    def _pause(self) -> None:
        if self._listener and not self._paused:
            self._paused = True
            self._loop.remove_reader(self._listener.fileno())

    def _resume(self) -> None:
        if self._listener and self._paused:
            self._paused = False
            self._loop.add_reader(self._listener.fileno(), self._accept, self._listener)

    def _accept(self, listener: socket.socket) -> None:
        try:
            while self._count + len(self._closing) < self.limit + SPARE:
                self._serve(listener.accept()[0])
            self._pause()
        except (BlockingIOError, ConnectionAbortedError):
            pass
        except OSError as error:
            self._warn(f"no connection can be accepted now: {error.strerror}")
            self._pause()
        self._make_room()

    def _serve(self, accepted: socket.socket) -> None:
        config, state = self._server.config, self._server.server_state
        connection = _Socket(accepted.family, accepted.type, accepted.proto, accepted.detach())
        connection.owner = self
        protocol_class: Any = config.http_protocol_class
        connection.protocol = protocol_class(config=config, server_state=state, app_state={_STATE_KEY: connection})
        self._anonymous[connection] = time.monotonic()
        handshake = self._loop.create_task(self._connect(connection))
        self._handshakes.add(handshake)
        handshake.add_done_callback(self._handshakes.remove)

    async def _connect(self, connection: _Socket) -> None:
        with suppress(OSError):  # the client has left
            connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        with suppress(OSError):  # its TLS handshake failed, and the event loop has closed the socket
            tls = self._server.config.ssl
            await self._loop.connect_accepted_socket(lambda: connection.protocol, connection, ssl=tls)

    # Making room.

    def _make_room(self) -> None:
        while self._count > self.limit and (connection := self._longest_idle()):
            self._warn(f"there are over {self.limit} connections (--max-connections), so idle ones are being closed")
            self._close(connection)
        if self._listener and (self._paused or self._count > self.limit) and not self._retry:
            self._retry = self._loop.call_later(_RETRY, self._try_again)

    def _try_again(self) -> None:
        self._retry = None
        self._resume()
        self._make_room()

    def _longest_idle(self) -> _Socket | None:
        """Choose a connection to close. While the anonymous ones are the larger group, the others are left alone."""
        groups = [self._anonymous, self._idle] if len(self._idle) > len(self._anonymous) else [self._anonymous]
        latest = time.monotonic() - _GRACE
        for group in groups:
            for connection, since in group.items():
                if since > latest:
                    break
                if not connection.is_in_use(anonymous=group is self._anonymous):
                    return connection
        return None

    def _close(self, connection: _Socket) -> None:
        """End a connection in any phase. The event loop sees that as the client's leaving, and closes the socket."""
        self._anonymous.pop(connection, None)
        self._idle.pop(connection, None)
        self._closing.add(connection)
        with suppress(OSError):
            connection.shutdown(socket.SHUT_RDWR)

    def _warn(self, message: str) -> None:
        if time.monotonic() >= self._next_warning:
            self._next_warning = time.monotonic() + _WARN_EVERY
            log.warning(message)
