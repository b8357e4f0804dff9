"""The context of one batch request: its device, and how its work is queued, awaited and cancelled."""

import asyncio
import time
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import AbstractContextManager, ExitStack
from functools import partial
from typing import Annotated, Any, TypeVar, TypeVarTuple

from fastapi import Depends, Request, Response
from numpy.typing import NDArray
from starlette.requests import ClientDisconnect

from ringd.batches.executor import MemoryReservation
from ringd.errors import Invalid
from ringd.telemetry import metrics
from ringd_client.models import JobInfo
from ringd_kernels.engines import ComputeDevice

from ..codecs.negotiation import JSON
from ..idempotency import KeyedRequest
from ..routing import location
from ..state import ServerState, serving_state
from .buffer_args import BufferArgs
from .query import read_query
from .request import BatchRequest
from .result import BatchResult, require_json_fits

T = TypeVar("T")
Arguments = TypeVarTuple("Arguments")

_CLIENT_CHECK = 0.25  # seconds between checks that the client is still connected
_AT_ONCE = 0.001  # seconds; a batch that waited less than this starts without that check
_ASYNC = "respond-async"


def prefers_async(request: Request) -> bool:
    """Whether the request has `Prefer: respond-async`, in any of the forms that RFC 7240 allows."""
    preferences = ",".join(request.headers.getlist("prefer")).lower().split(",")
    return any(preference.partition(";")[0].strip() == _ASYNC for preference in preferences)


def accepted(job: JobInfo, request: Request) -> Response:
    headers = {"Location": location(request, f"/v1/jobs/{job.id}"), "Preference-Applied": _ASYNC}
    return Response(job.model_dump_json(), 202, headers, JSON)


