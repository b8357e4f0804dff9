"""A simulation: its state, and whoever waits on it.

    idle ⇄ running      as steps are queued and run out
    either ⇄ paused     by `pause` and `resume`
    running → completed when a response has taken all its steps
    any → terminated    by `terminate`
    any → failed        with its device

The kernel decides all but `failed`: each of its events says how many steps remain and whether they are held.
Everything here runs on the event loop.
"""

import asyncio
import uuid
from collections.abc import Callable
from contextlib import AbstractContextManager
from typing import TypeVar

import numpy as np
from numpy.typing import NDArray

from ringd_client import models
from ringd_kernels.actor import Actor
from ringd_kernels.body import Body, Floats
from ringd_kernels.protocol import Flag, Reply
from ringd_kernels.ring import Event
from ringd_kernels.scene import Scene, Spot
from ringd_kernels.tapes import Tape
from ringd_kernels.tracks import Track
from ringd_kernels.wiring import Source

from . import commands, limits
from .commands import Prepared
from .errors import Conflict, NotFound, QueueFull, Refusal, StorageFull
from .events import Broadcast, Subscription
from .pacing import Pacer
from .poller import Poller
from .recording import Recording
from .rooms.excitation import Excitation
from .rooms.room import Room

T = TypeVar("T")
Answer = models.Event | Refusal
Waiter = Callable[[Answer], None]

_SPIN = 50e-6  # seconds to wait in place for an idle kernel, which answers in a few microseconds
_OVERFLOWED = "the field has overflowed float32; lower the amplitudes, then set a new field or start again"
_BEHIND = "a run cannot keep its `speed`, and goes as fast as it can; lower the speed or `max_frequency`"
_HARMLESS = {"ping", "get_progress", "terminate"}  # to a response
_HOLDING = {"pause", "resume", "cancel"}


