"""A simulation's events, read from a stream of server-sent events."""

from collections import deque
from typing import Any, Self

import httpx
from pydantic import ValidationError

from ._call import Answer, Call
from ._errors import ProtocolError, TransportError, first_fault
from ._transport import AsyncTransport, SyncTransport
from .models import Ack, Cancelled, Completed, Error, Event, Progress, State, Terminated

_BY_TYPE: dict[str, type[Event]] = {
    kind.model_fields["type"].default: kind for kind in (Ack, Cancelled, Completed, Error, Progress, State, Terminated)
}


def as_event(answer: Answer) -> Event:
    return answer.model(_BY_TYPE.get(answer.model(Event).type, Event))


class _Decoder:
    """Takes a stream's bytes, cut anywhere, and queues the events of the types that it knows."""

    def __init__(self) -> None:
        self.events: deque[Event] = deque()
        self._partial_line = b""
        self._data: list[bytes] = []

    def feed(self, piece: bytes) -> None:
        *lines, self._partial_line = (self._partial_line + piece).split(b"\n")
        for line in lines:
            if line.startswith(b"data:"):
                self._data.append(line.removeprefix(b"data:"))
            elif not line.strip() and self._data:
                self._queue(b"\n".join(self._data))
                self._data.clear()

    def take(self) -> Event:
        event = self.events.popleft()
        if isinstance(event, Error) and event.code in ("too_slow", "stopping"):
            raise TransportError(f"the stream of events was cut short: {event.detail}")
        return event

    def _queue(self, data: bytes) -> None:
        try:
            if kind := _BY_TYPE.get(Event.model_validate_json(data).type):
                self.events.append(kind.model_validate_json(data))
        except ValidationError as error:
            raise ProtocolError(f"an event is not valid: {first_fault(error)}") from None


class EventStream:
    """An iterator of events, which ends when the simulation does. To leave earlier, use `with` or `close`."""

    def __init__(self, transport: SyncTransport, response: httpx.Response) -> None:
        self._transport = transport
        self._response = response
        self._pieces = response.iter_bytes()
        self._decoder = _Decoder()

    @classmethod
    def _open(cls, transport: SyncTransport, call: Call[Any]) -> Self:
        stream = cls(transport, transport.open(call))
        stream._fill()  # only the first event proves that the daemon has subscribed us
        return stream

    def _fill(self) -> None:
        try:
            with self._transport.own_errors():
                while not self._decoder.events and not self._response.is_closed:
                    self._decoder.feed(next(self._pieces, b""))
        except BaseException:
            self.close()
            raise

    def close(self) -> None:
        self._decoder.events.clear()
        self._response.close()

    def __iter__(self) -> Self:
        return self

    def __next__(self) -> Event:
        self._fill()
        if not self._decoder.events:
            raise StopIteration
        return self._decoder.take()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


class AsyncEventStream:
    """`EventStream` for `async for` and `async with`. Cancelling a read closes it."""

    def __init__(self, transport: AsyncTransport, response: httpx.Response) -> None:
        self._transport = transport
        self._response = response
        self._pieces = response.aiter_bytes()
        self._decoder = _Decoder()

    @classmethod
    async def _open(cls, transport: AsyncTransport, call: Call[Any]) -> Self:
        stream = cls(transport, await transport.open(call))
        await stream._fill()
        return stream

    async def _fill(self) -> None:
        try:
            with self._transport.own_errors():
                while not self._decoder.events and not self._response.is_closed:
                    self._decoder.feed(await anext(self._pieces, b""))
        except BaseException:
            await self.aclose()
            raise

    async def aclose(self) -> None:
        self._decoder.events.clear()
        await self._response.aclose()

    def __aiter__(self) -> Self:
        return self

    async def __anext__(self) -> Event:
        await self._fill()
        if not self._decoder.events:
            raise StopAsyncIteration
        return self._decoder.take()

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.aclose()
