"""Routes that read the results of an impulse response. Each is served under two paths."""

import asyncio
import math
from collections.abc import Callable, Sequence
from functools import partial
from typing import Annotated, Any, Literal, TypeVar

import numpy as np
from fastapi import Depends, Path, Query, Request, Response
from numpy.typing import NDArray
from pydantic import Field

from ringd.acoustics.analysis import CURVE_POINTS, analyse, find_modes, spectrum_csv, spectrum_json
from ringd.acoustics.bands import BY_WIDTH, bands_below
from ringd.acoustics.map_figures import parameter_maps
from ringd.acoustics.measures import spectra, sti
from ringd.acoustics.response import RoomResponse
from ringd.acoustics.waves.impulse_response import count_samples, map_levels
from ringd.acoustics.waves.lattice import max_frequency
from ringd.batches.executor import MemoryReservation
from ringd.direction.sofa.srir import srir_bytes
from ringd.errors import Conflict, Invalid, NotFound, TooLarge
from ringd.export.png import level_png, parameter_png
from ringd.export.wav import check_channels, wav_bytes
from ringd.responses import response as responses
from ringd.responses.kernelless import no_grid
from ringd.responses.stored import map_values
from ringd.rooms.excitation import MAX_SAMPLES
from ringd_client.models import Acoustics, Decay, Items, Map, Mode, ResponseSpec, Spectrum
from ringd_client.models._base import FLOAT32_MAX
from ringd_client.models.responses import MapParameter
from ringd_kernels.errors import in_bytes

from ..codecs.negotiation import JSON, NPY, PNG, preferred
from ..codecs.npy import BINARY, npy_response
from ..disconnects import while_connected
from ..routing import ReservationDep, SimulationDep, StateDep, new_router
from ..state import ServerState
from .impulse_responses import require_response

F = TypeVar("F", bound=Callable[..., Any])

WAV, SOFA, CSV = "audio/wav", "application/x-sofa", "text/csv"
_WAV_ALIASES = "audio/x-wav", "audio/wave", "audio/vnd.wave"
_WAV_BYTES_PER_SECOND = 2**32 - 1
_WORKING_BYTES = 48  # for each sample of the receiver that is being transformed
_SOFA_BYTES = 18  # for each sample: a double, and its copy in a file that grows
_MAP_BYTES = 24  # for each value, from its sum to its level
_VARIES = {"Vary": "Accept"}
_ANALYSES = {width: partial(analyse, width=width) for width in BY_WIDTH}  # each is the key of its cached result

ReceiverNames = Annotated[
    list[str] | None, Query(alias="receiver", description="Only the receivers of these names, in this order.")
]
BandWidth = Annotated[Literal["octave", "third"], Query(alias="bands", description="Octaves, or thirds of an octave.")]
Decibels = Annotated[float, Field(ge=-100, le=200, allow_inf_nan=False)]
Speech = Annotated[
    Decibels | None, Query(description="For STI: the talker's dB(A) at 1 m. Without it, only the room counts.")
]
Noise = Annotated[
    list[Decibels] | None, Query(description="For STI: dB in each of the seven octaves from 125 to 8000 Hz.")
]

router = new_router("/v1", "responses")


async def _listed_as_response(id: str, state: StateDep) -> None:
    require_response(state, id)


def result_route(path: str, add: Callable[..., Any] = router.get, **options: Any) -> Callable[[F], F]:
    """Serve a route under `/v1/simulations/{id}` and under `/v1/responses/{id}`."""

    def register(route: F) -> F:
        add(f"/simulations/{{id}}/{path}", **options)(route)
        name, check = f"{route.__name__}_of_response", Depends(_listed_as_response)
        add(f"/responses/{{id}}/{path}", name=name, dependencies=[check], **options)(route)
        return route

    return register


def _binary(*media_types: str) -> dict[str, Any]:
    return {"response_class": Response, "responses": {200: {"content": dict.fromkeys(media_types, BINARY)}}}


async def _response(
    simulation: SimulationDep,
    wait: Annotated[bool, Query(description="Wait until the response has completed, in place of a 409.")] = False,
) -> responses.Response:
    """Find the response. The route does the waiting, so that it can reject a bad query first."""
    if not isinstance(simulation, responses.Response):
        raise Conflict(f"simulation {simulation.id} is not an impulse response; POST /v1/responses starts one")
    return simulation if wait else await simulation.completed(wait=False)


ResponseDep = Annotated[responses.Response, Depends(_response)]