class Simulation:
    def __init__(
        self,
        actor: Actor,
        spec: models.SimulationSpec,
        room: Room,
        recording: Recording,
        poller: Poller,
        warnings: list[str],
    ) -> None:
        self.id = uuid.uuid4().hex[:16]
        self.spec = spec
        self.room = room
        self.state = "idle"
        self.step = 0
        self.edits = 0  # how often the field was changed by other means than a step
        self.listeners: set[Callable[[int, Floats], None]] = set()  # take a first step and `(steps, receivers)` samples
        self._response_steps: int | None = None
        self._pacer = Pacer(room.scene.dt)
        self._settled = asyncio.Event()  # a response is over, one way or another
        self._end = 0  # the step at which the queue is empty
        self._actor = actor
        self._recording = recording
        self._poller = poller
        self._warnings = warnings
        self._events = Broadcast()
        self._waiters: dict[int, tuple[models.Command, Waiter]] = {}  # for a command's reply, by its id
        self._runs: dict[int, Waiter | None] = {}  # for the end of an acknowledged run
        self._closed: Refusal | None = None  # what a command now gets
        self._gone: Refusal | None = None  # what a request for results now gets
        self._storage_full: StorageFull | None = None
        self._writing = asyncio.Lock()  # holds commands back while the field or the walls are replaced
        loop = asyncio.get_running_loop()
        actor.on_failure = lambda: loop.call_soon_threadsafe(self._fail)

    @property
    def scene(self) -> Scene:
        return self.room.scene

    def describe(self) -> models.SimulationInfo:
        scene, actor, spec = self.scene, self._actor, self.spec
        return models.SimulationInfo(
            id=self.id,
            state=self.state,
            step=self.step,
            steps_remaining=self._end - self.step,
            last_run=self._events.last_run,
            shape=scene.grid.shape,
            size=scene.size,
            origin=scene.origin,
            cell_size=scene.cell_size,
            max_frequency=self.room.max_frequency,
            courant=scene.courant,
            dt=scene.dt,
            sound_speed=scene.sound_speed,
            mesh=spec.mesh,
            walls=self.room.walls,
            materials=self.room.materials,
            receivers=[receiver.name for receiver in spec.receivers],
            device=actor.device.id,
            kernel=actor.blueprint.program.kernel,
            resident=actor.resident and self.state != "terminated",
            stats=models.Stats(launches=actor.launches, commands=actor.commands, events=actor.rings.received),
            warnings=self._warnings,
            error=actor.failure,
        )

    def subscribe(self, after: int | None = None) -> AbstractContextManager[Subscription]:
        return self._events.subscribe(self._state_event(), after)

    # Commands.

    async def execute(self, command: models.Command, *, wait: bool = False) -> models.Event:
        """The kernel's reply; or with `wait`, the end of a run."""
        outcome: asyncio.Future[Answer] = asyncio.get_running_loop().create_future()

        def settle(answer: Answer) -> None:
            if wait and command.type == "run" and isinstance(answer, models.Ack):
                self._runs[answer.command_id] = settle
            elif not outcome.done():
                outcome.set_result(answer)

        await self.send(command, settle)
        answer = await outcome
        if isinstance(answer, Refusal):
            raise answer.anew()
        if isinstance(answer, models.Cancelled):
            raise Conflict(f"the run was cancelled at step {answer.step} ({answer.reason})", "cancelled")
        return answer.model_copy(update={"request_id": command.request_id})

    async def send(self, command: models.Command, waiter: Waiter) -> None:
        """Post a command or raise. If it is posted, `waiter` gets its reply, in order with the events."""
        if self._writing.locked() or commands.is_slow(command):
            async with self._writing:
                self._check(command)
                slow = commands.is_slow(command)
                prepared = await asyncio.to_thread(self._prepare, command) if slow else self._prepare(command)
                self._check(command)
                if prepared.room:  # later commands are placed in the room as it is by then
                    await self._post_and_wait(command, prepared, waiter)
                    return
        else:
            self._check(command)
            prepared = self._prepare(command)
        self._post(command, prepared, waiter)
        if command.type == "terminate":
            self._closed = Conflict(f"simulation {self.id} is terminated, and takes no more commands")
        if self._actor.resident and self.state != "running":
            self._actor.rings.await_events(_SPIN)
        if self._poll():
            self._poller.watch(self._poll)

    def _prepare(self, command: models.Command) -> Prepared:
        return commands.prepare(command, self._actor, self.room, self.spec)

    def _post(self, command: models.Command, prepared: Prepared, waiter: Waiter) -> None:
        if command.type == "run" and command.speed:
            self._pacer.expected += 1
            self._pace(self._actor.rings.step)
        self._waiters[prepared.post()] = command, waiter

    async def _post_and_wait(self, command: models.Command, prepared: Prepared, waiter: Waiter | None = None) -> None:
        """Without a `waiter`, a refusal is raised."""
        settled: asyncio.Future[Answer] = asyncio.get_running_loop().create_future()

        def settle(answer: Answer) -> None:
            if prepared.room and not isinstance(answer, Refusal):
                self.room = prepared.room
                self._warnings += [warning for warning in prepared.warnings if warning not in self._warnings]
            settled.set_result(answer)
            if waiter:
                waiter(answer)

        self._post(command, prepared, settle)
        self._poller.watch(self._poll)
        answer = await asyncio.shield(settled)
        if isinstance(answer, Refusal) and not waiter:
            raise answer.anew()

    def _check(self, command: models.Command) -> None:
        if self._closed:
            raise self._closed.anew()
        if self._response_steps and command.type not in (_HARMLESS if self._responded else _HARMLESS | _HOLDING):
            raise Conflict(f"simulation {self.id} is a response, which `{command.type}` would spoil")
        if len(self._waiters) >= limits.current.pending_commands:
            raise QueueFull(f"{limits.current.pending_commands} commands already await the kernel")
        if self._storage_full and command.type == "resume":
            self._storage_full = self._spill()
            if self._storage_full:
                raise self._storage_full.anew()

    # Events.

    def _poll(self) -> bool:
        """Take what the kernel has said, and say whether more is expected."""
        if self._gone:
            return False
        reached = self._actor.rings.step
        paced = bool(self._pacer)
        events = self._actor.poll()
        if events:
            reached = max(reached, events[-1].step)
        if self._recording.receivers and reached > self._recording.steps:
            self._record(reached)  # first, so that listeners have a run's samples before its end
        for event in events:
            self._handle(event)
        self.step = max(self.step, min(reached, self._end - 1))  # only its event ends a run
        if paced:
            self._pace(reached)
        return bool(self._waiters) or self.state == "running" or self._actor.backlogged

    def _handle(self, event: Event) -> None:
        self.step, self._end = max(self.step, event.step), event.step + event.steps_remaining
        if event.overflowed and _OVERFLOWED not in self._warnings:
            self._warnings.append(_OVERFLOWED)
            self._events.publish(models.Error(code="overflow", detail=_OVERFLOWED))
        if not event.cmd_id:
            if self._events:
                self._events.publish(commands.measurement(event), periodic=True)
            return
        if event.type == Reply.TERMINATED:
            self._terminate(event.cmd_id, commands.measurement(event))
            return
        if event.cmd_id in self._runs:
            self._end_run(event.cmd_id, commands.ending(event))
        else:
            self._reply(event.cmd_id, commands.reply(event, self._actor))
        if self._responded:
            self._enter("completed")
        else:
            self._enter("paused" if event.flags & Flag.PAUSED else "running" if event.steps_remaining else "idle")

    def _pace(self, reached: int) -> None:
        self._actor.set_gate(self._pacer.gate(reached, paused=self.state == "paused"))
        if self._pacer.behind and _BEHIND not in self._warnings:
            self._warnings.append(_BEHIND)
            self._events.publish(models.Error(code="behind_pace", detail=_BEHIND))

    def _reply(self, command_id: int, answer: Answer) -> None:
        command, waiter = self._waiters.pop(command_id)
        self.edits += command.type == "inject"
        if command.type == "run":
            self._pacer.expected -= bool(command.speed)
            if isinstance(answer, models.Ack):
                self._runs[command_id] = None
                if command.speed:
                    self._pacer.add(command_id, self._end - command.steps, self._end, command.speed)
        waiter(answer)

    def _terminate(self, command_id: int, event: models.Event) -> None:
        self._enter("terminated")
        self._reply(command_id, event)
        self._events.publish(event)
        self._events.close()
        self._actor.device.stir()

    def _end_run(self, run: int, event: models.Event) -> None:
        self._pacer.remove(run)
        self._settled.set()
        if waiter := self._runs.pop(run):
            waiter(event)
        self._events.publish(event)

    def _enter(self, state: str) -> None:
        if state != self.state:
            self.state = state
            if self._events:
                self._events.publish(self._state_event())

    def _state_event(self) -> models.State:
        return models.State.model_validate(dict(self.describe()))

    def _record(self, until: int) -> None:
        first, samples = self._recording.steps, self._actor.take_samples(until)
        self._recording.append(samples)
        for listener in list(self.listeners):
            listener(first, samples)
        if self._storage_full:
            return
        self._storage_full = self._spill()
        if self._storage_full and not self._closed:
            self._events.publish(models.Error(code=self._storage_full.code, detail=self._storage_full.detail))
            self._post(models.Pause(), self._prepare(models.Pause()), lambda answer: None)

    def _spill(self) -> StorageFull | None:
        try:
            self._recording.spill()
        except OSError as error:
            return StorageFull(f"the receivers' samples cannot be stored ({error.strerror}); make room, then resume")
        return None

    # A response.

    async def respond(self, source: Spot, excitation: Excitation) -> None:
        """Play the excitation and take its steps, and from then on refuse whatever would spoil the result."""
        played = Source(Track.at(source), Tape.of(excitation.values, 1), 1)
        await self._post_and_wait(models.Ping(), Prepared(lambda: self._actor.set_source("source", played)))
        run = models.Run(steps=excitation.steps)
        self._response_steps = excitation.steps
        await self._post_and_wait(run, self._prepare(run))

    async def completion(self, *, wait: bool) -> None:
        """Refuse unless this is a response that has taken all its steps."""
        if not self._response_steps:
            raise Conflict(f"simulation {self.id} is no response; POST /v1/responses starts one")
        if wait:
            await self._settled.wait()
        if self._gone:
            raise self._gone.anew()
        if not self._responded:
            advice = "it was cancelled" if self._settled.is_set() else "ask again, or with ?wait=true"
            raise Conflict(f"response {self.id} is at step {self.step} of {self._response_steps}; {advice}")

    @property
    def _responded(self) -> bool:
        return self.step == self._response_steps

    # Results.

    async def read_field(self) -> tuple[int, Floats]:
        return await self._while_parked(lambda body: (body.step, body.read_field()))

    async def read_slice(self, axis: int, index: int) -> tuple[int, Floats]:
        return await self._while_parked(lambda body: (body.step, body.read_slice(axis, index)))

    async def read_receivers(
        self, start: int, stop: int | None, claim: Callable[[int, str], None] | None = None
    ) -> tuple[int, Floats]:
        self._poll()
        stop = self.step if stop is None else min(stop, self.step)
        return await self._recording.read(min(start, stop), stop, claim)

    async def read_map(self, number: int) -> NDArray[np.complex64]:
        return await self._while_parked(lambda body: body.read_map(number))

    def require_still(self) -> None:
        """Refuse unless the field may be replaced."""
        if self._closed:
            raise self._closed.anew()
        if self._response_steps:
            raise Conflict(f"simulation {self.id} is a response, which a new field would spoil")
        if self.state == "running":
            raise Conflict(f"simulation {self.id} is running; pause it or let it finish before setting the field")

    async def write_field(self, now: Floats, before: Floats) -> None:
        async with self._writing:
            if self._waiters and not self._closed:  # one of them may start a run
                await self._post_and_wait(models.Ping(), self._prepare(models.Ping()))
            self.require_still()
            await self._while_parked(lambda body: body.write_field(now, before))
            self.edits += 1
        if _OVERFLOWED in self._warnings:
            self._warnings.remove(_OVERFLOWED)

    async def _while_parked(self, work: Callable[[Body], T]) -> T:
        if self._gone:
            raise self._gone.anew()
        result = await asyncio.wrap_future(self._actor.while_parked(work))
        self._poll()  # so that nothing read after this is of an earlier step
        return result

    # Endings.

    async def delete(self) -> None:
        self._abandon(NotFound(f"simulation {self.id} was deleted"), "deleted")
        self._events.close()
        self._recording.close()
        if not self._actor.failure:
            await asyncio.wrap_future(self._actor.close())

    def stop(self, refusal: Refusal) -> None:
        """The daemon is going down: let go of everyone who waits."""
        for run, waiter in self._runs.items():
            if waiter:
                waiter(refusal)
                self._runs[run] = None
        self._abandon(refusal, "stopping")
        self._events.publish(models.Error(code=refusal.code, detail=refusal.detail))
        self._events.close()

    def _fail(self) -> None:
        detail = f"simulation {self.id} failed: {self._actor.failure}"
        self._abandon(Conflict(detail, "failed"), "failed")
        self._events.publish(models.Error(code="failed", detail=detail))
        self._enter("failed")
        self._events.close()

    def _abandon(self, refusal: Refusal, reason: str) -> None:
        """End every run and answer every command, without the kernel."""
        self._poll()
        self._closed = self._gone = refusal
        self._end = self.step
        for run in list(self._runs):
            self._end_run(run, models.Cancelled(command_id=run, step=self.step, reason=reason))
        for command_id in list(self._waiters):
            self._reply(command_id, refusal)
