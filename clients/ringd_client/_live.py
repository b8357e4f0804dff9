"""A simulation's events with its samples and slices among them, read from a WebSocket.

One that breaks is opened again, and asks for the samples from the first that it lacks.
"""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from typing import Any, Self

import httpx
from websockets.asyncio import client as asyncio_client
from websockets.exceptions import ConnectionClosed, ConnectionClosedOK, InvalidStatus, WebSocketException
from websockets.sync import client as sync_client

from ._call import Call, HttpResponse
from ._errors import Conflict, InvalidRequest, ProtocolError, TransportError, Unavailable, error_from
from ._events import AsyncEventStream, Connection, EventStream, _Stream, as_event
from .models import Ack, Error, Event, Ping, SamplesEvent, SliceEvent, State, Subscribe

_SUBSCRIBED, _CAUGHT_UP = "subscribed", "caught up"  # request ids
_WITH_ARRAY: dict[str, type[SamplesEvent | SliceEvent]] = {"samples": SamplesEvent, "slice": SliceEvent}
_NO_HEADERS = httpx.Headers()


class _Live(_Stream):
    """All of a live stream but its input and output."""

    def __init__(self, transport: Any, call: Call[Any], asked: Subscribe) -> None:
        super().__init__(transport, call)
        self._asked = asked
        self._announced: SamplesEvent | SliceEvent | None = None  # whose array is the next frame
        self._sample_rate: float | None = None  # once samples have come
        self._held: list[Event] | None = None  # a connection's first events, until the samples have caught up with them

    def _address(self) -> tuple[str, dict[str, Any]]:
        """The URL and the options of the next connection."""
        if self._transport.closed:
            raise TransportError("the client is closed")
        call, endpoint = self._next_call(), self._transport.endpoint
        params = {name: str(value) for name, value in call.params.items() if value is not None}
        url = httpx.URL(endpoint.url + call.path, params=params)
        options = {
            "subprotocols": endpoint.subprotocols,
            "open_timeout": self._transport.timeout,
            "proxy": None if endpoint.is_local else True,
            "compression": None,
            "max_size": None,
            "ping_timeout": None,  # a pong waits behind whatever the caller has not read
            "close_timeout": 0.2,  # and so does the daemon's farewell
        }
        if url.scheme == "https":
            options["ssl"] = httpx.create_ssl_context(endpoint.verify)
        return str(url).replace("http", "ws", 1), options

    def _greeting(self) -> list[str]:
        """Samples come before any later event, so the ping's answer follows all that were missed."""
        self._announced, self._held = None, []
        commands = self._asked.model_copy(update={"request_id": _SUBSCRIBED}), Ping(request_id=_CAUGHT_UP)
        return [command.model_dump_json(exclude_none=True) for command in commands]

    @contextmanager
    def _own_errors(self) -> Iterator[None]:
        """Has a WebSocket's failures treated as their like in HTTP are. An orderly end is none."""
        with self._transport.own_errors():
            try:
                yield
            except ConnectionClosedOK:
                if not self._subscribed:
                    raise Conflict("the simulation has ended, and streams no more", 409, "wrong_state") from None
                self._require_no_gap()
                self._release()
                self._ended = True
            except InvalidStatus as error:
                answer, request = error.response, httpx.Request("GET", self._transport.url + self._call.path)
                headers, body = list(answer.headers.raw_items()), bytes(answer.body)
                raise error_from(
                    httpx.Response(answer.status_code, headers=headers, content=body, request=request)
                ) from None
            except TimeoutError as error:
                raise httpx.ConnectTimeout(str(error)) from error
            except OSError as error:
                raise httpx.ConnectError(str(error)) from error
            except (WebSocketException, EOFError) as error:
                raise httpx.ReadError(str(error)) from error

    def _hear(self, frame: str | bytes) -> None:
        if isinstance(frame, bytes):
            self._attach(frame)
            return
        answer = HttpResponse(_NO_HEADERS, bytearray(frame, "utf-8"))
        event = as_event(answer)
        if kind := _WITH_ARRAY.get(event.type):
            self._announced = answer.model(kind)
        elif isinstance(event, Error) and event.code in ("too_slow", "stopping"):
            self._accept(event)
        elif isinstance(event, Error) and (event.request_id == _SUBSCRIBED or event.code == "samples_gone"):
            raise _rejection(event)
        elif isinstance(event, Ack) and event.request_id == _SUBSCRIBED:
            if (receivers := self._asked.receivers) and receivers.start is None:
                receivers.start = event.step
        elif event.request_id == _CAUGHT_UP:
            self._release()
        elif type(event) is not Event:
            (self._accept if self._held is None else self._held.append)(event)

    def _attach(self, frame: bytes) -> None:
        event, self._announced = self._announced, None
        if event is None:  # it follows an event of a later release
            return
        event._array = HttpResponse(_NO_HEADERS, bytearray(frame)).array()
        if isinstance(event, SamplesEvent):
            if not self._asked.receivers or event.offset != self._asked.receivers.offset:
                raise ProtocolError(f"the samples from number {event.offset} on are not those that were due")
            self._asked.receivers.offset += event.array.shape[1]
            self._sample_rate = event.sample_rate
        if not self._subscribed:
            self._release()
        self._accept(event)

    def _require_no_gap(self) -> None:
        """A simulation that ended while the connection was down takes no new subscription."""
        state, asked = next(iter(self._held or ()), None), self._asked.receivers
        if isinstance(state, State) and asked and state.dt:
            rate = asked.sample_rate or self._sample_rate
            step = (asked.start or 0) + asked.offset / (rate * state.dt if rate else 1)
            if round(step) < state.step:
                detail = f"the simulation ended while its stream was cut off; `receivers({round(step)})` has the rest"
                raise Conflict(detail, 409, "samples_gone")

    def _release(self) -> None:
        held, self._held = self._held, None
        for event in held or ():
            self._accept(event)


