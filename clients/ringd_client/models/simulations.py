"""A simulation: how one is asked for, and how it reads."""

from typing import Annotated, Any, Literal, Self

from pydantic import Discriminator, Field, StrictBool, Tag, field_validator, model_validator
from pydantic_core import PydanticCustomError

from ._base import MAX_INTEGER, Count, Fraction, Index, Label, Name, Placed, Positive, Real, Reply, Request, Timestamp
from .direction import MAX_ORDER, Channel, Oriented, ReceiverType, optional
from .grids import GRIDS, GridName
from .meshes import MAX_SURFACES
from .objects import MeshObject, Objects
from .walls import Wall, WallInfo, Walls

__all__ = [
    "Air",
    "Estimate",
    "Leak",
    "Options",
    "Receiver",
    "SimulationDetails",
    "SimulationInfo",
    "SimulationSpec",
    "Stats",
    "SurfaceArea",
]

MAX_RECEIVERS = 4096
DEFAULT_BANDWIDTH = 20_000.0

Method = Literal["wave", "geometric", "hybrid"]


class Receiver(Oriented, Placed):
    """A microphone or a head, which records one or more channels at every step."""

    name: Name
    type: ReceiverType = Field(
        "omni",
        description="`ambisonic` has (order + 1)² channels in ACN order with SN3D weights, and `binaural` has two.",
        exclude_if=lambda value: value == "omni",
    )
    order: Annotated[int, Field(strict=True, ge=1, le=MAX_ORDER)] | None = optional("For `ambisonic`; 1 by default.")
    hrtf: Name | None = optional("For `binaural`, the id of a SOFA file; a rigid sphere by default.")

    @property
    def is_directional(self) -> bool:
        return self.type != "omni"

    @property
    def channel_names(self) -> tuple[str, ...]:
        if self.type == "ambisonic":
            return tuple(f"acn{number}" for number in range(((self.order or 1) + 1) ** 2))
        return ("left", "right") if self.type == "binaural" else (self.type,)

    @model_validator(mode="after")
    def _check_type(self) -> Self:
        for field, type in ("order", "ambisonic"), ("hrtf", "binaural"):
            if self.type != type and getattr(self, field) is not None:
                raise ValueError(f'{field}: is for a receiver with "type": "{type}", and this one is "{self.type}"')
        return self


class Air(Request):
    """The weather, which decides how much sound the air absorbs, by ISO 9613-1. It leaves `sound_speed` alone."""

    temperature: Annotated[Real, Field(ge=-70, le=60)] = Field(20.0, description="°C.")
    humidity: Annotated[Real, Field(ge=0, le=100)] = Field(50.0, description="Relative, in percent.")
    pressure: Annotated[Real, Field(ge=20, le=200)] = Field(101.325, description="kPa.")


