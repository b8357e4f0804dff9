"""Reads a batch request: its media types, its options, and its body or input buffers."""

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
    """A route calls `negotiate` first, and then either `json`, or `options` and `binary`."""

    def __init__(self, request: Request, buffers: BufferArgs, reservation: MemoryReservation) -> None:
        self.content_type = self.response_type = JSON
        self._request, self._buffers, self._reservation = request, buffers, reservation

    def negotiate(self, *known: str, responses: tuple[str, ...] = ()) -> None:
        """Choose the media types.

        The request may have any of the `known` types. The response may have any of `responses`, which defaults to the
        same. It has the request's type if it can, unless `Accept` prefers another.
        """
        self.content_type = NPY if self._buffers.inputs else require_content_type(self._request, *known)
        offered = sorted(responses or known, key=lambda media_type: media_type != self.content_type)
        self.response_type = preferred(self._request, *offered)

    async def json(self, model: type[Model], **query: object) -> Model:
        """Read and validate a JSON body. Values in `query` that are not `None` count as its fields."""
        document = await read_json(self._request, self._reservation)
        if not isinstance(document, dict):
            raise Invalid(f"the body should be a JSON object; got {type(document).__name__}")
        if twice := [name for name, value in query.items() if value is not None and name in document]:
            raise Invalid(f"{twice[0]} is in both the body and the query; give it once")
        return _validated(model, document, query)

    def options(self, model: type[Model], **query: object) -> Model:
        """Validate the query parameters that are not `None`, with the same model as a JSON body."""
        return _validated(model, {}, query)

    async def binary(self, width: int = 1, *, streamed: bool = False) -> Binary | BufferInputs:
        """Return a reader for the binary body, or for the input buffers.

        A raw body has rows of `width` bytes. Its length may still be unknown only if it is `streamed`.
        """
        if self._buffers.inputs:
            return await BufferInputs.of(self._request, self._buffers)
        if self.content_type != RAW:
            return await Binary.npy(self._request, self._reservation)
        body = Binary.raw(self._request, self._reservation, width)
        if not streamed:
            await body.measure()
        return body


def _validated(model: type[Model], fields: dict[str, Any], query: dict[str, object]) -> Model:
    fields.update({name: value for name, value in query.items() if value is not None})
    try:
        return model.model_validate(fields)
    except ValidationError as error:
        raise invalid_body(error, fields) from None
