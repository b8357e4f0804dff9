"""What every batch route shares: where it runs, and how its work is queued, waited for and dropped."""

import asyncio
import time
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import ExitStack
from functools import partial
from typing import Annotated, Any, TypeVar, TypeVarTuple

from fastapi import Depends, Query, Request, Response
from numpy.typing import NDArray
from starlette.requests import ClientDisconnect

from ringd.batches.buffers import BufferLock
from ringd.batches.executor import MemoryReservation
from ringd.errors import Invalid
from ringd.telemetry import metrics
from ringd_client.models import JobInfo
from ringd_kernels.engines import ComputeDevice

from ..codecs.negotiation import JSON
from ..idempotency import KeyDep, KeyedRequest
from ..routing import StateDep, location
from ..state import ServerState
from .buffer_args import BufferArgs
from .request import BatchRequest
from .result import Outcome, require_json_fits

T = TypeVar("T")
Arguments = TypeVarTuple("Arguments")

_CLIENT_CHECK = 0.25  # seconds between two looks at whether the client still waits
_ASYNC = "respond-async"


def prefers_async(request: Request) -> bool:
    """RFC 7240: preferences come in any number of headers, with any case and with parameters."""
    preferences = ",".join(request.headers.getlist("prefer")).lower().split(",")
    return any(preference.partition(";")[0].strip() == _ASYNC for preference in preferences)


def accepted(job: JobInfo, request: Request) -> Response:
    headers = {"Location": location(request, f"/v1/jobs/{job.id}"), "Preference-Applied": _ASYNC}
    return Response(job.model_dump_json(), 202, headers, JSON)


class Batch:
    """One request. A route reads its `intake`, and ends with `finish` or `stream`."""

    def __init__(
        self,
        request: Request,
        state: ServerState,
        device: ComputeDevice,
        kernel: str | None,
        named: BufferArgs,
        held: ExitStack,
    ) -> None:
        self.device, self.kernel, self.named = device, kernel, named
        self.reservation = MemoryReservation(state.batches)
        self.intake = BatchRequest(request, named, self.reservation)
        self.deferred = prefers_async(request)
        self.is_job = False  # once it is, the job releases the claim
        self._held = held  # released when the work ends, which for a job is after the request has
        self._request, self._batches, self._jobs = request, state.batches, state.jobs
        self._keys, self._require_serving = state.keys, state.require_serving
        self._json_limit = state.limits.json_bytes

    async def run(self, work: Callable[[*Arguments], T], *arguments: *Arguments) -> T:
        """Prepare something on another thread. The body must have been read, and buffers are not yet this batch's."""
        return await self._attend(asyncio.create_task(self._batches.run(work, *arguments)))

    def expect_answer(self, size: int, size_in_json: int) -> None:
        """Claim the host's memory for an answer, or refuse one that would be too large, before the work is done."""
        if self._answer_type == JSON:
            require_json_fits(size_in_json, self._json_limit)
        self.reservation.add(size, "its answer")

    async def finish(self, work: Callable[[], Outcome]) -> Response:
        """Queue the work, behind earlier uses of its buffers. Answer with its outcome, or with a job."""
        key = self._request.key() if isinstance(self._request, KeyedRequest) else None
        if key and (kept := self._keys.first(key)):
            return accepted(JobInfo.model_validate_json(kept.answer), self._request)
        use = BufferLock(self.named.inputs, self.named.outputs)
        self._held.callback(use.end)

        async def perform(starting: Callable[[], Awaitable[None]]) -> Callable[[], Response]:
            queued = time.monotonic()
            async with use.turn(), self._batches.slots(self.device, self.reservation.size + self.named.nbytes):
                metrics.QUEUE_WAITS.labels("batch", self.device.id).observe(time.monotonic() - queued)
                if self.named.inputs:
                    self._require_serving()  # or the jobs that were to write them have been dropped
                await starting()
                respond = await self._batches.run(lambda: work().render(self._answer_type, self._json_limit))
            if self.deferred:
                self.reservation.settle(int(respond().headers.get("content-length", 0)))
            return respond

        if self.deferred:
            job = self._jobs.start(self._request.url.path, self.device.id, perform, self.reservation)
            self.is_job, task = True, job.task
            if key:
                self._keys.keep(key, job.describe().model_dump_json())
        else:
            task = asyncio.create_task(perform(self._require_client))
        cleanup = self._held.pop_all()
        task.add_done_callback(lambda _: cleanup.close())
        return accepted(job.describe(), self._request) if self.deferred else (await self._attend(task))()

    @property
    def may_stream(self) -> bool:
        """Whether work can begin before the body has ended: nothing is kept of a batch that then fails."""
        return not (self.deferred or self.named.outputs)

    async def stream(
        self,
        pieces: AsyncIterator[tuple[slice, NDArray[Any]]],
        work: Callable[[slice, NDArray[Any]], str],
        outcome: Callable[[str], Outcome],
    ) -> Response:
        """`finish`, working on each run of rows while the next arrives. `work` names the kernel that ran."""
        ran, running = [], None
        try:
            async for span, rows in pieces:
                if running:
                    ran += (await running).split("+")
                running = asyncio.create_task(self._batches.run(work, span, rows))
            if running:
                ran += (await self._attend(running)).split("+")
        finally:
            if running:
                running.cancel()
        done = outcome("+".join(dict.fromkeys(ran)))
        render = partial(done.render, self._answer_type, self._json_limit)
        respond = await self.run(render) if self._answer_type == JSON else render()
        return respond()

    @property
    def _answer_type(self) -> str | None:
        return None if self.named.outputs else self.intake.wanted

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
    state: StateDep,
    kernel: Annotated[str | None, Query(description="A hint. Where it does not apply, another runs.")] = None,
    device: Annotated[str | None, Query(description="A device's id; by default the least busy.")] = None,
    shard: Annotated[int | None, Query(ge=0, description="Or the k-th device, modulo their count.")] = None,
    input: Annotated[list[str] | None, Query(description="A buffer for each array, in place of a body.")] = None,
    output: Annotated[list[str] | None, Query(description="A buffer for each array of the answer.")] = None,
    key: KeyDep = None,
) -> AsyncIterator[Batch]:
    if key and prefers_async(request):
        request = KeyedRequest(request, key)
    if device is not None and shard is not None:
        raise Invalid("give at most one of device or shard; got both")
    if shard is not None:
        devices = list(state.devices)
        device = devices[shard % len(devices)].id
    named = BufferArgs(*([state.buffers.get(id) for id in ids or ()] for ids in (input, output)))
    if state.batches.reserved > state.limits.batch_bytes // 2:
        state.jobs.drop_collected()
    with ExitStack() as held:
        held.enter_context(state.batches.admit())
        chosen = held.enter_context(state.devices.placing(named.device(device, state.devices)))
        batch = Batch(request, state, chosen, kernel, named, held)
        try:
            yield batch
        finally:
            if not batch.is_job:
                batch.reservation.release()


BatchDep = Annotated[Batch, Depends(_batch)]
