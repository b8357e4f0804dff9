"""Impulse responses: starting one, and reading its results."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from os import PathLike
from pathlib import Path
from typing import Any, Generic, Literal, TypeVar, Unpack

import numpy as np
from numpy.typing import NDArray
from pydantic import TypeAdapter

from . import _npy
from ._arguments import Integer, Number, ResponseFields
from ._call import Body, Call, HttpResponse, as_model, listing
from ._operation import operation
from .models import Acoustics, Decay, Items, Mode, ResponseSpec, SimulationInfo, Spectrum
from .models.responses import MapParameter
from .models.simulations import Method

T = TypeVar("T")
Handle = TypeVar("Handle")
Names = str | Sequence[str] | None
Levels = Sequence[Number] | NDArray[Any] | None
Bands = Literal["octave", "third"]

_SPEC = TypeAdapter(ResponseSpec)


class ResponsesOperations(Generic[Handle]):
    _as_handle: Callable[[HttpResponse], Handle]

    @operation
    def create_response(self, /, **fields: Unpack[ResponseFields]) -> Call[Handle]:
        """Start an impulse response. The simulation's `response`, `acoustics` and other results wait for its end."""
        return Call("POST", "/v1/responses", self._as_handle, body=Body.json(fields, _SPEC), waits=True)

    @operation
    def responses(
        self,
        *,
        limit: Integer | None = None,
        after: str | None = None,
        methods: Method | Sequence[Method] | None = None,
    ) -> Call[list[SimulationInfo]]:
        """List the impulse responses, oldest first: at most `limit` of them, starting `after` an id.

        `methods` says which to list. By default those are `wave` and `hybrid`.
        """
        return listing("/v1/responses", SimulationInfo, limit, after, method=_listed(methods))


class ResponseResults:
    """What a simulation from `create_response` gives. Each waits for it to complete, or with `wait=False` raises
    `Conflict`. Levels are dB over the free field at 1 m. `receivers` names those that are wanted.
    """

    _path: str

    @operation
    def response(
        self, sample_rate: Integer = 48_000, *, receivers: Names = None, wait: bool = True
    ) -> Call[NDArray[np.float32]]:
        """Return the impulse responses, a row a channel, from the moment of emission."""
        params = {"sample_rate": sample_rate, "receiver": _listed(receivers)}
        return self._completed("response", HttpResponse.array, _npy.MEDIA_TYPE, wait, **params)

    @operation
    def response_wav(self, sample_rate: Integer = 48_000, *, receivers: Names = None, wait: bool = True) -> Call[bytes]:
        """Return `response()` as a float32 WAV file, which is not normalised."""
        params = {"sample_rate": sample_rate, "receiver": _listed(receivers)}
        return self._completed("response", _as_bytes, "audio/wav", wait, **params)

    @operation
    def response_sofa(
        self, sample_rate: Integer = 48_000, *, receivers: Names = None, wait: bool = True
    ) -> Call[bytes]:
        """Return `response()` as a SOFA file of the conventions SingleRoomSRIR, with the positions and directions."""
        params = {"sample_rate": sample_rate, "receiver": _listed(receivers)}
        return self._completed("response", _as_bytes, "application/x-sofa", wait, **params)

    @operation
    def auralize(
        self, sound: bytes | str | PathLike[str], receiver: str | None = None, *, wait: bool = True
    ) -> Call[bytes]:
        """Return a sound as a receiver hears it, as a float32 WAV file that is not normalised.

        `sound` is a WAV file's bytes or its path. `receiver` may be omitted if there is only one.
        """
        file = Path(sound).read_bytes() if isinstance(sound, str | PathLike) else sound
        call = self._completed("auralize", _as_bytes, "audio/wav", wait, receiver=receiver)
        return replace(call, method="POST", body=Body("audio/wav", [memoryview(file)]), repeat="freely")

    @operation
    def acoustics(
        self,
        *,
        bands: Bands | None = None,
        speech: Number | None = None,
        noise: Levels = None,
        wait: bool = True,
    ) -> Call[Acoustics]:
        """Return ISO 3382's parameters and STI, by default in octave bands.

        For STI, `speech` is the talker's dB(A) at 1 m, and `noise` is dB in the seven octaves from 125 Hz.
        """
        params = {"bands": bands, "speech": speech, "noise": _floats(noise)}
        return self._completed("acoustics", as_model(Acoustics), "application/json", wait, **params)

    @operation
    def decay(self, *, bands: Bands | None = None, receivers: Names = None, wait: bool = True) -> Call[Decay]:
        """Return the curves that `acoustics()` is read from."""
        params = {"bands": bands, "receiver": _listed(receivers)}
        return self._completed("decay", as_model(Decay), "application/json", wait, **params)

    @operation
    def spectrum(self, *, step: Number | None = None, receivers: Names = None, wait: bool = True) -> Call[Spectrum]:
        """Return level and phase, every `step` hertz."""
        params = {"step": step, "receiver": _listed(receivers)}
        return self._completed("spectrum", as_model(Spectrum), "application/json", wait, **params)

    @operation
    def modes(self, *, wait: bool = True) -> Call[list[Mode]]:
        """Return the resonances that can be told apart, from the lowest up."""
        return self._completed("modes", lambda response: response.model(Items[Mode]).items, "application/json", wait)

    @operation
    def map(
        self, number: Integer = 0, *, speech: Number | None = None, noise: Levels = None, wait: bool = True
    ) -> Call[NDArray[np.float32]]:
        """Return one of the `maps`, by frequency or parameter and then by the plane's two axes.

        A level is −∞ where no sound came, and a parameter is NaN. `speech` and `noise` are as in `acoustics()`.
        """
        params = {"speech": speech, "noise": _floats(noise)}
        return self._completed(f"maps/{int(number)}", HttpResponse.array, _npy.MEDIA_TYPE, wait, **params)

    @operation
    def map_png(
        self,
        number: Integer = 0,
        *,
        frequency: Number | None = None,
        parameter: MapParameter | None = None,
        speech: Number | None = None,
        noise: Levels = None,
        wait: bool = True,
    ) -> Call[bytes]:
        """Return one frequency or parameter of `map()`, by default the first, as a PNG file."""
        params = {"frequency": frequency, "parameter": parameter, "speech": speech, "noise": _floats(noise)}
        return self._completed(f"maps/{int(number)}", _as_bytes, "image/png", wait, **params)

    def _completed(
        self, name: str, parse: Callable[[HttpResponse], T], accept: str, wait: bool, **params: Any
    ) -> Call[T]:
        return Call("GET", f"{self._path}/{name}", parse, {**params, "wait": wait or None}, accept=accept, waits=True)


def _listed(names: Names) -> list[str] | None:
    return None if names is None else [names] if isinstance(names, str) else list(names)


def _floats(levels: Levels) -> list[float] | None:
    return None if levels is None else list(map(float, levels))


def _as_bytes(response: HttpResponse) -> bytes:
    return bytes(response.body)
