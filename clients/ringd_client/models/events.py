"""What a simulation says: replies to commands, and the events of its streams."""

from typing import Literal

from pydantic import Field

from ._base import Reply
from .simulations import SimulationInfo

__all__ = ["Ack", "Cancelled", "Completed", "Error", "Event", "Progress", "State", "Terminated"]


class Event(Reply):
    """The base of every event."""

    type: str
    request_id: str | int | None = Field(
        None, description="On a reply, that of its command.", exclude_if=lambda value: value is None
    )


class Ack(Event):
    """A command took effect at `step`."""

    type: Literal["ack"] = "ack"
    command_id: int
    step: int
    steps_remaining: int


class _Measured(Event):
    step: int
    steps_remaining: int
    energy: float | None = Field(description="The scheme's conserved energy; null if untracked or overflowed.")
    sum_squares: float | None = Field(description="Σp² over the grid; null if the field overflowed.")


class Progress(_Measured):
    """The field at a multiple of `progress_interval`, or in reply to `get_progress`."""

    type: Literal["progress"] = "progress"
    progress: float | None = Field(
        None, description="An impulse response's, from 0 to 1.", exclude_if=lambda value: value is None
    )


class Completed(_Measured):
    """The steps of the `run` with this `command_id` are done."""

    type: Literal["completed"] = "completed"
    command_id: int


class Terminated(_Measured):
    """The kernel has ended. It is the last event of a stream."""

    type: Literal["terminated"] = "terminated"


class Cancelled(Event):
    """The `run` with this `command_id` will not finish."""

    type: Literal["cancelled"] = "cancelled"
    command_id: int
    step: int
    reason: str = Field(description="`cancelled`, `terminated`, `deleted` or `failed`.")


class State(SimulationInfo, Event):
    """The simulation, on connecting and whenever its `state` changes."""

    type: Literal["state"] = "state"


class Error(Event):
    """A command was rejected, or the simulation is in trouble."""

    type: Literal["error"] = "error"
    code: str
    detail: str
