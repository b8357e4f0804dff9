"""What every batch route shares: where it runs, how its body is read, and what its answer is written in."""

import asyncio
from collections.abc import AsyncIterator, Awaitable, Callable, Sequence
from contextlib import ExitStack
from functools import partial
from typing import Annotated, Any, NamedTuple, TypeVar, TypeVarTuple

import numpy as np
from fastapi import Depends, Query, Request, Response
from numpy.typing import NDArray
from pydantic import BaseModel, ValidationError
from pydantic_core import to_json
from starlette.requests import ClientDisconnect

from ringd_client.models import JobInfo
from ringd_kernels.device import Device
from ringd_kernels.errors import in_bytes
from ringd_kernels.remote import Operand

from ..batches import Claim
from ..buffers import Use
from ..errors import Invalid, TooLarge
from ..limits import BATCH_BYTES, JSON_BYTES
from ..registry import Registry
from .arrays import BINARY, npy_response, raw_response
from .bodies import Binary
from .jobs import accepted, prefers_async
from .media import JSON, NPY, RAW, preferred, require_content_type
from .named import Held, Named
from .problems import invalid_body
from .routing import TheRegistry, read_json

Model = TypeVar("Model", bound=BaseModel)
T = TypeVar("T")
Arguments = TypeVarTuple("Arguments")

_CLIENT_CHECK = 0.25  # seconds between two looks at whether the client still waits


class Outcome(NamedTuple):
    """What a batch's work gives: the answer's `arrays`, and the way to the same as a JSON `document`."""

    kernel: str
    document: Callable[[], object]
    arrays: Sequence[Operand] = ()


class Batch:
    """One request. A route begins with `negotiate`, reads its body, and ends with `finish`."""

    def __init__(
        self, request: Request, registry: Registry, device: Device, kernel: str | None, named: Named, held: ExitStack
    ) -> None:
        self.device, self.kernel, self.named = device, kernel, named
        self.claim = Claim(registry.batches)
        self.given = self.wanted = JSON  # the media types of the request and of its answer
        self.deferred = prefers_async(request)
        self.is_job = False  # once it is, the job releases the claim
        self._held = held  # released when the work ends, which for a job is after the request has
        self._request, self._batches, self._jobs = request, registry.batches, registry.jobs
        self._require_serving = registry.require_serving

    def negotiate(self, *known: str, answers: tuple[str, ...] = ()) -> None:
        """The answer has the request's media type, unless `Accept` names another or `answers` lacks it."""
        self.given = NPY if self.named.inputs else require_content_type(self._request, *known)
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
            raise invalid_body(error, fields) from None

    async def binary(self, width: int = 1) -> Binary | Held:
        """The body, or the buffers that stand for it. If it is raw, its rows have `width` bytes."""
        if self.named.inputs:
            return await Held.of(self._request, self.named)
        if self.given == RAW:
            return await Binary.raw(self._request, self.claim, width)
        return await Binary.npy(self._request, self.claim)

    async def run(self, work: Callable[[*Arguments], T], *arguments: *Arguments) -> T:
        """Prepare something on another thread. The body must have been read, and buffers are not yet this batch's."""
        return await self._attend(asyncio.create_task(self._batches.run(work, *arguments)))

    def expect_answer(self, size: int, size_in_json: int) -> None:
        """Claim the host's memory for an answer, or refuse one that would be too large, before the work is done."""
        if self.wanted == JSON and size_in_json > JSON_BYTES and not self.named.outputs:
            raise _too_much_json(size_in_json)
        self.claim.add(size, "its answer")

    async def finish(self, work: Callable[[], Outcome]) -> Response:
        """Queue the work, behind earlier uses of its buffers. Answer with its outcome, or with a job."""
        use = Use(self.named.inputs, self.named.outputs)
        self._held.callback(use.end)

        async def perform(starting: Callable[[], Awaitable[None]]) -> Callable[[], Response]:
            async with use.turn(), self._batches.slots(self.device, self.claim.size + self.named.nbytes):
                if self.named.inputs:
                    self._require_serving()  # or the jobs that were to write them have been dropped
                await starting()
                respond = await self._batches.run(lambda: self._render(work()))
            if self.deferred:
                self.claim.settle(int(respond().headers.get("content-length", 0)))
            return respond

        if self.deferred:
            job = self._jobs.start(self._request.url.path, self.device.id, perform, self.claim)
            self.is_job, task = True, job.task
        else:
            task = asyncio.create_task(perform(self._require_client))
        cleanup = self._held.pop_all()
        task.add_done_callback(lambda _: cleanup.close())
        return accepted(job) if self.deferred else (await self._attend(task))()

    @property
    def may_stream(self) -> bool:
        """Whether work can begin before the body has ended: nothing is kept of a batch that then fails."""
        return not (self.deferred or self.named.outputs)

    async def stream(
        self, body: Binary, work: Callable[[slice, NDArray[Any]], str], outcome: Callable[[str], Outcome]
    ) -> Response:
        """`finish`, working on each run of rows while the next arrives. `work` names the kernel that ran."""
        ran, running = [], None
        try:
            async for span, rows in body.pieces():
                if running:
                    ran += (await running).split("+")
                running = asyncio.create_task(self._batches.run(work, span, rows))
            if running:
                ran += (await self._attend(running)).split("+")
        finally:
            if running:
                running.cancel()
        done = outcome("+".join(dict.fromkeys(ran)))
        return (await self.run(self._render, done) if self.wanted == JSON else self._render(done))()

    def _render(self, outcome: Outcome) -> Callable[[], Response]:
        """A response serves once, and a job's answer may be asked for again."""
        headers = {"Ringd-Kernel": outcome.kernel, "Vary": "Accept"}
        if self.named.outputs:
            return partial(Response, status_code=204, headers=headers)
        if self.wanted != JSON:
            arrays = map(np.asarray, outcome.arrays)
            return partial(npy_response if self.wanted == NPY else raw_response, *arrays, headers=headers)
        text = to_json(outcome.document(), exclude_none=True, inf_nan_mode="null")
        if len(text) > JSON_BYTES:
            raise _too_much_json(len(text))
        return partial(Response, text, headers=headers, media_type=JSON)

    async def _attend(self, running: asyncio.Task[T]) -> T:
        try:
            while not (await asyncio.wait([running], timeout=_CLIENT_CHECK))[0]:
                await self._require_client()
            return running.result()
        finally:
            running.cancel()

    async def _require_client(self) -> None:
        """A handler outlives its client, so this looks for itself."""
        if await self._request.is_disconnected():
            raise ClientDisconnect