AirOrNone = Annotated[
    Annotated[Air, Tag("weather")] | Annotated[Literal[False], Tag("lossless air")],
    Discriminator(
        lambda value: "lossless air" if value is False else "weather" if isinstance(value, dict | Air) else None,
        custom_error_type="air",
        custom_error_message="should be an object with temperature, humidity and pressure, or false for lossless air",
    ),
]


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

    name: Label | None = Field(None, description="Any text to know it by.")
    shape: tuple[Count, Count, Count] | None = Field(None, description="Cells per axis.")
    size: tuple[Positive, Positive, Positive] | None = Field(None, description="Metres per axis.")
    mesh: Name | None = Field(None, description="A mesh's id.")
    cell_size: Positive | None = Field(None, description="Metres; 0.05 unless `max_frequency` is given.")
    max_frequency: Positive | None = Field(None, description="Hertz; sets the cell size.")
    fit_grid: StrictBool | None = Field(
        None, description="Take smaller cells and shift the grid, so that the main walls lie where they are drawn."
    )
    grid: GridName = Field(
        "cubic", description="`fcc`, the face-centred grid, is faster. It is the default for `hybrid`."
    )
    points_per_wavelength: Annotated[Real, Field(ge=2)] = Field(
        GRIDS["cubic"].points_per_wavelength, description="At `max_frequency`. On `fcc` the default is 7.7."
    )
    sound_speed: Positive = 343.0
    courant: Positive = Field(
        GRIDS["cubic"].courant, description="c·dt/h, at most 1/√3. On `fcc` it is at most 1, and 0.999 by default."
    )
    walls: Walls = Field("rigid", description="The grid's faces. Around a mesh they are `anechoic` by default.")
    materials: Annotated[dict[Name, Wall], Field(max_length=MAX_SURFACES, fail_fast=True)] | None = Field(
        None, description="A wall for each surface of the `mesh`; `*` covers the rest."
    )
    objects: Objects = Field(
        [], description="Blocks, sheets and meshes to put in the room.", exclude_if=lambda objects: not objects
    )
    damping: Fraction = 1.0
    receivers: Annotated[list[Receiver], Field(max_length=MAX_RECEIVERS, fail_fast=True)] = []
    history: Positive | None = Field(None, description="Seconds of receiver samples to keep; all by default.")
    progress_interval: Count = 100
    device: Name | None = None
    options: Options = Field(default_factory=Options, json_schema_extra={"default": Options().model_dump()})
    method: Literal["wave", "hybrid"] = Field(
        "wave", description="`hybrid` adds image sources and rays above `max_frequency` to the streams."
    )
    bandwidth: Annotated[Real, Field(ge=50, le=96_000)] | None = Field(
        None, description="Hertz at the top of the result; 20,000 by default. For `wave` that is `max_frequency`."
    )
    rays: Count | None = Field(None, description="Rays for each band; by default enough that the seed hardly matters.")
    image_order: Index = Field(3, description="Specular reflections that are found exactly.")
    seed: Annotated[int, Field(strict=True, ge=-MAX_INTEGER, le=MAX_INTEGER)] = 0
    air: AirOrNone | None = Field(None, description="By default lossless for `wave`, and otherwise 20 °C and 50%.")

    @property
    def top_frequency(self) -> float:
        """The top of a `geometric` or `hybrid` result, in hertz."""
        return self.bandwidth or DEFAULT_BANDWIDTH

    @property
    def channels(self) -> list[Channel]:
        """Every receiver's channels, in the order of the rows of samples."""
        return [Channel(receiver=each.name, name=name) for each in self.receivers for name in each.channel_names]

    @property
    def sofa_ids(self) -> set[str]:
        """The SOFA files that it names."""
        return {receiver.hrtf for receiver in self.receivers if receiver.hrtf}

    @property
    def mesh_ids(self) -> list[str]:
        """The uploaded meshes that it needs: the room's, and those of its objects."""
        ids = [self.mesh, *(each.mesh for each in self.objects if isinstance(each, MeshObject))]
        return list(dict.fromkeys(filter(None, ids)))

    @field_validator("receivers")
    @classmethod
    def _check_names(cls, receivers: list[Receiver]) -> list[Receiver]:
        names: set[str] = set()
        for receiver in receivers:
            if receiver.name in names:
                raise ValueError(f"each receiver needs a name of its own, but {receiver.name!r} is repeated")
            names.add(receiver.name)
        if (channels := sum(len(receiver.channel_names) for receiver in receivers)) > MAX_RECEIVERS:
            raise ValueError(f"should have at most {MAX_RECEIVERS} channels in all; got {channels}")
        return receivers

    @model_validator(mode="after")
    def _fill_grid(self) -> Self:
        """Give the grid and its settings their defaults. `model_fields_set` still names only what was given."""
        grid = self.grid if "grid" in self.model_fields_set else self._default_grid()
        points, courant, max_courant, limit = GRIDS[grid]
        defaults = {"grid": grid, "points_per_wavelength": points, "courant": courant}
        vars(self).update({field: defaults[field] for field in defaults.keys() - self.model_fields_set})
        if self.courant > max_courant:
            reason = "should be at most {limit} on the {grid} grid, past which the scheme is unstable"
            fault = PydanticCustomError("value_error", reason, {"limit": limit, "grid": grid})
            raise self._error_at("courant", self.courant, fault)
        return self

    @model_validator(mode="after")
    def _check_grid(self) -> Self:
        self._require_one_of("shape", "size", "mesh")
        if self._given("cell_size", "max_frequency"):
            self._require_one_of("cell_size", "max_frequency")
        if self.fit_grid and not (self.max_frequency or self._chooses_max_frequency()):
            raise ValueError("fit_grid chooses the cell size, so it needs max_frequency and no cell_size")
        if self.materials and not self.mesh:
            raise ValueError("materials are for the surfaces of a mesh; a box takes walls")
        if self.mesh and "walls" not in self.model_fields_set:
            self.walls = "anechoic"
        return self

    @model_validator(mode="after")
    def _check_method(self) -> Self:
        unused = ("bandwidth", "rays", "image_order", "seed", "air") if self.method == "wave" else ()
        if given := [field for field in unused if getattr(self, field) != SimulationSpec.model_fields[field].default]:
            raise ValueError(f'{", ".join(given)}: a `wave` simulation has no use for this; "method": "hybrid" has')
        return self

    def _default_grid(self) -> GridName:
        return "fcc" if self.method == "hybrid" else "cubic"

    def _chooses_max_frequency(self) -> bool:
        """Return whether the daemon will choose a `max_frequency` that the request leaves out."""
        return self.method == "hybrid" and not (self.cell_size or self.shape)


