"""Traces one response's rays in short slices, so that it can be paused, cancelled, and taken up after a crash."""

import asyncio
import logging
import time
from collections.abc import Awaitable, Callable
from contextlib import suppress
from functools import partial
from itertools import accumulate, pairwise
from typing import NamedTuple

import numpy as np

from ringd.acoustics.waves.lattice import Lattice
from ringd.batches.executor import Batches
from ringd.errors import StorageFull
from ringd.store.disk import Corrupt
from ringd.store.journal import Journal
from ringd.store.npz import Archive
from ringd_kernels.engines import ComputeDevice
from ringd_kernels.errors import OutOfMemory
from ringd_kernels.raytracing.request import TraceRequest
from ringd_kernels.raytracing.tracer import Saved, Traced, Tracing
from ringd_kernels.util.arrays import Float32Array
from ringd_kernels.util.intmath import spans

from . import echograms
from .parameter_maps import POINTS_PER_TRACE, MapPart
from .plan import RayPlan

log = logging.getLogger("ringd.store")

_REPORT_SECONDS = 0.1  # the time spent tracing between two returns to the event loop
_MEMORY_RETRY_SECONDS = 1.0
_WORTH_SAVING_SECONDS = 1.0
_ANALYSED_AT_ONCE = 32  # points of a map
_FIGURES = "map_figures"  # their name in a checkpoint


class Workplace(NamedTuple):
    """The device on which a job traces, and what it shares there with other jobs."""

    device: ComputeDevice
    turns: asyncio.Semaphore  # shared by the device's jobs, which take it for one report's worth of tracing
    threads: Batches
    save_seconds: float  # between two checkpoints


class RayResult(NamedTuple):
    archive: Archive
    warnings: list[str]


class RayJob:
    """One response's tracing. Interruptions cannot change its result, because the tracer's sums are exact."""

    def __init__(
        self, plan: Callable[[], Awaitable[RayPlan]], lattice: Lattice | None, journal: Journal, place: Workplace
    ) -> None:
        self.progress = 0.0
        self._plan, self._lattice, self._journal, self._place = plan, lattice, journal, place
        self._backend = place.device.backend.description.backend
        self._may_trace, self._resting = asyncio.Event(), asyncio.Event()
        self._resting.set()
        self._unsaved_seconds = 0.0
        self._figures: Float32Array = np.empty(0, np.float32)  # of the maps' parts that are done, end to end

    def resume(self) -> None:
        self._may_trace.set()

    def pause(self) -> None:
        """Write a checkpoint and free the device memory after the current slice. A new job is paused."""
        self._may_trace.clear()

    async def rest(self) -> None:
        """Wait until a `pause` has taken effect."""
        await self._resting.wait()

    async def run(self, on_progress: Callable[[], None]) -> RayResult:
        """Trace the maps of parameters and then the receivers, from the last checkpoint if there is one."""
        await self._may_trace.wait()
        plan, saved = await self._plan(), await self._read_checkpoint()
        request = plan.request(self._lattice)
        parts = plan.maps.parts(request)
        work = [len(each.receivers) + POINTS_PER_TRACE for each in (*(part.request for part in parts), request)]
        stages = list(pairwise(done / sum(work) for done in accumulate(work, initial=0)))

        def report(stage: int, share: float) -> None:
            start, end = stages[stage]
            self.progress = max(self.progress, start + share * (end - start))
            on_progress()

        for stage, (part, values) in enumerate(zip(parts, accumulate(part.values for part in parts), strict=True)):
            if len(self._figures) < values:  # otherwise a checkpoint had this part already
                traced = await self._finish(part.request, saved, partial(report, stage))
                self._figures, saved = np.concatenate([self._figures, *await self._analyse(plan, part, traced)]), None
        traced = await self._finish(request, saved, partial(report, -1), keeps=bool(self._lattice))
        archive = await self._place.threads.run(echograms.pack, plan, request, traced)
        maps = plan.maps.arrays(self._figures)
        warnings = [*plan.warnings_about(traced), *plan.maps.warnings(maps)]
        return RayResult(Archive(archive.metadata, archive.arrays | maps), warnings)

    async def _finish(
        self, request: TraceRequest, saved: Saved | None, report: Callable[[float], None], *, keeps: bool = False
    ) -> Traced:
        """Trace one request to its end, through any pauses. With `keeps`, the finished sums get a checkpoint too."""
        while True:
            await self._may_trace.wait()
            try:
                traced, saved = await self._trace(request, saved, report, keeps)
            except OutOfMemory:  # other work holds the device's memory for now
                await asyncio.sleep(_MEMORY_RETRY_SECONDS)
                continue
            if traced:
                return traced

    async def _analyse(self, plan: RayPlan, part: MapPart, traced: Traced) -> list[Float32Array]:
        figures = []
        for points in spans(len(part.request.receivers), _ANALYSED_AT_ONCE):
            await self._may_trace.wait()
            began = time.monotonic()
            async with self._place.turns:
                figures.append(await self._place.threads.run(plan.maps.figures, part, traced, points))
            self._unsaved_seconds += time.monotonic() - began
        return figures

    async def _trace(
        self, request: TraceRequest, saved: Saved | None, report: Callable[[float], None], keeps: bool
    ) -> tuple[Traced | None, Saved | None]:
        """Trace until done or paused. Return the result if there is one, and else the state to go on from."""
        run = self._place.threads.run
        tracing = await run(self._place.device.tracer.start, request, saved)
        self._resting.clear()
        self._journal.count_restores(0, under_way=True)  # so that a fault that ends the process counts against it
        try:
            while self._may_trace.is_set() and not tracing.done:
                async with self._place.turns:
                    self._unsaved_seconds += await run(_advance, tracing)
                report(tracing.progress)
                if self._unsaved_seconds > self._place.save_seconds:
                    await self._write_checkpoint(await run(tracing.save))
            if tracing.done and not keeps:
                return tracing.result(), None
            saved = await run(tracing.save)  # a hybrid response still has its waves to compute
            if self._unsaved_seconds > _WORTH_SAVING_SECONDS:
                await self._write_checkpoint(saved)
            return tracing.result() if tracing.done else None, saved
        finally:
            await asyncio.shield(self._close(tracing))

    async def _close(self, tracing: Tracing) -> None:
        """Free the device and come to rest. Shield it, since a deletion cancels the job and then awaits `rest`."""
        try:
            await asyncio.to_thread(tracing.close)
        finally:
            self._journal.count_restores(0)
            self._resting.set()

    async def _write_checkpoint(self, saved: Saved) -> None:
        self._unsaved_seconds, mapped = 0.0, {_FIGURES: self._figures} if len(self._figures) else {}
        with suppress(StorageFull):  # a restart then traces more again
            await self._journal.write_rays(Archive({"backend": self._backend}, {**saved, **mapped}))

    async def _read_checkpoint(self) -> Saved | None:
        try:
            checkpoint = await self._journal.read_rays()
        except Corrupt as error:
            log.warning("response %s traces its rays again, as %s", self._journal.id, error)
            return None
        if not checkpoint or checkpoint.metadata["backend"] != self._backend:
            return None
        self._figures = checkpoint.arrays.get(_FIGURES, self._figures)
        return checkpoint.arrays


def _advance(tracing: Tracing) -> float:
    """Trace for a moment, and return the seconds that it took."""
    began = time.monotonic()
    while not tracing.done and time.monotonic() - began < _REPORT_SECONDS:
        tracing.advance()
    return time.monotonic() - began
