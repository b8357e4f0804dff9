"""Impulse responses: how one is asked for, and what is read from it."""

from typing import Annotated, Any, Literal, Self

from pydantic import Field, StrictBool, model_validator

from ._base import Positive, Real, Reply, Request
from .simulations import SimulationDetails, SimulationSpec

__all__ = [
    "Acoustics",
    "Air",
    "Decay",
    "EstimateSpec",
    "Map",
    "Mode",
    "ReceiverAcoustics",
    "ReceiverDecay",
    "ReceiverSpectrum",
    "ResponseInfo",
    "ResponseSpec",
    "Spectrum",
]

MAX_MAPS = 16
MAX_MAP_FREQUENCIES = 256


class Air(Request):
    """The weather, which decides how much sound the air absorbs, by ISO 9613-1. It leaves `sound_speed` alone."""

    temperature: Annotated[Real, Field(ge=-70, le=60)] = Field(20.0, description="°C.")
    humidity: Annotated[Real, Field(ge=0, le=100)] = Field(50.0, description="Relative, in percent.")
    pressure: Annotated[Real, Field(ge=20, le=200)] = Field(101.325, description="kPa.")


class Map(Request):
    """The level of steady tones over a plane."""

    axis: Literal["x", "y", "z"] = Field(description="The plane's normal.")
    position: Real = Field(description="Metres along that axis.")
    frequencies: Annotated[
        list[Annotated[Real, Field(ge=1)]], Field(min_length=1, max_length=MAX_MAP_FREQUENCIES, fail_fast=True)
    ] = Field(description="Hertz, up to `max_frequency`.")


class _Measurement(SimulationSpec):
    air: Air | None = Field(None, description="Without it the air absorbs nothing.")
    maps: Annotated[list[Map], Field(max_length=MAX_MAPS, fail_fast=True)] = []
    keep_field: StrictBool = Field(True, description="Store the last field, for `/field` and `/slice`.")


class EstimateSpec(_Measurement):
    """The body of `POST /v1/simulations/estimate`: a simulation's, or a response's."""

    source: tuple[Real, Real, Real] | None = None
    duration: Positive | None = Field(None, description="Simulated seconds to estimate the run time of.")


class ResponseSpec(_Measurement):
    """The body of `POST /v1/responses`."""

    source: tuple[Real, Real, Real] = Field(description="Where the impulse is emitted, in metres.")
    duration: Positive = Field(description="Seconds. T30 needs three quarters of the reverberation time.")

    @model_validator(mode="after")
    def _check_resolution(self) -> Self:
        self._require_one_of("max_frequency", "cell_size")
        return self


class ResponseInfo(SimulationDetails):
    """A simulation that is a response, with those fields of its `ResponseSpec` that a plain one lacks."""

    source: tuple[float, float, float]
    duration: float
    air: dict[str, Any] | None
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