async def _batch(
    request: Request,
    registry: TheRegistry,
    kernel: Annotated[str | None, Query(description="A hint. Where it does not apply, another runs.")] = None,
    device: Annotated[str | None, Query(description="A device's id; by default the least busy.")] = None,
    shard: Annotated[int | None, Query(ge=0, description="Or the k-th device, modulo their count.")] = None,
    input: Annotated[list[str] | None, Query(description="A buffer for each array, in place of a body.")] = None,
    output: Annotated[list[str] | None, Query(description="A buffer for each array of the answer.")] = None,
) -> AsyncIterator[Batch]:
    if device is not None and shard is not None:
        raise Invalid("give at most one of device or shard; got both")
    if shard is not None:
        devices = list(registry.devices)
        device = devices[shard % len(devices)].id
    named = Named(*([registry.buffers.get(id) for id in ids or ()] for ids in (input, output)))
    if registry.batches.claimed > BATCH_BYTES // 2:
        registry.jobs.drop_collected()
    with ExitStack() as held:
        held.enter_context(registry.batches.admit())
        chosen = held.enter_context(registry.devices.placing(named.device(device, registry.devices)))
        batch = Batch(request, registry, chosen, kernel, named, held)
        try:
            yield batch
        except asyncio.CancelledError:
            registry.require_serving()  # a batch that outlasts the grace at shutdown gets 503, and may be sent again
            raise
        finally:
            if not batch.is_job:
                batch.claim.release()


TheBatch = Annotated[Batch, Depends(_batch)]


def documented(
    request: type[BaseModel], answer: type[BaseModel], *binary: str, binary_answer: bool = True
) -> dict[str, Any]:
    """A route's keywords for the OpenAPI schema, which cannot see a body that the route reads itself."""
    others = dict.fromkeys(binary, BINARY)
    kernel = {"Ringd-Kernel": {"description": "What ran.", "schema": {"type": "string"}}}
    body = {
        "description": "Required, unless there is an `input`.",
        "content": {JSON: {"schema": request.model_json_schema()}, **others},
    }
    return {
        "response_model": answer,
        "responses": {
            200: {"content": others if binary_answer else {}, "headers": kernel},
            202: {"description": "A job, given `Prefer: respond-async`.", "model": JobInfo},
            204: {"description": "The answer is in the `output` buffers.", "headers": kernel},
        },
        "openapi_extra": {"requestBody": body},
    }


def _too_much_json(size: int) -> TooLarge:
    return TooLarge(
        f"the answer would be {in_bytes(size)} of JSON, and the limit is {in_bytes(JSON_BYTES)}; "
        f"ask for less, or for {NPY} where the route has it"
    )
