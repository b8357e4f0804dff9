"""Decides whether a command may reach a simulation's kernel, and sends each one once and in order."""

import asyncio
import json
import time
from dataclasses import replace
from functools import partial

from ringd.errors import ApiError, Conflict, QueueFull, StorageFull
from ringd.limits import Limits
from ringd.store.idempotency import Key, Keys
from ringd.store.journal import Entry, Journal
from ringd.store.sofas import Sofas
from ringd_client import models
from ringd_kernels.fdtd.actor import Actor
from ringd_kernels.util.arrays import Float32Array

from . import commands
from .aiming import CROWDED, is_crowded
from .commands import Prepared
from .events import Broadcast
from .handle import Reply, Waiter
from .high_band import HighBand, Mix
from .planning import Script, SimulationPlan
from .recording import Recording
from .state import State, Status
from .tracker import OVERFLOWED, Tracker

_READ_ONLY = {"ping", "get_progress"}  # which need no place in the journal
_ANNOUNCED = {"set_source", "move_source", "move_receiver", "set_wall"}  # in a `change` event
_SET_FIELD = "set_field"  # the type under which the journal has a new field
_COMMAND_SECONDS, _CHARACTERS_PER_SECOND, _FIELD_BYTES_PER_SECOND = 1e-3, 3e7, 1e9
_PLACEHOLDER = models.Ping()  # stands for a change that is not one of the API's commands


