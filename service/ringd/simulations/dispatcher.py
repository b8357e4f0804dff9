"""The way from a command to a simulation's kernel: whether it is allowed, in what order, and once only."""

import asyncio
import json
import time
from functools import partial

from ringd import limits
from ringd.errors import ApiError, Conflict, QueueFull, StorageFull
from ringd.store.idempotency import Key, Keys
from ringd.store.journal import Entry, Journal
from ringd_client import models
from ringd_kernels.fdtd.actor import Actor
from ringd_kernels.fdtd.io_tables import Source
from ringd_kernels.fdtd.sampled_signal import SampledSignal
from ringd_kernels.fdtd.trajectory import Trajectory
from ringd_kernels.util.arrays import Float32Array

from . import commands
from .commands import Prepared
from .planning import SimulationPlan
from .recording import Recording
from .tracker import OVERFLOWED, Answer, Tracker, Waiter

_READING = {"ping", "get_progress"}
_HARMLESS = _READING | {"terminate"}  # to a response
_HOLDING = {"pause", "resume", "cancel"}
_SET_FIELD = "set_field"  # the type under which the journal has a new field
_COMMAND_SECONDS, _CHARACTERS_A_SECOND, _FIELD_BYTES_A_SECOND = 1e-3, 3e7, 1e9
_CARRIER = models.Ping()  # stands for a change that is no command of the API's