def _rejection(error: Error) -> InvalidRequest | Conflict | Unavailable:
    if error.code in ("invalid", "outside_grid"):
        return InvalidRequest(error.detail, 422, error.code)
    return (
        Unavailable(error.detail, 429, error.code)
        if error.code == "queue_full"
        else Conflict(error.detail, 409, error.code)
    )


class LiveStream(_Live, EventStream):
    """An `EventStream` that also gives a `SamplesEvent` or `SliceEvent`, each with its `array`."""

    @classmethod
    def _subscribe(cls, transport: Any, call: Call[Any], asked: Subscribe) -> Self:
        stream = cls(transport, call, asked)
        stream._fill()
        return stream

    def _read(self) -> None:
        self._require_whole()
        with self._own_errors():
            if not (connection := self._connection.peek()):
                (url, options), closing = self._address(), ExitStack()
                socket = closing.enter_context(sync_client.connect(url, **options))
                connection = self._connection.set(Connection(socket, closing.close))
                with suppress(ConnectionClosed):  # its last events are still to be read
                    for command in self._greeting():
                        socket.send(command)
            self._hear(connection.source.recv())


class AsyncLiveStream(_Live, AsyncEventStream):
    """`LiveStream` for `async for` and `async with`. Cancelling a read closes it."""

    @classmethod
    async def _subscribe(cls, transport: Any, call: Call[Any], asked: Subscribe) -> Self:
        stream = cls(transport, call, asked)
        await stream._fill()
        return stream

    async def _read(self) -> None:
        self._require_whole()
        with self._own_errors():
            if not (connection := self._connection.peek()):
                url, options = self._address()
                socket = await asyncio_client.connect(url, **options)
                connection = self._connection.set(Connection(socket, socket.close))
                with suppress(ConnectionClosed):  # its last events are still to be read
                    for command in self._greeting():
                        await socket.send(command)
            self._hear(await connection.source.recv())
