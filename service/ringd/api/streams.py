"""A simulation's events as server-sent events, and on a WebSocket that also takes its commands."""

import asyncio
import contextlib
from collections.abc import AsyncIterator
from functools import partial
from typing import Annotated, Any

from fastapi import Depends, Query, WebSocket, WebSocketDisconnect, status
from fastapi.responses import StreamingResponse
from pydantic import TypeAdapter, ValidationError

from ringd_client import models
from ringd_client.models.commands import RequestId

from .. import limits
from ..errors import EXPECTED, Malformed, Refusal, as_refusal
from ..events import Subscription
from ..simulation import Answer, Simulation
from .documents import parse_document
from .problems import invalid_body
from .routing import TheSimulation, new_router

router = new_router("/v1/simulations", "events")

KEEP_AWAKE = 15  # seconds of silence after which a proxy is sent something
_PEER_GONE = WebSocketDisconnect, RuntimeError  # one or the other, depending on who noticed first
_COMMAND: TypeAdapter[models.Command] = TypeAdapter(models.Command)
_REQUEST_ID: TypeAdapter[RequestId] = TypeAdapter(RequestId)


class _EventStream(StreamingResponse):
    media_type = "text/event-stream"


async def _subscription(
    simulation: TheSimulation,
    after: Annotated[
        int | None, Query(ge=0, description="A run's `command_id`: the endings of later runs follow the first `state`.")
    ] = None,
) -> AsyncIterator[Subscription]:
    with simulation.subscribe(after) as subscription:
        yield subscription


TheSubscription = Annotated[Subscription, Depends(_subscription)]  # refused, if at all, before the answer begins


@router.get("/{id}/events", response_class=_EventStream)
async def stream_events(subscription: TheSubscription) -> _EventStream:
    """The events, from a first `state` until the simulation ends."""
    return _EventStream(_frames(subscription), headers={"Cache-Control": "no-store", "X-Accel-Buffering": "no"})


async def _frames(subscription: Subscription) -> AsyncIterator[str]:
    while True:
        try:
            async with asyncio.timeout(KEEP_AWAKE):
                if not await subscription.wait():
                    return
        except TimeoutError:
            yield ": awake\n\n"
        else:
            yield "".join(f"data: {json}\n\n" for json in iter(subscription.take, None))


@router.websocket("/{id}/ws")
async def converse(socket: WebSocket, simulation: TheSimulation, subscription: TheSubscription) -> None:
    await socket.accept("ringd" if "ringd" in socket.scope["subprotocols"] else None)
    await _Conversation(socket, simulation, subscription).run()


class _Conversation:
    """One WebSocket. Commands may be sent without waiting; their replies come in the same order."""

    def __init__(self, socket: WebSocket, simulation: Simulation, subscription: Subscription) -> None:
        self._socket = socket
        self._simulation = simulation
        self._subscription = subscription
        self._unanswered = 0
        self._window = limits.current.event_backlog // 4  # of commands that await the kernel
        self._answered = asyncio.Event()
        self._sending = asyncio.Lock()

    async def run(self) -> None:
        relay = asyncio.create_task(self._relay())
        try:
            while (frame := await self._socket.receive())["type"] == "websocket.receive":
                await self._obey(frame.get("text"))
                await self._flush()  # a prompt reply leaves at once, and a peer that does not read is not read
                await asyncio.sleep(0)  # none of this suspends while frames are buffered
        finally:
            relay.cancel()

    async def _obey(self, text: str | None) -> None:
        document = None
        self._unanswered += 1
        try:
            if text is None:
                raise Malformed("a command is JSON in a text frame, and this frame is binary")
            document = await parse_document(text)
            command = _validate(document)
            await self._simulation.send(command, partial(self._answer, command.request_id))
        except EXPECTED as error:
            await self._until_unanswered(1)
            self._answer(_request_id(document), as_refusal(error))
        if self._unanswered > self._window:
            await self._until_unanswered(self._window)

    async def _until_unanswered(self, most: int) -> None:
        while self._unanswered > most:
            self._answered.clear()
            await self._answered.wait()

    def _answer(self, request_id: RequestId | None, answer: Answer) -> None:
        event = models.Error(code=answer.code, detail=answer.detail) if isinstance(answer, Refusal) else answer
        if request_id is not None:
            event = event.model_copy(update={"request_id": request_id})
        self._subscription.put(event.model_dump_json())
        if event.type == "terminated":
            self._subscription.close()  # or this socket would get it again, with everyone else
        self._unanswered -= 1
        self._answered.set()

    async def _relay(self) -> None:
        while await self._subscription.wait():
            await self._flush()
        async with self._sending:
            with contextlib.suppress(*_PEER_GONE):
                if self._subscription.overrun:
                    await self._socket.close(status.WS_1013_TRY_AGAIN_LATER)
                else:
                    await self._socket.close()

    async def _flush(self) -> None:
        async with self._sending:
            while json := self._subscription.take():
                try:
                    await self._socket.send_text(json)
                except _PEER_GONE:
                    self._subscription.close()


def _validate(document: Any) -> models.Command:
    try:
        command: models.Command = _COMMAND.validator.validate_python(document)
    except ValidationError as error:
        raise invalid_body(error, document) from None
    return command


def _request_id(document: Any) -> RequestId | None:
    """That of a command that is otherwise bad."""
    try:
        return _REQUEST_ID.validate_python(document["request_id"])
    except (TypeError, KeyError, ValidationError):
        return None