class Dispatcher:
    def __init__(
        self,
        plan: SimulationPlan,
        actor: Actor,
        status: Status,
        events: Broadcast,
        tracker: Tracker,
        recording: Recording,
        journal: Journal,
        keys: Keys,
        sofas: Sofas,
        limits: Limits,
    ) -> None:
        self.room = plan.room  # as of the last command that got its reply
        self.walls = dict(plan.walls)  # the last `set_wall` for each name
        self.high_band: HighBand | None = None
        self.edits = 0  # how often the field was changed by something other than a step
        self.replay_seconds = 0.0  # an estimate of how long it would take to send every command so far again
        self._id, self._spec, self._actor, self._status, self._events = journal.id, plan.spec, actor, status, events
        self._tracker, self._recording, self._journal, self._keys = tracker, recording, journal, keys
        self._sofas, self._limits = sofas, limits
        # The names of the sources and receivers that have a direction, or once had.
        self._aimed_sources = {name for name, point in actor.points[0].items() if point.ball}
        self._aimed_receivers = {receiver.name for receiver in plan.spec.receivers if receiver.is_directional}
        self._writing = asyncio.Lock()  # holds commands back while the field or the walls are replaced

    async def send(self, command: models.Command, waiter: Waiter, *, wait: bool) -> None:
        """See `SimulationHandle.send`."""
        if wait and command.type == "run":
            waiter = partial(self._follow_run, command, waiter)
        name = command.idempotency_key
        if name is None:
            await self._send(command, waiter, None if command.type in _READ_ONLY else commands.text(command), None)
            return
        text = commands.text(command)
        key = Key.of(self._id, name, text)
        if kept := await self._keys.take(key):
            await self._tracker.drain()
            waiter(commands.parse_event(kept.reply))
            return
        try:
            await self._send(command, waiter, text, key)
        except BaseException:
            self._keys.release(key)
            raise

    async def _send(self, command: models.Command, waiter: Waiter, text: str | None, key: Key | None) -> None:
        is_slow = commands.is_slow(command) or self._is_split(command) or self._is_aimed(command)
        if not (is_slow or self._writing.locked()):
            self._check(command)
            self._post(command, self._prepare(command), waiter, text, key)
            return
        async with self._writing:
            self._check(command)
            prepared = await self._prepare_anywhere(command)
            self._check(command)
            self._post(command, prepared, waiter, text, key)
            if prepared.room:  # later commands are placed in the room as it is by then
                await self._tracker.drain()

    def _check(self, command: models.Command) -> None:
        self._status.require_open()
        if self._tracker.pending >= self._limits.pending_commands:
            raise QueueFull(f"{self._limits.pending_commands} commands already await the kernel")
        if self._status.out_of_space and command.type == "resume":
            self._recording.spill()
            self._journal.disk.require(self._actor.snapshot_bytes, "a checkpoint")
            self._status.regain_space()

    def _is_aimed(self, command: models.Command) -> bool:
        """Return whether a command may give something a direction, or depends on the one that it has."""
        match command:
            case models.SetSource():
                return command.is_directional and command.signal is not None
            case models.MoveSource():
                return not command.has_place or command.name in self._aimed_sources
            case models.MoveReceiver():
                return not command.has_place or command.name in self._aimed_receivers
        return False

    def _is_split(self, command: models.Command) -> bool:
        return bool(self.high_band and self.high_band.follows(command))

    def _prepare(self, command: models.Command | Mix) -> Prepared:
        return commands.prepare(command, self._actor, self.room, self._spec, self._limits)

    async def _prepare_anywhere(self, command: models.Command) -> Prepared:
        """Prepare a command for the kernel, and for the high band if there is one."""
        if not (self.high_band and self._is_split(command)):
            return await self._prepare_for_kernel(command)
        await self._tracker.drain()
        cue = await self.high_band.split(command, self.room)
        return replace(await self._prepare_for_kernel(cue.low), follow=cue.follow)

    async def _prepare_for_kernel(self, command: models.Command | Mix) -> Prepared:
        """Prepare a command, on a thread if that is slow."""
        if not isinstance(command, Mix) and self._is_aimed(command):
            return await self._prepare_aimed(command)
        if not commands.is_slow(command):
            return self._prepare(command)
        if isinstance(command, models.SetWall):
            await self._tracker.drain()  # a pending command may place a source
        began = time.monotonic()
        prepared = await asyncio.to_thread(self._prepare, command)
        self.replay_seconds += time.monotonic() - began
        return prepared

    async def _prepare_aimed(self, command: models.Command) -> Prepared:
        files = []
        if isinstance(command, models.SetSource):
            self._aimed_sources.add(command.name)
            files = [command.sofa_id] if command.sofa_id else []
        sofas = await self._sofas.patterns(files, self._id)
        await self._tracker.drain()
        began, arguments = time.monotonic(), (command, self._actor, self.room, self._spec, self._limits, sofas)
        prepared = await asyncio.to_thread(commands.prepare, *arguments, is_aimed=True)
        self.replay_seconds += time.monotonic() - began
        return prepared

    def _post(
        self, command: models.Command, prepared: Prepared, waiter: Waiter, text: str | None, key: Key | None = None
    ) -> None:
        def settle(reply: Reply) -> None:
            if isinstance(reply, models.Ack):
                self._follow_effect(command, prepared)
                if prepared.follow:
                    prepared.follow(reply.step, self.room)
            waiter(reply)
            if isinstance(reply, models.Ack) and command.type in _ANNOUNCED and self._events.has_subscribers:
                self._events.publish(commands.change(command, reply.step))

        self._tracker.post(command, prepared, settle, text, key)
        self.replay_seconds += _replay_seconds(text)
        self._tracker.listen()

    async def _perform(
        self, command: models.Command, prepared: Prepared, text: str | None = None, key: Key | None = None
    ) -> None:
        """Post a command and wait for its reply. Raises the error that it is rejected with."""
        replies: list[Reply] = []
        self._post(command, prepared, replies.append, text, key)
        await self._tracker.drain()
        if isinstance(replies[0], ApiError):
            raise replies[0].anew()

    def _follow_effect(self, command: models.Command, prepared: Prepared) -> None:
        if self._aimed_receivers and command.type in _ANNOUNCED:
            sources, receivers = self._actor.points
            (self._status.warn if is_crowded(sources.values(), receivers) else self._status.withdraw)(CROWDED)
        if command.type == "inject":
            self.edits += 1
        elif command.type == "set_source":
            for warning in prepared.warnings:
                self._status.warn(warning)
        elif command.type == "set_wall" and prepared.room:
            for warning in prepared.outdated:
                self._status.withdraw(warning)
            for warning in prepared.warnings:
                self._status.warn(warning)
            self.room = prepared.room
            self.walls.pop(command.name, None)  # to the end, since two names may spell one surface
            self.walls[command.name] = command

    def _follow_run(self, run: models.Run, waiter: Waiter, reply: Reply) -> None:
        """Given a run's reply, have `waiter` told of the run's end."""
        if not isinstance(reply, models.Ack):
            waiter(reply)
        elif not self._tracker.runs.follow(reply.command_id, waiter):
            waiter(self._first_ending(run))

    def _first_ending(self, run: models.Run) -> Reply:
        """Return how a run ended, for a retry of the command that started it."""
        kept = self._keys.find(self._id, run.idempotency_key or "")
        if kept and kept.ending:
            return commands.parse_event(kept.ending)
        if self._status.closure:
            return self._status.error()
        return Conflict("the run has ended, and its idempotency key has expired")

    # A new field.

    def require_still(self) -> None:
        """Raise unless the field may be replaced now."""
        self._status.require_open()
        if self._status.state == State.RUNNING:
            raise Conflict(f"simulation {self._id} is running; pause it or let it finish before setting the field")

    async def write_field(self, now: Float32Array, before: Float32Array) -> None:
        """Set the field from arrays of the grid's `padded` shape. They are stored first, in case the disk is full."""
        fields = {"field": now} if before is now else {"field": now, "field_before": before}
        try:
            name = await self._journal.attach({k: self.room.scene.grid.view(v) for k, v in fields.items()}, "the field")
        except StorageFull:
            self.require_still()  # it may have been deleted meanwhile
            raise
        try:
            async with self._writing:
                await self._tracker.drain()  # a pending command may start a run
                self.require_still()
                self._journal.adopt(name, self._actor.commands + 1)
                await self._set_field(now, before, json.dumps({"type": _SET_FIELD, "file": name}))
        except ApiError:
            await self._journal.detach(name)
            raise

    async def _set_field(self, now: Float32Array, before: Float32Array, text: str | None) -> None:
        await self._perform(_PLACEHOLDER, Prepared(partial(self._actor.set_field, now, before)), text)
        self.edits += 1
        self.replay_seconds += now.nbytes / _FIELD_BYTES_PER_SECOND
        self._status.withdraw(OVERFLOWED)

    # Commands that no client is sending.

    async def play(self, script: Script) -> None:
        """Start a script's source and queue its run. Neither is journalled, since the spec gives them again."""
        await self._perform(_PLACEHOLDER, Prepared(partial(self._actor.set_source, "source", script.source)))
        run = models.Run(steps=script.steps)
        await self._perform(run, self._prepare(run))

    async def replay(self, entry: Entry) -> None:
        """Send a journalled command again, at the step where the kernel is held. Raises if it is rejected."""
        self._actor.count_from(entry.command_id - 1)
        self.replay_seconds += _replay_seconds(entry.command)
        document = json.loads(entry.command)
        if document["type"] == _SET_FIELD:
            fields = await self._journal.read_attachment(document["file"], entry.command_id)
            padded = [await asyncio.to_thread(self.room.scene.grid.pad, field) for field in fields.values()]
            await self._set_field(padded[0], padded[-1], None)
        else:
            command, key = commands.parse(document), Key.of(self._id, entry.key, entry.command) if entry.key else None
            await self._perform(command, await self._prepare_anywhere(command), None, key)


def _replay_seconds(text: str | None) -> float:
    return _COMMAND_SECONDS + len(text) / _CHARACTERS_PER_SECOND if text else 0.0
