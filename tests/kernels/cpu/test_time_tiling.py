"""On the CPU, time tiling gives the same bits as single steps."""

import numpy as np
import pytest

from ringd_kernels.cpu.fdtd import program, time_tiling
from ringd_kernels.fdtd.dft_monitors import DftMonitor
from ringd_kernels.fdtd.io_tables import Source, Waveform
from ringd_kernels.fdtd.stencils import CUBIC, FCC
from ringd_kernels.fdtd.structs import Wave
from ringd_kernels.fdtd.trajectory import Trajectory
from tests.kernels.driving import field_of, fill, finish
from tests.kernels.fdtd.random_room import random_scene
from tests.reference import noise

SHAPES = [(1, 8, 4), (2, 16, 4), (3, 41, 12), (21, 67, 20), (60, 75, 64)]


@pytest.mark.parametrize(("shape", "stencil"), [*((shape, CUBIC) for shape in SHAPES), ((21, 67, 40), FCC)])
def test_time_tiles_agree_with_single_steps(start, cpu, monkeypatch, shape, stencil):
    def outcome():
        scene = random_scene(shape, 0.02, stencil=stencil)
        actor = start(scene, on=cpu, listen=np.linspace(0, 1, 33), monitors=[DftMonitor(0, 0, (99.0,), (0.0,), 7)])
        fill(actor, noise(shape), noise(shape, 1))
        for number, point in enumerate(actor.plan.receivers):
            actor.set_source(f"{number}", Source(Trajectory.at(point), Waveform(Wave.SINE, 0.1), 1))
        finish(actor, 13)
        energy = finish(actor, 30).energy
        sums = actor.read_map(0).result()
        results = energy, field_of(actor).tobytes(), actor.take_samples(43).tobytes(), sums.tobytes()
        return actor.plan.program._depth, results

    single = outcome()
    monkeypatch.setattr(program, "_CACHED_CELLS", 0)
    monkeypatch.setattr(time_tiling, "_BAND_CELLS", 1)
    tiled = outcome()
    assert (single[0], tiled[0]) == (1, time_tiling.MAX_DEPTH)
    assert tiled[1] == single[1]
