"""A simulation: which commands it takes, what can be read of it, and what a checkpoint keeps of it.

`tracker` follows its kernel. Everything here runs on the event loop.
"""

import asyncio
import json
import time
from collections.abc import Callable
from contextlib import AbstractContextManager
from functools import partial
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

from ringd_client import models
from ringd_kernels.actor import Actor
from ringd_kernels.body import Body, Floats
from ringd_kernels.scene import Scene
from ringd_kernels.snapshot import Snapshot
from ringd_kernels.tapes import Tape
from ringd_kernels.tracks import Track
from ringd_kernels.wiring import Source

from . import commands, limits
from .commands import Prepared
from .errors import Conflict, NotFound, QueueFull, Refusal, StorageFull
from .events import Subscription
from .planning import Plan
from .poller import Poller
from .recording import Recording
from .store.archive import Archive
from .store.journal import Entry, Journal
from .store.keys import Key, Keys
from .tracker import OVERFLOWED, Answer, Tracker, Waiter

__all__ = ["Answer", "Simulation", "Waiter"]

T = TypeVar("T")

_READING = {"ping", "get_progress"}
_HARMLESS = _READING | {"terminate"}  # to a response
_HOLDING = {"pause", "resume", "cancel"}
_SET_FIELD = "set_field"  # the type under which the journal has a new field
_COMMAND_SECONDS, _CHARACTERS_A_SECOND, _FIELD_BYTES_A_SECOND = 1e-3, 3e7, 1e9
_CARRIER = models.Ping()  # stands for a change that is no command of the API's


