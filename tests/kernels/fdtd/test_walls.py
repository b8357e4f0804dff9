"""Boundary cells, DFT monitors and snapshots, on whichever backend there is."""

from dataclasses import replace

import numpy as np
import pytest

from ringd_kernels.fdtd.dft_monitors import DftMonitor
from ringd_kernels.fdtd.events import Progress
from ringd_kernels.fdtd.io_tables import Source, Waveform
from ringd_kernels.fdtd.limits import MAX_STEP
from ringd_kernels.fdtd.sampled_signal import SampledSignal
from ringd_kernels.fdtd.scene import Boundary, Branch, Cuts
from ringd_kernels.fdtd.stencils import CUBIC, FCC
from ringd_kernels.fdtd.structs import Wave
from ringd_kernels.fdtd.trajectory import Trajectory
from tests.kernels.driving import collect, field_of, fill, finish, reply_to, until_completed
from tests.kernels.fdtd.random_room import BRANCHES, ReferenceRoom, random_scene, runs_of
from tests.reference import assert_close, noise

SHAPES = [(1, 1, 1), (2, 3, 5), (40, 33, 1), (1, 2, 300), (19, 23, 37)]
FCC_SHAPES = [((4, 4, 4), 0.1), ((5, 7, 9), 0.3), ((21, 8, 27), 0.01), ((7, 9, 48), 0)]
both_grids = pytest.mark.parametrize("stencil", [CUBIC, FCC], ids=lambda stencil: stencil.name)


@pytest.mark.parametrize(
    ("shape", "share", "stencil"), [*((shape, 0.1, CUBIC) for shape in SHAPES), *((*fcc, FCC) for fcc in FCC_SHAPES)]
)
def test_a_random_room_follows_the_equations(start, shape, share, stencil):
    scene, signal = random_scene(shape, share, stencil=stencil), noise(50, 2)
    actor, room = start(scene, listen=(0, 1)), ReferenceRoom(scene, noise(shape), noise(shape, 1))
    fill(actor, room.now, room.before)
    point, shares = scene.at_position(tuple(side * 0.4 for side in scene.size)), np.zeros(shape)
    for cell, weight in point.cells():
        shares[cell] = weight
    actor.set_source("s", Source(Trajectory.at(point), SampledSignal.of(signal, 1), 0.1))
    recorded = []
    for value in signal:
        recorded.append([sum(weight * room.now[cell] for cell, weight in at.cells()) for at in actor.plan.receivers])
        room.step(0.1 * value * shares)

    finish(actor, len(signal))
    tolerance = 1e-4 if stencil == CUBIC else 1e-3  # a shared area is rounded
    assert_close(field_of(actor) * room.is_cell, room.now, tolerance)
    assert_close(actor.take_samples(len(signal)), recorded, tolerance)


@pytest.mark.gpu
@pytest.mark.parametrize("options", [{}, {"barrier": "software", "atomics": "fences"}])
@pytest.mark.parametrize(("shape", "share"), [((13, 19, 24), 0.1), ((203, 190, 211), 0.002)])
@both_grids
def test_a_random_room_on_the_gpu_agrees_with_the_cpu(start, cpu, stencil, shape, share, options):
    scene, results = random_scene(shape, share, stencil=stencil), []
    for actor in start(scene, **options), start(scene, on=cpu):
        fill(actor, noise(shape), noise(shape, 1))
        results.append((finish(actor, 31).energy, field_of(actor)))
    assert results[0][0] == pytest.approx(results[1][0], rel=1e-9 if stencil == CUBIC else 1e-7)
    np.testing.assert_array_equal(results[0][1], results[1][1])


