"""Follows a simulation's kernel: its state, the commands and runs that are under way, and whoever waits on them.

    idle ⇄ running      as steps are queued and run out
    either ⇄ paused     by `pause` and `resume`
    running → completed when a response has taken all its steps
    any → terminated    by `terminate`
    any → failed        with its device

The kernel decides all but `failed`: each of its events says how many steps remain and whether they are held.
All that is known of the kernel comes through `poll`, which tells the journal before it tells anyone else.
Everything here runs on the event loop.
"""

import asyncio
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

from ringd.errors import ApiError, StorageFull
from ringd.store.disk import no_room
from ringd.store.idempotency import Key, Keys
from ringd.store.journal import Journal
from ringd_client import models
from ringd_kernels.fdtd.actor import Actor
from ringd_kernels.fdtd.events import Event, Measured, Rejected, Terminated
from ringd_kernels.fdtd.limits import MAX_STEP
from ringd_kernels.fdtd.snapshot import Snapshot
from ringd_kernels.util.arrays import Float32Array

from . import commands
from .commands import Prepared
from .events import Broadcast
from .pacing import Pacer
from .poller import Poller
from .recording import Recording

Answer = models.Event | ApiError
Waiter = Callable[[Answer], None]

OVERFLOWED = "the field has overflowed float32; lower the amplitudes, then set a new field or start again"
_BEHIND = "a run cannot keep its `speed`, and goes as fast as it can; lower the speed or `max_frequency`"
_SPIN = 50e-6  # seconds to wait in place for an idle kernel, which answers in a few microseconds
_RELIEF = {"pause", "cancel", "terminate"}


@dataclass(slots=True)
class _Pending:
    command: models.Command
    key: Key | None
    journalled: bool
    waiters: list[Waiter]


@dataclass(slots=True)
class _Run:
    speed: float | None
    key: tuple[str, str] | None  # its name, and the answer that was kept for it
    waiters: list[Waiter] = field(default_factory=list)


