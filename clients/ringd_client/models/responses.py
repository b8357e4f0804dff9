"""Impulse responses: how one is asked for, and what is read from it."""

from typing import Annotated, Any, Literal, Self

from pydantic import Discriminator, Field, StrictBool, Tag, model_validator

from ._base import Positive, Real, Reply, Request, first_key
from .direction import AnySource, Source, Vector
from .simulations import Method, SimulationDetails, SimulationSpec

__all__ = [
    "Acoustics",
    "Decay",
    "EstimateSpec",
    "Map",
    "Mode",
    "ParameterMap",
    "ReceiverAcoustics",
    "ReceiverDecay",
    "ReceiverSpectrum",
    "ResponseInfo",
    "ResponseSpec",
    "Spectrum",
]

GRID_FIELDS = (
    "shape",
    "cell_size",
    "max_frequency",
    "points_per_wavelength",
    "courant",
    "grid",
    "fit_grid",
    "damping",
    "options",
)
RAY_FIELDS = "rays", "image_order"
MAX_MAPS = 16
MAX_MAP_FREQUENCIES = 256


class Map(Request):
    """The level of steady tones over a plane."""

    axis: Literal["x", "y", "z"] = Field(description="The plane's normal.")
    position: Real = Field(description="Metres along that axis.")
    frequencies: Annotated[
        list[Annotated[Real, Field(ge=1)]], Field(min_length=1, max_length=MAX_MAP_FREQUENCIES, fail_fast=True)
    ] = Field(description="Hertz, up to `max_frequency`.")


MapParameter = Literal["sti", "t30", "edt", "c50", "c80", "d50", "g"]


class ParameterMap(Request):
    """Room parameters over a plane, from the rays of a `geometric` or `hybrid` response."""

    axis: Literal["x", "y", "z"] = Field(description="The plane's normal.")
    position: Real = Field(description="Metres along that axis.")
    parameters: Annotated[list[MapParameter], Field(min_length=1, max_length=7, fail_fast=True)] = Field(
        description="All but `sti` are means of the octaves of 500 and 1,000 Hz."
    )
    spacing: Annotated[Real, Field(ge=0.01)] = Field(
        description="Metres between its points, which start half of that from the room's lowest corner."
    )


AnyMap = Annotated[
    Annotated[Map, Tag("map of tones")] | Annotated[ParameterMap, Tag("map of parameters")],
    Discriminator(lambda value: "map of parameters" if first_key(value, ("parameters", "spacing")) else "map of tones"),
]


class _Measurement(SimulationSpec):
    method: Method = Field(  # type: ignore[assignment]
        "wave", description="`geometric` is image sources and rays; `hybrid` uses them above `max_frequency`."
    )
    maps: Annotated[list[AnyMap], Field(max_length=MAX_MAPS, fail_fast=True)] = []
    keep_field: StrictBool = Field(True, description="Store the last field, for `/field` and `/slice`.")

    @property
    def tone_maps(self) -> dict[int, Map]:
        """The maps that the waves give, by their number among all the `maps`."""
        return {number: map for number, map in enumerate(self.maps) if isinstance(map, Map)}

    @property
    def parameter_maps(self) -> dict[int, ParameterMap]:
        """The maps that the rays give, by their number among all the `maps`."""
        return {number: map for number, map in enumerate(self.maps) if isinstance(map, ParameterMap)}

    @property
    def emitter(self) -> Source | None:
        """The source as an object, in whichever form it was given."""
        source: Source | Vector | None = getattr(self, "source", None)
        return Source(position=source) if isinstance(source, tuple) else source

    @property
    def sofa_ids(self) -> set[str]:
        directivity = self.emitter.sofa_id if self.emitter else None
        return super().sofa_ids | ({directivity} if directivity else set())

    @model_validator(mode="before")
    @classmethod
    def _check_no_grid(cls, value: Any) -> Any:
        if isinstance(value, dict) and value.get("method") == "geometric":
            if given := [field for field in GRID_FIELDS if value.get(field) is not None]:
                raise ValueError(f'{", ".join(given)}: a `geometric` response has no grid; "hybrid" has one')
            if value.get("size") is None and value.get("mesh") is None:
                raise ValueError("give exactly one of size or mesh; got none")
        return value

    @model_validator(mode="after")
    def _check_method(self) -> Self:
        if self.method == "wave" and self.bandwidth is not None:
            raise ValueError('bandwidth: a `wave` response ends at max_frequency; "method": "hybrid" goes above it')
        if self.method == "wave" and self.parameter_maps:
            field = f"maps[{min(self.parameter_maps)}].parameters"
            raise ValueError(f'{field}: they come from rays, which "method": "hybrid" or "geometric" has')
        for number, receiver in enumerate(self.receivers if self.method == "geometric" else ()):
            if receiver.cell:
                raise ValueError(f"receivers[{number}].cell: a `geometric` response has no grid; give a position")
        return self


