"""A simulation's kernel, seen from the host: commands in; events and samples out.

`Actor` is what the event loop talks to. Posting and polling touch only the mailbox, so a command crosses no thread
and the loop never waits on a device. What needs the device itself comes back as a future.
"""

import logging
from collections import deque
from collections.abc import Callable
from concurrent.futures import Future
from typing import NamedTuple, TypeVar

import numpy as np

from .blueprint import Blueprint
from .body import Body, Floats
from .device import Device
from .protocol import CORNERS, MAX_SOURCES, Cmd, Exit, Flag
from .ring import Command, Event
from .scene import Spot
from .wiring import Source, write_wiring

T = TypeVar("T")
log = logging.getLogger("ringd.actor")


class _Rewiring(NamedTuple):
    """What travels beside a SET_SOURCE."""

    sources: list[Source]
    started: Source | None
    ended: Source | None


def spawn(device: Device, blueprint: Blueprint) -> "Future[Actor]":
    """Allocate and launch an actor whose program is built."""

    def install() -> Actor:
        actor = Actor(device, blueprint, Body(device, blueprint))
        device.admit(actor)
        return actor

    return device.submit(install, alone=True)


class Actor:
    def __init__(self, device: Device, blueprint: Blueprint, body: Body) -> None:
        self.device = device
        self.blueprint = blueprint
        self.rings = body.rings
        self.sources: dict[str, Source] = {}  # as they will be once every command so far has taken effect
        self.commands = 0
        self.launches = 0
        self.resident = False
        self.failure: str | None = None
        self.on_failure: Callable[[], object] = lambda: None  # called on the device's thread
        self.burst_seconds = 20 * blueprint.burst * blueprint.program.step_seconds  # the estimate is rough
        self._body = body
        self._program = blueprint.program
        self._backlog: deque[tuple[int, Command, _Rewiring | None]] = deque()
        self._in_flight: tuple[int, _Rewiring] | None = None

    # The event loop's side.

    def post(self, command: Command, rewiring: _Rewiring | None = None) -> int:
        """Send a command and return its id. If the ring is full, it follows in order as `poll` finds room."""
        self.commands += 1
        if not self._backlog and not rewiring and self.rings.post(self.commands, command):
            self._nudge()
        else:
            self._backlog.append((self.commands, command, rewiring))
            self._flush()
        return self.commands

    def inject(self, spot: Spot, amplitude: float, *, kick: bool) -> int:
        grid = self.blueprint.scene.grid
        amounts = np.zeros(CORNERS, np.float32)
        for offset, weight in spot.weights.items():
            plane, row, column = grid.stored(offset)
            amounts[plane << 2 | row << 1 | column] = amplitude * weight
        return self.post(
            Command(Cmd.INJECT_IMPULSE, Flag.KICK if kick else 0, grid.index(spot.corner), amounts.tobytes())
        )

    def set_source(self, name: str, source: Source | None) -> int:
        ended = self.sources.pop(name, None)
        if source:
            self.sources[name] = source
        started = len(self.sources) - 1 if source else MAX_SOURCES
        rewiring = _Rewiring(list(self.sources.values()), source, ended)
        return self.post(Command(Cmd.SET_SOURCE, value=started), rewiring)

    def poll(self) -> list[Event]:
        events = self.rings.take_events()
        if events and self._in_flight:
            self._settle_rewiring(events, *self._in_flight)
        if self._backlog:
            self._flush()
        elif events and events[-1].cmd_id != self.commands:  # the kernel may have had no room to answer
            self._nudge()
        return events

    def take_samples(self, until: int) -> Floats:
        samples = self.rings.take_samples(until)
        self._nudge()
        return samples

    def add_table(self, values: Floats) -> Future[int]:
        return self.device.submit(lambda: self._body.add_table(values), alone=False)

    def drop_table(self, address: int) -> None:
        beside = self.device.backend.description.frees_beside
        self.device.submit(lambda: self._body.drop_table(address), alone=not beside)

    def while_parked(self, work: Callable[[Body], T]) -> Future[T]:
        """Read or write the fields, between two steps."""

        def job() -> T:
            self.device.park(self)
            return work(self._body)

        # Another actor may stay. A job that displaces this one counts as alone, so that snapshots cannot starve it.
        return self.device.submit(job, alone=self.resident)

    def close(self) -> Future[None]:
        """End the kernel and free its memory. The caller must leave the actor alone from now on."""

        def job() -> None:
            self.device.dismiss(self)
            self._body.free()

        return self.device.submit(job, alone=not self.device.backend.description.frees_beside)

    def _flush(self) -> None:
        while self._backlog:
            cmd_id, command, rewiring = self._backlog[0]
            if rewiring:
                if self._in_flight:
                    break
                write_wiring(self.rings.record["wiring"], rewiring.sources)
            if not self.rings.post(cmd_id, command):
                break
            self._backlog.popleft()
            if rewiring:
                self._in_flight = cmd_id, rewiring
        self._nudge()

    def _settle_rewiring(self, events: list[Event], cmd_id: int, rewiring: _Rewiring) -> None:
        if ack := next((event for event in events if event.cmd_id == cmd_id), None):
            self._in_flight = None
            if rewiring.started:
                rewiring.started.start = ack.step
            if rewiring.ended and rewiring.ended.waveform.table:
                self.drop_table(rewiring.ended.waveform.table)

    def _nudge(self) -> None:
        if self.resident:
            self._program.wake()
        else:
            self.device.stir()

    # The device thread's side: a `device.Tenant`.

    @property
    def has_commands(self) -> bool:
        return self.rings.has_commands

    @property
    def has_steps(self) -> bool:
        return self.rings.has_steps

    def launch(self) -> None:
        self._body.setup["parks"] = self.rings.parks
        self.resident = True  # first, so that a command posted during the launch still wakes the kernel
        self.launches += 1
        self._program.launch()

    def running(self) -> bool:
        return self._program.running()

    def renew_lease(self) -> None:
        self.rings.renew_lease()

    def request_park(self) -> None:
        self.rings.request_park()
        self._program.wake()

    def parked(self) -> None:
        self.resident = False
        if self.rings.record["ledger"]["exit"] == Exit.LEASE_LAPSED:
            log.warning(
                "device %s stalled for %g s, so its kernel parked itself",
                self.device.id,
                self.blueprint.lease,
            )

    def fail(self, cause: str) -> None:
        self.resident, self.failure = False, cause
        self.on_failure()
