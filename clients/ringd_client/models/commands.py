"""The commands that a simulation takes, and the signals that a source can play."""

from typing import Annotated, ClassVar, Literal

from pydantic import Field

from ._base import MAX_INTEGER, Count, Name, NonNegative, Placed, Positive, Real, Request
from .direction import Emitter, Oriented, Vector
from .walls import Wall

__all__ = [
    "Cancel",
    "Command",
    "Feed",
    "Gaussian",
    "GetProgress",
    "Inject",
    "MoveReceiver",
    "MoveSource",
    "Pause",
    "Ping",
    "Resume",
    "Ricker",
    "Run",
    "Samples",
    "SetSource",
    "SetWall",
    "Signal",
    "Sine",
    "Terminate",
]

MAX_KEY_LENGTH = 256

RequestId = (
    Annotated[str, Field(strict=True, max_length=256)]
    | Annotated[int, Field(strict=True, ge=-MAX_INTEGER, le=MAX_INTEGER)]
)


class _Signal(Request):
    amplitude: Real = Field(1.0, description="The pressure at 1 m in free field, in pascals.")


class Sine(_Signal):
    """sin 2πft, faded in over its first period."""

    type: Literal["sine"] = "sine"
    frequency: Positive


class Ricker(_Signal):
    """(1 − 2a)·exp(−a) with a = (πf(t − delay))²: a pulse without a mean."""

    type: Literal["ricker"] = "ricker"
    frequency: Positive
    delay: NonNegative | None = Field(None, description="Seconds; 1.5 / `frequency` by default.")


class Gaussian(_Signal):
    """exp(−½((t − delay)/width)²). It pumps air in, so a closed room's pressure ramps."""

    type: Literal["gaussian"] = "gaussian"
    width: Positive
    delay: NonNegative | None = Field(None, description="Seconds; 5 × `width` by default.")


class Samples(_Signal):
    """A recording, resampled to the simulation's rate and followed by silence."""

    type: Literal["samples"] = "samples"
    values: Annotated[list[Real], Field(fail_fast=True)]
    sample_rate: Positive | None = Field(None, description="Hertz; one value a step by default.")


Signal = Annotated[Sine | Ricker | Gaussian | Samples, Field(discriminator="type")]


class _Command(Request):
    request_id: RequestId | None = Field(None, description="Comes back on the reply.")
    idempotency_key: Annotated[str, Field(strict=True, min_length=1, max_length=MAX_KEY_LENGTH)] | None = Field(
        None,
        description="For 24 hours, a repeat of the command with this key gets the first reply, and changes nothing.",
        exclude_if=lambda value: value is None,
    )


class Run(_Command):
    """Adds steps to the queue."""

    type: Literal["run"] = "run"
    steps: Count
    speed: Positive | None = Field(
        None,
        description="Simulated seconds a second; as fast as possible by default.",
        exclude_if=lambda value: value is None,
    )


class Pause(_Command):
    """Holds the queue."""

    type: Literal["pause"] = "pause"


class Resume(_Command):
    """Releases the queue."""

    type: Literal["resume"] = "resume"


class Cancel(_Command):
    """Empties the queue."""

    type: Literal["cancel"] = "cancel"


class Inject(_Command, Placed):
    """Adds pressure: at `rest` to this step's field and the one before, as a `kick` to this step's only."""

    type: Literal["inject"] = "inject"
    amplitude: Real
    mode: Literal["rest", "kick"] = "rest"


class SetSource(Emitter, _Command, Placed):
    """Starts or replaces a source, or removes it if `signal` is null."""

    type: Literal["set_source"] = "set_source"
    name: Name
    signal: Signal | None

    def _needs_place(self) -> bool:
        return self.signal is not None


class Feed(_Command):
    """Appends to a `samples` source, at its `sample_rate`. Values fed after it ran dry start at this step."""

    type: Literal["feed"] = "feed"
    name: Name
    values: Annotated[list[Real], Field(fail_fast=True)]


class Move(Oriented, _Command, Placed):
    """A move, a turn or both. Whichever of the place, `facing` and `up` is left out stays as it was."""

    _default_facing: ClassVar[Vector | None] = None

    @property
    def has_place(self) -> bool:
        return bool(self.cell or self.position)

    def _needs_place(self) -> bool:
        return self.has_place or not (self.facing or self.up)


class MoveSource(Move):
    """Fades a source over to another place or direction, while its signal goes on."""

    type: Literal["move_source"] = "move_source"
    name: Name


class MoveReceiver(Move):
    """Fades a receiver over to another place or direction."""

    type: Literal["move_receiver"] = "move_receiver"
    name: Name


class SetWall(_Command):
    """Changes a box's face, a mesh's surface or an object, and keeps the field."""

    type: Literal["set_wall"] = "set_wall"
    name: Name
    wall: Wall


class GetProgress(_Command):
    """Asks for a `progress` event of the present step."""

    type: Literal["get_progress"] = "get_progress"


class Ping(_Command):
    """A round trip through the kernel."""

    type: Literal["ping"] = "ping"


class Terminate(_Command):
    """Ends the kernel. The results stay readable."""

    type: Literal["terminate"] = "terminate"


Command = Annotated[
    Run
    | Pause
    | Resume
    | Cancel
    | Inject
    | SetSource
    | Feed
    | MoveSource
    | MoveReceiver
    | SetWall
    | GetProgress
    | Ping
    | Terminate,
    Field(discriminator="type"),
]
