"""No room waits for a compiler, once the daemon has warmed up."""

import multiprocessing
from concurrent.futures import ProcessPoolExecutor

import pytest
from numba.core.registry import CPUDispatcher

from ringd.geometry.model import build_geometry
from ringd.rooms.room import build_room
from ringd.rooms.warm_up import warm_up
from ringd_client.models import SimulationSpec
from ringd_kernels.fdtd.boundaries import BoundaryTables
from tests.service.geometry.shapes import box, mesh_of, turned


def compiled_after_warm_up():
    warm_up()
    compiled, compile = [], CPUDispatcher.compile
    CPUDispatcher.compile = lambda self, types: compiled.append((repr(self), repr(types))) or compile(self, types)
    mesh = mesh_of(turned(box((2, 1.5, 1)), (0, 0, 20)))
    for grid in "cubic", "fcc":
        for wall in {"absorption": {"125": 0.1, "500": 0.4}}, "transparent":
            meshed = SimulationSpec(mesh="room", materials={"*": "rigid", "west": wall}, cell_size=0.1, grid=grid)
            boxed = SimulationSpec(size=(2, 1.5, 1), walls={"absorption": {"125": 0.1, "500": 0.4}}, grid=grid)
            for spec, geometry in (meshed, build_geometry(meshed, mesh)), (boxed, build_geometry(boxed, None)):
                tables = BoundaryTables(build_room(spec, geometry, 1 << 30, [], source=(0.6, 1, 0.5)).scene)
                list(tables.codes()), tables.live_quads(), tables.lattice_cuts.masks((0, 2, 0), (9, 4, 5))
    return compiled


@pytest.mark.slow
def test_the_warm_up_compiles_all_that_a_room_needs():
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as fresh:
        assert fresh.submit(compiled_after_warm_up).result() == []
