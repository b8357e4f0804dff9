"""The directions of sources and receivers: which way they face, and how their sound depends on the angle."""

import math
from typing import Annotated, Any, ClassVar, Literal, Self

from pydantic import AfterValidator, BaseModel, Discriminator, Field, Tag, model_validator

from ._base import FLOAT32_TINY, Name, Real, Reply, Request, first_key

__all__ = ["Channel", "Directivity", "Piston", "SofaDirectivity", "Source"]

DEFAULT_FACING = 1.0, 0.0, 0.0
MAX_ORDER = 7
MAX_PISTON_RADIUS = 2.0
_MIN_SINE = 1e-6  # of the angle between `facing` and `up`

Vector = tuple[float, float, float]
ReceiverType = Literal["omni", "cardioid", "figure8", "ambisonic", "binaural"]


def optional(description: str) -> Any:
    """Declare a field that is left out of the JSON unless it is given, so that other requests keep their text."""
    return Field(None, description=description, exclude_if=lambda value: value is None)


def are_parallel(a: Vector, b: Vector) -> bool:
    """Return whether two directions lie along one line."""
    (ax, ay, az), (bx, by, bz) = ([part / math.hypot(*vector) for part in vector] for vector in (a, b))
    return math.hypot(ay * bz - az * by, az * bx - ax * bz, ax * by - ay * bx) < _MIN_SINE


def _not_zero(vector: Vector) -> Vector:
    if math.hypot(*vector) < 1e-30:
        raise ValueError("is zero, so it has no direction; give a vector such as [1, 0, 0]")
    return vector


Direction = Annotated[tuple[Real, Real, Real], AfterValidator(_not_zero)]


class Oriented(Request):
    """Something that faces a direction. Neither vector need have unit length, nor be at right angles to the other."""

    facing: Direction | None = optional("Its front, in the room's axes; [1, 0, 0] by default.")
    up: Direction | None = optional("Its top; [0, 0, 1] by default, or another axis where that lies along `facing`.")

    _default_facing: ClassVar[Vector | None] = DEFAULT_FACING

    @model_validator(mode="after")
    def _check_up(self) -> Self:
        facing = self.facing or self._default_facing
        if facing and self.up and are_parallel(facing, self.up):
            raise ValueError(f"up: {list(self.up)} lies along facing, {list(facing)}; it should point across that")
        return self


class Piston(Request):
    """A rigid disc in an infinite baffle, as a model of a loudspeaker. It is silent behind the baffle."""

    piston: Annotated[Real, Field(ge=FLOAT32_TINY, le=MAX_PISTON_RADIUS)] = Field(description="Its radius in metres.")


class SofaDirectivity(Request):
    """A measured directivity."""

    sofa: Name = Field(description="The id of an uploaded SOFA file.")


_DIRECTIVITIES = {"piston": "a piston", "sofa": "a file"}

Directivity = Annotated[
    Annotated[Literal["omni", "cardioid", "talker"], Tag("a name")]
    | Annotated[Piston, Tag("a piston")]
    | Annotated[SofaDirectivity, Tag("a file")],
    Discriminator(
        lambda value: (
            "a name" if isinstance(value, str) else _DIRECTIVITIES.get(first_key(value, _DIRECTIVITIES) or "")
        ),
        custom_error_type="directivity",
        custom_error_message='should be "omni", "cardioid", "talker", {"piston": radius} or {"sofa": id}',
    ),
]


class Emitter(Oriented):
    """Something that radiates sound."""

    directivity: Directivity | None = optional("`omni` by default. Straight ahead, the built-in ones are as loud.")

    @property
    def is_directional(self) -> bool:
        return self.directivity not in (None, "omni")

    @property
    def sofa_id(self) -> str | None:
        return self.directivity.sofa if isinstance(self.directivity, SofaDirectivity) else None


class Source(Emitter):
    """The source of an impulse response, with a direction."""

    position: tuple[Real, Real, Real] = Field(description="Metres.")


AnySource = Annotated[
    Annotated[tuple[Real, Real, Real], Tag("a position")] | Annotated[Source, Tag("an object")],
    Discriminator(lambda value: "an object" if isinstance(value, dict | BaseModel) else "a position"),
]


class Channel(Reply):
    """One row of samples."""

    receiver: str
    name: str = Field(description="`left` or `right`, `acn0` and so on for Ambisonics, or else the receiver's type.")
