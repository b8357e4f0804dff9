"""The host's handle on a simulation's resident kernel: commands go in, and events and samples come out.

The event loop talks to `Actor`. Posting and polling touch only the mailbox, so a command crosses no thread and the
loop never waits on a device. Work that needs the device returns a future.

Some commands change tables that do not fit in a slot of the ring. Such an *update* waits until every earlier command
has its reply, and holds back the later ones. The host changes the tables, with the kernel parked if the change depends
on the step. It then posts UPDATE_TABLES, or SET_SOURCE if a source starts, and the kernel's reply is the command's.
"""

import logging
import math
from collections import deque
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple, TypeVar

import numpy as np
from numpy.typing import NDArray

from ringd_kernels.errors import OutOfMemory, TooLarge
from ringd_kernels.mailbox.protocol import Cmd, Exit, Flag
from ringd_kernels.mailbox.rings import Command
from ringd_kernels.runtime.device import Device
from ringd_kernels.util.arrays import Float32Array

from . import readout
from . import snapshot as snapshots
from .dc_drift import AirRegionLabels, stop_drift
from .events import Event, Rejected, decode
from .io_tables import Source
from .limits import MAX_SOURCES
from .memory import FdtdMemory
from .plan import FdtdPlan
from .points import GridPoint
from .sampled_signal import Overlay, SampledSignal
from .snapshot import Snapshot
from .sources import SourceSet
from .structs import CORNERS
from .trajectory import NewPoints

T = TypeVar("T")
log = logging.getLogger("ringd.actor")

_PING = Command(Cmd.NOP)
_FINISHERS = ThreadPoolExecutor(8, "readout")


@dataclass
class _Barrier:
    """Work on the host that runs between two commands."""

    begin: Callable[[], Future[Any] | None]
    work: Future[Any] | None = None


class _Update(NamedTuple):
    """The latest update that was posted. Only one is in flight at a time."""

    command_id: int
    error: Exception | None = None


def spawn(device: Device, plan: FdtdPlan, snapshot: Snapshot | None = None) -> "Future[Actor]":
    """Allocate and launch an actor for a built plan. One from a snapshot takes no step until `set_step_limit`."""

    def install() -> Actor:
        memory = FdtdMemory(device, plan)
        try:
            actor = Actor(device, memory, snapshot)
            device.admit(actor)
        except BaseException:
            memory.free()
            raise
        return actor

    return device.submit(install, alone=True)


