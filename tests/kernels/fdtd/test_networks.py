"""Walls that have a network of their own, on whichever backend there is."""

from dataclasses import replace

import numpy as np
import pytest

from ringd_kernels.fdtd.scene import Boundary, Branch, Chain
from tests.kernels.driving import field_of, fill, finish
from tests.kernels.fdtd.random_room import BRANCHES, random_scene
from tests.kernels.fdtd.test_walls import both_grids, energies
from tests.reference import assert_close, noise

LOW, MIDDLE, HIGH = BRANCHES
NETWORKS = (Chain(MIDDLE, (LOW, HIGH, MIDDLE)), Chain(HIGH)), (Chain(LOW, (HIGH,)),)


def with_networks(scene, networks=NETWORKS):
    first, second = (Boundary(network=network) for network in networks)
    surfaces = *scene.surfaces[:1], first, scene.surfaces[2], second
    return replace(scene, surfaces=surfaces, faces=((first, surfaces[0]), (second, surfaces[2]), (second, first)))


def stepped(actor):
    shape = actor.plan.scene.grid.shape
    fill(actor, noise(shape), noise(shape, 1))
    return finish(actor, 60).energy, field_of(actor)


@both_grids
def test_a_tank_that_is_only_a_mass_adds_to_its_heads(start, stencil):
    mass, scene = 1e-3, random_scene((9, 10, 11), stencil=stencil)
    chained = with_networks(scene, [(Chain(branch, (Branch(0, 0, 1 / mass),)),) for branch in (LOW, HIGH)])
    first, second = Boundary(weights=(0, 0, 0, 1, 0)), Boundary(weights=(0, 0, 0, 0, 1))
    shared = replace(scene.surfaces[2], weights=(*scene.surfaces[2].weights, 0, 0))
    plain = replace(
        scene,
        branches=(*BRANCHES, *(branch._replace(mass=branch.mass + mass) for branch in (LOW, HIGH))),
        surfaces=(Boundary(), first, shared, second),
        faces=((first, Boundary()), (second, shared), (second, first)),
    )
    (energy, field), (plain_energy, plain_field) = stepped(start(chained)), stepped(start(plain))
    assert energy == pytest.approx(plain_energy, rel=1e-4)
    assert_close(field, plain_field, 1e-4)


@both_grids
def test_networks_that_only_store_energy_conserve_it(start, stencil):
    low, middle, high = lossless = tuple(branch._replace(resistance=0) for branch in BRANCHES)
    scene = replace(random_scene((9, 10, 11), 0.02, stencil=stencil), branches=lossless)
    scene = with_networks(scene, [(Chain(middle, lossless), Chain(high)), (Chain(low, (high,)),)])
    energy = energies(start, scene, 500)
    np.testing.assert_allclose(energy, energy[0], rtol=2e-4)


@pytest.mark.gpu
@pytest.mark.parametrize("kernel", [None, "plain"])
@both_grids
def test_the_gpu_agrees_with_the_cpu(start, cpu, stencil, kernel):
    scene = with_networks(random_scene((23, 19, 44), stencil=stencil))
    (energy, field), (cpu_energy, cpu_field) = stepped(start(scene, kernel=kernel)), stepped(start(scene, on=cpu))
    assert energy == pytest.approx(cpu_energy, rel=1e-7)
    np.testing.assert_array_equal(field, cpu_field)