class Batch:
    """One batch request. A route reads its input from `request`, and ends with `finish` or `stream`."""

    def __init__(
        self,
        request: Request,
        state: ServerState,
        device: ComputeDevice,
        kernel: str | None,
        buffers: BufferArgs,
        held: ExitStack,
    ) -> None:
        self.device, self.kernel, self.buffers = device, kernel, buffers
        self.reservation = MemoryReservation(state.batches)
        self.request = BatchRequest(request, buffers, self.reservation)
        self.deferred = prefers_async(request)
        self.is_job = False  # if so, the job releases the reservation
        self._is_placed = not {"device", "shard"}.isdisjoint(request.query_params)
        self._held = held  # released when the work ends, which for a job is after the request has
        self._http, self._batches, self._jobs = request, state.batches, state.jobs
        self._keys, self._require_serving = state.keys, state.require_serving
        self._json_limit = state.limits.json_bytes

    async def run(self, work: Callable[[*Arguments], T], *arguments: *Arguments) -> T:
        """Run preparatory work on a worker thread. Read the body first. The buffers are not locked yet."""
        return await self._await_for_client(asyncio.create_task(self._batches.run(work, *arguments)))

    def run_on(self, device: ComputeDevice) -> None:
        """Move to a device that the body names, unless the query, a buffer or the body has chosen another."""
        is_placed = self._is_placed or any(one.buffer.location == "device" for one in self.buffers.outputs)
        if is_placed and device is not self.device:
            raise Invalid(f"device: the batch runs on device {self.device.id}, and so must all of it; got {device.id}")
        self.device, self._is_placed = device, True

    def hold(self, use: AbstractContextManager[object]) -> None:
        """Stay within a context until the work ends."""
        self._held.enter_context(use)

    def reserve_response(self, size: int, size_in_json: int) -> None:
        """Reserve host memory for the response, or reject one that is too large, before the work starts."""
        if self._response_type == JSON:
            require_json_fits(size_in_json, self._json_limit)
        self.reservation.add(size, "its response")

    async def finish(self, work: Callable[[], BatchResult]) -> Response:
        """Queue the work behind earlier users of its buffers, and respond with its result or with a job."""
        key = self._http.key() if isinstance(self._http, KeyedRequest) else None
        if key and (kept := self._keys.first(key)):
            return accepted(JobInfo.model_validate_json(kept.reply), self._http)
        lock = self.buffers.lock()
        self._held.callback(lock.release)

        async def perform(starting: Callable[[], Awaitable[None]]) -> Callable[[], Response]:
            queued = time.monotonic()
            async with lock.acquire(), self._batches.slots(self.device, self.reservation.size + self.buffers.nbytes):
                waited = time.monotonic() - queued
                metrics.QUEUE_WAITS.labels("batch", self.device.id).observe(waited)
                if self.buffers.inputs:
                    self._require_serving()  # at shutdown, jobs that would have written them are dropped
                if self.deferred or waited > _AT_ONCE:
                    await starting()
                respond = await self._batches.run(lambda: work().render(self._response_type, self._json_limit))
            if self.deferred:
                self.reservation.resize(int(respond().headers.get("content-length", 0)))
            return respond

        if self.deferred:
            job = self._jobs.start(self._http.url.path, self.device.id, perform, self.reservation)
            self.is_job, task = True, job.task
            if key:
                self._keys.keep(key, job.describe().model_dump_json())
        else:
            task = asyncio.create_task(perform(self._require_client))
        cleanup = self._held.pop_all()
        task.add_done_callback(lambda _: cleanup.close())
        return accepted(job.describe(), self._http) if self.deferred else (await self._await_for_client(task))()

    @property
    def may_stream(self) -> bool:
        """Whether work may start before the body has ended. It may if a failed batch would leave nothing behind."""
        return not (self.deferred or self.buffers.outputs)

    async def stream(
        self,
        pieces: AsyncIterator[tuple[slice, NDArray[Any]]],
        work: Callable[[slice, NDArray[Any]], str],
        result: Callable[[str], BatchResult],
    ) -> Response:
        """Like `finish`, but process each piece of rows while the next arrives. `work` returns its kernel's name."""
        ran, running = [], None
        try:
            async for span, rows in pieces:
                if running:
                    ran += (await running).split("+")
                running = asyncio.create_task(self._batches.run(work, span, rows))
            if running:
                ran += (await self._await_for_client(running)).split("+")
        finally:
            if running:
                running.cancel()
        done = result("+".join(dict.fromkeys(ran)))
        render = partial(done.render, self._response_type, self._json_limit)
        respond = await self.run(render) if self._response_type == JSON else render()
        return respond()

    @property
    def _response_type(self) -> str | None:
        return None if self.buffers.outputs else self.request.response_type

    async def _await_for_client(self, running: asyncio.Task[T]) -> T:
        """Wait for a task, and cancel it if the client disconnects."""
        try:
            while not (await asyncio.wait([running], timeout=_CLIENT_CHECK))[0]:
                await self._require_client()
            return running.result()
        finally:
            running.cancel()

    async def _require_client(self) -> None:
        """Raise `ClientDisconnect` if the client has gone. The server does not cancel a handler for that."""
        if await self._http.is_disconnected():
            raise ClientDisconnect


async def _batch(request: Request) -> AsyncIterator[Batch]:
    state = serving_state(request)
    query = read_query(request)
    if query.key and prefers_async(request):
        request = KeyedRequest(request, query.key)
    device = query.device
    if query.shard is not None:
        if device is not None:
            raise Invalid("give at most one of device or shard; got both")
        devices = list(state.devices)
        device = devices[query.shard % len(devices)].id
    buffers = BufferArgs(
        [state.buffers.select(name, "input") for name in query.input or ()],
        [state.buffers.select(name, "output") for name in query.output or ()],
    )
    if state.batches.reserved > state.limits.batch_bytes // 2:
        state.jobs.drop_collected()
    with ExitStack() as held:
        held.enter_context(state.batches.admit())
        chosen = held.enter_context(state.devices.placing(buffers.device(device, state.devices)))
        batch = Batch(request, state, chosen, query.kernel, buffers, held)
        try:
            yield batch
        finally:
            if not batch.is_job:
                batch.reservation.release()


BatchDep = Annotated[Batch, Depends(_batch)]
