"""A simulation that has a kernel: reading it, saving and restoring it, and ending it.

Commands reach the kernel through its `Dispatcher`, its `Tracker` follows the kernel's events, and its `Status` holds
the state. Those parts are private to it.
"""

import asyncio
import json
import logging
import math
from collections.abc import Awaitable, Callable
from concurrent.futures import Future
from typing import Any, NamedTuple, TypeVar

import numpy as np
from numpy.typing import NDArray

from ringd.acoustics.waves.lattice import Lattice
from ringd.errors import StorageFull
from ringd.limits import Limits
from ringd.rooms.balls import Aim
from ringd.store.disk import Corrupt
from ringd.store.idempotency import Keys
from ringd.store.journal import Entry, Journal
from ringd.store.npz import Archive
from ringd.store.sofas import Sofas
from ringd_client import models
from ringd_client.models.direction import DEFAULT_FACING
from ringd_kernels.fdtd.actor import Actor, spawn
from ringd_kernels.fdtd.grid import Grid
from ringd_kernels.fdtd.limits import MAX_STEP
from ringd_kernels.fdtd.scene import GridPoint
from ringd_kernels.fdtd.snapshot import Snapshot
from ringd_kernels.runtime.device import Device
from ringd_kernels.util.arrays import Float32Array

from . import commands
from .decoding import Decoder, read_channels
from .dispatcher import Dispatcher
from .events import Broadcast
from .handle import Computation, Reserve, Waiter
from .high_band import HighBand, Host
from .planning import SimulationPlan
from .poller import Poller
from .recording import Recording
from .state import Closure, State, Status
from .tracker import Tracker

T = TypeVar("T")
log = logging.getLogger("ringd.store")

_HIGH_BAND_SPEED = 10  # times real time, roughly, at which a replay makes a high band again


class Shared(NamedTuple):
    """What all of a server's simulations share."""

    keys: Keys
    poller: Poller
    sofas: Sofas
    limits: Limits


