"""Routes that read and set a simulation's field, and read its receivers."""

import asyncio
from typing import Annotated, Any, Literal

import numpy as np
from fastapi import Query, Request, Response
from numpy.typing import NDArray

from ringd.errors import Conflict, Invalid
from ringd.export.png import pressure_png
from ringd.simulations.simulation import Simulation
from ringd_kernels.fdtd.grid import Grid
from ringd_kernels.fdtd.limits import MAX_STEP
from ringd_kernels.util.arrays import Float32Array

from ..codecs.negotiation import NPY, PNG, preferred, require_content_type
from ..codecs.npy import BINARY, NpyReader, npy_response
from ..routing import ReservationDep, SimulationDep, new_router

router = new_router("/v1/simulations/{id}", "results")


def _arrays_as(*media_types: str) -> dict[str, Any]:
    step = {"Ringd-Step": {"description": "The step that the data is of.", "schema": {"type": "integer"}}}
    response = {"content": dict.fromkeys(media_types, BINARY), "headers": step}
    return {"response_class": Response, "responses": {200: response}}


@router.get("/field", **_arrays_as(NPY))
async def get_field(simulation: SimulationDep, reservation: ReservationDep) -> Response:
    """Give the pressure of every cell at one step: float32 `(nx, ny, nz)`."""
    step, field = await simulation.read_field(reservation.add)
    return npy_response(field, headers={"Ringd-Step": str(step)})


@router.put("/field", status_code=204, openapi_extra={"requestBody": {"required": True, "content": {NPY: BINARY}}})
async def put_field(simulation: SimulationDep, request: Request, reservation: ReservationDep) -> None:
    """Set the field at rest from `(nx, ny, nz)`, or this step's and the one before from `(2, nx, ny, nz)`."""
    require_content_type(request, NPY)
    if not isinstance(simulation, Simulation):
        raise Conflict(f"simulation {simulation.id} is a response, which a new field would spoil")
    if simulation.spec.grid == "fcc":
        raise Invalid('only half the points of the `fcc` grid are cells, so setting a field needs "grid": "cubic"')
    simulation.require_still()
    grid, reader = simulation.grid, NpyReader(request)
    header = await reader.header()
    if header.shape not in (grid.shape, (2, *grid.shape)):
        given = str(header.shape)[:200]
        raise Invalid(f"the array's shape is {given}, and should be {grid.shape} or {(2, *grid.shape)}")
    if header.dtype.kind == "c":
        raise Invalid(f"the array's dtype is {header.dtype}, and a pressure is real")
    copies = 1 if header.shape == grid.shape else 2
    reservation.add(header.nbytes + copies * grid.cells * np.float32().itemsize, "the field")
    fields = (await reader.array(header)).reshape(-1, *grid.shape)
    await reader.require_end()
    stored = [await asyncio.to_thread(_pad, grid, field) for field in fields]
    await simulation.write_field(stored[0], stored[-1])


def _pad(grid: Grid, field: NDArray[Any]) -> Float32Array:
    """Lay a field out as the kernel stores it, and reject a value that float32 cannot hold."""
    stored = np.zeros(grid.padded, np.float32)
    with np.errstate(over="ignore", invalid="ignore"):
        grid.view(stored)[...] = field
    if not (np.isfinite(stored.min()) and np.isfinite(stored.max())):
        cell = [int(index) for index in np.unravel_index(np.isfinite(grid.view(stored)).argmin(), grid.shape)]
        raise Invalid(f"cell {cell} is {field[*cell]}, and should be finite and within float32's range")
    return stored


@router.get("/slice", **_arrays_as(NPY, PNG))
async def get_slice(
    simulation: SimulationDep,
    request: Request,
    axis: Literal["x", "y", "z"] = "z",
    index: Annotated[int | None, Query(ge=0, description="The middle plane by default.")] = None,
) -> Response:
    """Give one plane of the field, as an array or by `Accept` as a picture."""
    number = "xyz".index(axis)
    step, plane = await simulation.read_slice(number, simulation.lattice.plane(number, index))
    headers = {"Ringd-Step": str(step), "Vary": "Accept"}
    if preferred(request, NPY, PNG) == PNG:
        return Response(await asyncio.to_thread(pressure_png, plane), headers=headers, media_type=PNG)
    return npy_response(plane, headers=headers)


@router.get("/receivers", **_arrays_as(NPY))
async def get_receivers(
    simulation: SimulationDep,
    reservation: ReservationDep,
    start: Annotated[int, Query(ge=0, le=MAX_STEP, description="The first step.")] = 0,
    stop: Annotated[int | None, Query(ge=0, le=MAX_STEP, description="The step after the last.")] = None,
) -> Response:
    """Give each channel's pressure at each step so far: float32 `(channels, steps)`."""
    if stop is not None and stop < start:
        raise Invalid(f"stop: {stop} should be at least start, {start}")
    first, samples = await simulation.read_receivers(start, stop, reservation.add)
    return npy_response(samples, headers={"Ringd-Step": str(first)})
