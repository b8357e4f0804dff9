"""Decides when each simulation gets a checkpoint, and writes them one at a time.

A checkpoint saves the replay of all that came before it. It is due once that replay would take longer than the
checkpoint, and has been growing for fifty times as long, within the bounds that `replay_seconds` sets.
"""

import asyncio
import logging
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

import numpy as np

from ringd import limits
from ringd.errors import StorageFull
from ringd.store import Store
from ringd.telemetry import metrics
from ringd_kernels.errors import KernelError, OutOfMemory, in_bytes
from ringd_kernels.fdtd.grid import Grid
from ringd_kernels.util.arrays import Float32Array
from ringd_kernels.util.host import MemoryBudget

from .simulation import Simulation

log = logging.getLogger("ringd.store")

_PATIENCE = 50  # times its cost between two checkpoints, so that they take 2% of the time
_SOONEST, _LATEST = 1 / 6, 3 / 4  # of `replay_seconds`; the rest is for writing
_LOOKS = 60  # in `replay_seconds`
_OVERHEAD, _BYTES_A_SECOND = 0.005, 1e9  # for a first guess at the cost
_AT_SHUTDOWN = 3  # that are written at once


@dataclass
class _Account:
    """What a simulation's last checkpoint covers."""

    step: int
    replay_seconds: float  # `Dispatcher.replay_seconds` by then
    cost: float  # seconds
    behind_since: float | None = None


class Checkpoints:
    def __init__(self, store: Store, host_memory: MemoryBudget) -> None:
        self._store, self._host_memory = store, host_memory
        self._accounts: dict[Simulation, _Account] = {}
        self._writing: dict[Simulation, asyncio.Task[float]] = {}
        self._keeping: asyncio.Task[None] | None = None

    def add(self, simulation: Simulation) -> None:
        cost = _OVERHEAD + simulation.actor.snapshot_bytes / _BYTES_A_SECOND
        self._accounts[simulation] = _Account(simulation.actor.first_step, 0, cost)

    def remove(self, simulation: Simulation) -> None:
        del self._accounts[simulation]
        if writing := self._writing.get(simulation):
            writing.cancel()

    def start(self) -> None:
        self._keeping = asyncio.create_task(self._keep())

    async def finish(self, seconds: float) -> None:
        """Checkpoint the stopped simulations, the longest replay first. The journal covers what the time does not."""

        async def work() -> None:
            for simulation in waiting:
                if simulation in self._writing:
                    await asyncio.wait([self._writing[simulation]])
                if simulation in self._accounts and self._debt(simulation):
                    await self._write(simulation)

        if self._keeping:
            self._keeping.cancel()
        waiting = iter(sorted(self._accounts, key=self._debt, reverse=True))
        try:
            async with asyncio.timeout(seconds):
                await asyncio.gather(*(work() for _ in range(_AT_SHUTDOWN)))
        except TimeoutError:
            log.warning("there was no time for every checkpoint, so the next start will replay more")
            for writing in self._writing.values():
                writing.cancel()
            await asyncio.gather(*self._writing.values(), return_exceptions=True)

    async def _keep(self) -> None:
        while True:
            await asyncio.sleep(min(limits.current.replay_seconds / _LOOKS, 1))
            self._store.keys.expire()
            for simulation in sorted(filter(self._is_due, self._accounts), key=self._debt, reverse=True):
                if simulation in self._accounts:
                    began = time.monotonic()
                    stood_still = await self._write(simulation)  # as did all others on its device
                    rest = min(_PATIENCE * stood_still, _SOONEST * limits.current.replay_seconds)
                    await asyncio.sleep(began + rest - time.monotonic())

    def _debt(self, simulation: Simulation) -> float:
        """A guess at the seconds that its replay would take."""
        account, step_seconds = self._accounts[simulation], simulation.actor.plan.program.step_seconds
        steps = max(simulation.step - account.step, 0)
        return steps * step_seconds + simulation.dispatcher.replay_seconds - account.replay_seconds

    def _is_due(self, simulation: Simulation) -> bool:
        account, debt, now = self._accounts[simulation], self._debt(simulation), time.monotonic()
        if not debt or simulation.state == "failed":
            return False
        account.behind_since = account.behind_since or now - debt  # a restart must not start the wait afresh
        most = limits.current.replay_seconds
        interval = min(max(_PATIENCE * account.cost, _SOONEST * most), _LATEST * most)
        return now - account.behind_since >= interval and debt >= min(account.cost, _SOONEST * most)

    async def _write(self, simulation: Simulation) -> float:
        """The seconds for which its kernel stood still. Cancelling this leaves the checkpoint to go on."""
        writing = self._writing[simulation] = asyncio.create_task(self._checkpoint(simulation))
        writing.add_done_callback(lambda _: self._writing.pop(simulation))
        await asyncio.wait([writing])
        return 0 if writing.cancelled() else writing.result()

    async def _checkpoint(self, simulation: Simulation) -> float:
        account, began, size = self._accounts[simulation], time.monotonic(), simulation.actor.snapshot_bytes
        account.behind_since = began
        try:
            self._store.disk.require(size, "a checkpoint")
            with _reserved(self._host_memory, size):
                room = await asyncio.to_thread(_room_for_fields, simulation.scene.grid)
                replay_seconds = simulation.dispatcher.replay_seconds
                checkpoint, snapshot = await simulation.capture(room)
                await simulation.journal.checkpoint(checkpoint, snapshot.commands)
        except (StorageFull, KernelError, MemoryError) as error:
            metrics.CHECKPOINTS.labels("failed").inc()
            log.warning("simulation %s has no new checkpoint: %s", simulation.id, error)
            if isinstance(error, StorageFull) and simulation.state == "running":
                simulation.tracker.run_out_of_room(error)
            return 0
        except Exception:
            log.exception("simulation %s has no new checkpoint", simulation.id)
            return 0
        account.step, account.replay_seconds, account.cost = snapshot.step, replay_seconds, time.monotonic() - began
        if not self._debt(simulation):
            account.behind_since = None
        metrics.CHECKPOINTS.labels("written").inc()
        metrics.CHECKPOINT_SECONDS.labels("parked").inc(snapshot.seconds)
        metrics.CHECKPOINT_SECONDS.labels("beside").inc(max(account.cost - snapshot.seconds, 0))
        return snapshot.seconds


@contextmanager
def _reserved(host_memory: MemoryBudget, size: int) -> Iterator[None]:
    if not host_memory.take(size):
        raise OutOfMemory(f"it needs {in_bytes(size)} of the host's memory, and too little is free now")
    try:
        yield
    finally:
        host_memory.give(size)


def _room_for_fields(grid: Grid) -> tuple[Float32Array, Float32Array]:
    """Filled, since mapping the pages as they are first written would take longer than the copy from a card."""
    return np.full(grid.padded, 1, np.float32), np.full(grid.padded, 1, np.float32)
