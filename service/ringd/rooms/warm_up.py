"""Compiles the loops that set a room up, so that no request waits for a compiler."""

from dataclasses import replace

from ringd.geometry.mesh import Mesh
from ringd.geometry.model import build_geometry
from ringd.geometry.walls import FACES
from ringd_client.models import SimulationSpec
from ringd_kernels.fdtd.boundaries import BoundaryTables
from ringd_kernels.fdtd.receivers import compile_moves
from ringd_kernels.fdtd.stencils import STENCILS

from .room import build_room


def warm_up() -> None:
    """Set up a tiny room that leaks, on each grid. Only an installation's first start finds no cache."""
    spec = SimulationSpec(
        mesh="cube", materials={"*": {"material": "carpet"}, FACES[0]: "transparent"}, max_frequency=125, fit_grid=True
    )
    geometry = build_geometry(spec, Mesh.box((1, 1, 1), FACES))
    scene = build_room(spec, geometry, capacity=1 << 20, warnings=[], source=(0.5, 0.5, 0.5)).scene
    for stencil in STENCILS.values():
        BoundaryTables(replace(scene, grid=replace(scene.grid, stencil=stencil)))
    compile_moves()
