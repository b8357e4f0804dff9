"""A simulation's events as server-sent events, and on a WebSocket that also takes its commands."""

import asyncio
import contextlib
from collections.abc import AsyncIterator
from functools import partial
from typing import Any

from fastapi import WebSocket, WebSocketDisconnect, status
from fastapi.responses import StreamingResponse
from pydantic import TypeAdapter, ValidationError

from ringd_client import models
from ringd_client.models.commands import RequestId

from ..errors import EXPECTED, Malformed, Refusal, as_refusal
from ..events import Message, Subscription
from ..limits import EVENT_BACKLOG
from ..simulation import Answer, Simulation
from .problems import invalid
from .routing import TheSimulation, new_router, parse_json

router = new_router("/v1/simulations", "events")

KEEP_AWAKE = 15  # seconds of silence after which a proxy is sent something
_WINDOW = EVENT_BACKLOG // 4  # of one socket's commands whose replies are not yet written
_COMMAND: TypeAdapter[models.Command] = TypeAdapter(models.Command)
_REQUEST_ID: TypeAdapter[RequestId] = TypeAdapter(RequestId)


class _EventStream(StreamingResponse):
    media_type = "text/event-stream"


@router.get("/{id}/events", response_class=_EventStream)
async def stream_events(simulation: TheSimulation) -> _EventStream:
    """The events, from a first `state` until the simulation ends."""
    return _EventStream(_frames(simulation), headers={"Cache-Control": "no-store", "X-Accel-Buffering": "no"})


async def _frames(simulation: Simulation) -> AsyncIterator[str]:
    with simulation.subscribe() as subscription:
        while True:
            try:
                async with asyncio.timeout(KEEP_AWAKE):
                    message = await subscription.get()
            except TimeoutError:
                yield ": awake\n\n"
                continue
            if message is None:
                return
            yield f"data: {message.json}\n\n"


@router.websocket("/{id}/ws")
async def converse(socket: WebSocket, simulation: TheSimulation) -> None:
    await socket.accept("ringd" if "ringd" in socket.scope["subprotocols"] else None)
    with simulation.subscribe() as subscription:
        await _Conversation(socket, simulation, subscription).run()


class _Conversation:
    """One WebSocket. Commands may be sent without waiting; their replies come in the same order."""

    def __init__(self, socket: WebSocket, simulation: Simulation, subscription: Subscription) -> None:
        self._socket = socket
        self._simulation = simulation
        self._subscription = subscription
        self._unanswered = 0
        self._writing = True
        self._advanced = asyncio.Event()

    async def run(self) -> None:
        writer = asyncio.create_task(self._write())
        try:
            await self._read()
        finally:
            writer.cancel()

    async def _write(self) -> None:
        # A peer that has gone shows as one of these, depending on who noticed first.
        with contextlib.suppress(WebSocketDisconnect, RuntimeError):
            while message := await self._subscription.get():
                await self._socket.send_text(message.json)
                self._advanced.set()
            if self._subscription.overrun:
                await self._socket.close(
                    status.WS_1013_TRY_AGAIN_LATER, f"over {EVENT_BACKLOG} events behind"
                )
            else:
                await self._socket.close()
        self._subscription.close()
        self._writing = False
        self._advanced.set()

    async def _read(self) -> None:
        while (frame := await self._socket.receive())["type"] == "websocket.receive":
            document = None
            try:
                if frame.get("text") is None:
                    raise Malformed("a command is JSON in a text frame, and this frame is binary")
                document = parse_json(frame["text"])
                command = _validate(document)
                await self._simulation.send(command, partial(self._answer, command.request_id))
                self._unanswered += 1
            except EXPECTED as error:
                while self._unanswered:
                    await self._advance()
                self._unanswered += 1
                self._answer(_request_id(document), as_refusal(error))
            while self._unanswered + self._subscription.backlog * self._writing > _WINDOW:
                await self._advance()

    async def _advance(self) -> None:
        self._advanced.clear()
        await self._advanced.wait()

    def _answer(self, request_id: RequestId | None, answer: Answer) -> None:
        event = (
            models.Error(code=answer.code, detail=answer.detail) if isinstance(answer, Refusal) else answer
        )
        if request_id is not None:
            event = event.model_copy(update={"request_id": request_id})
        self._subscription.put(Message.of(event))
        if isinstance(event, models.Terminated):
            self._subscription.close()  # or this socket would get it again, with everyone else
        self._unanswered -= 1
        self._advanced.set()


def _validate(document: Any) -> models.Command:
    try:
        return _COMMAND.validate_python(document)
    except ValidationError as error:
        errors = [{**found, "loc": ("body", *found["loc"])} for found in error.errors(include_url=False)]
        raise invalid(errors, document) from None


def _request_id(document: Any) -> RequestId | None:
    """That of a command that is otherwise bad."""
    try:
        return _REQUEST_ID.validate_python(document["request_id"])
    except (TypeError, KeyError, ValidationError):
        return None