class EstimateSpec(_Measurement):
    """The body of `POST /v1/simulations/estimate`: a simulation's, or a response's."""

    source: AnySource | None = None
    duration: Positive | None = Field(None, description="Simulated seconds to estimate the run time of.")

    @property
    def source_position(self) -> Vector | None:
        return self.source.position if isinstance(self.source, Source) else self.source


class ResponseSpec(_Measurement):
    """The body of `POST /v1/responses`."""

    source: AnySource = Field(description="Where the impulse is emitted, in metres, or an object with a direction.")
    duration: Positive = Field(description="Seconds. T30 needs three quarters of the reverberation time.")

    @property
    def source_position(self) -> Vector:
        return self.source.position if isinstance(self.source, Source) else self.source

    @model_validator(mode="after")
    def _check_resolution(self) -> Self:
        if self.method == "wave":
            self._require_one_of("max_frequency", "cell_size")
        return self


class ResponseInfo(SimulationDetails):
    """A simulation that is a response, with those fields of its `ResponseSpec` that a plain one lacks."""

    source: Vector | dict[str, Any] = Field(description="As it was given.")
    duration: float
    air: dict[str, Any] | Literal[False] | None
    maps: list[dict[str, Any]]


class ReceiverAcoustics(Reply):
    """ISO 3382's parameters at one receiver, a value a band. One that the response cannot tell is null."""

    receiver: str
    level: list[float | None] = Field(description="The band's energy, in dB over the free field at 1 m.")
    edt: list[float | None] = Field(description="Seconds for 60 dB, at the rate from 0 to −10 dB.")
    t20: list[float | None] = Field(description="Seconds for 60 dB, at the rate from −5 to −25 dB.")
    t30: list[float | None] = Field(description="Seconds for 60 dB, at the rate from −5 to −35 dB.")
    c50: list[float | None] = Field(description="The first 50 ms over the rest, in dB.")
    c80: list[float | None] = Field(description="The first 80 ms over the rest, in dB.")
    d50: list[float | None] = Field(description="The share of the energy in the first 50 ms, from 0 to 1.")
    ts: list[float | None] = Field([], description="Centre time: the energy's mean delay after the onset, in seconds.")
    g: list[float | None] = Field([], description="Strength: the band's energy, in dB over the free field at 10 m.")
    sti: float | None = Field(None, description="Speech transmission index. It needs the octaves from 125 to 8000 Hz.")
    lf: list[float | None] | None = Field(
        None, description="For `ambisonic`: the lateral energy from 5 to 80 ms, over all the energy to 80 ms."
    )
    iacc: list[float | None] | None = Field(
        None, description="For `binaural`: the interaural cross-correlation from 0 to 80 ms, between 0 and 1."
    )


class Acoustics(Reply):
    """Room parameters in each band that the response covers wholly."""

    bands: list[int] = Field(description="Nominal centres in hertz.")
    methods: list[Literal["wave", "geometric", "both"]] = Field([], description="The solver that gave each band.")
    sabine: list[float | None] = Field([], description="Sabine's reverberation time with the air's loss, in seconds.")
    eyring: list[float | None] = Field([], description="Eyring's reverberation time with the air's loss, in seconds.")
    items: list[ReceiverAcoustics]
    warnings: list[str]


class ReceiverDecay(Reply):
    receiver: str
    levels: list[list[float | None]] = Field(description="By band, then by time: dB below the band's whole energy.")


class Decay(Reply):
    """The backward-integrated curves that `Acoustics` is read from."""

    bands: list[int]
    times: list[float] = Field(description="Seconds from the emission.")
    items: list[ReceiverDecay]


class ReceiverSpectrum(Reply):
    receiver: str
    level: list[float | None] = Field(description="dB over the free field at 1 m; null in silence.")
    phase: list[float | None] = Field(description="Radians from −π to π. A delay makes it fall with frequency.")


class Spectrum(Reply):
    """The transfer function from the source to each receiver."""

    frequencies: list[float]
    items: list[ReceiverSpectrum]


class Mode(Reply):
    """A resonance of the room."""

    frequency: float
    t60: float | None = Field(description="Seconds to fall by 60 dB; null if it does not measurably decay.")
