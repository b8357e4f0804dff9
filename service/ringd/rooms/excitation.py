"""What a simulation plays and records to give an impulse response."""

import math
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from ringd.acoustics.waves.impulse_response import air_decay, count_steps, pulse_of
from ringd.acoustics.waves.lattice import Lattice, max_frequency
from ringd.acoustics.waves.pulse import SILENT_FROM
from ringd.errors import Invalid, TooLarge
from ringd_client.models import EstimateSpec, Map, ResponseSpec
from ringd_kernels.fdtd.dft_monitors import DftMonitor

from .voxelizer import ROUNDING

MAX_STEPS = 1 << 25  # of an impulse response, since each receiver's recording is transformed in one piece
MAX_SAMPLES = 1 << 28  # summed over its receivers
MAX_MAP_VALUES = 1 << 28
_MAX_STEPS_PER_PERIOD = 2000
_ACCURATE_POINTS = {"cubic": 7, "fcc": 5.5}  # for a wavelength, where the worst phase error passes 2%


@dataclass(frozen=True, eq=False)
class Excitation:
    values: NDArray[np.float32]  # the source's signal, with a value for each step from step 0
    steps: int
    monitors: tuple[DftMonitor, ...]  # one for each of the `tone_maps`


def excite(spec: ResponseSpec | EstimateSpec, lattice: Lattice, warnings: list[str]) -> Excitation:
    """Check a spec that has a `duration`, and design its source signal and its maps' DFT monitors."""
    monitors = tuple(_monitor(f"maps[{number}]", map, spec, lattice) for number, map in spec.tone_maps.items())
    steps = count_steps(spec, lattice)
    check_length(spec, lattice, steps)
    _check_maps(monitors, lattice)
    warnings += resolution_warnings(spec)
    return Excitation(pulse_of(spec, lattice).values()[:steps], steps, monitors)


def resolution_warnings(spec: ResponseSpec | EstimateSpec) -> Iterator[str]:
    if spec.points_per_wavelength < _ACCURATE_POINTS[spec.grid]:
        yield (
            f"points_per_wavelength: at {spec.points_per_wavelength:g}, levels near max_frequency may be off by "
            "several dB, and frequencies by over 2%"
        )


def check_length(spec: ResponseSpec | EstimateSpec, lattice: Lattice, steps: int) -> None:
    if spec.history:
        raise Invalid("history: a response is computed from all its samples, so leave this out")
    period = 1 / max_frequency(spec)
    if period > _MAX_STEPS_PER_PERIOD * lattice.dt:
        raise Invalid(
            f"points_per_wavelength / courant: {period / lattice.dt:.4g} steps for a period of max_frequency are too "
            f"many for float32; a response takes at most {_MAX_STEPS_PER_PERIOD}"
        )
    if steps * lattice.dt < period:
        raise Invalid(f"duration: {spec.duration:g} s should be at least a period of max_frequency, {period:.3g} s")
    check_samples(steps, lattice, len(spec.receivers), "receivers")


def check_samples(steps: int, lattice: Lattice, rows: int, what: str) -> None:
    """Reject a response that would record too much. `what` names its rows."""
    if steps > (most := min(MAX_STEPS, MAX_SAMPLES // max(rows, 1))):
        raise TooLarge(
            f"duration: {steps * lattice.dt:.4g} s is {steps:.4g} steps, and a response with {rows} {what} has at "
            f"most {most}, which is {most * lattice.dt:.4g} s on this grid"
        )


def _check_maps(monitors: tuple[DftMonitor, ...], lattice: Lattice) -> None:
    shape = lattice.shape
    values = sum(len(monitor.frequencies) * math.prod(shape) // shape[monitor.axis] for monitor in monitors)
    if values > MAX_MAP_VALUES:
        raise TooLarge(f"maps: they hold {values} values, and the limit is {MAX_MAP_VALUES}; ask for fewer frequencies")


def _monitor(field: str, map: Map, spec: ResponseSpec | EstimateSpec, lattice: Lattice) -> DftMonitor:
    axis, top, highest = "xyz".index(map.axis), max_frequency(spec), max(map.frequencies)
    low, high = lattice.origin[axis], lattice.origin[axis] + lattice.size[axis]
    slack = ROUNDING * lattice.cell_size
    if not low - slack <= map.position <= high + slack:
        raise Invalid(
            f"{field}.position: {map.position:g} is outside the grid, which spans {low:.10g} to {high:.10g} m "
            f"along {map.axis}",
            "outside_grid",
        )
    if highest > top * (1 + 1e-9):
        raise Invalid(f"{field}.frequencies: {highest:g} Hz should be at most max_frequency, {top:g} Hz")
    every = max(int(1 / ((SILENT_FROM * top + highest) * lattice.dt)), 1)  # nothing excited aliases onto a bin
    decays = tuple(air_decay(spec, lattice, map.frequencies).tolist())
    return DftMonitor(axis, min(max(map.position, low), high), tuple(map.frequencies), decays, every)
