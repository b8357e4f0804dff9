"""A simulation's events, read from a stream of server-sent events that is opened again if it breaks."""

import asyncio
import time
from collections import deque
from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import Any, NamedTuple, Self

from pydantic import ValidationError

from ._call import Call, HttpResponse
from ._errors import NotFound, ProtocolError, RingdError, TransportError, describe_first_error
from ._processes import ProcessLocal
from ._retries import Attempts
from ._transport import AsyncTransport, SyncTransport
from .models import Ack, Cancelled, Change, Completed, Error, Event, Progress, State, Terminated

_BY_TYPE: dict[str, type[Event]] = {
    kind.model_fields["type"].default: kind
    for kind in (Ack, Cancelled, Change, Completed, Error, Progress, State, Terminated)
}


def as_event(answer: HttpResponse) -> Event:
    return answer.model(_BY_TYPE.get(answer.model(Event).type, Event))


class Connection(NamedTuple):
    """A stream's open connection."""

    source: Any  # an iterator of bytes, or a WebSocket
    close: Callable[[], Any]


class _Decoder:
    """Takes one connection's bytes, cut anywhere, and gives the events of the types that it knows."""

    def __init__(self) -> None:
        self._partial_line = b""
        self._data: list[bytes] = []

    def feed(self, piece: bytes) -> Iterator[Event]:
        *lines, self._partial_line = (self._partial_line + piece).split(b"\n")
        for line in lines:
            if line.startswith(b"data:"):
                self._data.append(line.removeprefix(b"data:"))
            elif not line.strip() and self._data:
                data, self._data = b"\n".join(self._data), []
                try:
                    if kind := _BY_TYPE.get(Event.model_validate_json(data).type):
                        yield kind.model_validate_json(data)
                except ValidationError as error:
                    raise ProtocolError(f"an event is not valid: {describe_first_error(error)}") from None


class _Stream:
    """All of a stream but its input and output: the events that have come, and where to go on after a break."""

    def __init__(self, transport: Any, call: Call[Any]) -> None:
        self._transport, self._call = transport, call
        self._connection = ProcessLocal[Connection]()  # so a forked child connects again, as after a break
        self._decoder = _Decoder()
        self._events: deque[Event] = deque()
        self._patience: Attempts | None = None  # from a failure to the next event
        self._subscribed = self._ended = False
        self._last_run: int | None = None
        self._last_word: Error | None = None  # with which the daemon cut this connection short

    def _next_call(self) -> Call[Any]:
        self._decoder, self._last_word = _Decoder(), None
        return replace(self._call, params={**self._call.params, "after": self._last_run})

    def _feed(self, piece: bytes | None) -> None:
        """`None` is the connection's orderly end."""
        self._ended |= piece is None
        for event in self._decoder.feed(piece or b""):
            if not self._last_word:
                self._accept(event)

    def _accept(self, event: Event) -> None:
        if isinstance(event, Error) and event.code in ("too_slow", "stopping"):
            self._last_word = event
            return
        if isinstance(event, Completed | Cancelled):
            self._last_run = event.command_id
        elif isinstance(event, State) and not self._subscribed:
            self._last_run = event.last_run
        self._subscribed, self._patience = True, None
        self._events.append(event)

    def _require_whole(self) -> None:
        if self._last_word:
            raise TransportError(f"the stream of events was cut short: {self._last_word.detail}")

    def _pause_after(self, error: RingdError) -> float:
        """The seconds until it connects again, unless it has ended after all. Raises if it gives up."""
        if self._ended or (self._subscribed and isinstance(error, NotFound)):  # closed, or deleted meanwhile
            self._ended = True
            return 0
        self._patience = self._patience or Attempts(self._transport.retries, self._call)
        stopping, self._last_word = self._last_word and self._last_word.code == "stopping", None
        return self._patience.pause(error) if stopping else self._patience.pause_after(error)


class EventStream(_Stream):
    """An iterator of events, which ends when the simulation does. To leave earlier, use `with` or `close`."""

    _transport: SyncTransport

    @classmethod
    def _open(cls, transport: SyncTransport, call: Call[Any]) -> Self:
        stream = cls(transport, call)
        stream._fill()  # only the first event proves that the daemon has subscribed us
        return stream

    def _fill(self) -> None:
        try:
            while not (self._events or self._ended):
                try:
                    self._read()
                except RingdError as error:
                    self._disconnect()
                    time.sleep(self._pause_after(error))
        except BaseException:
            self.close()
            raise

    def _read(self) -> None:
        self._require_whole()
        connection = self._connection.get(self._connect)
        with self._transport.own_errors():
            self._feed(next(connection.source, None))

    def _connect(self) -> Connection:
        response = self._transport.open(self._next_call())
        return Connection(response.iter_bytes(), response.close)

    def _disconnect(self) -> None:
        if connection := self._connection.pop():
            connection.close()

    def close(self) -> None:
        """Stop reading. The simulation goes on."""
        self._ended = True
        self._events.clear()
        self._disconnect()

    def __iter__(self) -> Self:
        return self

    def __next__(self) -> Event:
        self._fill()
        if not self._events:
            raise StopIteration
        return self._events.popleft()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


class AsyncEventStream(_Stream):
    """`EventStream` for `async for` and `async with`. Cancelling a read closes it."""

    _transport: AsyncTransport

    @classmethod
    async def _open(cls, transport: AsyncTransport, call: Call[Any]) -> Self:
        stream = cls(transport, call)
        await stream._fill()
        return stream

    async def _fill(self) -> None:
        try:
            while not (self._events or self._ended):
                try:
                    await self._read()
                except RingdError as error:
                    await self._disconnect()
                    await asyncio.sleep(self._pause_after(error))
        except BaseException:
            await self.aclose()
            raise

    async def _read(self) -> None:
        self._require_whole()
        connection = self._connection.peek() or self._connection.set(await self._connect())
        with self._transport.own_errors():
            self._feed(await anext(connection.source, None))

    async def _connect(self) -> Connection:
        response = await self._transport.open(self._next_call())
        return Connection(response.aiter_bytes(), response.aclose)

    async def _disconnect(self) -> None:
        if connection := self._connection.pop():
            await connection.close()

    async def aclose(self) -> None:
        """Stop reading. The simulation goes on."""
        self._ended = True
        self._events.clear()
        await self._disconnect()

    def __aiter__(self) -> Self:
        return self

    async def __anext__(self) -> Event:
        await self._fill()
        if not self._events:
            raise StopAsyncIteration
        return self._events.popleft()

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.aclose()
