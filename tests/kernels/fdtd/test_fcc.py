"""The FCC grid against closed forms: modes, stability, a free field's level, and the points between its cells."""

import itertools
from dataclasses import replace

import numpy as np
import pytest
from scipy import sparse
from scipy.sparse.linalg import eigsh
from scipy.spatial.transform import Rotation

from ringd_kernels.fdtd.boundaries import BoundaryTables
from ringd_kernels.fdtd.dft_monitors import DftMonitor
from ringd_kernels.fdtd.grid import Grid
from ringd_kernels.fdtd.io_tables import Source, Waveform
from ringd_kernels.fdtd.scene import Boundary, Cuts, Scene
from ringd_kernels.fdtd.spreading import flattening_gain
from ringd_kernels.fdtd.stencils import FCC
from ringd_kernels.fdtd.structs import Wave
from ringd_kernels.fdtd.trajectory import Trajectory
from tests.kernels.driving import field_of, fill, finish
from tests.kernels.fdtd.random_room import random_scene, runs_of
from tests.reference import assert_close, noise


def box(shape, wall=None):
    wall = wall or Boundary()
    return Scene(Grid(shape, FCC), 0.05, 343, 0.999, 1, ((wall, wall),) * 3, surfaces=(wall,))


def around(inside):
    """Return a scene whose air is the points of a mask."""
    sides = [np.flatnonzero(inside != np.roll(inside, 1 - link % 2 * 2, link // 2)) for link in range(6)]
    cells, links = np.concatenate(sides), np.repeat(np.arange(6, dtype=np.uint8), list(map(len, sides)))
    cuts = Cuts(cells, links, np.zeros(len(cells), np.int32), np.ones(len(cells), np.float32))
    return replace(box(inside.shape), cuts=cuts, reach=runs_of(inside))


def laplacian(scene):
    """Return the matrix that the kernels' tables stand for, over the cells that sound reaches."""
    tables, grid = BoundaryTables(scene), scene.grid
    cells = np.union1d(np.flatnonzero(np.concatenate(list(tables.codes())) == 0), tables.cells)
    couplings = np.ones((len(cells), 12))
    couplings[np.searchsorted(cells, tables.cells)] = tables.kinds["couplings"][tables.wall_cells["kind"] // 4]
    rows, links = np.nonzero(couplings)
    points = np.transpose(grid.coordinates(cells))[rows] + np.array(FCC.links)[links]
    columns = np.searchsorted(cells, grid.indices(np.ravel_multi_index(points.T, grid.shape)))
    matrix = sparse.csr_array((couplings[rows, links], (rows, columns)))
    return (sparse.diags_array(matrix.sum(axis=1)) - matrix) / 4


def mode_errors(scene, size):
    found = np.sort(eigsh(laplacian(scene), 7, sigma=-1e-3, return_eigenvectors=False))[1:] ** 0.5
    exact = sorted(np.pi * np.linalg.norm(np.divide(mode, size)) for mode in itertools.product(range(3), repeat=3))
    return found / exact[1:7] - 1


def test_an_aligned_box_has_its_modes():
    assert abs(mode_errors(box((27, 20, 16)), (27, 20, 16))).max() < 0.005


def test_a_tilted_box_has_its_modes():
    turn, size = Rotation.from_euler("xyz", (17, 29, 41), degrees=True), np.array([27, 20, 16])
    points = turn.apply(np.indices((42,) * 3).reshape(3, -1).T - 20.3)
    assert abs(mode_errors(around((abs(points) < size / 2).all(axis=1).reshape((42,) * 3)), size)).max() < 0.02


@pytest.mark.parametrize("share", [0.02, 0.1, 0.3, 0.6])
def test_no_arrangement_of_walls_is_stiffer_than_open_air(share):
    matrix = laplacian(random_scene((7, 8, 9), share, stencil=FCC)).toarray()
    np.testing.assert_array_equal(matrix, matrix.T)
    assert np.linalg.eigvalsh(matrix)[-1] <= 4


@pytest.mark.parametrize("courant", [pytest.param(0.999, marks=pytest.mark.slow), 1])
def test_a_closed_room_keeps_its_energy_for_a_million_steps(start, courant):
    actor = start(replace(box((6, 5, 7)), courant=courant))
    field = noise((6, 5, 7))
    fill(actor, field, field)
    first = finish(actor, 1).energy
    assert finish(actor, 10**6).energy == pytest.approx(first, rel=0.02)
    assert abs(field_of(actor)).max() < 20


def test_a_pressure_release_box_ends_one_point_outside_its_grid(start):
    shape = 13, 10, 11
    actor, wavenumbers = start(box(shape, Boundary(pressure_release=True))), np.pi / np.add(shape, 1)
    mode = np.prod(np.sin((np.indices(shape).T + 1) * wavenumbers), axis=-1).T
    cx, cy, cz = np.cos(wavenumbers)
    turn = 2 * np.arcsin(0.999 / 2 * np.sqrt(3 - cx * cy - cy * cz - cx * cz))
    fill(actor, mode, mode * np.cos(turn))
    finish(actor, 100)
    grid = actor.plan.scene.grid
    assert_close(grid.cells_of(field_of(actor)), grid.cells_of(mode) * np.cos(100 * turn))


def test_a_position_is_flat_in_every_direction_to_the_top_of_the_band():
    scene, random = box((12, 12, 12)), np.random.default_rng(0)
    directions = Rotation.random(50, random).apply([1, 0, 0])
    for position, wavenumber in itertools.product(0.25 + 0.1 * random.random((20, 3)), (0.1, 0.5, 2 * np.pi / 7.7)):
        cells, weights = zip(*scene.at_position(tuple(position)).cells(), strict=True)
        gains = np.exp(1j * wavenumber * directions @ (np.add(cells, 0.5) - position / 0.05).T) @ weights
        assert abs(gains / flattening_gain(wavenumber) - 1).max() < 0.04


@pytest.mark.parametrize("source", [(0, 0, 0), (0, 0, 0.1), (0.01, 0.1, 0.15), (0.03, 0.04, 0.02), (0.2, 0.2, 0.21)])
def test_a_source_in_a_corner_sounds_with_its_seven_images(start, source):
    scene, steps, receiver = box((70, 70, 70)), 90, np.array([0.7, 0.6, 0.8])
    actor, pulse = start(scene, listen=[receiver / scene.size]), Waveform(Wave.RICKER, 0.25, 16)
    actor.set_source("s", Source(Trajectory.at(scene.at_position(source)), pulse, 1))
    finish(actor, steps)
    wavenumbers, x = np.array([0.2, 0.4, 0.6, 0.8]), pulse.rate * (np.arange(steps) - pulse.delay)
    dft = np.exp(-1j * np.outer(wavenumbers * scene.courant, np.arange(steps)))
    found = dft @ actor.take_samples(steps)[:, 0] / (dft @ ((1 - 2 * x * x) * np.exp(-x * x)))
    distances = np.linalg.norm(receiver - np.multiply(source, list(itertools.product((1, -1), repeat=3))), axis=1)
    exact = (np.exp(-1j * np.outer(wavenumbers, distances / scene.cell_size)) / distances).sum(axis=1)
    np.testing.assert_allclose(abs(found), abs(exact), atol=0.13 * (1 / distances).sum())


@pytest.mark.parametrize("axis", range(3))
def test_fields_and_slices_fill_in_a_smooth_field(start, axis):
    shape = 21, 18, 23
    actor = start(box(shape))
    smooth = np.prod(
        [np.cos(np.pi * (at + 0.5) / count) for at, count in zip(np.indices(shape), shape, strict=True)], 0
    )
    fill(actor, smooth, smooth)
    field = field_of(actor)
    assert_close(field, smooth, 0.025)
    for index in 0, 1, 8, 9, shape[axis] - 2, shape[axis] - 1:
        np.testing.assert_array_equal(actor.read_slice(axis, index).result()[1], field.take(index, axis))


@pytest.mark.parametrize("axis", range(3))
def test_a_map_has_the_level_that_receivers_have(start, axis):
    scene, frequency, steps = box((20, 22, 24), Boundary(1)), 600.0, 150
    places = [np.insert((0.275, 0.275 + 0.05 * along), axis, 0.44) for along in range(8)]
    monitors = [DftMonitor(axis, 0.44, (frequency,), (0.0,))]
    actor = start(scene, listen=[place / scene.size for place in places], monitors=monitors)
    actor.set_source("s", Source(Trajectory.at(scene.at_position((0.8, 0.8, 0.9))), Waveform(Wave.RICKER, 0.2, 20), 1))
    finish(actor, steps)
    expected = np.exp(-2j * np.pi * frequency * scene.dt * np.arange(steps)) @ actor.take_samples(steps)
    assert_close(actor.read_map(0).result()[0, 5, 5:13], expected, 0.03)
