"""A simulation: how one is asked for, and how it reads."""

import math
from typing import Annotated, Any, Literal, Self

from pydantic import Discriminator, Field, StrictBool, Tag, field_validator, model_validator

from ._base import Count, Name, NonNegative, Placed, Positive, Reply, Request, first_key

MAX_RECEIVERS = 4096
_WALL_FORMS = '"rigid", "pressure_release", "anechoic", {"admittance": Y} or {"absorption": a}'


class Admittance(Request):
    """A wall of real specific admittance: 0 is rigid, 1 absorbs all that meets it head on."""

    admittance: NonNegative


class Absorption(Request):
    """A wall with the same random-incidence absorption coefficient at every frequency."""

    absorption: Annotated[NonNegative, Field(le=1.2)]  # measured tables do print values above 1


def _wall_form(value: Any) -> str | None:
    key = "named" if isinstance(value, str) else first_key(value, ("admittance", "absorption"))
    return key and f"{key} wall"


Wall = Annotated[
    Annotated[Literal["rigid", "pressure_release", "anechoic"], Tag("named wall")]
    | Annotated[Admittance, Tag("admittance wall")]
    | Annotated[Absorption, Tag("absorption wall")],
    Discriminator(_wall_form, custom_error_type="wall", custom_error_message=f"should be {_WALL_FORMS}"),
]


class Faces(Request):
    """A wall for each face of a box: `x0` lies at x = 0 and `x1` opposite it."""

    x0: Wall = "rigid"
    x1: Wall = "rigid"
    y0: Wall = "rigid"
    y1: Wall = "rigid"
    z0: Wall = "rigid"
    z1: Wall = "rigid"


def _walls_form(value: Any) -> str | None:
    if value == {} or first_key(value, Faces.model_fields):
        return "faces"
    return "whole" if _wall_form(value) else None


Walls = Annotated[
    Annotated[Wall, Tag("whole")] | Annotated[Faces, Tag("faces")],
    Discriminator(
        _walls_form,
        custom_error_type="walls",
        custom_error_message=f"should be {_WALL_FORMS}, or give one of those for x0, x1, y0, y1, z0 or z1",
    ),
]


class Receiver(Placed):
    """A microphone, which records the pressure at every step."""

    name: Name


class Options(Request):
    """How the kernel runs. No option changes the field, and what is left out is the fastest choice."""

    kernel: Name | None = Field(None, description="A hint: one of the device's `kernels`.")
    tile: tuple[Count, Count, Count] | None = Field(None, description="A hint: cells a block, per axis.")
    barrier: Literal["cooperative", "software"] | None = None
    atomics: Literal["libcu++", "fences"] | None = None
    idle_sleep_ns: Annotated[int, Field(strict=True, ge=0, le=100_000_000)] = 0
    track_energy: StrictBool = True


class SimulationSpec(Request):
    """The body of `POST /v1/simulations`."""

    shape: tuple[Count, Count, Count] | None = Field(None, description="Cells per axis.")
    size: tuple[Positive, Positive, Positive] | None = Field(None, description="Metres per axis.")
    cell_size: Positive | None = Field(None, description="Metres; 0.05 unless `max_frequency` is given.")
    max_frequency: Positive | None = Field(None, description="Hertz; sets the cell size.")
    points_per_wavelength: Annotated[Positive, Field(ge=2)] = 10.5
    sound_speed: Positive = 343.0
    courant: Positive = Field(0.577, description="c·dt/h, at most 1/√3.")
    walls: Walls = "rigid"
    damping: Annotated[Positive, Field(le=1)] = 1.0
    receivers: Annotated[list[Receiver], Field(max_length=MAX_RECEIVERS, fail_fast=True)] = []
    history: Positive | None = Field(None, description="Seconds of receiver samples to keep; all by default.")
    progress_interval: Count = 100
    device: Name | None = None
    options: Options = Options()

    @field_validator("courant")
    @classmethod
    def _check_stable(cls, courant: float) -> float:
        if courant > math.nextafter(1 / math.sqrt(3), 1):
            raise ValueError("should be at most 1/sqrt(3) = 0.57735, past which the scheme is unstable")
        return courant

    @field_validator("receivers")
    @classmethod
    def _check_names(cls, receivers: list[Receiver]) -> list[Receiver]:
        names: set[str] = set()
        for receiver in receivers:
            if receiver.name in names:
                raise ValueError(f"each receiver needs a name of its own, but {receiver.name!r} is repeated")
            names.add(receiver.name)
        return receivers

    @model_validator(mode="after")
    def _check_grid(self) -> Self:
        self._require_one_of("shape", "size")
        if self._given("cell_size", "max_frequency"):
            self._require_one_of("cell_size", "max_frequency")
        return self


class EstimateSpec(SimulationSpec):
    """The body of `POST /v1/simulations/estimate`."""

    duration: Positive | None = Field(None, description="Simulated seconds to estimate the run time of.")


class Estimate(Reply):
    """What a simulation would take."""

    shape: tuple[int, int, int]
    dt: float
    memory_bytes: int
    seconds: float | None = Field(None, description="Rough wall-clock time for the `duration`.")
    warnings: list[str]


class Stats(Reply):
    """How often the kernel was launched, and what has crossed its rings."""

    launches: int
    commands: int
    events: int


class SimulationInfo(Reply):
    """A simulation as it reads at one moment."""

    id: str
    state: str = Field(description="`idle`, `running`, `paused`, `terminated` or `failed`.")
    step: int
    steps_remaining: int
    shape: tuple[int, int, int]
    size: tuple[float, float, float]
    origin: tuple[float, float, float]
    cell_size: float
    max_frequency: float
    courant: float
    dt: float
    sound_speed: float
    receivers: list[str] = Field(description="Their names, in the order of the rows of `/receivers`.")
    device: str
    kernel: str
    resident: bool
    stats: Stats
    warnings: list[str]
    error: str | None = Field(None, description="Why it `failed`.")
