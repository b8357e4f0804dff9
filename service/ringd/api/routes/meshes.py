"""Routes that take meshes and list the built-in materials."""

import asyncio
from dataclasses import replace
from functools import partial
from typing import Annotated, Literal

from fastapi import Query, Request, Response
from pydantic import BeforeValidator

from ringd.errors import Invalid
from ringd.geometry.importer import read_mesh
from ringd.geometry.materials import MATERIALS
from ringd.store.idempotency import Key
from ringd_client.models import Items, MaterialInfo, MeshInfo, Section
from ringd_client.models._base import FLOAT32_MAX, MAX_LABEL_LENGTH
from ringd_client.models.meshes import MeshFormat, Naming, Unit, check_format

from ..codecs.negotiation import RAW
from ..codecs.npy import BINARY
from ..idempotency import KeyDep, create_once
from ..paging import PageDep
from ..routing import ReservationDep, SimulationDep, StateDep, new_router, read_body

router = new_router("/v1", "rooms")


@router.post(
    "/meshes",
    status_code=201,
    response_model=MeshInfo,
    openapi_extra={"requestBody": {"required": True, "content": {RAW: BINARY}}},
)
async def upload_mesh(
    request: Request,
    state: StateDep,
    reservation: ReservationDep,
    format: Annotated[MeshFormat, BeforeValidator(check_format)],
    unit: Annotated[Unit | None, Query(description="Of the file's lengths. Required, except for GLB.")] = None,
    names: Annotated[
        Naming | None, Query(description="What names a surface: by default its material, else its group or object.")
    ] = None,
    name: Annotated[str | None, Query(max_length=MAX_LABEL_LENGTH, description="Any text to know it by.")] = None,
    encoding: Annotated[
        str | None,
        Query(max_length=64, description="A Python codec's name, for text that is not UTF-8, UTF-16 or Windows-1252."),
    ] = None,
    key: KeyDep = None,
) -> Response:
    """Read a CAD file, which is the body whatever its Content-Type."""
    if not unit and format != "glb":
        raise Invalid(
            f"unit is required, since {format.upper()} files do not reliably state theirs: m, cm, mm, in or ft"
        )
    file = await read_body(  # which holds the file twice as it joins the chunks
        request, state.limits.mesh_bytes, "a mesh", lambda chunk: reservation.add(2 * len(chunk), "its file")
    )
    if not file:
        raise Invalid("the body is empty, so it has no triangles; it should be the mesh's file")
    path = f"{router.prefix}/meshes"
    options = f"{format} {unit} {names}" + ("" if name is None else f" {name!r}")
    options += f" encoding={encoding!r}" if encoding else ""
    once = await asyncio.to_thread(Key.of, path, key, f"{options}\n", file) if key else None

    async def create() -> str:
        read = partial(read_mesh, file, format, unit or "m", names, state.limits.mesh_triangles, encoding)
        mesh = await state.file_readers.read(read, len(file), reservation)
        return (await state.meshes.add(mesh, name, once)).model_dump_json()

    return await create_once(request, path, once, create)


@router.get("/meshes")
async def list_meshes(state: StateDep, page: PageDep) -> Items[MeshInfo]:
    """List the meshes, oldest first."""
    uploads = replace(page, limit=None).of(state.meshes, "mesh")  # a damaged one must not use up the limit
    return Items[MeshInfo](items=await state.meshes.describe_each(uploads, page.limit))


@router.get("/meshes/{id}")
async def get_mesh(id: str, state: StateDep) -> MeshInfo:
    return await state.meshes.describe(id)


@router.get("/meshes/{id}/section")
async def get_mesh_section(
    id: str,
    state: StateDep,
    axis: Literal["x", "y", "z"],
    position: Annotated[float, Query(ge=-FLOAT32_MAX, le=FLOAT32_MAX, description="Metres along the `axis`.")],
) -> Section:
    """Give the lines in which the mesh meets a plane, for drawing its walls on a plan."""
    async with state.meshes.using(id) as mesh:
        return await asyncio.to_thread(mesh.section, "xyz".index(axis), position)


@router.get("/simulations/{id}/section")
async def get_simulation_section(
    simulation: SimulationDep,
    state: StateDep,
    axis: Literal["x", "y", "z"] = "z",
    index: Annotated[int | None, Query(ge=0, description="The middle plane by default.")] = None,
) -> Section:
    """Give the lines in which the plane of a `/slice` meets a mesh's surfaces or a box's faces, and any objects."""
    lattice, number = simulation.lattice, "xyz".index(axis)
    plane = lattice.plane(number, index)
    async with state.meshes.room_of(simulation.spec, deleted_too=True) as mesh:
        return await asyncio.to_thread(lattice.section, mesh, number, plane)


@router.delete("/meshes/{id}", status_code=204)
async def delete_mesh(id: str, state: StateDep) -> None:
    """Delete a mesh. Simulations and responses of it go on."""
    await state.meshes.delete(id)


@router.get("/materials")
async def list_materials(page: PageDep) -> Items[MaterialInfo]:
    """List the built-in materials, for `{"material": name}`."""
    return Items[MaterialInfo](items=page.of(MATERIALS.values(), "material", key="name"))
