"""Every variant and option against the plain kernel, bit for bit, and the plain kernel against the CPU's."""

import itertools

import numpy as np
import pytest

from ringd_kernels.fdtd.io_tables import Source, Waveform
from ringd_kernels.fdtd.stencils import CUBIC, FCC
from ringd_kernels.fdtd.structs import Wave
from ringd_kernels.fdtd.trajectory import Trajectory
from tests.kernels.driving import field_of, fill, finish
from tests.kernels.fdtd.random_room import random_scene
from tests.reference import noise

pytestmark = pytest.mark.gpu

SMALL = [(1, 1, 1), (2, 3, 5), (1, 1, 700), (700, 1, 1), (97, 89, 1), (3, 211, 2), (32, 32, 32), (23, 61, 47)]
MIDDLING = [(64, 64, 64), (97, 203, 51), (100, 100, 100), (128, 128, 128)]
LARGE = [(149, 151, 157), (5, 1009, 1013), (2003, 7, 401)]


def outcome(start, room, listen=(0, 0.13, 0.5, 1), sound=(0.5, 0.51), **tuning):
    """Return the results of a run with walls, sources and receivers. No burst is a multiple of a time tile."""
    actor = start(room, listen=listen, interval=17, **tuning)
    scene = actor.plan.scene
    fill(actor, noise(scene.grid.shape), noise(scene.grid.shape, 1))
    for share, waveform in zip(sound, itertools.cycle([Waveform(Wave.SINE, 0.07), Waveform(Wave.RICKER, 0.2, 9)])):
        point = scene.at_position(tuple(side * share for side in scene.size))
        actor.set_source(f"{share}", Source(Trajectory.at(point), waveform, 1))
    finish(actor, 23)
    actor.inject(point, 1, kick=True)
    done = finish(actor, 20)
    results = field_of(actor), actor.take_samples(43), done.energy, done.sum_squares
    start.close_all()
    return actor.plan.program, results


def assert_as_plain(start, shape, *positions, **tuning):
    program, results = outcome(start, shape, *positions, **tuning)
    for actual, expected in zip(results, outcome(start, shape, *positions, kernel="plain")[1], strict=True):
        assert np.asarray(actual).tobytes() == np.asarray(expected).tobytes()
    return program


@pytest.mark.parametrize("shape", SMALL + MIDDLING)
def test_on_chip_agrees_with_plain(start, shape):
    if assert_as_plain(start, shape, kernel="on_chip").kernel != "on_chip":
        assert shape in MIDDLING, "only a smaller GPU may lack the shared memory"


@pytest.mark.parametrize("shape", SMALL + MIDDLING + LARGE)
def test_streaming_agrees_with_plain(start, shape):
    assert assert_as_plain(start, shape, kernel="streaming").kernel == "streaming"


@pytest.mark.parametrize("shape", SMALL + MIDDLING + LARGE)
def test_walled_agrees_with_plain(start, shape):
    assert assert_as_plain(start, shape, kernel="walled").kernel == "walled"


@pytest.mark.parametrize("shape", [(1, 1, 1), (97, 89, 1), (23, 61, 47)])
def test_plain_agrees_with_the_cpu(start, cpu, shape):
    for actual, expected in zip(
        outcome(start, shape, kernel="plain")[1], outcome(start, shape, on=cpu)[1], strict=True
    ):
        np.testing.assert_allclose(actual, expected, rtol=1e-5, atol=1e-5)


@pytest.mark.parametrize("kernel", ["on_chip", "streaming"])
@pytest.mark.parametrize("tile", [(8, 8, 8), (1, 19, 21), (5, 7, 12), (99, 3, 99), (4, 3, 99)])
def test_any_tile_agrees_with_plain(start, kernel, tile):
    program = assert_as_plain(start, (13, 19, 24), kernel=kernel, tile=tile)
    assert (program.kernel, program.warnings) == (kernel, [])


