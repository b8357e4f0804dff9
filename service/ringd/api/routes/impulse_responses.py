"""Routes that start an impulse response and read its results."""

import asyncio
import math
from typing import Annotated, Any

import numpy as np
from fastapi import APIRouter, Depends, Path, Query, Request, Response
from numpy.typing import NDArray

from ringd import limits
from ringd.acoustics import impulse_response as impulse
from ringd.acoustics import spectra
from ringd.acoustics.analysis import analyse, find_modes, spectrum_csv, spectrum_json
from ringd.acoustics.iso3382 import CURVE_POINTS, bands_below
from ringd.errors import Invalid, NotFound, TooLarge
from ringd.export.png import level_png
from ringd.export.wav import wav_bytes
from ringd.responses.results import Analyses, response_spec
from ringd.rooms.excitation import MAX_SAMPLES
from ringd.simulations.recovery import FailedSimulation
from ringd.simulations.simulation import Simulation
from ringd_client.models import Acoustics, Decay, Items, Mode, ResponseInfo, ResponseSpec, SimulationInfo, Spectrum
from ringd_client.models._base import FLOAT32_MAX
from ringd_kernels.errors import in_bytes

from ..codecs.negotiation import JSON, NPY, PNG, preferred
from ..codecs.npy import BINARY, npy_response
from ..idempotency import KeyDep, key_for
from ..routing import ReservationDep, SimulationDep, StateDep, new_router
from .simulations import start_once

WAV, CSV = "audio/wav", "text/csv"
_WAV_ALIASES = "audio/x-wav", "audio/wave", "audio/vnd.wave"
_WAV_BYTES_A_SECOND = 2**32 - 1
_WORKING_BYTES = 48  # for each sample of the receiver that is being transformed
_MAP_BYTES = 24  # for each value, from its sum to its level
_VARIES = {"Vary": "Accept"}

Chosen = Annotated[
    list[str] | None, Query(alias="receiver", description="Only the receivers of these names, in this order.")
]

_collection = new_router("/v1/responses", "responses")
_results = new_router("/v1/simulations/{id}", "responses")
_analyses = Analyses()


async def _completing(
    simulation: SimulationDep,
    wait: Annotated[bool, Query(description="Answer once the response has completed, and not with 409.")] = False,
) -> Simulation:
    """The waiting itself is left to the route, which first refuses what it can."""
    response_spec(simulation)
    if not wait:
        await simulation.completion(wait=False)
    return simulation


ResponseDep = Annotated[Simulation, Depends(_completing)]


def _answers_with(*media_types: str) -> dict[str, Any]:
    return {"response_class": Response, "responses": {200: {"content": dict.fromkeys(media_types, BINARY)}}}


@_collection.post("", status_code=201, response_model=SimulationInfo)
async def create_response(spec: ResponseSpec, state: StateDep, request: Request, key: KeyDep = None) -> Response:
    """Start a simulation that plays an impulse at `source`, runs for `duration`, and is then `completed`."""
    return await start_once(spec, state, request, key_for(_collection.prefix, key, spec))


@_collection.get("")
async def list_responses(state: StateDep) -> Items[SimulationInfo]:
    """Those of the simulations that are impulse responses."""
    return Items[SimulationInfo](items=[each.describe() for each in state.simulations if each.kind == "response"])


@_collection.get("/{id}")
async def get_response(simulation: SimulationDep) -> ResponseInfo:
    """The simulation, and what it was asked to measure."""
    _require_response(simulation)
    asked = simulation.spec.model_dump(include={"source", "duration", "air", "maps"})
    return ResponseInfo(**dict(simulation.describe()), **asked)


@_collection.delete("/{id}", status_code=204)
async def delete_response(id: str, state: StateDep) -> None:
    """As `DELETE /v1/simulations/{id}`."""
    _require_response(state.simulations.find(id))
    await state.simulations.delete(id)


def _require_response(simulation: Simulation | FailedSimulation) -> None:
    if simulation.kind != "response":
        raise NotFound(f"simulation {simulation.id} is not an impulse response; GET /v1/responses lists those")


@_results.get("/response", **_answers_with(NPY, WAV))
async def get_impulse_response(
    simulation: ResponseDep,
    reservation: ReservationDep,
    request: Request,
    sample_rate: Annotated[int, Query(ge=1, le=1_000_000, description="Hertz.")] = 48_000,
    names: Chosen = None,
) -> Response:
    """Float32 `(receivers, samples)` from the moment of emission, or by `Accept` a WAV with a channel for each."""
    spec = response_spec(simulation)
    rows, count = _rows(spec, names), impulse.count_samples(spec.duration, sample_rate)
    as_wav = preferred(request, NPY, WAV, *_WAV_ALIASES) != NPY
    if max(len(rows), 4) * count > MAX_SAMPLES or (as_wav and 4 * len(rows) * sample_rate > _WAV_BYTES_A_SECOND):
        raise TooLarge(
            f"sample_rate: {len(rows)} receivers of {count} samples at {sample_rate} Hz are too much for one answer; "
            "ask for a lower rate, or for some of them with ?receiver="
        )
    if as_wav and not rows:
        raise Invalid("Accept: this response has no receivers, and a WAV needs at least one channel")

    def sample(response: impulse.ImpulseResponse) -> NDArray[np.float32]:
        return np.fromiter(response.samples(sample_rate), (np.float32, (count,)), len(rows))

    reservation.add(count * (4 * len(rows) * (3 if as_wav else 1) + _WORKING_BYTES), "the samples")
    samples = await _analyses.compute(simulation, rows, sample, reservation)
    if as_wav:
        return Response(await asyncio.to_thread(wav_bytes, samples, sample_rate), headers=_VARIES, media_type=WAV)
    return npy_response(samples, headers=_VARIES)


