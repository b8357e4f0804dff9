"""Replies to commands on behalf of a response that has no resident kernel to send them to."""

from abc import abstractmethod

from ringd.errors import ApiError, Conflict, stopping
from ringd.simulations import commands
from ringd.simulations.events import Broadcast
from ringd.simulations.handle import SimulationHandle, Waiter
from ringd.simulations.state import Closure, State, closed_error
from ringd.store.idempotency import Key, Keys
from ringd_client import models

RUN = 1  # the `command_id` of the only run of a response that never had a kernel


class Kernelless(SimulationHandle):
    """A response that replies to commands itself. Its whole state is its info, which is stored after each command."""

    def __init__(self, info: models.SimulationInfo, events: Broadcast, keys: Keys) -> None:
        self.id, self.events, self.listeners = info.id, events, set()
        self._info, self._keys = info, keys
        self._closure: Closure | None = None

    @property
    def state(self) -> str:
        return self._info.state

    @property
    def step(self) -> int:
        return self._info.step

    @property
    def is_readable(self) -> bool:
        return not self._closure

    def describe(self) -> models.SimulationInfo:
        return self._info

    def require_readable(self) -> None:
        if self._closure:
            raise self._error()

    async def send(self, command: models.Command, waiter: Waiter, *, wait: bool = False) -> None:
        self.require_readable()
        name = command.idempotency_key
        key = Key.of(self.id, name, commands.text(command)) if name else None
        if key and (kept := self._keys.first(key)):
            waiter(commands.parse_event(kept.reply))
            return
        if self.state == State.TERMINATED:
            raise closed_error(self.id, Closure.TERMINATED)
        self._check(command)
        before, info = self._info, self._info_after(command)
        reply = self._reply_to(command, info.stats.commands)
        self._save(info, key, reply.model_dump_json())
        self._info, terminated = info, info.state == State.TERMINATED
        if info.last_run != before.last_run:
            self._publish_cancellation("terminated" if terminated else "cancelled")
        if info.state != before.state:
            self.announce()
        waiter(reply)
        if terminated:
            self.events.publish(reply)
            self.events.close()

    def stop(self) -> None:
        """End its streams, because the server is stopping."""
        if not self._closure:
            self._closure = Closure.STOPPED
            self.events.publish_error(stopping())
            self.events.close()

    async def close(self) -> None:
        """End its streams, because it was deleted."""
        self._closure = Closure.DELETED
        self._cancel_unfinished("deleted")
        self.events.close()

    def _check(self, command: models.Command) -> None:
        """Raise if it does not take a command."""

    @abstractmethod
    def _save(self, info: models.SimulationInfo, key: Key | None, reply: str) -> None:
        """Store its new info together with a command's reply. Raises `StorageFull`."""

    def _info_after(self, command: models.Command) -> models.SimulationInfo:
        info = self._info.model_copy(deep=True)
        info.stats.commands += 1
        if command.type in ("cancel", "terminate"):
            info.last_run = info.last_run or RUN
        if command.type == "terminate":
            info.state = State.TERMINATED.value
        elif command.type == "pause":
            info.state = State.PAUSED.value
        elif command.type == "resume" or (command.type == "cancel" and info.state != State.PAUSED):
            info.state = (State.IDLE if info.last_run else State.RUNNING).value
        return info

    def _reply_to(self, command: models.Command, command_id: int) -> models.Event:
        if command.type not in ("get_progress", "terminate"):
            return models.Ack(command_id=command_id, step=self.step, steps_remaining=0)
        last = self.events.endings[-1] if self.events.endings else None
        energy, sum_squares = (last.energy, last.sum_squares) if isinstance(last, models.Completed) else (None, None)
        if command.type == "terminate":
            return models.Terminated(step=self.step, steps_remaining=0, energy=energy, sum_squares=sum_squares)
        return models.Progress(
            step=self.step, steps_remaining=0, energy=energy, sum_squares=sum_squares, progress=self._info.progress
        )

    def _error(self) -> ApiError:
        assert self._closure
        return closed_error(self.id, self._closure, self._info.error)

    def _cancel_unfinished(self, reason: str) -> None:
        if not self._info.last_run:
            self._info.last_run = RUN
            self._publish_cancellation(reason)

    def _publish_cancellation(self, reason: str) -> None:
        self.events.publish(models.Cancelled(command_id=RUN, step=self.step, reason=reason))


def no_grid(id: str) -> Conflict:
    """Return the error for a request that needs the wave solver, on a response that did not use it."""
    return Conflict(f"response {id} is `geometric`, so it has no grid, field or steps; `hybrid` and `wave` have them")
