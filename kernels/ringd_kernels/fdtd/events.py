"""The events that `Actor.poll` returns.

Every command gets exactly one reply. A run that was acknowledged later ends with `Completed` or `Cancelled`.
"""

import math
from dataclasses import dataclass

from ringd_kernels.errors import BadInput, KernelError, TooManyRuns
from ringd_kernels.mailbox.protocol import Fault, Flag, Reply
from ringd_kernels.mailbox.rings import RawEvent

from .limits import MAX_RUNS, MAX_STEP


@dataclass(slots=True)
class Event:
    """The state of the kernel when it sent an event."""

    command_id: int
    step: int
    steps_remaining: int
    paused: bool


@dataclass(slots=True)
class Acknowledged(Event):
    """The command took effect. For a run, that means that its steps are queued."""


@dataclass(slots=True)
class Rejected(Event):
    """The command failed, in the kernel or on the host, and changed nothing."""

    error: Exception


@dataclass(slots=True)
class Cancelled(Event):
    """The run was ended early by `cancel`, or by `terminate` if `terminating`."""

    terminating: bool


@dataclass(slots=True)
class Measured(Event):
    """An event that carries a measurement of the field. `energy` is NaN unless it is tracked."""

    energy: float
    sum_squares: float

    @property
    def overflowed(self) -> bool:
        """Whether the field holds an infinity or a NaN."""
        return not math.isfinite(self.sum_squares)


@dataclass(slots=True)
class Progress(Measured):
    """The reply to `measure`, or a periodic report if `command_id` is 0."""


@dataclass(slots=True)
class Completed(Measured):
    """The run took its last step."""


@dataclass(slots=True)
class Terminated(Measured):
    """The reply to `terminate`, and the kernel's last event."""


# Plain integers, because looking up an enum's member takes longer than building the event.
_ACK, _ERROR, _CANCELLED = Reply.ACK.value, Reply.ERROR.value, Reply.CANCELLED.value
_PAUSED, _ENDING = Flag.PAUSED.value, Flag.ENDING.value
_MEASURED: dict[int, type[Measured]] = {
    Reply.PROGRESS: Progress,
    Reply.ENERGY: Progress,
    Reply.COMPLETED: Completed,
    Reply.TERMINATED: Terminated,
}


def decode(raw: RawEvent) -> Event:
    """Turn a slot of the event ring into a typed event."""
    reply, flags, command_id, step, remaining, energy, fault, sum_squares = raw
    paused = flags & _PAUSED != 0
    if reply == _ACK:
        return Acknowledged(command_id, step, remaining, paused)
    if reply == _ERROR:
        return Rejected(command_id, step, remaining, paused, _error(Fault(fault), step + remaining))
    if reply == _CANCELLED:
        return Cancelled(command_id, step, remaining, paused, flags & _ENDING != 0)
    return _MEASURED[reply](command_id, step, remaining, paused, energy, sum_squares)


def _error(fault: Fault, last_step: int) -> KernelError:
    if fault == Fault.TOO_MANY_RUNS:
        return TooManyRuns(f"{MAX_RUNS} runs are unfinished; wait for one to complete, or cancel them")
    if fault == Fault.BAD_STEP_COUNT:
        return BadInput(f"steps: the step count would pass 2^53; at most {MAX_STEP - last_step} more steps fit")
    return KernelError(f"the kernel rejected a command that the host had checked: {fault.name}")