@pytest.mark.parametrize("kernel", ["on_chip", "streaming"])
@pytest.mark.parametrize("tile", [(3, 2, 99), (7, 9, 8)])
def test_sources_and_receivers_in_every_rim_agree_with_plain(start, kernel, tile):
    listen, sound = np.linspace(0, 1, 61), np.linspace(0, 1, 29)
    program = assert_as_plain(start, (22, 27, 24), listen, sound, kernel=kernel, tile=tile)
    assert (program.kernel, program.warnings) == (kernel, [])


@pytest.mark.parametrize("kernel", ["on_chip", "walled"])
@pytest.mark.parametrize("stencil", [CUBIC, FCC], ids=lambda stencil: stencil.name)
@pytest.mark.parametrize(
    ("shape", "share"),
    [((4, 4, 4), 0.1), ((5, 7, 701), 0.1), ((23, 61, 47), 0.01), ((64, 64, 64), 0), ((90, 101, 95), 0.3)],
)
def test_a_room_agrees_with_plain(start, kernel, stencil, shape, share):
    program = assert_as_plain(start, random_scene(shape, share, stencil=stencil), kernel=kernel)
    assert program.kernel == kernel or shape[0] > 60, "only a smaller GPU may lack the shared memory"


@pytest.mark.parametrize("kernel", ["on_chip", "walled"])
@pytest.mark.parametrize("stencil", [CUBIC, FCC], ids=lambda stencil: stencil.name)
@pytest.mark.parametrize("tile", [(8, 8, 8), (1, 19, 21), (5, 7, 12), (99, 3, 99)])
def test_a_room_in_tiles_with_sources_and_receivers_everywhere_agrees_with_plain(start, kernel, stencil, tile):
    scene, listen, sound = (
        random_scene((13, 19, 24), 0.02, stencil=stencil),
        np.linspace(0, 1, 61),
        np.linspace(0, 1, 29),
    )
    program = assert_as_plain(start, scene, listen, sound, kernel=kernel, tile=tile)
    assert (program.kernel, program.warnings) == (kernel, [])


def test_a_tile_that_does_not_fit_is_a_warning(start):
    assert "tile" in assert_as_plain(start, (64, 64, 64), kernel="on_chip", tile=(1, 1, 1)).warnings[0]


@pytest.mark.parametrize(
    ("kernel", "barrier", "atomics"),
    list(
        itertools.product(
            ["on_chip", "streaming", "plain", "walled"], ["cooperative", "software"], ["libcu++", "fences"]
        )
    ),
)
def test_every_option_agrees_with_plain(start, kernel, barrier, atomics):
    assert_as_plain(start, (23, 61, 47), kernel=kernel, barrier=barrier, atomics=atomics, idle_sleep_ns=20_000)


@pytest.mark.alone
@pytest.mark.slow
@pytest.mark.parametrize("kernel", ["streaming", "plain"])
def test_the_far_corner_of_2_to_the_32_cells_steps_as_that_of_a_small_room(start, device, kernel):
    def corner(side):
        actor = start((side,) * 3, listen=(1,), kernel=kernel)
        scene = actor.plan.scene
        actor.set_source("s", Source(Trajectory.at(scene.at_cell((side - 3,) * 3)), Waveform(Wave.SINE, 0.1), 1))
        actor.inject(scene.at_cell((side - 2,) * 3), 1, kick=False)
        done = finish(actor, 8)
        plane = actor.read_slice(0, side - 2).result()[1]
        results = (
            plane[-20:, -20:].tolist(),
            actor.take_samples(8).tolist(),
            pytest.approx(done.energy, rel=1e-12),
        )
        start.close_all()
        return results

    side = next((side for side in (1627, 1293) if 17.2 * side**3 < device.memory_free), None)  # past 2³², or 2³¹
    if not side:
        pytest.skip("the GPU is too small")
    (plane, samples, energy), expected = corner(side), corner(24)
    assert (plane, samples, energy.expected) == expected
