"""What every batch route shares: where it runs, how its body is read, and what its answer is written in."""

import asyncio
from collections.abc import AsyncIterator, Callable
from typing import Annotated, Any, TypeVar, TypeVarTuple

from fastapi import Depends, Query, Request, Response
from numpy.typing import NDArray
from pydantic import BaseModel, ValidationError
from pydantic_core import to_json
from starlette.requests import ClientDisconnect

from ringd_kernels.device import Device
from ringd_kernels.errors import in_bytes

from ..batches import Batches, Claim
from ..errors import Invalid, TooLarge
from ..limits import JSON_BYTES
from .arrays import BINARY, npy_response, raw_response
from .bodies import Binary
from .media import JSON, NPY, RAW, preferred, require_content_type
from .problems import invalid
from .routing import TheRegistry, read_json

Model = TypeVar("Model", bound=BaseModel)
T = TypeVar("T")
Arguments = TypeVarTuple("Arguments")

_CLIENT_CHECK = 0.25  # seconds between two looks at whether the client still waits


class Batch:
    """One request. A route begins with `negotiate`, and does all that takes time through `run`."""

    def __init__(self, request: Request, device: Device, kernel: str | None) -> None:
        self._batches: Batches = request.app.state.batches
        self.device, self.kernel = device, kernel
        self.claim = Claim(self._batches)
        self.given = self.wanted = JSON  # the media types of the request and of its answer
        self._request = request

    def negotiate(self, *known: str, answers: tuple[str, ...] = ()) -> None:
        """The answer has the request's media type, unless `Accept` names another or `answers` lacks it."""
        self.given = require_content_type(self._request, *known)
        offered = sorted(answers or known, key=lambda media_type: media_type != self.given)
        self.wanted = preferred(self._request, *offered)

    async def json(self, model: type[Model], **query: object) -> Model:
        """The body. Options that are not `None` in the `query` count as fields of it."""
        document = await read_json(self._request)
        if not isinstance(document, dict):
            raise Invalid(f"the body should be a JSON object; got {type(document).__name__}")
        if (unknown := next((name for name in document if name not in model.model_fields), None)) is not None:
            raise Invalid(f"{unknown[:80]} is not a known field; this route takes {', '.join(model.model_fields)}")
        if twice := [name for name, value in query.items() if value is not None and name in document]:
            raise Invalid(f"{twice[0]} is in both the body and the query; give it once")
        return self.options(model, document, **query)

    def options(self, model: type[Model], fields: dict[str, Any] | None = None, /, **query: object) -> Model:
        """Query parameters, less those that are `None`, held to the same model as JSON would be."""
        fields = {name: value for name, value in query.items() if value is not None} | (fields or {})
        try:
            return model.model_validate(fields)
        except ValidationError as error:
            raise invalid([{**one, "loc": ("body", *one["loc"])} for one in error.errors()], fields) from None

    async def binary(self, width: int = 1) -> Binary:
        """The body. If it is raw, its rows have `width` bytes."""
        if self.given == RAW:
            return await Binary.raw(self._request, self.claim, width)
        return await Binary.npy(self._request, self.claim)

    async def run(self, work: Callable[[*Arguments], T], *arguments: *Arguments) -> T:
        """Work on another thread, for as long as the client waits. The body must have been read."""
        return await self._attend(self._batches.run(work, *arguments))

    async def stream(self, body: Binary, work: Callable[[slice, NDArray[Any]], str]) -> str:
        """Work on each run of rows while the next arrives. `work` names the kernel that ran, as this does."""
        ran, running = [], None
        try:
            async for span, rows in body.pieces():
                if running:
                    ran += (await running).split("+")
                running = self._batches.run(work, span, rows)
            if running:
                ran += (await self._attend(running)).split("+")
        finally:
            if running:
                running.cancel()
        return "+".join(dict.fromkeys(ran))

    def expect_answer(self, size: int, size_in_json: int) -> None:
        """Refuse an answer that would be too large, before the work is done."""
        if self.wanted == JSON and size_in_json > JSON_BYTES:
            raise _too_much_json(size_in_json)
        self.claim.add(size, "its answer")

    async def answer(self, kernel: str, document: Callable[[], object], *arrays: NDArray[Any]) -> Response:
        """The `arrays`, or the `document` if JSON is wanted."""
        headers = {"Ringd-Kernel": kernel, "Vary": "Accept"}
        if self.wanted != JSON:
            return (npy_response if self.wanted == NPY else raw_response)(*arrays, headers=headers)
        text = await self.run(lambda: to_json(document(), exclude_none=True, inf_nan_mode="null"))
        if len(text) > JSON_BYTES:
            raise _too_much_json(len(text))
        return Response(text, headers=headers, media_type=JSON)

    async def _attend(self, running: asyncio.Future[T]) -> T:
        """A handler outlives its client, so this looks for itself."""
        try:
            while not (await asyncio.wait([running], timeout=_CLIENT_CHECK))[0]:
                if await self._request.is_disconnected():
                    raise ClientDisconnect
            return running.result()
        finally:
            running.cancel()


async def _batch(
    request: Request,
    registry: TheRegistry,
    kernel: Annotated[str | None, Query(description="A hint. Where it does not apply, another runs.")] = None,
    device: Annotated[str | None, Query(description="A device's id; by default the least busy.")] = None,
    shard: Annotated[int | None, Query(ge=0, description="Or the k-th device, modulo their count.")] = None,
) -> AsyncIterator[Batch]:
    if device is not None and shard is not None:
        raise Invalid("give at most one of device or shard; got both")
    devices = list(registry.devices)
    chosen = registry.devices.choose(device) if shard is None else devices[shard % len(devices)]
    batch = Batch(request, chosen, kernel)
    try:
        yield batch
    except asyncio.CancelledError:
        registry.require_serving()  # a batch that outlasts the grace at shutdown gets 503, and may be sent again
        raise
    finally:
        batch.claim.release()


TheBatch = Annotated[Batch, Depends(_batch)]


def documented(
    request: type[BaseModel], answer: type[BaseModel], *binary: str, binary_answer: bool = True
) -> dict[str, Any]:
    """A route's keywords for the OpenAPI schema, which cannot see a body that the route reads itself."""
    others = dict.fromkeys(binary, BINARY)
    kernel = {"Ringd-Kernel": {"description": "What ran.", "schema": {"type": "string"}}}
    body = {"required": True, "content": {JSON: {"schema": request.model_json_schema()}, **others}}
    return {
        "response_model": answer,
        "responses": {200: {"content": others if binary_answer else {}, "headers": kernel}},
        "openapi_extra": {"requestBody": body},
    }


def _too_much_json(size: int) -> TooLarge:
    return TooLarge(
        f"the answer would be {in_bytes(size)} of JSON, and the limit is {in_bytes(JSON_BYTES)}; "
        f"ask for less, or for {NPY} where the route has it"
    )
