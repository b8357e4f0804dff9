"""Adds what uvicorn's HTTP protocol lacks.

That is a limit on a request's headers, a limit on an unread response, and the body of a request that offers an upgrade.
"""

import asyncio
from typing import Any

import httptools
from uvicorn.protocols.http.httptools_impl import STATUS_LINE, HttpToolsProtocol

from ringd.errors import ApiError
from ringd.limits import Limits
from ringd_kernels.errors import in_bytes

from .problems import problem

_LINGER = 1  # seconds for which a rejected client may go on sending; closing at once could lose it the response


class Connection(HttpToolsProtocol):
    _header_bytes: int | None = 0  # received for the next request so far; `None` while a body is being read
    _header_timer: asyncio.TimerHandle | None = None
    _response_timer: asyncio.TimerHandle | None = None
    _rejected = False
    _declined_upgrade = False  # the parser has just read the headers of a request that offers one

    def __init__(self, *args: Any, limits: Limits, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self._limits = limits

    def connection_made(self, transport: asyncio.Transport) -> None:  # type: ignore[override]
        super().connection_made(transport)
        self._header_timer = self.loop.call_later(self._limits.header_seconds, self._headers_overdue)

    def connection_lost(self, exc: Exception | None) -> None:
        _cancel(self._header_timer, self._response_timer)
        super().connection_lost(exc)

    def data_received(self, data: bytes) -> None:
        """Pass the data to the parser, and reject a request whose headers are over the limit."""
        while data and not (self._rejected or self.transport.is_closing()):
            if self._header_bytes is None:
                self._parse(data)
                return
            allowed = self._limits.header_bytes - self._header_bytes
            if not allowed:
                limit = in_bytes(self._limits.header_bytes)
                self._reject(431, "headers_too_large", f"the request's line and headers are over {limit}")
                return
            piece, data = data[:allowed], data[allowed:]
            self._header_bytes += len(piece)
            self._parse(piece)

    def on_message_begin(self) -> None:
        super().on_message_begin()
        if not self._header_timer:
            self._header_timer = self.loop.call_later(self._limits.header_seconds, self._headers_overdue)

    def on_headers_complete(self) -> None:
        if self.parser.should_upgrade() and not self._should_upgrade() and b"upgrade" in dict(self.headers):
            self._declined_upgrade = True
            return
        _cancel(self._header_timer)
        self._header_bytes = self._header_timer = None
        super().on_headers_complete()

    def on_message_complete(self) -> None:
        if not self._declined_upgrade:
            self._header_bytes = 0
            super().on_message_complete()

    def send_400_response(self, msg: str) -> None:
        self._reject(400, "malformed", "this is not a valid HTTP request, or its URL is over 64 KiB")

    def pause_writing(self) -> None:
        super().pause_writing()
        self._watch_response()

    def resume_writing(self) -> None:
        _cancel(self._response_timer)
        super().resume_writing()

    def _parse(self, data: bytes) -> None:
        self._unset_keepalive_if_required()
        while data:
            try:
                self.parser.feed_data(data)
                return
            except httptools.HttpParserError:
                self.logger.warning("Invalid HTTP request received.")
                self.send_400_response("")
                return
            except httptools.HttpParserUpgrade as upgrade:
                if self._should_upgrade():
                    self.handle_websocket_upgrade()
                data = self._decline_upgrade() + data[upgrade.args[0] :] if self._declined_upgrade else b""

    def _decline_upgrade(self) -> bytes:
        """Start a new parser, and return the request's line and headers without the offer, for it to read again.

        Java's HttpClient and `curl --http2` offer `Upgrade: h2c`. The parser takes the body of such a request for the
        start of the new protocol.
        """
        line = b"%s %s HTTP/%s\r\n" % (self.parser.get_method(), self.url, self.parser.get_http_version().encode())
        headers = b"".join(b"%s: %s\r\n" % header for header in self.headers if header[0] != b"upgrade")
        self._declined_upgrade = False
        self.parser = httptools.HttpRequestParser(self)
        self.parser.set_dangerous_leniencies(lenient_data_after_close=True)  # as uvicorn does
        return line + headers + b"\r\n"

    def _headers_overdue(self) -> None:
        seconds = self._limits.header_seconds
        if self.cycle and not self.cycle.response_complete:  # the server may be the one that is not reading
            self._header_timer = self.loop.call_later(seconds, self._headers_overdue)
        elif self._header_bytes:
            self._reject(408, "stalled", f"the request's headers took over {seconds} seconds")
        else:
            self.transport.close()

    def _watch_response(self, unsent_before: int | None = None) -> None:
        """Abort the connection if the client has stopped reading, since an unread response holds memory.

        An event stream is exempt, because it bounds its own backlog.
        """
        unsent = self.transport.get_write_buffer_size()
        if unsent == unsent_before and not self.cycle.chunked_encoding:
            self.transport.abort()
        else:
            self._response_timer = self.loop.call_later(self._limits.stall_seconds, self._watch_response, unsent)

    def _reject(self, status: int, code: str, detail: str) -> None:
        self._rejected = True
        if self.cycle and not self.cycle.response_complete:
            if self.cycle.response_started:
                self.transport.close()
                return
            self.cycle.disconnected = True
            self.cycle.message_event.set()
        error = ApiError(detail, code)
        error.status = status
        response = problem(error, {"Connection": "close"})
        lines = b"".join(b"%s: %s\r\n" % header for header in response.raw_headers)
        self.transport.write(STATUS_LINE[status] + lines + b"\r\n" + response.body)
        if self.transport.can_write_eof():
            self.transport.write_eof()
        _cancel(self._header_timer)
        self._header_timer = self.loop.call_later(_LINGER, self.transport.close)


def _cancel(*timers: asyncio.TimerHandle | None) -> None:
    for timer in filter(None, timers):
        timer.cancel()
