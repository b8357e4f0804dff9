"""One WebSocket: commands in, and their replies out. Commands may be sent without waiting; replies keep their order."""

import asyncio
from functools import partial
from typing import Annotated, Any

from fastapi import WebSocket
from pydantic import Field, TypeAdapter, ValidationError

from ringd import limits
from ringd.errors import EXPECTED, ApiError, Malformed, as_api_error
from ringd.simulations.events import Subscription
from ringd.simulations.simulation import Answer, Simulation
from ringd_client import models
from ringd_client.models.commands import RequestId

from ..codecs.json_body import parse_document
from ..problems import invalid_body
from .sender import Outlet

_Message = models.Command | models.Subscribe
_MESSAGE: TypeAdapter[_Message] = TypeAdapter(Annotated[_Message, Field(discriminator="type")])
_REQUEST_ID: TypeAdapter[RequestId] = TypeAdapter(RequestId)


class Conversation:
    def __init__(self, socket: WebSocket, simulation: Simulation, subscription: Subscription) -> None:
        self._socket = socket
        self._simulation = simulation
        self._subscription = subscription
        self._outlet = Outlet(socket, simulation, subscription)
        self._unanswered = 0
        self._window = limits.current.event_backlog // 4  # of commands that await the kernel
        self._answered = asyncio.Event()

    async def run(self) -> None:
        with self._outlet:
            while (frame := await self._socket.receive())["type"] == "websocket.receive":
                await self._obey(frame.get("text"))
                if not self._outlet.busy or self._subscription.backlog > self._window:
                    await self._outlet.flush()  # a prompt reply leaves at once; a peer that does not read is not read
                await asyncio.sleep(0)  # none of this suspends while frames are buffered

    async def _obey(self, text: str | None) -> None:
        document = None
        self._unanswered += 1
        try:
            if text is None:
                raise Malformed("a command is JSON in a text frame, and this frame is binary")
            document = await parse_document(text, limits.current.json_depth)
            command = _validate(document)
            if isinstance(command, models.Subscribe):
                await self._until_unanswered(1)
                await self._outlet.subscribe(command, partial(self._answer, command.request_id))
            else:
                await self._simulation.send(command, partial(self._answer, command.request_id))
        except EXPECTED as error:
            await self._until_unanswered(1)
            self._answer(_request_id(document), as_api_error(error))
        if self._unanswered > self._window:
            await self._until_unanswered(self._window)

    async def _until_unanswered(self, most: int) -> None:
        while self._unanswered > most:
            self._answered.clear()
            await self._answered.wait()

    def _answer(self, request_id: RequestId | None, answer: Answer) -> None:
        event = models.Error(code=answer.code, detail=answer.detail) if isinstance(answer, ApiError) else answer
        if request_id is not None:
            event = event.model_copy(update={"request_id": request_id})
        self._subscription.put(event.model_dump_json())
        if event.type == "terminated":
            self._subscription.close()  # or this socket would get it again, with everyone else
        self._unanswered -= 1
        self._answered.set()


def _validate(document: Any) -> _Message:
    try:
        command: _Message = _MESSAGE.validator.validate_python(document)
    except ValidationError as error:
        raise invalid_body(error, document) from None
    return command


def _request_id(document: Any) -> RequestId | None:
    """That of a command that is otherwise bad."""
    try:
        return _REQUEST_ID.validate_python(document["request_id"])
    except (TypeError, KeyError, ValidationError):
        return None
