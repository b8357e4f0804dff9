"""The wave band of many boxes on a GPU. `tests/service/responses/test_boxes.py` ties it to a single response's."""

from dataclasses import replace

import numpy as np
import pytest

from ringd.acoustics.box_plan import Setting, decoder_for
from ringd.acoustics.waves.pulse import Pulse
from ringd.rooms.admittance import bank
from ringd_kernels.boxes.grids import Grids
from ringd_kernels.fdtd.grid import Grid
from ringd_kernels.fdtd.scene import Boundary, Scene
from ringd_kernels.fdtd.stencils import FCC

pytestmark = pytest.mark.gpu

SHAPES = [(4, 4, 4), (5, 40, 4), (31, 20, 25), (48, 47, 33), (70, 60, 40), (60, 110, 60)]


def rooms_of(shapes, receivers, steps):
    random, branches = np.random.default_rng(1), bank(355)

    def wall():
        return Boundary(random.uniform(0, 0.1), weights=tuple(random.uniform(0, 0.1, len(branches))))

    faces = [tuple((wall(), wall()) for _ in range(3)) for _ in shapes]
    scenes = [
        Scene(Grid(it, FCC), 0.12, 343, 0.999, 1, own, branches=branches) for it, own in zip(shapes, faces, strict=True)
    ]
    shares = random.uniform(-0.1, 1.1, (len(shapes), 1 + receivers, 3)).clip(0, 1)  # some lie on walls
    positions = shares * np.array([scene.size for scene in scenes])[:, None]
    pulses, setting = (
        [Pulse.design(it.dt, 355, steps) for it in scenes],
        Setting(0.1, 8000, 3000, 343, None, (1000,), 0),
    )
    grids = Grids.of(scenes, positions, [pulse.values() for pulse in pulses], [steps] * len(shapes))
    return grids, decoder_for(setting, 355, pulses, np.ones((len(shapes), receivers)))


@pytest.mark.parametrize(("shapes", "receivers", "steps"), [(SHAPES, 64, 400), (SHAPES[:3], 3, 30)], ids=["all", "few"])
def test_a_room_has_the_same_bits_with_any_team_and_memory(device, cpu, monkeypatch, shapes, receivers, steps):
    rooms, engine = rooms_of(shapes, receivers, steps), device.box_waves
    expected, found, gpu = cpu.box_waves.transfer(*rooms), engine.transfer(*rooms), engine.gpu
    assert (abs(found - expected).max(axis=(1, 2)) < 2e-3 * abs(expected).max(axis=(1, 2))).all()
    for largest, kib in (1, 227), (1, 48), (2, 48), (8, 24):
        limits = min(largest, gpu.max_cluster_size), min(kib << 10, gpu.shared_per_block)
        monkeypatch.setattr(engine, "gpu", replace(gpu, max_cluster_size=limits[0], shared_per_block=limits[1]))
        np.testing.assert_array_equal(engine.transfer(*rooms), found)
