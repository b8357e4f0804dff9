"""Posts commands to a simulation's kernel, and turns the kernel's events into replies and changes of state.

Everything that is known of the kernel comes through `poll`, which tells the journal before it tells anyone else.
"""

import asyncio
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass

from ringd.errors import ApiError, StorageFull
from ringd.store.disk import no_space
from ringd.store.idempotency import Key, Keys
from ringd.store.journal import Journal
from ringd_client import models
from ringd_kernels.fdtd import events as kernel
from ringd_kernels.fdtd.actor import Actor
from ringd_kernels.fdtd.limits import MAX_STEP

from . import commands
from .commands import Prepared
from .events import Broadcast
from .handle import Reply, Waiter
from .high_band import HighBand
from .poller import Poller
from .recording import Recording
from .runs import Runs
from .state import Closure, State, Status

OVERFLOWED = "the field has overflowed float32; lower the amplitudes, then set a new field or start again"
_SPIN = 50e-6  # seconds to wait in place for an idle kernel, which replies in a few microseconds
_URGENT = {"pause", "cancel", "terminate"}  # which are journalled even on a full disk


@dataclass(slots=True)
class _Pending:
    command: models.Command
    key: Key | None
    journalled: bool
    waiters: list[Waiter]


class Tracker:
    """Follows one kernel. The kernel is held at its first step until `release`."""

    def __init__(
        self,
        actor: Actor,
        status: Status,
        events: Broadcast,
        recording: Recording,
        journal: Journal,
        keys: Keys,
        poller: Poller,
    ) -> None:
        self.runs = Runs(journal.id, status, keys, actor.plan.scene.dt)
        self.high_band: HighBand | None = None
        self._actor, self._status, self._events, self._recording = actor, status, events, recording
        self._journal, self._keys, self._poller = journal, keys, poller
        self._pending: dict[int, _Pending] = {}  # commands that await their reply, by id
        self._held: int | None = None  # the step that the kernel may not pass, whatever the pace
        self._step_limit = 0  # for that and for the pace. The high band may hold the kernel back further.
        self._arrival: asyncio.Future[bool] | None = None
        self.hold()

    # Commands.

    @property
    def pending(self) -> int:
        """How many commands await their reply."""
        return len(self._pending)

    def post(
        self, command: models.Command, prepared: Prepared, waiter: Waiter, text: str | None, key: Key | None = None
    ) -> None:
        """Journal a command as `text`, if there is one, and post it. Raises `StorageFull`, having done neither."""
        if text:
            name, urgent = key.name if key else None, command.type in _URGENT
            self._journal.append(self._actor.commands + 1, text, name, pending=self.pending, urgent=urgent)
        if command.type == "run" and command.speed:
            self.runs.pacer.expected += 1
            self._pace(self._actor.step)
        elif command.type == "terminate":
            self._status.close(Closure.TERMINATED)
        self._pending[prepared.post()] = _Pending(command, key, bool(text), [waiter])

    def listen(self) -> None:
        """Take a prompt reply at once, and leave the rest to the poller."""
        if self._pending and self._actor.resident and self._status.state != State.RUNNING:
            self._actor.await_events(_SPIN)
        if self.poll():
            self._poller.watch(self.poll)

    def after_commands(self, call: Callable[[], None]) -> None:
        """Call `call` once every command so far has its reply, and before any later one has."""
        if self._pending:
            next(reversed(self._pending.values())).waiters.append(lambda reply: call())
        else:
            call()

    async def drain(self) -> None:
        """Wait until every command so far has its reply."""
        drained = asyncio.Event()
        self.after_commands(drained.set)
        await drained.wait()

    def pause_for_space(self, error: StorageFull) -> None:
        """Pause the runs because the disk is full."""
        if self._status.out_of_space or self._status.closure or self._held is not None:
            return
        self._status.run_out_of_space(error)
        pause, prepared = models.Pause(), Prepared(self._actor.pause)
        try:
            self.post(pause, prepared, _ignore, commands.text(pause))
        except StorageFull:  # a replay does not depend on it
            self.post(pause, prepared, _ignore, None)

    def abandon(self, reason: str) -> None:
        """Cancel every run and reject every pending command, because the kernel is gone."""
        for id in self.runs.ids:
            self._end_run(models.Cancelled(command_id=id, step=self._status.step, reason=reason))
        for id in list(self._pending):
            self._reply(id, self._status.error())
        self._arrive()

    # The step limit.

    def hold(self) -> None:
        """Stop the kernel's steps. Its commands go on."""
        self._held = self._actor.step
        self._limit(self._held)

    async def advance(self, step: int) -> bool:
        """Let a held kernel go as far as `step` at full speed, and return whether its runs took it there."""
        self._held, self._arrival = step, asyncio.get_running_loop().create_future()
        arrival = self._arrival
        self._limit(step)
        self.listen()
        return await arrival

    def release(self) -> None:
        self._held = None
        if self.runs.pacer:
            self._pace(self._status.step)
        else:
            self._limit(MAX_STEP)
        self.listen()

    def _pace(self, reached: int) -> None:
        if self._held is None:
            self._limit(self.runs.step_limit(reached, paused=self._status.state == State.PAUSED))

    def _limit(self, step: int) -> None:
        self._step_limit = step
        self._actor.set_step_limit(min(step, self.high_band.step_limit) if self.high_band else step)

    def _arrive(self) -> None:
        arrival, self._arrival = self._arrival, None
        if arrival:
            with suppress(asyncio.InvalidStateError):
                arrival.set_result(self._status.step == self._held)

    # Events.

    def poll(self) -> bool:
        """Handle what the kernel has reported, and return whether more is expected."""
        status = self._status
        if not status.has_kernel:
            return False
        reached, paced = self._actor.step, bool(self.runs.pacer)
        events = self._actor.poll()
        if events:
            reached = max(reached, events[-1].step)
        full = self._write_progress(events, reached)
        if self._recording.receivers and reached > self._recording.steps:
            full = self._record(reached) or full  # first, so that listeners have a run's samples before its end
        for event in events:
            self._handle(event)
        status.advance(min(reached, status.end - 1), status.end)  # only its event ends a run
        if full:
            self.pause_for_space(full)
        if self.high_band:
            self.high_band.advance(reached)
            self._limit(self._step_limit)
        if paced:
            self._pace(reached)
        stepping = status.state == State.RUNNING and (self._held is None or status.step < self._held)
        if self._arrival and not stepping:
            self._arrive()
        return stepping or bool(self._pending) or self._actor.backlogged

    def _write_progress(self, events: list[kernel.Event], reached: int) -> StorageFull | None:
        for event in events:
            pending = self._pending.get(event.command_id)
            if pending and pending.journalled and not isinstance(event, kernel.Rejected):
                pending.journalled = False  # or a short run's end would pass for its acknowledgement
                self._journal.acknowledge(event.command_id, event.step)
        try:
            self._journal.reach(self._actor.replied, reached)
        except OSError as error:
            return no_space("the step", error.strerror)
        return None

    def _record(self, until: int) -> StorageFull | None:
        self._recording.append(self._actor.take_samples(until))
        try:
            if not self._status.out_of_space:
                self._recording.spill()
        except StorageFull as error:
            return error
        return None

    def _handle(self, event: kernel.Event) -> None:
        self._status.advance(event.step, event.step + event.steps_remaining)
        if isinstance(event, kernel.Measured) and event.overflowed:
            self._status.warn(OVERFLOWED, "overflow")
        match event:
            case kernel.Progress(command_id=0):
                if self._events.has_subscribers:
                    self._events.publish(commands.measurement(event), periodic=True)
                return
            case kernel.Terminated():
                self._terminate(event.command_id, commands.measurement(event))
                return
            case kernel.Completed() | kernel.Cancelled():
                self._end_run(commands.ending(event))
            case _:
                self._reply(event.command_id, commands.reply(event))
        self._status.settle(paused=event.paused)

    def _reply(self, command_id: int, reply: Reply) -> None:
        pending = self._pending.pop(command_id)
        command, key, kept = pending.command, pending.key, None
        if key:
            if not isinstance(reply, ApiError):
                kept = key.name, reply.model_dump_json()
                self._keys.keep(key, kept[1])
            self._keys.release(key)
        if command.type == "run":
            self.runs.pacer.expected -= bool(command.speed)
            if isinstance(reply, models.Ack):
                self.runs.add(command_id, self._status.end - command.steps, self._status.end, command.speed, kept)
        for waiter in pending.waiters:
            waiter(reply)

    def _end_run(self, ending: models.Completed | models.Cancelled) -> None:
        self.runs.end(ending)
        self._events.publish(ending)

    def _terminate(self, command_id: int, event: models.Event) -> None:
        self._status.terminate()
        self._reply(command_id, event)
        self._events.publish(event)
        self._events.close()
        self._actor.device.wake()


def _ignore(reply: Reply) -> None:
    pass
