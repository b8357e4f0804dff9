"""One WebSocket: commands in, and their replies out. Commands may be sent without waiting; replies keep their order."""

import asyncio
from functools import partial
from typing import Annotated, Any

from fastapi import WebSocket
from pydantic import Field, TypeAdapter, ValidationError

from ringd.errors import EXPECTED, ApiError, Malformed, as_api_error
from ringd.limits import Limits
from ringd.simulations.events import Subscription
from ringd.simulations.handle import Reply, SimulationHandle
from ringd_client import models
from ringd_client.models.commands import RequestId

from ..codecs.json_body import parse_document
from ..problems import invalid_body
from .sender import Sender

_Message = models.Command | models.Subscribe
_MESSAGE: TypeAdapter[_Message] = TypeAdapter(Annotated[_Message, Field(discriminator="type")])
_REQUEST_ID: TypeAdapter[RequestId] = TypeAdapter(RequestId)


class Session:
    def __init__(
        self, socket: WebSocket, simulation: SimulationHandle, subscription: Subscription, limits: Limits
    ) -> None:
        self._socket = socket
        self._simulation = simulation
        self._subscription = subscription
        self._sender = Sender(socket, simulation, subscription, limits)
        self._json_depth = limits.json_depth
        self._pending = 0
        self._window = limits.event_backlog // 4  # of commands that await the kernel
        self._replied = asyncio.Event()

    async def run(self) -> None:
        with self._sender:
            while (frame := await self._socket.receive())["type"] == "websocket.receive":
                await self._handle(frame.get("text"))
                if not self._sender.busy or self._subscription.backlog > self._window:
                    await self._sender.flush()  # a prompt reply leaves at once; a peer that does not read is not read
                await asyncio.sleep(0)  # none of this suspends while frames are buffered

    async def _handle(self, text: str | None) -> None:
        document = None
        self._pending += 1
        try:
            if text is None:
                raise Malformed("a command is JSON in a text frame, and this frame is binary")
            document = await parse_document(text, self._json_depth)
            command = _validate(document)
            if isinstance(command, models.Subscribe):
                await self._until_pending(1)
                await self._sender.subscribe(command, partial(self._reply, command.request_id))
            else:
                await self._simulation.send(command, partial(self._reply, command.request_id))
        except EXPECTED as error:
            await self._until_pending(1)
            self._reply(_request_id(document), as_api_error(error))
        if self._pending > self._window:
            await self._until_pending(self._window)

    async def _until_pending(self, most: int) -> None:
        while self._pending > most:
            self._replied.clear()
            await self._replied.wait()

    def _reply(self, request_id: RequestId | None, reply: Reply) -> None:
        event = models.Error(code=reply.code, detail=reply.detail) if isinstance(reply, ApiError) else reply
        if request_id is not None:
            event = event.model_copy(update={"request_id": request_id})
        self._subscription.put(event.model_dump_json())
        if event.type == "terminated":
            self._subscription.close()  # or this socket would get it again, with everyone else
        self._pending -= 1
        self._replied.set()


def _validate(document: Any) -> _Message:
    try:
        command: _Message = _MESSAGE.validator.validate_python(document)
    except ValidationError as error:
        raise invalid_body(error, document) from None
    return command


def _request_id(document: Any) -> RequestId | None:
    """Return the `request_id` of a command that is otherwise invalid."""
    try:
        return _REQUEST_ID.validate_python(document["request_id"])
    except (TypeError, KeyError, ValidationError):
        return None
