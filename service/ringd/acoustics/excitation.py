"""What a simulation plays and records to give an impulse response."""

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ringd.errors import Invalid, TooLarge
from ringd.rooms.grid import max_frequency
from ringd.rooms.voxelizer import ROUNDING
from ringd_client.models import EstimateSpec, Map, ResponseSpec
from ringd_kernels.fdtd.dft_monitors import DftMonitor
from ringd_kernels.fdtd.scene import Scene

from .air_absorption import attenuation
from .pulse import SILENT_FROM, Pulse

MAX_STEPS = 1 << 25  # of a response, whose every receiver is transformed whole
MAX_SAMPLES = 1 << 28  # of all its receivers
MAX_MAP_VALUES = 1 << 28
_MAX_STEPS_A_PERIOD = 2000
_ACCURATE_POINTS = 7


@dataclass(frozen=True, eq=False)
class Excitation:
    values: NDArray[np.float32]  # the source's signal, one value a step from step 0
    steps: int
    monitors: tuple[DftMonitor, ...]  # one for each of the `maps`


def excite(spec: ResponseSpec | EstimateSpec, scene: Scene, warnings: list[str]) -> Excitation:
    """For a spec that has a `duration`."""
    monitors = tuple(_survey(f"maps[{number}]", map, spec, scene) for number, map in enumerate(spec.maps))
    steps = count_steps(spec, scene)
    if not spec.source:  # an estimate of a plain run, which may be of any length
        return Excitation(np.zeros(1, np.float32), steps, monitors)

    _check_length(spec, scene, steps)
    _check_maps(monitors, scene)
    if spec.points_per_wavelength < _ACCURATE_POINTS:
        warnings.append(
            f"points_per_wavelength: at {spec.points_per_wavelength:g}, levels near max_frequency may be off by "
            "several dB, and frequencies by over 2%"
        )
    return Excitation(pulse_of(spec, scene).values()[:steps], steps, monitors)


def count_steps(spec: ResponseSpec | EstimateSpec, scene: Scene) -> int:
    assert spec.duration
    return max(math.ceil(round(spec.duration / scene.dt, 6)), 1)


def pulse_of(spec: ResponseSpec | EstimateSpec, scene: Scene) -> Pulse:
    return Pulse.design(scene.dt, max_frequency(spec), count_steps(spec, scene))


def air_decay(spec: ResponseSpec | EstimateSpec, scene: Scene, frequencies: ArrayLike) -> NDArray[np.float64]:
    """Nepers a second. It is held beyond what the pulse excites."""
    excited = np.minimum(frequencies, SILENT_FROM * max_frequency(spec))
    return attenuation(spec.air, excited) * scene.sound_speed if spec.air else np.zeros(excited.shape)


def _check_length(spec: ResponseSpec | EstimateSpec, scene: Scene, steps: int) -> None:
    if spec.history:
        raise Invalid("history: a response is computed from all its samples, so leave this out")
    period = 1 / max_frequency(spec)
    if period > _MAX_STEPS_A_PERIOD * scene.dt:
        raise Invalid(
            f"points_per_wavelength / courant: {period / scene.dt:.4g} steps for a period of max_frequency are too "
            f"many for float32; a response takes at most {_MAX_STEPS_A_PERIOD}"
        )
    if steps * scene.dt < period:
        raise Invalid(f"duration: {spec.duration:g} s should be at least a period of max_frequency, {period:.3g} s")
    most = min(MAX_STEPS, MAX_SAMPLES // max(len(spec.receivers), 1))
    if steps > most:
        raise TooLarge(
            f"duration: {spec.duration:g} s is {steps:.4g} steps, and a response with {len(spec.receivers)} "
            f"receivers has at most {most}, which is {most * scene.dt:.4g} s on this grid"
        )


def _check_maps(monitors: tuple[DftMonitor, ...], scene: Scene) -> None:
    shape = scene.grid.shape
    values = sum(len(survey.frequencies) * math.prod(shape) // shape[survey.axis] for survey in monitors)
    if values > MAX_MAP_VALUES:
        raise TooLarge(f"maps: they hold {values} values, and the limit is {MAX_MAP_VALUES}; ask for fewer frequencies")


def _survey(field: str, map: Map, spec: ResponseSpec | EstimateSpec, scene: Scene) -> DftMonitor:
    axis, top, highest = "xyz".index(map.axis), max_frequency(spec), max(map.frequencies)
    low, high = scene.origin[axis], scene.origin[axis] + scene.size[axis]
    slack = ROUNDING * scene.cell_size
    if not low - slack <= map.position <= high + slack:
        raise Invalid(
            f"{field}.position: {map.position:g} is outside the grid, which spans {low:.10g} to {high:.10g} m "
            f"along {map.axis}",
            "outside_grid",
        )
    if highest > top * (1 + 1e-9):
        raise Invalid(f"{field}.frequencies: {highest:g} Hz should be at most max_frequency, {top:g} Hz")
    every = max(int(1 / ((SILENT_FROM * top + highest) * scene.dt)), 1)  # so that only silence folds onto a tone
    decays = tuple(air_decay(spec, scene, map.frequencies).tolist())
    return DftMonitor(axis, min(max(map.position, low), high), tuple(map.frequencies), decays, every)
