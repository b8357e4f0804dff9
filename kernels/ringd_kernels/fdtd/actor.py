"""A simulation's kernel, seen from the host: commands in; events and samples out.

`Actor` is what the event loop talks to. Posting and polling touch only the mailbox, so a command crosses no thread
and the loop never waits on a device. What needs the device itself comes back as a future.

Some commands change tables that do not fit a slot. Such a *change* waits until every earlier command is answered,
and holds the later ones back. The host makes it, with the kernel parked if it has to know the step, and then posts
SET_SOURCE, whose acknowledgement is the command's.
"""

import logging
import math
from collections import deque
from collections.abc import Callable, Mapping
from concurrent.futures import Future
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, TypeVar

import numpy as np

from ringd_kernels.errors import OutOfMemory
from ringd_kernels.mailbox.protocol import CORNERS, MAX_SOURCES, Cmd, Exit, Flag
from ringd_kernels.mailbox.rings import Command, Event
from ringd_kernels.runtime.device import Device
from ringd_kernels.util.arrays import Float32Array

from . import snapshot as snapshots
from .dc_drift import AirRegionLabels, stop_drift
from .io_tables import Source
from .memory import FdtdMemory
from .plan import FdtdPlan
from .sampled_signal import SampledSignal
from .scene import GridPoint, Vector
from .snapshot import Snapshot
from .sources import SourceSet

T = TypeVar("T")
log = logging.getLogger("ringd.actor")


@dataclass
class _Barrier:
    """Work between two commands."""

    begin: Callable[[], Future[Any] | None]
    work: Future[Any] | None = None


def spawn(device: Device, plan: FdtdPlan, snapshot: Snapshot | None = None) -> "Future[Actor]":
    """Allocate and launch an actor whose blueprint is built. One from a snapshot starts with its gate shut."""

    def install() -> Actor:
        body = FdtdMemory(device, plan)
        try:
            actor = Actor(device, body, snapshot)
        except BaseException:
            body.free()
            raise
        device.admit(actor)
        return actor

    return device.submit(install, alone=True)


