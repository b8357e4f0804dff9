"""Decides when each simulation gets a checkpoint, and writes them one at a time.

A checkpoint saves a restart from replaying all that came before it. One is due when that replay would take longer than
the checkpoint, and fifty times the checkpoint's cost has passed. `Limits.replay_seconds` bounds that interval.
"""

import asyncio
import logging
import time
from dataclasses import dataclass

from ringd.errors import StorageFull
from ringd.limits import Limits
from ringd.store import Store
from ringd.telemetry import metrics
from ringd_kernels.errors import KernelError
from ringd_kernels.util.host import MemoryBudget

from .host_memory import borrowing
from .simulation import Simulation
from .state import State

log = logging.getLogger("ringd.store")

_COSTS_APART = 50  # the interval is this many times a checkpoint's cost, so that they take 2% of the time
_SOONEST, _LATEST = 1 / 6, 3 / 4  # bounds on the interval, as shares of `replay_seconds`
_CHECKS = 60  # how often in `replay_seconds` to look for checkpoints that are due
_OVERHEAD, _BYTES_PER_SECOND = 0.005, 1e9  # for a first estimate of the cost
_AT_SHUTDOWN = 3  # checkpoints that are written at once


@dataclass
class _Schedule:
    cost: float  # seconds that the last checkpoint took
    unsaved_since: float | None = None


class Checkpoints:
    def __init__(self, store: Store, host_memory: MemoryBudget, limits: Limits) -> None:
        self._store, self._host_memory, self._replay_seconds = store, host_memory, limits.replay_seconds
        self._schedules: dict[Simulation, _Schedule] = {}
        self._writing: dict[Simulation, asyncio.Task[float]] = {}
        self._loop: asyncio.Task[None] | None = None

    def add(self, simulation: Simulation) -> None:
        self._schedules[simulation] = _Schedule(_OVERHEAD + simulation.checkpoint_bytes / _BYTES_PER_SECOND)

    def remove(self, simulation: Simulation) -> None:
        del self._schedules[simulation]
        if writing := self._writing.get(simulation):
            writing.cancel()

    def start(self) -> None:
        self._loop = asyncio.create_task(self._write_when_due())

    async def finish(self, seconds: float) -> None:
        """Checkpoint the stopped simulations, the longest replay first. The journal covers any that are left."""

        async def work() -> None:
            for simulation in waiting:
                if simulation in self._writing:
                    await asyncio.wait([self._writing[simulation]])
                if simulation in self._schedules and simulation.unsaved_seconds:
                    await self._write(simulation)

        if self._loop:
            self._loop.cancel()
        waiting = iter(_longest_replay_first(list(self._schedules)))
        try:
            async with asyncio.timeout(seconds):
                await asyncio.gather(*(work() for _ in range(_AT_SHUTDOWN)))
        except TimeoutError:
            log.warning("there was no time for every checkpoint, so the next start will replay more")
            for writing in self._writing.values():
                writing.cancel()
            await asyncio.gather(*self._writing.values(), return_exceptions=True)

    async def _write_when_due(self) -> None:
        while True:
            await asyncio.sleep(min(self._replay_seconds / _CHECKS, 1))
            self._store.keys.expire()
            for simulation in _longest_replay_first([*filter(self._is_due, self._schedules)]):
                if simulation in self._schedules:
                    began = time.monotonic()
                    stood_still = await self._write(simulation)  # as did all others on its device
                    rest = min(_COSTS_APART * stood_still, _SOONEST * self._replay_seconds)
                    await asyncio.sleep(began + rest - time.monotonic())

    def _is_due(self, simulation: Simulation) -> bool:
        schedule, unsaved, now = self._schedules[simulation], simulation.unsaved_seconds, time.monotonic()
        if not unsaved or simulation.state == State.FAILED:
            return False
        schedule.unsaved_since = schedule.unsaved_since or now - unsaved  # a restart must not start the wait afresh
        soonest, latest = _SOONEST * self._replay_seconds, _LATEST * self._replay_seconds
        interval = min(max(_COSTS_APART * schedule.cost, soonest), latest)
        return now - schedule.unsaved_since >= interval and unsaved >= min(schedule.cost, soonest)

    async def _write(self, simulation: Simulation) -> float:
        """Write a checkpoint, and return the seconds for which the kernel stood still.

        If this is cancelled, the checkpoint goes on.
        """
        writing = self._writing[simulation] = asyncio.create_task(self._checkpoint(simulation))
        writing.add_done_callback(lambda _: self._writing.pop(simulation))
        await asyncio.wait([writing])
        return 0 if writing.cancelled() else writing.result()

    async def _checkpoint(self, simulation: Simulation) -> float:
        schedule, began, size = self._schedules[simulation], time.monotonic(), simulation.checkpoint_bytes
        schedule.unsaved_since = began
        try:
            self._store.disk.require(size, "a checkpoint")
            with borrowing(self._host_memory) as reserve:
                reserve(size, "a checkpoint")
                stood_still = await simulation.save()
        except (StorageFull, KernelError, MemoryError) as error:
            metrics.CHECKPOINTS.labels("failed").inc()
            log.warning("simulation %s has no new checkpoint: %s", simulation.id, error)
            if isinstance(error, StorageFull):
                simulation.pause_for_space(error)
            return 0
        except Exception:
            log.exception("simulation %s has no new checkpoint", simulation.id)
            return 0
        schedule.cost = time.monotonic() - began
        if not simulation.unsaved_seconds:
            schedule.unsaved_since = None
        metrics.CHECKPOINTS.labels("written").inc()
        metrics.CHECKPOINT_SECONDS.labels("parked").inc(stood_still)
        metrics.CHECKPOINT_SECONDS.labels("beside").inc(max(schedule.cost - stood_still, 0))
        return stood_still


def _longest_replay_first(simulations: list[Simulation]) -> list[Simulation]:
    return sorted(simulations, key=lambda simulation: simulation.unsaved_seconds, reverse=True)