class Leak(Reply):
    """An opening through which sound leaves a mesh."""

    position: tuple[float, float, float] = Field(description="A point near its middle, in metres.")
    area: float = Field(description="Square metres, as simulated: a crack is at least one cell wide.")


class SurfaceArea(Reply):
    """How much of a surface is simulated, in square metres."""

    area: float = Field(description="What the source's air meets, each such side counted.")
    drawn_area: float = Field(description="Of one side, as it was drawn.")


class Estimate(Reply):
    """What a simulation would take."""

    shape: tuple[int, int, int] | None = Field(description="Null for `geometric`, as are the other fields of a grid.")
    size: tuple[float, float, float] | None = None
    origin: tuple[float, float, float] | None = None
    grid: str | None = Field(None, description="`cubic` or `fcc`.")
    cell_size: float | None = None
    max_frequency: float | None = None
    dt: float | None
    method: str | None = None
    bandwidth: float | None = None
    rays: int | None = None
    memory_bytes: int
    seconds: float | None = Field(None, description="Rough wall-clock time for the `duration`.")
    mesh: str | None = None
    walls: dict[str, WallInfo] = Field({}, description="By face.")
    materials: dict[str, WallInfo] = Field({}, description="By object, and by surface of the mesh or `*` for the rest.")
    surfaces: dict[str, SurfaceArea] = Field(
        {}, description="By object, and by surface of the mesh or face of the box."
    )
    leaks: list[Leak] = Field([], description="Up to 16 openings in the mesh, largest first.")
    warnings: list[str]


class Stats(Reply):
    """How often the kernel was launched, and what has crossed its rings and passed between its blocks."""

    launches: int
    commands: int
    events: int
    halo_messages: int = Field(default=0, description="K2K messages between blocks; 0 for a kernel that sends none.")


class SimulationInfo(Reply):
    """A simulation as it reads at one moment."""

    id: str
    name: str | None = None
    created_at: Timestamp | None = None
    state: str = Field(description="`idle`, `running`, `paused`, `completed`, `terminated` or `failed`.")
    method: str | None = Field(None, description="`wave`, `geometric` or `hybrid`; null for a plain simulation.")
    bandwidth: float | None = Field(None, description="Hertz at the top of an impulse response or a `hybrid` stream.")
    rays: int | None = Field(None, description="How many are traced for each band.")
    progress: float | None = Field(None, description="An impulse response's, from 0 to 1.")
    step: int
    steps_remaining: int
    last_run: int | None = Field(None, description="The `command_id` of the run that ended last, or 0.")
    shape: tuple[int, int, int] | None = Field(description="Null for `geometric`, as are the other fields of a grid.")
    size: tuple[float, float, float]
    origin: tuple[float, float, float]
    grid: str | None = Field(None, description="`cubic`, or `fcc`, on which half the points of `shape` are cells.")
    cell_size: float | None
    max_frequency: float | None
    courant: float | None
    dt: float | None
    sound_speed: float
    mesh: str | None = Field(None, description="The id of its mesh, unless it is a box.")
    walls: dict[str, WallInfo] = Field({}, description="By face, as they are now.")
    materials: dict[str, WallInfo] = Field({}, description="By object, and by surface of the mesh or `*` for the rest.")
    surfaces: dict[str, SurfaceArea] = Field(
        {}, description="By object, and by surface of the mesh or face of the box."
    )
    leaks: list[Leak] = Field([], description="Up to 16 openings in the mesh, largest first.")
    receivers: list[str] = Field(description="Their names, in the order of the request.")
    channels: list[Channel] = Field([], description="The rows of `/receivers`, `/response` and the streams.")
    device: str
    kernel: str
    resident: bool
    stats: Stats
    warnings: list[str]
    error: str | None = Field(None, description="Why it `failed`.")

    @model_validator(mode="after")
    def _fill_earlier_release(self) -> Self:
        """An earlier release had only the cubic grid and one channel for each receiver, and named neither."""
        self.grid = self.grid or ("cubic" if self.shape else None)
        self.channels = self.channels or [Channel(receiver=name, name="omni") for name in self.receivers]
        return self


class SimulationDetails(SimulationInfo):
    """A simulation as `GET /v1/simulations/{id}` gives it."""

    request: dict[str, Any] = Field({}, description="The body that created it.")