@result_route("response", **_binary(NPY, WAV, SOFA))
async def get_impulse_response(
    response: ResponseDep,
    state: StateDep,
    reservation: ReservationDep,
    request: Request,
    sample_rate: Annotated[int, Query(ge=1, le=1_000_000, description="Hertz.")] = 48_000,
    names: ReceiverNames = None,
) -> Response:
    """Give float32 `(channels, samples)` from the moment of emission, or by `Accept` a WAV or a SOFA file."""
    media_type = preferred(request, NPY, WAV, SOFA, *_WAV_ALIASES)
    if media_type == SOFA:
        writing = _write_sofa(response, state, reservation, names, sample_rate)
        return Response(await while_connected(request, writing), headers=_VARIES, media_type=SOFA)
    as_wav = media_type != NPY
    reading = read_samples(response, state, reservation, names, sample_rate, as_wav=as_wav)
    samples = await while_connected(request, reading)
    if as_wav:
        return Response(await asyncio.to_thread(wav_bytes, samples, sample_rate), headers=_VARIES, media_type=WAV)
    return npy_response(samples, headers=_VARIES)


async def _write_sofa(
    response: responses.Response, state: ServerState, reservation: MemoryReservation, names: list[str] | None, rate: int
) -> bytes:
    receivers = [response.spec.receivers[row] for row in _rows(response.spec, names)]
    if not receivers:
        raise Invalid("Accept: this response has no receivers, and a SOFA file needs at least one channel")
    samples = await read_samples(response, state, reservation, names, rate, as_wav=False)
    reservation.add(_SOFA_BYTES * samples.size, "the SOFA file")
    return await asyncio.to_thread(srir_bytes, response.spec, response.describe(), receivers, samples, rate)


async def read_samples(
    response: responses.Response,
    state: ServerState,
    reservation: MemoryReservation,
    names: list[str] | None,
    sample_rate: int,
    *,
    as_wav: bool,
) -> NDArray[np.float32]:
    """Wait for a response, and return a row of samples for each channel of the named receivers."""
    rows, count = _rows(response.spec, names), count_samples(response.spec.duration, sample_rate)
    channels = sum(len(response.spec.receivers[row].channel_names) for row in rows)
    if max(channels, 4) * count > MAX_SAMPLES or (as_wav and 4 * channels * sample_rate > _WAV_BYTES_PER_SECOND):
        raise TooLarge(
            f"sample_rate: {channels} channels of {count} samples at {sample_rate} Hz are too much for one request; "
            "ask for a lower rate, or for some receivers with ?receiver="
        )
    if as_wav and not rows:
        raise Invalid("Accept: this response has no receivers, and a WAV needs at least one channel")
    if as_wav:
        check_channels(channels)

    def sample(impulse_response: RoomResponse) -> NDArray[np.float32]:
        return np.fromiter(impulse_response.samples(sample_rate), (np.float32, (count,)), channels)

    reservation.add(count * (4 * channels * (3 if as_wav else 1) + _WORKING_BYTES), "the samples")
    return await state.responses.analyses.compute(response, rows, sample, reservation.add)


@result_route("acoustics")
async def get_acoustics(
    response: ResponseDep,
    state: StateDep,
    reservation: ReservationDep,
    width: BandWidth = "octave",
    speech: Speech = None,
    noise: Noise = None,
) -> Acoustics:
    """Give levels, reverberation times and clarity by ISO 3382, and speech intelligibility by IEC 60268-16."""
    _check_speech(speech, noise)
    analysis = await state.responses.analyses.cached(response, _ANALYSES[width], reservation.add)
    return await asyncio.to_thread(analysis.acoustics, speech, noise)


@result_route("decay", response_model=Decay)
async def get_decay(
    response: ResponseDep,
    state: StateDep,
    reservation: ReservationDep,
    width: BandWidth = "octave",
    names: ReceiverNames = None,
) -> Response:
    """Give the backward-integrated energy in each band, which `/acoustics` is read from."""
    rows, bands = _rows(response.spec, names), bands_below(_bandwidth(response.spec), width)
    remedy = "ask for some receivers with ?receiver="
    _require_fit(len(rows) * len(bands) * CURVE_POINTS, state.limits.json_bytes, remedy)
    analysis = await state.responses.analyses.cached(response, _ANALYSES[width], reservation.add)
    return Response(await asyncio.to_thread(lambda: analysis.decay(rows).model_dump_json()), media_type=JSON)


