"""Reads a batch's request: its media types, its options, and its body or the buffers that stand for one."""

from typing import Any, TypeVar

from fastapi import Request
from pydantic import BaseModel, ValidationError

from ringd.batches.executor import MemoryReservation
from ringd.errors import Invalid

from ..codecs.binary_body import Binary
from ..codecs.negotiation import JSON, NPY, RAW, preferred, require_content_type
from ..problems import invalid_body
from ..routing import read_json
from .buffer_args import BufferArgs, BufferInputs

Model = TypeVar("Model", bound=BaseModel)


class BatchRequest:
    """A route begins with `negotiate`, and then reads `json`, or `options` and `binary`."""

    def __init__(self, request: Request, named: BufferArgs, reservation: MemoryReservation) -> None:
        self.given = self.wanted = JSON  # the media types of the request and of its answer
        self._request, self._named, self._claim = request, named, reservation

    def negotiate(self, *known: str, answers: tuple[str, ...] = ()) -> None:
        """The answer has the request's media type, unless `Accept` names another or `answers` lacks it."""
        self.given = NPY if self._named.inputs else require_content_type(self._request, *known)
        offered = sorted(answers or known, key=lambda media_type: media_type != self.given)
        self.wanted = preferred(self._request, *offered)

    async def json(self, model: type[Model], **query: object) -> Model:
        """The body. Options that are not `None` in the `query` count as fields of it."""
        document = await read_json(self._request, self._claim)
        if not isinstance(document, dict):
            raise Invalid(f"the body should be a JSON object; got {type(document).__name__}")
        if twice := [name for name, value in query.items() if value is not None and name in document]:
            raise Invalid(f"{twice[0]} is in both the body and the query; give it once")
        return _validated(model, document, query)

    def options(self, model: type[Model], **query: object) -> Model:
        """Query parameters, less those that are `None`, held to the same model as JSON would be."""
        return _validated(model, {}, query)

    async def binary(self, width: int = 1, *, streamed: bool = False) -> Binary | BufferInputs:
        """The body, or the buffers that stand for it.

        If it is raw, its rows have `width` bytes. Only one that is to be `streamed` may be left `Unmeasured`.
        """
        if self._named.inputs:
            return await BufferInputs.of(self._request, self._named)
        if self.given != RAW:
            return await Binary.npy(self._request, self._claim)
        body = Binary.raw(self._request, self._claim, width)
        if not streamed:
            await body.measure()
        return body


def _validated(model: type[Model], fields: dict[str, Any], query: dict[str, object]) -> Model:
    fields.update({name: value for name, value in query.items() if value is not None})
    try:
        return model.model_validate(fields)
    except ValidationError as error:
        raise invalid_body(error, fields) from None