class Actor:
    def __init__(self, device: Device, memory: FdtdMemory, snapshot: Snapshot | None) -> None:
        self.device = device
        self.commands = snapshot.commands if snapshot else 0  # the count so far, and so the id of the last
        self.replied = self.commands  # the id of the last command whose reply `poll` has returned
        self.first_step = snapshot.step if snapshot else 0
        self.launches = 0
        self.resident = False
        self.failure: str | None = None
        self.on_failure: Callable[[], object] = lambda: None  # called on the device's thread
        self._memory = memory
        self._rings = memory.rings
        self._sources = SourceSet(memory)
        self._backlog: deque[tuple[int, Command | _Barrier]] = deque()
        self._update = _Update(0)
        if snapshot:
            snapshots.restore(snapshot, memory, self._sources)
            self._sources.stage()
            memory.upload_source_table()

    @property
    def plan(self) -> FdtdPlan:
        return self._memory.plan

    @property
    def step(self) -> int:
        """The step that the kernel has reached. An event may show a later one first."""
        return self._rings.step

    @property
    def events_received(self) -> int:
        return self._rings.received

    @property
    def halo_messages(self) -> int:
        """The packets of halo cells that the kernel's blocks have sent to each other."""
        return self._rings.halo_messages

    @property
    def points(self) -> tuple[dict[str, GridPoint], list[GridPoint]]:
        """The points of the sources, by name, and of the receivers. For one that is moving, this is its destination."""
        sources = {
            name: source.trajectory.point for name, source in self._sources.by_name.items() if source.stop is None
        }
        return sources, [trajectory.point for trajectory in self._memory.receivers]

    @property
    def waypoints(self) -> list[GridPoint]:
        """Every point that the sources and receivers use, as of the last command that has its reply."""
        trajectories = *(source.trajectory for source in self._sources.by_name.values()), *self._memory.receivers
        return [waypoint.point for trajectory in trajectories for waypoint in trajectory.waypoints]

    # Commands, which the event loop posts. Each returns its id.

    def ping(self) -> int:
        return self._post(_PING)

    def run(self, steps: int) -> int:
        return self._post(Command(Cmd.RUN_STEPS, value=steps))

    def pause(self) -> int:
        return self._post(Command(Cmd.PAUSE))

    def resume(self) -> int:
        return self._post(Command(Cmd.RESUME))

    def cancel(self) -> int:
        return self._post(Command(Cmd.CANCEL))

    def measure(self) -> int:
        return self._post(Command(Cmd.GET_PROGRESS))

    def terminate(self) -> int:
        return self._post(Command(Cmd.TERMINATE))

    def inject(self, point: GridPoint, amplitude: float, *, kick: bool) -> int:
        grid = self.plan.scene.grid
        if not grid.is_cubic:  # its cells are too many for a slot of the ring
            added = {cell: amplitude * weight / grid.stencil.volume for cell, weight in point.cells()}
            return self._post_update(lambda: self._memory.add_to_field(added, kick=kick), self._while_parked)
        amounts = np.zeros(CORNERS, np.float32)
        for offset, weight in point.weights.items():
            plane, row, column = grid.stored(offset)
            amounts[plane << 2 | row << 1 | column] = amplitude * weight
        return self._post(
            Command(Cmd.INJECT_IMPULSE, Flag.KICK if kick else 0, grid.index(point.corner), amounts.tobytes())
        )

    def set_source(self, name: str, source: Source | None, most: int = MAX_SOURCES, release: int = 0) -> int:
        """Start or replace a source, or remove it if `source` is None.

        The source that goes gets a `release` of so many steps. Without one, this is the only update that never parks.
        """
        if release:
            return self._post_update(
                lambda: self._sources.change_gently(name, source, most, release), self._while_parked
            )
        if source is None:
            return self._post_update(lambda: self._sources.remove(name), _at_once)
        run = self._on_device if source.filters or isinstance(source.signal, SampledSignal) else _at_once
        return self._post_update(lambda: self._sources.start(name, source, most), run)

    def move_source(self, name: str, point: GridPoint) -> int:
        return self._post_update(lambda: self._sources.move(name, point), self._while_parked)

    def feed(self, name: str, values: Float32Array, most_steps: int) -> int:
        return self._post_update(lambda: self._sources.feed(name, values, most_steps), self._while_parked)

    def mix(self, name: str, overlay: Overlay, most_steps: int) -> int:
        """Add to a source's signal. `overlay` is called on the device's thread, with the step of the reply."""
        return self._post_update(lambda: self._sources.mix(name, overlay, most_steps), self._while_parked)

    def move_receiver(self, number: int, point: GridPoint) -> int:
        def move() -> None:
            trajectory = self._memory.receivers[number].moved(point, self._memory.step, self.plan.scene.dt)
            self._memory.move_receiver(number, trajectory)

        return self._post_update(move, self._while_parked)

    def set_walls(
        self, plan: FdtdPlan, air: AirRegionLabels | None = None, points: NewPoints | None = None, tolerance: float = 1
    ) -> int:
        """Change the walls to those of a built `FdtdPlan.with_scene`, and keep the field.

        If `air` is given, `dc_drift.stop_drift` is applied to its regions, with the `tolerance`. `points` replaces
        those of the `waypoints` that the new walls spread over other cells.
        """

        def change() -> None:
            self._memory.set_walls(plan)
            self._sources.follow_walls(points or {})
            with suppress(MemoryError, OutOfMemory, TooLarge):  # the walls have changed, so the command has succeeded
                if points:
                    self._memory.set_receivers(
                        [trajectory.with_points(points) for trajectory in self._memory.receivers]
                    )
                if air:
                    stop_drift(self._memory, air, self._sources.by_name.values(), tolerance)

        return self._post_update(change, lambda work: self.device.submit(work, alone=True))

    def set_field(self, now: Float32Array, before: Float32Array) -> int:
        """Set both fields from contiguous arrays of the grid's `padded` shape, and put the walls at rest."""
        return self._post_update(lambda: self._memory.write_field(now, before), self._while_parked)

    def count_from(self, cmd_id: int) -> None:
        """Make the next command's id follow this one. Every earlier command must have its reply."""
        self.commands = self.replied = cmd_id

    def set_step_limit(self, step: int) -> None:
        """Let the kernel step no further than this. It still takes commands, and finishes the current burst."""
        self._rings.step_limit = step
        self._wake()

    # Events and results, which the event loop reads.

    @property
    def backlogged(self) -> bool:
        """Whether commands are waiting for `poll` to post them."""
        return bool(self._backlog)

    def await_events(self, seconds: float) -> None:
        """Spin until `poll` has events to return, or the time is up."""
        self._rings.await_events(seconds)

    def poll(self) -> list[Event]:
        """Return the kernel's new events, and post the commands that were waiting for them."""
        events = []
        for raw in self._rings.take_events():
            event = decode(raw)
            if event.command_id > self.replied:
                self.replied = event.command_id
                if event.command_id == self._update.command_id:
                    event = self._finish_update(event)
            events.append(event)
        if self._backlog:
            self._flush()
        elif events and self.replied != self.commands:  # the kernel may have been waiting for a free event slot
            self._wake()
        return events

    def take_samples(self, until: int) -> Float32Array:
        """Return the new `(steps, rows)` samples, up to a step that the kernel has reached."""
        samples = self._rings.take_samples(until)
        self._wake()
        return samples

    def read_field(self) -> Future[tuple[int, Float32Array]]:
        """Read the step and the field at that step, at every point [x, y, z]."""
        return self._read(partial(readout.field, self._memory))

    def read_slice(self, axis: int, index: int) -> Future[tuple[int, Float32Array]]:
        """Read the step and one plane of the field at that step."""
        return self._read(partial(readout.plane, self._memory, axis, index))

    def read_map(self, number: int) -> Future[NDArray[np.complex64]]:
        """Read the sums of one of the plan's DFT monitors, by frequency and by the plane's two axes."""
        return self._read(partial(readout.map_sums, self._memory, number))

    @property
    def snapshot_bytes(self) -> int:
        """The size of a snapshot's arrays. It is approximate, since it leaves out the sources' sampled signals."""
        return snapshots.size(self.plan)

    def snapshot(self, out: tuple[Float32Array, Float32Array] | None = None) -> Future[Snapshot]:
        """Take the state after every command so far, and before any later one. Keep calling `poll` until it is done.

        The two fields are read into `out`, if it is given. Its arrays have the grid's `padded` shape.
        """
        commands, taken = self.commands, Future[Snapshot]()

        def begin() -> Future[Snapshot]:
            work = self._while_parked(lambda: snapshots.take(self._memory, self._sources, commands, out))
            work.add_done_callback(lambda done: _copy_outcome(done, taken))
            return work

        taken.set_running_or_notify_cancel()
        self._backlog.append((commands + 1, _Barrier(begin)))
        self._flush()
        return taken

    def close(self) -> Future[None]:
        """End the kernel and free its memory. The actor must not be used afterwards."""

        def job() -> None:
            self.device.dismiss(self)
            self._memory.free()

        return self.device.submit(job, alone=not self.device.backend.description.frees_beside)

    def _post(self, command: Command) -> int:
        """Put a command in the ring. If the ring is full, `poll` posts it later, in order."""
        self.commands += 1
        if not self._backlog and self._rings.post(self.commands, command):
            self._wake()
        else:
            self._backlog.append((self.commands, command))
            self._flush()
        return self.commands

    def _post_update(self, change: Callable[[], None], run: Callable[[Callable[[], None]], Future[None] | None]) -> int:
        """Queue an update. `change` alters the tables, and `run` decides on which thread it does so."""
        cmd_id = self.commands = self.commands + 1

        def work() -> None:
            try:
                change()
                self._update = _Update(cmd_id)
            except Exception as error:  # it is posted all the same, so that its reply keeps its place in the order
                self._update = _Update(cmd_id, error)
            self._rings.post(cmd_id, self._sources.stage())  # the ring is empty
            self._wake()

        self._backlog.append((cmd_id, _Barrier(lambda: run(work))))
        self._flush()
        return cmd_id

    def _finish_update(self, reply: Event) -> Event:
        self._sources.acknowledged(reply.step)
        error, self._update = self._update.error, _Update(0)
        return Rejected(reply.command_id, reply.step, reply.steps_remaining, reply.paused, error) if error else reply

    def _on_device(self, work: Callable[[], T]) -> Future[T]:
        return self.device.submit(work, alone=False)

    def _while_parked(self, work: Callable[[], T]) -> Future[T]:
        def job() -> T:
            self.device.park(self)
            return work()

        # Another actor may stay resident. A job that parks this one counts as alone, so snapshots cannot starve it.
        return self.device.submit(job, alone=self.resident or not self.device.backend.description.frees_beside)

    def _read(self, copy: Callable[[], readout.Copied[T]]) -> Future[T]:
        """Copy from the device while the kernel is parked, and finish the result on a thread that holds no device."""
        copying, result = self._while_parked(copy), Future[T]()

        def finish(_: object) -> None:
            finishing = _FINISHERS.submit(lambda: copying.result()())
            finishing.add_done_callback(lambda done: _copy_outcome(done, result))

        result.set_running_or_notify_cancel()
        copying.add_done_callback(finish)
        return result

    def _flush(self) -> None:
        while self._backlog and self._advance(*self._backlog[0]):
            self._backlog.popleft()
        if self._rings.has_commands:
            self._wake()

    def _advance(self, cmd_id: int, item: Command | _Barrier) -> bool:
        """Post or start the backlog's first item if possible, and return whether it is finished."""
        if isinstance(item, Command):
            return self._rings.post(cmd_id, item)
        if not item.work:
            if self.replied < cmd_id - 1:
                return False
            item.work = item.begin()
        return not item.work or item.work.done()

    def _wake(self) -> None:
        if self.resident:
            self.plan.program.wake()
        else:
            self.device.wake()

    # The `ResidentKernel` protocol, which the device's thread calls.

    @property
    def has_commands(self) -> bool:
        return self._rings.has_commands

    @property
    def has_steps(self) -> bool:
        return self._rings.has_steps

    @property
    def cells(self) -> int:
        grid = self.plan.scene.grid
        return math.prod(grid.shape) // grid.stencil.volume

    @property
    def burst_seconds(self) -> float:
        return 20 * int(self._memory.setup["burst"][0]) * self.plan.program.step_seconds  # the estimate is rough

    @property
    def lease_lapsed(self) -> bool:
        """Whether the kernel last exited because its lease was not renewed."""
        return bool(self._memory.run_state["exit"] == Exit.LEASE_LAPSED)

    def launch(self) -> None:
        self._memory.setup["parks"] = self._rings.parks
        self.resident = True  # first, so that a command posted during the launch still wakes the kernel
        self.launches += 1
        self.plan.program.launch()

    def running(self) -> bool:
        return self.plan.program.running()

    def renew_lease(self) -> None:
        self._rings.renew_lease()

    def request_park(self) -> None:
        self._rings.request_park()
        self.plan.program.wake()

    def parked(self) -> None:
        self.resident = False
        if self.lease_lapsed:
            log.warning(
                "device %s stalled for %g s, so its kernel parked itself",
                self.device.id,
                self.plan.lease,
            )

    def fail(self, cause: str) -> None:
        self.resident, self.failure = False, cause
        self.on_failure()


def _at_once(work: Callable[[], None]) -> None:
    work()


def _copy_outcome(done: Future[T], to: Future[T]) -> None:
    if error := done.exception():
        to.set_exception(error)
    else:
        to.set_result(done.result())