@_results.get("/acoustics")
async def get_acoustics(simulation: ResponseDep, reservation: ReservationDep) -> Acoustics:
    """Levels, reverberation times and clarity in octave bands, by ISO 3382."""
    return (await _analyses.kept(simulation, analyse, reservation)).acoustics


@_results.get("/decay", response_model=Decay)
async def get_decay(simulation: ResponseDep, reservation: ReservationDep, names: Chosen = None) -> Response:
    """The backward-integrated energy in each octave band, which `/acoustics` is read from."""
    spec = response_spec(simulation)
    rows, bands = _rows(spec, names), bands_below(simulation.room.max_frequency)
    _require_fit(len(rows) * len(bands) * CURVE_POINTS, "ask for some receivers with ?receiver=")
    analysis = await _analyses.kept(simulation, analyse, reservation)
    return Response(await asyncio.to_thread(lambda: analysis.decay(rows).model_dump_json()), media_type=JSON)


@_results.get("/spectrum", response_model=Spectrum, responses={200: {"content": {CSV: {"schema": {"type": "string"}}}}})
async def get_spectrum(
    simulation: ResponseDep,
    reservation: ReservationDep,
    request: Request,
    step: Annotated[
        float | None, Query(ge=1e-6, le=FLOAT32_MAX, description="Hertz between frequencies; at most 1 by default.")
    ] = None,
    names: Chosen = None,
) -> Response:
    """Each receiver's level and phase against frequency, or by `Accept` the same as CSV."""
    spec = response_spec(simulation)
    rows, top = _rows(spec, names), simulation.room.max_frequency
    spacing = step or spectra.default_step(spec.duration, top)
    count = len(spectra.multiples(spacing, top))
    if count < 2:
        raise Invalid(f"step: {spacing:g} Hz should be at most half of max_frequency, {top:g} Hz")
    _require_fit((2 * len(rows) + 2) * count, "ask for some receivers with ?receiver=, or for a wider ?step=")
    media_type = preferred(request, JSON, CSV)
    write = spectrum_csv if media_type == CSV else spectrum_json
    text = await _analyses.compute(simulation, rows, lambda response: write(response, spacing), reservation)
    return Response(text, headers=_VARIES, media_type=media_type)


@_results.get("/modes")
async def get_modes(simulation: ResponseDep, reservation: ReservationDep) -> Items[Mode]:
    """The resonances that the receivers' ringing tells apart, from the lowest up."""
    return Items[Mode](items=await _analyses.kept(simulation, find_modes, reservation))


@_results.get("/maps/{n}", **_answers_with(NPY, PNG))
async def get_map(
    simulation: ResponseDep,
    reservation: ReservationDep,
    request: Request,
    n: Annotated[int, Path(ge=0, description="Which of the response's `maps`, from 0.")],
    frequency: Annotated[float | None, Query(description="Only this one. A PNG shows the first by default.")] = None,
) -> Response:
    """Levels over a plane: float32 `(frequencies, a, b)`, −∞ where no sound came; or by `Accept` a picture."""
    spec = response_spec(simulation)
    if n >= len(spec.maps):
        raise NotFound(f"there is no map {n!s:.20}; this response has {len(spec.maps)}, counted from 0")
    frequencies = spec.maps[n].frequencies
    if frequency is not None and frequency not in frequencies:
        raise Invalid(f"frequency: {frequency:g} should be one of this map's: {', '.join(map(str, frequencies)):.400}")
    await simulation.completion(wait=True)
    shape = simulation.scene.grid.shape
    reservation.add(
        _MAP_BYTES * len(frequencies) * math.prod(shape) // shape["xyz".index(spec.maps[n].axis)], "the map"
    )
    levels = await asyncio.to_thread(impulse.map_levels, spec, simulation.room.lattice, n, await simulation.read_map(n))
    if frequency is not None:
        levels = levels[frequencies.index(frequency), None]
    if preferred(request, NPY, PNG) == PNG:
        return Response(await asyncio.to_thread(level_png, levels[0]), headers=_VARIES, media_type=PNG)
    return npy_response(levels, headers=_VARIES)


def _rows(spec: ResponseSpec, names: list[str] | None) -> list[int]:
    rows = {receiver.name: row for row, receiver in enumerate(spec.receivers)}
    for name in names or ():
        if name not in rows:
            known = ", ".join(map(repr, rows)) or "none"
            raise NotFound(f"receiver: there is no {name[:80]!r}; this response has {known:.400}", "unknown_receiver")
    return [rows[name] for name in names or rows]


def _require_fit(numbers: int, remedy: str) -> None:
    limit = limits.current.json_bytes
    if numbers * spectra.BYTES_A_NUMBER > limit:
        raise TooLarge(f"the answer's {numbers} numbers would be over {in_bytes(limit)}, the limit; {remedy}")


router = APIRouter()
router.include_router(_collection)
router.include_router(_results)
