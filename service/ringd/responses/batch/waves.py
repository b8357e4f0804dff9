"""Computes the wave band of many empty boxes at once, with the device's `BoxWaves`.

Each room gets the crossover, the grid, the walls and the pulse of its single response.
"""

import math
from collections.abc import Sequence
from dataclasses import replace
from itertools import chain
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ringd.acoustics.box_plan import Setting, decoder_for, has_crossover
from ringd.acoustics.measures.reverberation import Enclosure
from ringd.acoustics.waves.impulse_response import count_steps, pulse_of
from ringd.acoustics.waves.lattice import Lattice, max_frequency
from ringd.geometry.walls import WallMaterial
from ringd.rooms.admittance import bank, fit_tables
from ringd.rooms.excitation import check_length, resolution_warnings
from ringd.rooms.grid import box_scene, fits_grid
from ringd.rooms.ray_scene import absorption_of, traced_frequencies
from ringd.rooms.table_misfit import misfits
from ringd.rooms.walls import clamp_warnings, constant_boundary
from ringd_client.models import Options, RoomSpec
from ringd_kernels.boxes.grids import MAX_CELLS, MAX_STEPS, Grids
from ringd_kernels.boxes.waves import BoxWaves
from ringd_kernels.fdtd.scene import Boundary, Scene
from ringd_kernels.util.arrays import Float64Array

from ..rays.crossover import wave_band
from ..rays.ray_warnings import crossover_warnings

_DEFAULT_OPTIONS = Options()


class WaveBand(NamedTuple):
    """What boxes must share, beside their `Setting`, to be stepped together."""

    crossover: float
    courant: float
    damping: float


class WaveBox(NamedTuple):
    """A `hybrid` room on its grid. Its scene has no walls until `with_walls` fits them."""

    spec: RoomSpec  # with its crossover chosen
    faces: list[WallMaterial]
    scene: Scene
    lattice: Lattice
    steps: int
    warnings: list[str]

    @property
    def band(self) -> WaveBand:
        return WaveBand(max_frequency(self.spec), self.spec.courant, self.spec.damping)

    @property
    def positions(self) -> list[Sequence[float]]:
        return [self.spec.source_position, *(receiver.position or () for receiver in self.spec.receivers)]


def may_step(spec: RoomSpec, faces: list[WallMaterial]) -> bool:
    """Whether the kernel has the grid and the walls of a `hybrid` box."""
    has_walls = not any(face.impedance or face.wall == "pressure_release" for face in faces)
    has_positions = all(receiver.position for receiver in spec.receivers)
    return spec.grid == "fcc" and spec.options == _DEFAULT_OPTIONS and has_walls and has_positions


def as_wave_box(
    spec: RoomSpec, faces: list[WallMaterial], setting: Setting, backend: str, most_updates: float
) -> WaveBox | None:
    """Choose a room's grid. Return None if it needs the solvers of a single response."""
    size = spec.size
    assert size
    volume = math.prod(size)
    frequencies = tuple(traced_frequencies(faces, math.inf))
    areas, absorption = np.repeat(np.divide(volume, size), 2), absorption_of(faces, frequencies)
    enclosure = Enclosure(volume, areas, np.array(frequencies), absorption, spec.sound_speed, setting.weather)
    spec = spec.model_copy(update=wave_band(spec, enclosure, volume, backend))
    warnings = [*resolution_warnings(spec), *crossover_warnings(spec, faces), *chain(*map(clamp_warnings, faces))]
    scene = box_scene(spec, warnings)
    lattice = Lattice.of(scene)
    box = WaveBox(spec, faces, scene, lattice, count_steps(spec, lattice), warnings)
    check_length(spec, lattice, box.steps)

    cells, ends = math.prod(lattice.shape) // 2, size if fits_grid(spec) else lattice.size
    is_quick = cells <= MAX_CELLS and box.steps <= MAX_STEPS and cells * box.steps <= most_updates
    is_inside = all(0 <= at <= end for position in box.positions for at, end in zip(position, ends, strict=True))
    return box if is_quick and is_inside and has_crossover(setting, box.band.crossover) else None


def with_walls(boxes: Sequence[WaveBox]) -> list[WaveBox]:
    """Fit the walls of boxes that have one `WaveBand`, and warn of those that fit poorly."""
    crossover = boxes[0].band.crossover
    tables = list({it.absorption: None for box in boxes for it in box.faces if isinstance(it.absorption, tuple)})
    walls, branches = fit_tables(tables, crossover), bank(crossover)
    fitted = dict(zip(tables, zip(walls, misfits(tables, walls, crossover), strict=True), strict=True))

    def wall_of(face: WallMaterial, warnings: list[str]) -> Boundary:
        if not isinstance(face.absorption, tuple):
            return constant_boundary(face)
        wall, misfit = fitted[face.absorption]
        warnings += misfit.warnings(face.field)
        return wall

    def walled(box: WaveBox) -> WaveBox:
        warnings = box.warnings.copy()
        x0, x1, y0, y1, z0, z1 = (wall_of(face, warnings) for face in box.faces)
        scene = replace(box.scene, faces=((x0, x1), (y0, y1), (z0, z1)), branches=branches)
        return box._replace(scene=scene, warnings=warnings)

    return list(map(walled, boxes))


def low_bands(engine: BoxWaves, boxes: Sequence[WaveBox], setting: Setting) -> NDArray[np.complex64]:
    """Return the transfer functions of boxes that have been given their walls, by room, receiver and bin."""
    crossover, positions = boxes[0].band.crossover, np.array([box.positions for box in boxes])
    pulses = [pulse_of(box.spec, box.lattice) for box in boxes]
    within = np.minimum(positions, np.array([box.lattice.size for box in boxes])[:, None])
    signals = [pulse.values() for pulse in pulses]
    grids = Grids.of([box.scene for box in boxes], within, signals, [box.steps for box in boxes])
    distances = np.linalg.norm(positions[:, 1:] - positions[:, :1], axis=2)
    return engine.transfer(grids, decoder_for(setting, crossover, pulses, distances))


def lags_of(boxes: Sequence[WaveBox]) -> Float64Array:
    """Return the radians by which each receiver's direct sound lags at 1 Hz. They grow as the frequency's cube."""
    positions, spec = np.array([box.positions for box in boxes]), boxes[0].spec
    in_metre_cells = replace(boxes[0].lattice, cell_size=1.0, dt=spec.courant / spec.sound_speed)
    lags = in_metre_cells.phase_lag(positions[:, 1:] - positions[:, :1], np.ones(1))
    return np.asarray(lags * np.square([[box.lattice.cell_size] for box in boxes]))
