"""uvicorn's HTTP connection, with the limits that it lacks: on a request's headers, and on an answer left unread."""

import asyncio
from typing import Any

from uvicorn.protocols.http.httptools_impl import STATUS_LINE, HttpToolsProtocol

from ringd.errors import ApiError
from ringd.limits import Limits
from ringd_kernels.errors import in_bytes

from .problems import problem

_LINGER = 1  # seconds for which a refused client may go on sending; closing at once could cost it the answer


class Connection(HttpToolsProtocol):
    _header_bytes: int | None = 0  # of the next request so far; `None` from the end of its headers to its own
    _header_timer: asyncio.TimerHandle | None = None
    _answer_timer: asyncio.TimerHandle | None = None
    _refused = False

    def __init__(self, *args: Any, limits: Limits, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self._limits = limits

    def connection_made(self, transport: asyncio.Transport) -> None:  # type: ignore[override]
        super().connection_made(transport)
        self._header_timer = self.loop.call_later(self._limits.header_seconds, self._headers_overdue)

    def connection_lost(self, exc: Exception | None) -> None:
        _cancel(self._header_timer, self._answer_timer)
        super().connection_lost(exc)

    def data_received(self, data: bytes) -> None:
        """Headers reach the parser only up to their limit."""
        while data and not (self._refused or self.transport.is_closing()):
            if self._header_bytes is None:
                super().data_received(data)
                return
            room = self._limits.header_bytes - self._header_bytes
            if not room:
                limit = in_bytes(self._limits.header_bytes)
                self._refuse(431, "headers_too_large", f"the request's line and headers are over {limit}")
                return
            piece, data = data[:room], data[room:]
            self._header_bytes += len(piece)
            super().data_received(piece)

    def on_message_begin(self) -> None:
        super().on_message_begin()
        if not self._header_timer:
            self._header_timer = self.loop.call_later(self._limits.header_seconds, self._headers_overdue)

    def on_headers_complete(self) -> None:
        _cancel(self._header_timer)
        self._header_bytes = self._header_timer = None
        super().on_headers_complete()

    def on_message_complete(self) -> None:
        self._header_bytes = 0
        super().on_message_complete()

    def send_400_response(self, msg: str) -> None:
        self._refuse(400, "malformed", "this is not a valid HTTP request, or its URL is over 64 KiB")

    def pause_writing(self) -> None:
        super().pause_writing()
        self._watch_answer()

    def resume_writing(self) -> None:
        _cancel(self._answer_timer)
        super().resume_writing()

    def _headers_overdue(self) -> None:
        seconds = self._limits.header_seconds
        if self.cycle and not self.cycle.response_complete:  # it may be we who are not reading
            self._header_timer = self.loop.call_later(seconds, self._headers_overdue)
        elif self._header_bytes:
            self._refuse(408, "stalled", f"the request's headers took over {seconds} seconds")
        else:
            self.transport.close()

    def _watch_answer(self, unsent_before: int | None = None) -> None:
        """An answer holds its memory until it is read. A stream of events, which has no length, bounds its own."""
        unsent = self.transport.get_write_buffer_size()
        if unsent == unsent_before and not self.cycle.chunked_encoding:
            self.transport.abort()
        else:
            self._answer_timer = self.loop.call_later(self._limits.stall_seconds, self._watch_answer, unsent)

    def _refuse(self, status: int, code: str, detail: str) -> None:
        self._refused = True
        if self.cycle and not self.cycle.response_complete:
            if self.cycle.response_started:
                self.transport.close()
                return
            self.cycle.disconnected = True
            self.cycle.message_event.set()
        refusal = ApiError(detail, code)
        refusal.status = status
        answer = problem(refusal, {"Connection": "close"})
        lines = b"".join(b"%s: %s\r\n" % header for header in answer.raw_headers)
        self.transport.write(STATUS_LINE[status] + lines + b"\r\n" + answer.body)
        if self.transport.can_write_eof():
            self.transport.write_eof()
        _cancel(self._header_timer)
        self._header_timer = self.loop.call_later(_LINGER, self.transport.close)


def _cancel(*timers: asyncio.TimerHandle | None) -> None:
    for timer in filter(None, timers):
        timer.cancel()