class Dispatcher:
    def __init__(
        self, plan: SimulationPlan, actor: Actor, tracker: Tracker, recording: Recording, journal: Journal, keys: Keys
    ) -> None:
        self.room = plan.room  # as of the last command that was answered
        self.walls = dict(plan.walls)  # the last `set_wall` for each name
        self.edits = 0  # how often the field was changed by other means than a step
        self.replay_seconds = 0.0  # a guess at what the commands so far would take to give again
        self.closed: ApiError | None = None  # what a command now gets
        self._id, self._plan, self._actor, self._tracker = journal.id, plan, actor, tracker
        self._recording, self._journal, self._keys = recording, journal, keys
        self._writing = asyncio.Lock()  # holds commands back while the field or the walls are replaced

    async def execute(self, command: models.Command, *, wait: bool = False) -> models.Event:
        """The kernel's reply; or with `wait`, the end of a run."""
        outcome: asyncio.Future[Answer] = asyncio.get_running_loop().create_future()

        def settle(answer: Answer) -> None:
            if wait and command.type == "run" and isinstance(answer, models.Ack):
                if not self._tracker.follow(answer.command_id, settle):
                    settle(self._first_ending(command))
            elif not outcome.done():
                outcome.set_result(answer)

        await self.send(command, settle)
        answer = await outcome
        if isinstance(answer, ApiError):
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
        key = Key.of(self._id, name, text)
        if kept := await self._keys.take(key):
            await self._tracker.answered()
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
                await self._tracker.answered()

    def _prepare(self, command: models.Command) -> Prepared:
        return commands.prepare(command, self._actor, self.room, self._plan.spec)

    async def _prepared(self, command: models.Command) -> Prepared:
        if not commands.is_slow(command):
            return self._prepare(command)
        if command.type == "set_wall":
            await self._tracker.answered()  # one of them may place a source
        began = time.monotonic()
        prepared = await asyncio.to_thread(self._prepare, command)
        self.replay_seconds += time.monotonic() - began
        return prepared

    def _post(
        self, command: models.Command, prepared: Prepared, waiter: Waiter, text: str | None, key: Key | None = None
    ) -> None:
        def settle(answer: Answer) -> None:
            if not isinstance(answer, ApiError):
                self._follow_effect(command, prepared)
            waiter(answer)

        self._tracker.post(command, prepared, settle, text, key)
        self.replay_seconds += _replay_seconds(text)
        if command.type == "terminate":
            self.closed = Conflict(f"simulation {self._id} is terminated, and takes no more commands")
        self._tracker.listen()

    async def _perform(
        self, command: models.Command, prepared: Prepared, text: str | None = None, key: Key | None = None
    ) -> None:
        """Post, wait for the reply, and raise a refusal."""
        answers: list[Answer] = []
        self._post(command, prepared, answers.append, text, key)
        await self._tracker.answered()
        if isinstance(answers[0], ApiError):
            raise answers[0].anew()

    def _follow_effect(self, command: models.Command, prepared: Prepared) -> None:
        if command.type == "inject":
            self.edits += 1
        elif command.type == "set_wall" and prepared.room:
            warnings = self._tracker.warnings
            warnings += [warning for warning in prepared.warnings if warning not in warnings]
            self.room = prepared.room
            self.walls.pop(command.name, None)  # to the end, since two names may spell one surface
            self.walls[command.name] = command

    def _check(self, command: models.Command) -> None:
        tracker = self._tracker
        if self.closed:
            raise self.closed.anew()
        if tracker.last_step and command.type not in (_HARMLESS if tracker.responded else _HARMLESS | _HOLDING):
            raise Conflict(f"simulation {self._id} is a response, which `{command.type}` would spoil")
        if tracker.unanswered >= limits.current.pending_commands:
            raise QueueFull(f"{limits.current.pending_commands} commands already await the kernel")
        if tracker.full and command.type == "resume":
            self._recording.spill()
            self._journal.disk.require(self._actor.snapshot_bytes, "a checkpoint")
            tracker.full = None

    def _first_ending(self, run: models.Command) -> Answer:
        """How a run ended that is only being repeated."""
        kept = self._keys.find(self._id, run.idempotency_key or "")
        if kept and kept.ending:
            return commands.parse_event(kept.ending)
        return self.closed or Conflict("the run has ended, and its idempotency key has expired")

    # A new field.

    def require_still(self) -> None:
        """Refuse unless the field may be replaced."""
        if self.closed:
            raise self.closed.anew()
        if self._tracker.last_step:
            raise Conflict(f"simulation {self._id} is a response, which a new field would spoil")
        if self._tracker.state == "running":
            raise Conflict(f"simulation {self._id} is running; pause it or let it finish before setting the field")

    async def write_field(self, now: Float32Array, before: Float32Array) -> None:
        """From arrays of the grid's `padded` shape. They are stored first, so a full disk changes nothing."""
        fields = {"field": now} if before is now else {"field": now, "field_before": before}
        try:
            name = await self._journal.attach({k: self.room.scene.grid.view(v) for k, v in fields.items()}, "the field")
        except StorageFull:
            self.require_still()  # it may have been deleted meanwhile
            raise
        try:
            async with self._writing:
                await self._tracker.answered()  # one of them may start a run
                self.require_still()
                self._journal.adopt(name, self._actor.commands + 1)
                await self._set_field(now, before, json.dumps({"type": _SET_FIELD, "file": name}))
        except ApiError:
            await self._journal.detach(name)
            raise

    async def _set_field(self, now: Float32Array, before: Float32Array, text: str | None) -> None:
        await self._perform(_CARRIER, Prepared(partial(self._actor.set_field, now, before)), text)
        self.edits += 1
        self.replay_seconds += now.nbytes / _FIELD_BYTES_A_SECOND
        if OVERFLOWED in self._tracker.warnings:
            self._tracker.warnings.remove(OVERFLOWED)

    # Commands that no user is giving.

    async def excite(self) -> None:
        """If this is a response, have it play its excitation and queue its steps."""
        excitation, source = self._plan.excitation, self._plan.source
        if excitation and source:
            played = Source(Trajectory.at(source), SampledSignal.of(excitation.values, 1), 1)
            await self._perform(_CARRIER, Prepared(partial(self._actor.set_source, "source", played)))
            run = models.Run(steps=excitation.steps)
            await self._perform(run, self._prepare(run))

    async def replay(self, entry: Entry) -> None:
        """Give a command again, at the step where the kernel is held. Raises what it is refused with."""
        self._actor.count_from(entry.command_id - 1)
        self.replay_seconds += _replay_seconds(entry.command)
        document = json.loads(entry.command)
        if document["type"] == _SET_FIELD:
            fields = await self._journal.read_attachment(document["file"], entry.command_id)
            padded = [await asyncio.to_thread(self.room.scene.grid.pad, field) for field in fields.values()]
            await self._set_field(padded[0], padded[-1], None)
        else:
            command, key = commands.parse(document), Key.of(self._id, entry.key, entry.command) if entry.key else None
            await self._perform(command, await self._prepared(command), None, key)


def _replay_seconds(text: str | None) -> float:
    return _COMMAND_SECONDS + len(text) / _CHARACTERS_A_SECOND if text else 0.0