def energies(start, scene, steps):
    actor = start(scene, interval=steps // 50)
    fill(actor, noise(scene.grid.shape), noise(scene.grid.shape, 1))
    actor.run(steps)
    events = until_completed(actor)
    return np.array([event.energy for event in events if isinstance(event, Progress)])


@both_grids
def test_walls_that_only_store_energy_conserve_it(start, stencil):
    springs = tuple(Branch(mass, 0, stiffness) for mass, _, stiffness in BRANCHES)
    scene = random_scene((9, 10, 11), 0.02, stencil=stencil)
    surfaces = tuple(replace(wall, admittance=0) for wall in scene.surfaces)
    scene = replace(scene, branches=springs, surfaces=surfaces, faces=((surfaces[2], Boundary()),) * 3)
    energy = energies(start, scene, 500)
    np.testing.assert_allclose(energy, energy[0], rtol=2e-4)


@both_grids
def test_passive_walls_only_ever_take_energy(start, stencil):
    energy = energies(start, random_scene((9, 10, 11), stencil=stencil), 100)
    assert (np.diff(energy) < 0).all() and energy[-1] > 0


@both_grids
def test_cells_out_of_reach_change_nothing(start, stencil):
    shape = 30, 21, 70
    scene, inside = random_scene(shape, 0, stencil=stencil), np.zeros(shape, bool)
    inside[3:17, 2:20, 5:43] = True
    sides = [np.flatnonzero(inside != np.roll(inside, 1 - link % 2 * 2, link // 2)) for link in range(6)]
    cells, links = np.concatenate(sides), np.repeat(np.arange(6, dtype=np.uint8), list(map(len, sides)))
    ones = np.ones(len(cells), np.int32)
    scene = replace(scene, cuts=Cuts(cells, links, 3 * ones, ones.astype(np.float32)))
    results = []
    for actor in start(scene), start(replace(scene, reach=runs_of(inside))):
        actor.inject(scene.at_position((0.33, 0.31, 0.44)), 1, kick=False)
        results.append((finish(actor, 120).energy, field_of(actor)))
    assert results[0][0] == pytest.approx(results[1][0], rel=1e-12)
    np.testing.assert_array_equal(results[0][1], results[1][1])
    np.testing.assert_array_equal(results[1][1] != 0, inside)


@pytest.mark.parametrize("axis", range(3))
@pytest.mark.parametrize("every", [1, 3])
def test_a_map_is_the_fields_fourier_sum(start, axis, every):
    shape, frequencies, decays = (7, 9, 2), np.array([200.0, 900]), np.array([0.0, 40])
    scene = random_scene(shape, 0)
    actor = start(scene, monitors=[DftMonitor(axis, 0.05 * 0.75, tuple(frequencies), tuple(decays), every)])
    room, expected = ReferenceRoom(scene, noise(shape), noise(shape, 1)), 0
    fill(actor, room.now, room.before)
    for step in range(40):
        plane = 0.75 * room.now.take(0, axis) + 0.25 * room.now.take(1, axis)
        turn = np.exp(-(2j * np.pi * frequencies + decays) * step * scene.dt)
        expected += every * (step % every == 0) * turn[:, None, None] * plane
        room.step()
    finish(actor, 17), finish(actor, 23)
    assert_close(actor.read_map(0).result(), expected)


@both_grids
def test_an_actor_from_a_snapshot_goes_on_bit_for_bit(start, stencil):
    shape = 11, 12, 13
    scene = random_scene(shape, stencil=stencil)
    options = {"listen": (0.3, 0.8), "monitors": [DftMonitor(1, 0.3, (300.0,), (0.0,))]}
    first = start(scene, **options)
    first.set_source("sine", Source(Trajectory.at(scene.at_position((0.1, 0.1, 0.2))), Waveform(Wave.SINE, 0.05), 1))
    middle = scene.at_position((0.3, 0.3, 0.3))
    first.set_source("sampled", Source(Trajectory.at(middle), SampledSignal.of(noise(90), 1.7), 1))
    finish(first, 20)
    first.move_source("sine", scene.at_position((0.4, 0.4, 0.4)))
    first.move_receiver(1, scene.at_position((0, 0, 0)))
    finish(first, 21)
    reply_to(first, first.pause())
    first.run(300)
    taking = first.snapshot()
    collect(first, lambda events: taking.done())
    first.take_samples(41)
    second = start(scene, snapshot=taking.result(), **options)
    second.set_step_limit(MAX_STEP)

    def rest(actor):
        actor.feed("sampled", noise(50, 1), 10**6)
        actor.resume()
        done = until_completed(actor)[-1]
        sums = actor.read_map(0).result()
        return done, field_of(actor).tobytes(), actor.take_samples(341).tobytes(), sums.tobytes()

    assert rest(second) == rest(first)


def test_the_step_limit_holds_steps_but_not_commands(start):
    actor = start()
    actor.set_step_limit(7)
    actor.run(100)
    collect(actor, lambda events: actor.step == 7)
    assert reply_to(actor, actor.measure()).step == 7
    actor.set_step_limit(MAX_STEP)
    assert collect(actor, bool)[-1].step == 100