class Simulation(Computation):
    """A live simulation with its actor. Create one with `start`. It takes no step until `release`."""

    def __init__(self, plan: SimulationPlan, actor: Actor, journal: Journal, shared: Shared) -> None:
        self.id, self.spec, self._lattice = journal.id, plan.spec, plan.room.lattice
        self.events = events = Broadcast(shared.limits)
        self._created_at: str | None = None
        self.journal, self._actor = journal, actor
        self._status = status = Status(self.id, events, plan.warnings, self.announce)
        self._recording = recording = Recording(
            plan.channels.rows, plan.history, journal.directory / "samples", journal.disk
        )
        self._decoder = Decoder(plan.channels, recording)
        self.listeners = self._decoder.listeners
        self._tracker = tracker = Tracker(actor, status, events, recording, journal, shared.keys, shared.poller)
        self._dispatcher = Dispatcher(
            plan, actor, status, events, tracker, recording, journal, shared.keys, shared.sofas, shared.limits
        )
        self._saved_step, self._saved_replay_seconds = actor.first_step, 0.0  # what the last checkpoint covers
        loop = asyncio.get_running_loop()
        actor.on_failure = lambda: loop.call_soon_threadsafe(self.fail, str(actor.failure))

    @classmethod
    async def start(
        cls,
        plan: SimulationPlan,
        journal: Journal,
        shared: Shared,
        checkpoint: Archive | None = None,
    ) -> "Simulation":
        """Launch a kernel for a plan that is built, from a checkpoint or else from the beginning."""
        snapshot = checkpoint and Snapshot(checkpoint.metadata["actor"], checkpoint.arrays)
        actor = await asyncio.wrap_future(spawn(plan.device, plan.fdtd, snapshot))
        simulation = cls(plan, actor, journal, shared)
        try:
            await simulation._add_high_band(plan)
            if checkpoint:
                await simulation._restore(checkpoint)
            elif plan.script:
                await simulation._dispatcher.play(plan.script)
        except BaseException:
            await simulation.close()
            raise
        return simulation

    async def _add_high_band(self, plan: SimulationPlan) -> None:
        tracker = self._tracker
        host = Host(self.journal, lambda: bool(tracker.runs.pacer), self._status.warn, self.pause_for_space, self.fail)
        tracker.high_band = self._dispatcher.high_band = await plan.recipe.high_band(plan, host)

    def stamp(self, created_at: str | None) -> None:
        self._created_at = created_at

    def release(self) -> None:
        self._tracker.release()

    # Reading its state and its results.

    @property
    def state(self) -> State:
        return self._status.state

    @property
    def step(self) -> int:
        return self._status.step

    @property
    def edits(self) -> int:
        return self._dispatcher.edits

    @property
    def lattice(self) -> Lattice:
        return self._lattice

    @property
    def high_band(self) -> HighBand | None:
        return self._tracker.high_band

    @property
    def rows(self) -> int:
        """How many samples the kernel records at each step."""
        return self._recording.receivers

    @property
    def grid(self) -> Grid:
        return self._dispatcher.room.scene.grid

    def describe(self) -> models.SimulationInfo:
        room, actor, status = self._dispatcher.room, self._actor, self._status
        info = models.SimulationInfo(
            id=self.id,
            name=self.spec.name,
            created_at=self._created_at,
            state=status.state.value,
            step=status.step,
            steps_remaining=status.end - status.step,
            last_run=self.events.last_run,
            shape=room.scene.grid.shape,
            size=room.scene.size,
            origin=room.scene.origin,
            grid=self.spec.grid,
            cell_size=room.scene.cell_size,
            max_frequency=room.max_frequency,
            courant=room.scene.courant,
            dt=room.scene.dt,
            sound_speed=room.scene.sound_speed,
            mesh=self.spec.mesh,
            walls=room.walls,
            materials=room.materials,
            surfaces=room.coverage.areas,
            leaks=list(room.leaks),
            receivers=[receiver.name for receiver in self.spec.receivers],
            channels=self.spec.channels,
            device=actor.device.id,
            kernel=actor.plan.program.kernel,
            resident=actor.resident and status.state != State.TERMINATED,
            stats=models.Stats(
                launches=actor.launches,
                commands=actor.commands,
                events=actor.events_received,
                halo_messages=actor.halo_messages,
            ),
            warnings=list(status.warnings),
            error=status.failure,
        )
        return self.high_band.describe(info) if self.high_band else info

    @property
    def is_readable(self) -> bool:
        return self._status.is_readable

    def require_readable(self) -> None:
        self._status.require_readable()

    async def read_field(self, reserve: Reserve) -> tuple[int, Float32Array]:
        self.require_readable()
        interpolated = math.prod(self.grid.shape) if self.spec.grid == "fcc" else 0
        reserve((self.grid.cells + interpolated) * np.float32().itemsize, "a copy of the field")
        return await self._read(self._actor.read_field())

    async def read_slice(self, axis: int, index: int) -> tuple[int, Float32Array]:
        self.require_readable()
        return await self._read(self._actor.read_slice(axis, index))

    async def read_map(self, number: int) -> NDArray[np.complex64]:
        """Return the sums of one of its DFT monitors."""
        self.require_readable()
        return await self._read(self._actor.read_map(number))

    async def read_receivers(
        self, start: int, stop: int | None, reserve: Reserve | None = None
    ) -> tuple[int, Float32Array]:
        start, stop = self._steps_between(start, stop)
        return await read_channels(self._decoder.channels, self._recording.read, start, stop, reserve)

    async def read_rows(self, reserve: Reserve) -> Float32Array:
        """Return all that the kernel has recorded, from which the channels are decoded."""
        _, rows = await self._recording.read(*self._steps_between(0, None), reserve)
        return rows

    def _steps_between(self, start: int, stop: int | None) -> tuple[int, int]:
        if self._status.closure == Closure.DELETED:  # after any other closure, a stream may still catch up
            raise self._status.error()
        self._tracker.poll()
        stop = self.step if stop is None else min(stop, self.step)
        return min(start, stop), stop

    async def read_places(self) -> models.Places:
        scene, (sources, receivers) = self._dispatcher.room.scene, self._actor.points

        def place(name: str, point: GridPoint) -> models.Place:
            facing = point.ball and (Aim.of(point.ball).facing or DEFAULT_FACING)
            return models.Place(name=name, position=scene.position_of(point), facing=facing)

        def places() -> models.Places:
            return models.Places(
                sources=[place(name, point) for name, point in sources.items()],
                receivers=[place(each.name, point) for each, point in zip(self.spec.receivers, receivers, strict=True)],
            )

        return await asyncio.to_thread(places)

    async def _read(self, reading: Future[T]) -> T:
        result = await asyncio.wrap_future(reading)
        self._tracker.poll()  # so that nothing read after this, or after a restart, is of an earlier step
        return result

    # Commands.

    async def send(self, command: models.Command, waiter: Waiter, *, wait: bool = False) -> None:
        await self._dispatcher.send(command, waiter, wait=wait)

    async def drain(self) -> None:
        await self._tracker.drain()

    def require_still(self) -> None:
        """Raise unless the field may be replaced now."""
        self._dispatcher.require_still()

    async def write_field(self, now: Float32Array, before: Float32Array) -> None:
        """Set this step's field and the one before, from arrays of the grid's `padded` shape."""
        await self._dispatcher.write_field(now, before)

    # Saving and restoring. The keys of a checkpoint's metadata are part of the store's format.

    @property
    def checkpoint_bytes(self) -> int:
        """Roughly what a checkpoint takes, on disk and in the host's memory."""
        return self._actor.snapshot_bytes

    @property
    def unsaved_seconds(self) -> float:
        """An estimate of how long a restart would take to replay all that the last checkpoint lacks."""
        steps, commands = max(self.step - self._saved_step, 0), self._dispatcher.replay_seconds
        step_seconds = self._actor.plan.program.step_seconds
        if self.high_band:
            step_seconds = max(step_seconds, self._lattice.dt / _HIGH_BAND_SPEED)
        return steps * step_seconds + commands - self._saved_replay_seconds

    async def save(self) -> float:
        """Write a checkpoint that covers every command so far. Return the seconds for which the kernel stood still."""
        buffers = await asyncio.to_thread(_field_buffers, self.grid)
        metadata: dict[str, Any] = {}
        parts: list[Callable[[], Awaitable[Archive]]] = []

        def note_host_state() -> None:
            metadata["tracker"] = {"runs": self._tracker.runs.save(), "terminated": self.state == State.TERMINATED}
            metadata["walls"] = [commands.text(wall) for wall in self._dispatcher.walls.values()]
            if self.high_band:
                parts.append(self.high_band.save())

        replay_seconds, spilled = self._dispatcher.replay_seconds, self._recording.spilled
        taking = self._actor.snapshot(buffers)
        self._tracker.after_commands(note_host_state)
        self._tracker.listen()
        snapshot = await self._read(taking)
        last_ended = min([snapshot.commands, *(id - 1 for id, _ in snapshot.runs)])
        metadata["endings"] = [each.model_dump() for each in self.events.endings if each.command_id <= last_ended]
        metadata |= {"actor": snapshot.metadata, "warnings": list(self._status.warnings)}
        metadata["samples"], samples = await self._recording.save(spilled, snapshot.step)
        arrays = {**snapshot.arrays, "samples": samples}
        for collect in parts:
            part = await collect()
            metadata |= part.metadata
            arrays |= part.arrays
        await self.journal.checkpoint(Archive(metadata, arrays), snapshot.commands)
        self._saved_step, self._saved_replay_seconds = snapshot.step, replay_seconds
        return snapshot.seconds

    @staticmethod
    def saved_walls(checkpoint: Archive) -> list[models.SetWall]:
        """Return the walls that were changed before a checkpoint. Its plan must be made with them."""
        return [models.SetWall.model_validate(json.loads(wall)) for wall in checkpoint.metadata["walls"]]

    @staticmethod
    def saved_warnings(checkpoint: Archive) -> list[str]:
        return list(checkpoint.metadata["warnings"])

    async def _restore(self, checkpoint: Archive) -> None:
        """Restore the host's part of a checkpoint. The actor was spawned from the rest."""
        metadata, snapshot = checkpoint.metadata, Snapshot(checkpoint.metadata["actor"], {})
        await self._recording.restore(metadata["samples"], checkpoint.arrays["samples"])
        await self._decoder.restore()
        if self.high_band:
            await self.high_band.restore(checkpoint)
        end = self._tracker.runs.restore(snapshot.step, snapshot.runs, metadata["tracker"]["runs"])
        self.events.endings.extend(map(commands.parse_ending, metadata["endings"]))
        self._status.advance(snapshot.step, end)
        self._status.settle(paused=snapshot.paused)
        if metadata["tracker"]["terminated"]:
            await self._dispatcher.replay(
                Entry(snapshot.commands, snapshot.step, None, commands.text(models.Terminate()))
            )
            self._saved_replay_seconds = self._dispatcher.replay_seconds

    async def replay(self, extra_bursts: int) -> None:
        """Send each journalled command again at its step, and then go on to the last step that was reached.

        A run is deterministic, so this gives the very state that was lost. Raises `Corrupt`.
        """
        band, replaying = self.high_band, self._replay(extra_bursts)
        await (band.replay(replaying) if band else replaying)
        await self.journal.sweep(self._recording.path, *(band.files if band else ()))

    async def _replay(self, extra_bursts: int) -> None:
        journal, actor = self.journal, self._actor
        last_command, last_step = journal.position
        for entry in journal.entries(after=actor.commands):
            if not await self._tracker.advance(entry.step):
                raise Corrupt(journal.directory, f"no run leads to the step of command {entry.command_id}")
            await self._dispatcher.replay(entry)
            await asyncio.sleep(0)  # nothing else here need suspend
        if actor.commands < journal.last_receipt:  # SQLite silently drops its log from the first damaged page on
            lost = f"its commands after command_id {actor.commands} were lost, to a power cut or a damaged disk"
            log.warning("simulation %s: %s", self.id, lost)
            self._status.warn(f"restart: {lost}")
        last_step = max(last_step, self.step) + extra_bursts * actor.plan.program.burst
        await self._tracker.advance(min(last_step, MAX_STEP))  # its run may be among what was lost
        actor.count_from(max(last_command, actor.commands))

    def pause_for_space(self, error: StorageFull) -> None:
        """Pause a running simulation, because the disk has no space for its checkpoint."""
        if self.state == State.RUNNING:
            self._tracker.pause_for_space(error)

    def has_broken(self, device: Device) -> bool:
        """Whether its kernel was at work on a device that has failed, and is known to be the cause. Thread-safe."""
        actor = self._actor
        return device.culprit is actor and (actor.has_steps or actor.has_commands)

    # Endings.

    async def close(self) -> None:
        self._tracker.poll()
        self._status.close(Closure.DELETED)
        self._tracker.abandon("deleted")
        self.events.close()
        self._recording.close()
        if self.high_band:
            self.high_band.close()
        if not self._actor.failure:
            await asyncio.wrap_future(self._actor.close())

    def stop(self) -> None:
        if self._status.is_readable:
            self._status.close(Closure.STOPPED)
            self._tracker.hold()
            self._tracker.poll()
            if self.high_band:
                self.high_band.stop()
            self._tracker.runs.dismiss_waiters(self._status.error())
            self.events.publish_error(self._status.error())
            self.events.close()

    def fail(self, cause: str) -> None:
        if self._status.has_kernel:
            self._tracker.poll()
            self._status.fail(cause)
            if self.high_band:
                self.high_band.stop()
            self._tracker.abandon("failed")
            self._status.announce_failure()
            self.events.close()


def _field_buffers(grid: Grid) -> tuple[Float32Array, Float32Array]:
    """Allocate two fields and touch their pages, since page faults would take longer than the copy from a GPU."""
    return np.full(grid.padded, 1, np.float32), np.full(grid.padded, 1, np.float32)