class Simulation:
    """It takes no step until `release`."""

    def __init__(self, plan: Plan, actor: Actor, journal: Journal, keys: Keys, poller: Poller) -> None:
        self.id = journal.id
        self.spec = plan.spec
        self.kind = "response" if plan.excitation else "simulation"
        self.room = plan.room
        self.edits = 0  # how often the field was changed by other means than a step
        self.replay_seconds = 0.0  # a guess at what its commands so far would take to give again
        self.actor, self.journal = actor, journal
        self.recording = Recording(len(plan.spec.receivers), plan.history, journal.directory / "samples", journal.disk)
        self.tracker = Tracker(actor, journal, keys, self.recording, poller, plan.warnings)
        self.tracker.on_state = self._announce
        self.tracker.last_step = plan.excitation.steps if plan.excitation else None
        self.listeners = self.tracker.listeners
        self._plan, self._keys = plan, keys
        self._walls = dict(plan.walls)  # the last `set_wall` for each name
        self._closed: Refusal | None = None  # what a command now gets
        self._gone: Refusal | None = None  # what a request for results now gets
        self._writing = asyncio.Lock()  # holds commands back while the field or the walls are replaced
        loop = asyncio.get_running_loop()
        actor.on_failure = lambda: loop.call_soon_threadsafe(self._fail)

    @property
    def scene(self) -> Scene:
        return self.room.scene

    @property
    def state(self) -> str:
        return self.tracker.state

    @property
    def step(self) -> int:
        return self.tracker.step

    def describe(self) -> models.SimulationInfo:
        scene, actor, spec, tracker = self.scene, self.actor, self.spec, self.tracker
        return models.SimulationInfo(
            id=self.id,
            state=tracker.state,
            step=tracker.step,
            steps_remaining=tracker.end - tracker.step,
            last_run=tracker.events.last_run,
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
            resident=actor.resident and tracker.state != "terminated",
            stats=models.Stats(launches=actor.launches, commands=actor.commands, events=actor.rings.received),
            warnings=tracker.warnings,
            error=actor.failure,
        )

    def subscribe(self, after: int | None = None) -> AbstractContextManager[Subscription]:
        return self.tracker.events.subscribe(self._state_event(), after)

    def _announce(self) -> None:
        if self.tracker.events:
            self.tracker.events.publish(self._state_event())

    def _state_event(self) -> models.State:
        return models.State.model_validate(dict(self.describe()))

    # Commands.

    async def execute(self, command: models.Command, *, wait: bool = False) -> models.Event:
        """The kernel's reply; or with `wait`, the end of a run."""
        outcome: asyncio.Future[Answer] = asyncio.get_running_loop().create_future()

        def settle(answer: Answer) -> None:
            if wait and command.type == "run" and isinstance(answer, models.Ack):
                if not self.tracker.follow(answer.command_id, settle):
                    settle(self._first_ending(command))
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
        """Post a command or raise. If it is posted, `waiter` gets its reply, in order with the events.

        A repeat of a command with an `idempotency_key` is not posted, and its `waiter` gets the first reply.
        """
        name = command.idempotency_key
        if name is None:
            await self._send(command, waiter, None if command.type in _READING else commands.text(command), None)
            return
        text = commands.text(command)
        key = Key.of(self.id, name, text)
        if kept := await self._keys.take(key):
            await self.tracker.answered()
            waiter(commands.parse_event(kept.answer))
            return
        try:
            await self._send(command, waiter, text, key)
        except BaseException:
            self._keys.release(key)
            raise

    async def _send(self, command: models.Command, waiter: Waiter, text: str | None, key: Key | None) -> None:
        if not (self._writing.locked() or commands.is_slow(command)):
            self._check(command)
            self._post(command, self._prepare(command), waiter, text, key)
            return
        async with self._writing:
            self._check(command)
            prepared = await self._prepared(command)
            self._check(command)
            self._post(command, prepared, waiter, text, key)
            if prepared.room:  # later commands are placed in the room as it is by then
                await self.tracker.answered()

    def _prepare(self, command: models.Command) -> Prepared:
        return commands.prepare(command, self.actor, self.room, self.spec)

    async def _prepared(self, command: models.Command) -> Prepared:
        if not commands.is_slow(command):
            return self._prepare(command)
        began = time.monotonic()
        prepared = await asyncio.to_thread(self._prepare, command)
        self.replay_seconds += time.monotonic() - began
        return prepared

    def _post(
        self, command: models.Command, prepared: Prepared, waiter: Waiter, text: str | None, key: Key | None = None
    ) -> None:
        def settle(answer: Answer) -> None:
            if not isinstance(answer, Refusal):
                self._follow_effect(command, prepared)
            waiter(answer)

        self.tracker.post(command, prepared, settle, text, key)
        self.replay_seconds += _replay_seconds(text)
        if command.type == "terminate":
            self._closed = Conflict(f"simulation {self.id} is terminated, and takes no more commands")
        self.tracker.listen()

    async def _perform(
        self, command: models.Command, prepared: Prepared, text: str | None = None, key: Key | None = None
    ) -> None:
        """Post, wait for the reply, and raise a refusal."""
        answers: list[Answer] = []
        self._post(command, prepared, answers.append, text, key)
        await self.tracker.answered()
        if isinstance(answers[0], Refusal):
            raise answers[0].anew()

    def _follow_effect(self, command: models.Command, prepared: Prepared) -> None:
        if command.type == "inject":
            self.edits += 1
        elif command.type == "set_wall" and prepared.room:
            warnings = self.tracker.warnings
            warnings += [warning for warning in prepared.warnings if warning not in warnings]
            self.room = prepared.room
            self._walls.pop(command.name, None)  # to the end, since two names may spell one surface
            self._walls[command.name] = command

    def _check(self, command: models.Command) -> None:
        tracker = self.tracker
        if self._closed:
            raise self._closed.anew()
        if tracker.last_step and command.type not in (_HARMLESS if self._responded else _HARMLESS | _HOLDING):
            raise Conflict(f"simulation {self.id} is a response, which `{command.type}` would spoil")
        if tracker.unanswered >= limits.current.pending_commands:
            raise QueueFull(f"{limits.current.pending_commands} commands already await the kernel")
        if tracker.full and command.type == "resume":
            self.recording.spill()
            self.journal.disk.require(self.actor.snapshot_bytes, "a checkpoint")
            tracker.full = None

    def _first_ending(self, run: models.Command) -> Answer:
        """How a run ended that is only being repeated."""
        kept = self._keys.find(self.id, run.idempotency_key or "")
        if kept and kept.ending:
            return commands.parse_event(kept.ending)
        return self._gone or Conflict("the run has ended, and its idempotency key has expired")

    # A response.

    async def excite(self) -> None:
        """If this is a response, have it play its excitation and queue its steps."""
        excitation, source = self._plan.excitation, self._plan.source
        if excitation and source:
            played = Source(Track.at(source), Tape.of(excitation.values, 1), 1)
            await self._perform(_CARRIER, Prepared(partial(self.actor.set_source, "source", played)))
            run = models.Run(steps=excitation.steps)
            await self._perform(run, self._prepare(run))

    async def completion(self, *, wait: bool) -> None:
        """Refuse unless this is a response that has taken all its steps."""
        tracker = self.tracker
        if not tracker.last_step:
            raise Conflict(f"simulation {self.id} is no response; POST /v1/responses starts one")
        if wait and tracker.runs:
            ended = asyncio.Event()
            tracker.follow(tracker.runs[0], lambda answer: ended.set())
            await ended.wait()
        if self._gone:
            raise self._gone.anew()
        if not self._responded:
            advice = "ask again, or with ?wait=true" if tracker.runs else "it was cancelled"
            raise Conflict(f"response {self.id} is at step {self.step} of {tracker.last_step}; {advice}")

    @property
    def _responded(self) -> bool:
        return self.step == self.tracker.last_step

    # Results.

    async def read_field(self) -> tuple[int, Floats]:
        return await self._while_parked(lambda body: (body.step, body.read_field()))

    async def read_slice(self, axis: int, index: int) -> tuple[int, Floats]:
        return await self._while_parked(lambda body: (body.step, body.read_slice(axis, index)))

    async def read_receivers(
        self, start: int, stop: int | None, claim: Callable[[int, str], None] | None = None
    ) -> tuple[int, Floats]:
        if isinstance(self._gone, NotFound):  # a stream may still be catching up
            raise self._gone.anew()
        self.tracker.poll()
        stop = self.step if stop is None else min(stop, self.step)
        return await self.recording.read(min(start, stop), stop, claim)

    async def read_map(self, number: int) -> NDArray[np.complex64]:
        return await self._while_parked(lambda body: body.read_map(number))

    async def _while_parked(self, work: Callable[[Body], T]) -> T:
        if self._gone:
            raise self._gone.anew()
        result = await asyncio.wrap_future(self.actor.while_parked(work))
        self.tracker.poll()  # so that nothing read after this, or after a restart, is of an earlier step
        return result

    # A new field.

    def require_still(self) -> None:
        """Refuse unless the field may be replaced."""
        if self._closed:
            raise self._closed.anew()
        if self.tracker.last_step:
            raise Conflict(f"simulation {self.id} is a response, which a new field would spoil")
        if self.state == "running":
            raise Conflict(f"simulation {self.id} is running; pause it or let it finish before setting the field")

    async def write_field(self, now: Floats, before: Floats) -> None:
        """From arrays of the grid's `padded` shape. They are stored first, so a full disk changes nothing."""
        fields = {"field": now} if before is now else {"field": now, "field_before": before}
        try:
            name = await self.journal.attach({k: self.scene.grid.view(v) for k, v in fields.items()}, "the field")
        except StorageFull:
            self.require_still()  # it may have been deleted meanwhile
            raise
        try:
            async with self._writing:
                await self.tracker.answered()  # one of them may start a run
                self.require_still()
                self.journal.adopt(name, self.actor.commands + 1)
                await self._set_field(now, before, json.dumps({"type": _SET_FIELD, "file": name}))
        except Refusal:
            await self.journal.detach(name)
            raise

    async def _set_field(self, now: Floats, before: Floats, text: str | None) -> None:
        await self._perform(_CARRIER, Prepared(partial(self.actor.set_field, now, before)), text)
        self.edits += 1
        self.replay_seconds += now.nbytes / _FIELD_BYTES_A_SECOND
        if OVERFLOWED in self.tracker.warnings:
            self.tracker.warnings.remove(OVERFLOWED)

    # Restarts.

    async def capture(self, room: tuple[Floats, Floats]) -> tuple[Archive, Snapshot]:
        """A checkpoint, from after every command so far. Its fields come to lie in `room`."""
        tracker, facts = self.tracker, dict[str, Any]()
        spilled, taken = self.recording.spilled, self.actor.snapshot(room)
        tracker.after_commands(
            lambda: facts.update(tracker=tracker.facts(), walls=[commands.text(wall) for wall in self._walls.values()])
        )
        tracker.listen()
        snapshot = await asyncio.wrap_future(taken)
        tracker.poll()
        facts |= {"actor": snapshot.facts, "endings": tracker.endings(snapshot), "warnings": list(tracker.warnings)}
        facts["samples"], samples = await self.recording.capture(spilled, snapshot.step)
        return Archive(facts, {**snapshot.arrays, "samples": samples}), snapshot

    async def restore(self, checkpoint: Archive) -> None:
        """Take up what the actor, which was spawned from the same checkpoint, knows nothing of."""
        facts, snapshot = checkpoint.facts, Snapshot(checkpoint.facts["actor"], {})
        await self.recording.restore(facts["samples"], checkpoint.arrays["samples"])
        self.tracker.restore(snapshot, facts["tracker"], facts["endings"])
        if facts["tracker"]["terminated"]:
            await self.replay(Entry(snapshot.commands, snapshot.step, None, commands.text(models.Terminate())))
            self.replay_seconds = 0.0

    async def replay(self, entry: Entry) -> None:
        """Give a command again, at the step where the kernel is held. Raises what it is refused with."""
        self.actor.count_from(entry.command_id - 1)
        self.replay_seconds += _replay_seconds(entry.command)
        document = json.loads(entry.command)
        if document["type"] == _SET_FIELD:
            fields = await self.journal.read_attachment(document["file"], entry.command_id)
            padded = [await asyncio.to_thread(self.scene.grid.pad, field) for field in fields.values()]
            await self._set_field(padded[0], padded[-1], None)
        else:
            command, key = commands.parse(document), Key.of(self.id, entry.key, entry.command) if entry.key else None
            await self._perform(command, await self._prepared(command), None, key)

    def release(self) -> None:
        self.tracker.release()

    # Endings.

    async def close(self) -> None:
        """It was deleted: end its runs and streams, and free its memory."""
        self._abandon(NotFound(f"simulation {self.id} was deleted"), "deleted")
        self.tracker.events.close()
        self.recording.close()
        if not self.actor.failure:
            await asyncio.wrap_future(self.actor.close())

    def stop(self, refusal: Refusal) -> None:
        """The daemon is going down: stop stepping, and let go of everyone who waits. The next one goes on."""
        if not self._gone:
            self._closed = self._gone = refusal
            self.tracker.hold()
            self.tracker.poll()
            self.tracker.dismiss(refusal)
            self.tracker.events.publish(models.Error(code=refusal.code, detail=refusal.detail))
            self.tracker.events.close()

    def _fail(self) -> None:
        detail = f"simulation {self.id} failed: {self.actor.failure}"
        self._abandon(Conflict(detail, "failed"), "failed")
        self.tracker.events.publish(models.Error(code="failed", detail=detail))
        self.tracker.enter("failed")
        self.tracker.events.close()

    def _abandon(self, refusal: Refusal, reason: str) -> None:
        self._closed = self._gone = refusal
        self.tracker.abandon(refusal, reason)


def _replay_seconds(text: str | None) -> float:
    return _COMMAND_SECONDS + len(text) / _CHARACTERS_A_SECOND if text else 0.0