class Actor:
    def __init__(self, device: Device, body: FdtdMemory, snapshot: Snapshot | None) -> None:
        self.device = device
        self.rings = body.rings
        self.commands = snapshot.commands if snapshot else 0  # which is also the id of the last
        self.answered = self.commands  # the id of the last command that `poll` has seen a reply to
        self.first_step = snapshot.step if snapshot else 0
        self.launches = 0
        self.resident = False
        self.failure: str | None = None
        self.on_failure: Callable[[], object] = lambda: None  # called on the device's thread
        self.refusals: dict[int, BaseException] = {}  # by command id: why a change was not made, though acknowledged
        self._body = body
        self._cast = SourceSet(body)
        self._backlog: deque[tuple[int, Command | _Barrier]] = deque()
        self._adopting = 0  # the id of a SET_SOURCE on its way
        if snapshot:
            snapshots.restore(snapshot, body, self._cast)
            self._cast.stage()
            body.adopt_wiring()

    @property
    def plan(self) -> FdtdPlan:
        return self._body.plan

    @property
    def points(self) -> tuple[dict[str, GridPoint], list[GridPoint]]:
        """Where the sources, by name, and the receivers are or are going."""
        sources = {name: source.track.stops[-1].point for name, source in self._cast.sources.items()}
        return sources, [track.stops[-1].point for track in self._body.receivers]

    @property
    def positions(self) -> set[Vector]:
        """Each `GridPoint.position` of the sources and receivers, as of the last command that was answered."""
        tracks = *(source.track for source in self._cast.sources.values()), *self._body.receivers
        return {stop.point.position for track in tracks for stop in track.stops if stop.point.position}

    # The event loop's side. Each command returns its id.

    def post(self, command: Command) -> int:
        """If the ring is full, the command follows in order as `poll` finds room."""
        self.commands += 1
        if not self._backlog and self.rings.post(self.commands, command):
            self._nudge()
        else:
            self._backlog.append((self.commands, command))
            self._flush()
        return self.commands

    def inject(self, point: GridPoint, amplitude: float, *, kick: bool) -> int:
        grid = self.plan.scene.grid
        amounts = np.zeros(CORNERS, np.float32)
        for offset, weight in point.weights.items():
            plane, row, column = grid.stored(offset)
            amounts[plane << 2 | row << 1 | column] = amplitude * weight
        return self.post(
            Command(Cmd.INJECT_IMPULSE, Flag.KICK if kick else 0, grid.index(point.corner), amounts.tobytes())
        )

    def set_source(self, name: str, source: Source | None, most: int = MAX_SOURCES) -> int:
        """This alone among the changes never parks the kernel."""
        if source is None:
            return self._change(lambda: self._cast.remove(name), _at_once)
        run = self._beside if isinstance(source.signal, SampledSignal) else _at_once
        return self._change(lambda: self._cast.start(name, source, most), run)

    def move_source(self, name: str, point: GridPoint) -> int:
        return self._change(lambda: self._cast.move(name, point), self._parked)

    def feed(self, name: str, values: Float32Array, most_steps: int) -> int:
        return self._change(lambda: self._cast.feed(name, values, most_steps), self._parked)

    def move_receiver(self, number: int, point: GridPoint) -> int:
        def move() -> None:
            tracks = list(self._body.receivers)
            tracks[number] = tracks[number].moved(point, self._body.step, self.plan.scene.dt)
            self._body.set_receivers(tracks)

        return self._change(move, self._parked)

    def refit(self, plan: FdtdPlan, air: AirRegionLabels | None = None, points: Mapping[Vector, GridPoint] = {}) -> int:
        """Change the walls to those of a built `FdtdPlan.with_scene`, and keep the field.

        `drift` explains `air`. `points` are those of the `positions`, if the new walls spread them otherwise.
        """

        def refit() -> None:
            self._body.refit(plan)
            self._cast.retune(points)
            with suppress(MemoryError, OutOfMemory):  # the walls have changed all the same
                if points:
                    self._body.set_receivers([track.respread(points) for track in self._body.receivers])
                if air:
                    stop_drift(self._body, air, self._cast.sources.values())

        return self._change(refit, lambda work: self.device.submit(work, alone=True))

    def set_field(self, now: Float32Array, before: Float32Array) -> int:
        """As `FdtdMemory.write_field`."""
        return self._change(lambda: self._body.write_field(now, before), self._parked)

    def count_from(self, cmd_id: int) -> None:
        """Have the next command's id follow this one. Every command must be answered."""
        self.commands = self.answered = cmd_id

    @property
    def snapshot_bytes(self) -> int:
        """Near enough."""
        return snapshots.size(self.plan)

    def snapshot(self, room: tuple[Float32Array, Float32Array] | None = None) -> Future[Snapshot]:
        """The state after every command so far, and before any later one. It comes only if `poll` is called.

        `room` is two arrays of the grid's `padded` shape, for the fields.
        """
        commands, taken = self.commands, Future[Snapshot]()

        def begin() -> Future[Snapshot]:
            work = self.while_parked(lambda body: snapshots.take(body, self._cast, commands, room))
            work.add_done_callback(lambda done: _pass_on(done, taken))
            return work

        taken.set_running_or_notify_cancel()
        self._backlog.append((commands + 1, _Barrier(begin)))
        self._flush()
        return taken

    def set_step_limit(self, step: int) -> None:
        """Let the kernel step no further than this. Commands go on, and a burst that is under way ends first."""
        self.rings.gate = step
        self._nudge()

    @property
    def backlogged(self) -> bool:
        """Whether `poll` has more to post."""
        return bool(self._backlog)

    def poll(self) -> list[Event]:
        events = self.rings.take_events()
        for event in events:
            if event.cmd_id > self.answered:
                self.answered = event.cmd_id
                if event.cmd_id == self._adopting:
                    self._cast.adopted(event.step)
        if self._backlog:
            self._flush()
        elif events and self.answered != self.commands:  # the kernel may have had no room to answer
            self._nudge()
        return events

    def take_samples(self, until: int) -> Float32Array:
        samples = self.rings.take_samples(until)
        self._nudge()
        return samples

    def while_parked(self, work: Callable[[FdtdMemory], T]) -> Future[T]:
        """Read or write the fields, between two steps."""
        return self._parked(lambda: work(self._body))

    def close(self) -> Future[None]:
        """End the kernel and free its memory. The caller must leave the actor alone from now on."""

        def job() -> None:
            self.device.dismiss(self)
            self._body.free()

        return self.device.submit(job, alone=not self.device.backend.description.frees_beside)

    def _change(self, make: Callable[[], None], run: Callable[[Callable[[], None]], Future[None] | None]) -> int:
        cmd_id = self.commands = self.commands + 1

        def work() -> None:
            try:
                make()
            except Exception as error:
                self.refusals[cmd_id] = error
            self._adopting = cmd_id
            self.rings.post(cmd_id, Command(Cmd.SET_SOURCE, value=self._cast.stage()))  # the ring is empty
            self._nudge()

        self._backlog.append((cmd_id, _Barrier(lambda: run(work))))
        self._flush()
        return cmd_id

    def _beside(self, work: Callable[[], T]) -> Future[T]:
        return self.device.submit(work, alone=False)

    def _parked(self, work: Callable[[], T]) -> Future[T]:
        def job() -> T:
            self.device.park(self)
            return work()

        # Another actor may stay. A job that displaces this one counts as alone, so that snapshots cannot starve it.
        return self.device.submit(job, alone=self.resident or not self.device.backend.description.frees_beside)

    def _flush(self) -> None:
        while self._backlog and self._pass(*self._backlog[0]):
            self._backlog.popleft()
        if self.rings.has_commands:
            self._nudge()

    def _pass(self, cmd_id: int, item: Command | _Barrier) -> bool:
        """Do what can be done for the backlog's first item, and say whether that is all."""
        if isinstance(item, Command):
            return self.rings.post(cmd_id, item)
        if not item.work:
            if self.answered < cmd_id - 1:
                return False
            item.work = item.begin()
        return not item.work or item.work.done()

    def _nudge(self) -> None:
        if self.resident:
            self.plan.program.wake()
        else:
            self.device.wake()

    # The device thread's side: a `device.Tenant`.

    @property
    def has_commands(self) -> bool:
        return self.rings.has_commands

    @property
    def has_steps(self) -> bool:
        return self.rings.has_steps

    @property
    def cells(self) -> int:
        return math.prod(self.plan.scene.grid.shape)

    @property
    def burst_seconds(self) -> float:
        return 20 * int(self._body.setup["burst"][0]) * self.plan.program.step_seconds  # the estimate is rough

    def launch(self) -> None:
        self._body.setup["parks"] = self.rings.parks
        self.resident = True  # first, so that a command posted during the launch still wakes the kernel
        self.launches += 1
        self.plan.program.launch()

    def running(self) -> bool:
        return self.plan.program.running()

    def renew_lease(self) -> None:
        self.rings.renew_lease()

    def request_park(self) -> None:
        self.rings.request_park()
        self.plan.program.wake()

    def parked(self) -> None:
        self.resident = False
        if self._body.ledger["exit"] == Exit.LEASE_LAPSED:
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


def _pass_on(done: Future[T], to: Future[T]) -> None:
    if error := done.exception():
        to.set_exception(error)
    else:
        to.set_result(done.result())