@result_route("spectrum", response_model=Spectrum, responses={200: {"content": {CSV: {"schema": {"type": "string"}}}}})
async def get_spectrum(
    response: ResponseDep,
    state: StateDep,
    reservation: ReservationDep,
    request: Request,
    step: Annotated[
        float | None,
        Query(ge=1e-6, le=FLOAT32_MAX, description="Hertz between frequencies; by default 1 or less, if so many fit."),
    ] = None,
    names: ReceiverNames = None,
) -> Response:
    """Give the level and phase of each receiver's first channel against frequency, as JSON or by `Accept` as CSV."""
    rows, top = _rows(response.spec, names), _bandwidth(response.spec)
    columns, limit = 2 * len(rows) + 2, state.limits.json_bytes
    if response.spec.method == "wave":
        spacing = step or spectra.default_step(response.spec.duration, top)
    else:  # whole hertz, as few as fit
        spacing = step or math.ceil(columns * top * spectra.BYTES_PER_NUMBER / limit)
    count = len(spectra.multiples(spacing, top))
    if count < 2:
        raise Invalid(f"step: {spacing:g} Hz should be at most half of the top frequency, {top:g} Hz")
    remedy = "ask for some receivers with ?receiver=, or for a wider ?step="
    _require_fit(columns * count, limit, remedy)
    media_type = preferred(request, JSON, CSV)
    write = spectrum_csv if media_type == CSV else spectrum_json
    writing = state.responses.analyses.compute(response, rows, lambda it: write(it, spacing), reservation.add)
    return Response(await while_connected(request, writing), headers=_VARIES, media_type=media_type)


@result_route("modes")
async def get_modes(response: ResponseDep, state: StateDep, reservation: ReservationDep) -> Items[Mode]:
    """List the resonances that the receivers' ringing tells apart, from the lowest up."""
    return Items[Mode](items=await state.responses.analyses.cached(response, find_modes, reservation.add))


@result_route("maps/{n}", **_binary(NPY, PNG))
async def get_map(
    response: ResponseDep,
    reservation: ReservationDep,
    request: Request,
    n: Annotated[int, Path(ge=0, description="Which of the response's `maps`, from 0.")],
    frequency: Annotated[float | None, Query(description="Only this one. A PNG shows the first by default.")] = None,
    parameter: Annotated[MapParameter | None, Query(description="The same, for a map of parameters.")] = None,
    speech: Speech = None,
    noise: Noise = None,
) -> Response:
    """Give a map as float32 `(frequencies, a, b)` or `(parameters, a, b)`, or as a picture.

    A level is −∞ where no sound came, and a parameter is NaN.
    """
    spec = response.spec
    if spec.method == "geometric" and (n in spec.tone_maps or not spec.maps):
        raise no_grid(response.id)
    if n >= len(spec.maps):
        raise NotFound(f"there is no map {n!s:.20}; this response has {len(spec.maps)}, counted from 0")
    map = spec.maps[n]
    frequencies, parameters = (map.frequencies, []) if isinstance(map, Map) else ([], map.parameters)
    _require_in_map("frequency", frequency, frequencies)
    _require_in_map("parameter", parameter, parameters)
    _check_speech(speech, noise)
    if speech is not None and "sti" not in parameters:
        raise Invalid("speech: it is for `sti`, which this map does not have")
    response = await response.completed(wait=True)
    if isinstance(map, Map):
        reservation.add(_MAP_BYTES * map_values(map, response.lattice), "the map")
        planes = await asyncio.to_thread(map_levels, spec, response.lattice, n, await response.read_map(n))
        planes = planes if frequency is None else planes[frequencies.index(frequency), None]
    else:
        names = [parameter] if parameter else parameters
        planes = await asyncio.to_thread(parameter_maps, await response.read_map(n), names, speech, noise)
    if preferred(request, NPY, PNG) == PNG:
        draw = level_png if isinstance(map, Map) else parameter_png
        return Response(await asyncio.to_thread(draw, planes[0]), headers=_VARIES, media_type=PNG)
    return npy_response(planes, headers=_VARIES)


def _require_in_map(field: str, wanted: float | str | None, known: Sequence[float | str]) -> None:
    if wanted is not None and wanted not in known:
        listed = ", ".join(map(str, known)) or "none"
        raise Invalid(f"{field}: {wanted} should be one of this map's: {listed:.400}")


def _check_speech(speech: float | None, noise: list[float] | None) -> None:
    if noise and len(noise) != len(sti.BANDS):
        raise Invalid(f"noise: give seven levels, one for each octave from 125 to 8000 Hz; got {len(noise)}")
    if noise and speech is None:
        raise Invalid("noise: it needs `speech` too, the talker's level in dB(A) at 1 m; 60 is a normal voice")


def _bandwidth(spec: ResponseSpec) -> float:
    return spec.bandwidth or max_frequency(spec)


def _rows(spec: ResponseSpec, names: list[str] | None) -> list[int]:
    """Return the rows of the named receivers in the recording, or of all of them."""
    rows = {receiver.name: row for row, receiver in enumerate(spec.receivers)}
    for name in names or ():
        if name not in rows:
            known = ", ".join(map(repr, rows)) or "none"
            raise NotFound(f"receiver: there is no {name[:80]!r}; this response has {known:.400}", "unknown_receiver")
    return [rows[name] for name in names or rows]


def _require_fit(numbers: int, limit: int, remedy: str) -> None:
    if numbers * spectra.BYTES_PER_NUMBER > limit:
        raise TooLarge(f"the result's {numbers} numbers would be over {in_bytes(limit)}, the limit; {remedy}")