class Tracker:
    """It starts with the kernel held where it is, until `release`."""

    def __init__(
        self, actor: Actor, journal: Journal, keys: Keys, recording: Recording, poller: Poller, warnings: list[str]
    ) -> None:
        self.state = "idle"
        self.step = 0
        self.end = 0  # the step at which the queue is empty
        self.last_step: int | None = None  # of a response
        self.warnings = warnings
        self.events = Broadcast()
        self.listeners: set[Callable[[int, Float32Array], None]] = set()
        self.on_state: Callable[[], object] = lambda: None
        self.full: StorageFull | None = None  # why it was paused, until it is resumed
        self._actor, self._journal, self._keys, self._recording, self._poller = actor, journal, keys, recording, poller
        self._pacer = Pacer(actor.plan.scene.dt)
        self._pending: dict[int, _Pending] = {}  # commands that await their reply, by id
        self._runs: dict[int, _Run] = {}  # that are acknowledged and unfinished
        self._held: int | None = None  # the step that the kernel may not pass, whatever the pace
        self._arrival: asyncio.Future[bool] | None = None
        self._dismissal: ApiError | None = None  # what waiting for a run now gets
        self._abandoned = False
        self._ending = False  # `terminate` is posted
        self.hold()

    @property
    def unanswered(self) -> int:
        return len(self._pending)

    @property
    def runs(self) -> list[int]:
        return list(self._runs)

    @property
    def responded(self) -> bool:
        """Whether this is a response that has taken all its steps."""
        return self.step == self.last_step

    # Commands.

    def post(
        self, command: models.Command, prepared: Prepared, waiter: Waiter, text: str | None, key: Key | None = None
    ) -> None:
        """Journal a command as `text`, if there is one, and post it. Raises `StorageFull`, having done neither."""
        if text:
            relief = command.type in _RELIEF
            name = key.name if key else None
            self._journal.append(self._actor.commands + 1, text, name, unanswered=len(self._pending), relief=relief)
        if command.type == "run" and command.speed:
            self._pacer.expected += 1
            self._pace(self._actor.step)
        self._ending |= command.type == "terminate"
        self._pending[prepared.post()] = _Pending(command, key, bool(text), [waiter])

    def listen(self) -> None:
        """Take a prompt reply at once, and poll for the rest."""
        if self._pending and self._actor.resident and self.state != "running":
            self._actor.await_events(_SPIN)
        if self.poll():
            self._poller.watch(self.poll)

    def after_commands(self, call: Callable[[], object]) -> None:
        """Call once every command so far is answered, and before any later one is."""
        if self._pending:
            next(reversed(self._pending.values())).waiters.append(lambda answer: _ignore(call()))
        else:
            call()

    async def answered(self) -> None:
        event = asyncio.Event()
        self.after_commands(event.set)
        await event.wait()

    def follow(self, run: int, waiter: Waiter) -> bool:
        """Have `waiter` told of a run's end, unless that has come already."""
        if run not in self._runs:
            return False
        if self._dismissal:
            waiter(self._dismissal)
        else:
            self._runs[run].waiters.append(waiter)
        return True

    def run_out_of_room(self, refusal: StorageFull) -> None:
        if self.full or self._ending or self._held is not None:
            return
        self.full, pause = refusal, models.Pause()
        self.events.publish(models.Error(code=refusal.code, detail=refusal.detail))
        prepared = commands.simple(pause, self._actor)
        try:
            self.post(pause, prepared, _ignore, commands.text(pause))
        except StorageFull:  # a replay does not depend on it
            self.post(pause, prepared, _ignore, None)

    # Restarts.

    def hold(self) -> None:
        self._held = self._actor.step
        self._actor.set_step_limit(self._held)

    async def advance(self, step: int) -> bool:
        """Let a held kernel go as far as that step, at full speed, and say whether its runs took it there."""
        self._held, self._arrival = step, asyncio.get_running_loop().create_future()
        arrival = self._arrival
        self._actor.set_step_limit(step)
        self.listen()
        return await arrival

    def release(self) -> None:
        self._held = None
        if self._pacer:
            self._pace(self.step)
        else:
            self._actor.set_step_limit(MAX_STEP)
        self.listen()

    def metadata(self) -> dict[str, Any]:
        """What a snapshot does not say of its runs. Take them `after_commands`, as the snapshot is."""
        return {
            "runs": {str(id): {"speed": run.speed, "key": run.key} for id, run in self._runs.items()},
            "terminated": self.state == "terminated",
        }

    def endings(self, snapshot: Snapshot) -> list[dict[str, Any]]:
        """Of the runs that were over by a snapshot which has been taken and polled for."""
        last = min([snapshot.commands, *(id - 1 for id, _ in snapshot.runs)])
        return [ending.model_dump() for ending in self.events.endings if ending.command_id <= last]

    def restore(self, snapshot: Snapshot, metadata: dict[str, Any], endings: list[dict[str, Any]]) -> None:
        self.step = self.end = snapshot.step
        for id, end in snapshot.runs:
            run = metadata["runs"][str(id)]
            self._add_run(id, self.end, end, _Run(run["speed"], run["key"] and tuple(run["key"])))
            self.end = end
        for ending in endings:
            self.events.publish((models.Completed if ending["type"] == "completed" else models.Cancelled)(**ending))
        self._settle(paused=snapshot.paused)

    # Endings.

    def dismiss(self, refusal: ApiError) -> None:
        """Let go of everyone who waits for a run. The runs themselves stay."""
        self._dismissal = refusal
        for run in self._runs.values():
            waiters, run.waiters = run.waiters, []
            for waiter in waiters:
                waiter(refusal)

    def abandon(self, refusal: ApiError, reason: str) -> None:
        """End every run and answer every command, without the kernel."""
        self.poll()
        self._abandoned, self.end = True, self.step
        for run in list(self._runs):
            self._end_run(run, models.Cancelled(command_id=run, step=self.step, reason=reason))
        for command_id in list(self._pending):
            self._reply(command_id, refusal)
        self._arrive()

    def enter(self, state: str) -> None:
        if state != self.state:
            self.state = state
            self.on_state()

    # Events.

    def poll(self) -> bool:
        """Take what the kernel has said, and say whether more is expected."""
        if self._abandoned:
            return False
        reached, paced = self._actor.step, bool(self._pacer)
        events = self._actor.poll()
        if events:
            reached = max(reached, events[-1].step)
        trouble = self._mark(events, reached)
        if self._recording.receivers and reached > self._recording.steps:
            trouble = self._record(reached) or trouble  # first, so that listeners have a run's samples before its end
        for event in events:
            self._handle(event)
        self.step = max(self.step, min(reached, self.end - 1))  # only its event ends a run
        if trouble:
            self.run_out_of_room(trouble)
        if paced:
            self._pace(reached)
        stepping = self.state == "running" and (self._held is None or self.step < self._held)
        if self._arrival and not stepping:
            self._arrive()
        return stepping or bool(self._pending) or self._actor.backlogged

    def _mark(self, events: list[Event], reached: int) -> StorageFull | None:
        for event in events:
            pending = self._pending.get(event.command_id)
            if pending and pending.journalled and not isinstance(event, Rejected):
                pending.journalled = False  # or a short run's end would pass for its acknowledgement
                self._journal.acknowledge(event.command_id, event.step)
        try:
            self._journal.reach(self._actor.answered, reached)
        except OSError as error:
            return no_room("the step", error.strerror)
        return None

    def _record(self, until: int) -> StorageFull | None:
        first, samples = self._recording.steps, self._actor.take_samples(until)
        self._recording.append(samples)
        for listener in list(self.listeners):
            listener(first, samples)
        try:
            if not self.full:
                self._recording.spill()
        except StorageFull as refusal:
            return refusal
        return None

    def _handle(self, event: Event) -> None:
        self.step, self.end = max(self.step, event.step), event.step + event.steps_remaining
        if isinstance(event, Measured) and event.overflowed:
            self._warn("overflow", OVERFLOWED)
        if isinstance(event, Measured) and not event.command_id:
            if self.events:
                self.events.publish(commands.measurement(event), periodic=True)
            return
        if isinstance(event, Terminated):
            self._terminate(event.command_id, commands.measurement(event))
            return
        if event.command_id in self._runs:
            self._end_run(event.command_id, commands.ending(event))
        else:
            self._reply(event.command_id, commands.reply(event))
        self._settle(paused=event.paused)

    def _settle(self, *, paused: bool) -> None:
        if self.responded:
            self.enter("completed")
        else:
            self.enter("paused" if paused else "running" if self.end > self.step else "idle")

    def _warn(self, code: str, warning: str) -> None:
        if warning not in self.warnings:
            self.warnings.append(warning)
            self.events.publish(models.Error(code=code, detail=warning))

    def _pace(self, reached: int) -> None:
        if self._held is None:
            self._actor.set_step_limit(self._pacer.gate(reached, paused=self.state == "paused"))
            if self._pacer.behind:
                self._warn("behind_pace", _BEHIND)

    def _arrive(self) -> None:
        arrival, self._arrival = self._arrival, None
        if arrival:
            with suppress(asyncio.InvalidStateError):
                arrival.set_result(self.step == self._held)

    def _reply(self, command_id: int, answer: Answer) -> None:
        pending = self._pending.pop(command_id)
        command, key, kept = pending.command, pending.key, None
        if key:
            if not isinstance(answer, ApiError):
                kept = key.name, answer.model_dump_json()
                self._keys.keep(key, kept[1])
            self._keys.release(key)
        if command.type == "run":
            self._pacer.expected -= bool(command.speed)
            if isinstance(answer, models.Ack):
                self._add_run(command_id, self.end - command.steps, self.end, _Run(command.speed, kept))
        for waiter in pending.waiters:
            waiter(answer)

    def _terminate(self, command_id: int, event: models.Event) -> None:
        self.enter("terminated")
        self._reply(command_id, event)
        self.events.publish(event)
        self.events.close()
        self._actor.device.wake()

    def _add_run(self, id: int, start: int, end: int, run: _Run) -> None:
        self._runs[id] = run
        if run.speed:
            if not self._pacer.running and _BEHIND in self.warnings:
                self.warnings.remove(_BEHIND)
            self._pacer.add(id, start, end, run.speed)

    def _end_run(self, id: int, event: models.Event) -> None:
        self._pacer.remove(id)
        run = self._runs.pop(id)
        if run.key and not self._abandoned:  # or the store may yet bring the run back
            self._keys.keep_ending(self._journal.id, *run.key, event.model_dump_json())
        for waiter in run.waiters:
            waiter(event)
        self.events.publish(event)


def _ignore(answer: object) -> None:
    pass
