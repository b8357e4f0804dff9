"""Routes that take meshes and list the built-in materials."""

import asyncio
from typing import Annotated, Literal

from fastapi import Query, Request, Response

from ringd import limits
from ringd.errors import Invalid
from ringd.geometry.importer import read_mesh
from ringd.geometry.materials import MATERIALS
from ringd.store.idempotency import Key
from ringd_client.models import Items, MaterialInfo, MeshInfo, Section
from ringd_client.models._base import FLOAT32_MAX
from ringd_client.models.meshes import MeshFormat, Naming, Unit

from ..codecs.negotiation import RAW
from ..codecs.npy import BINARY
from ..idempotency import KeyDep, create_once
from ..routing import ReservationDep, SimulationDep, StateDep, new_router, read_body

router = new_router("/v1", "rooms")
_readers = asyncio.Semaphore(2)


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
    format: MeshFormat,
    unit: Annotated[Unit | None, Query(description="Of the file's lengths. Required, except for GLB.")] = None,
    names: Annotated[
        Naming | None, Query(description="What names a surface: by default its material, else its group or object.")
    ] = None,
    key: KeyDep = None,
) -> Response:
    """Read a CAD file, which is the body whatever its Content-Type."""
    if not unit and format != "glb":
        raise Invalid(f"unit is required, since {format.upper()} files do not state theirs: m, cm, mm, in or ft")
    file = await read_body(
        request, limits.current.mesh_bytes, "a mesh", lambda chunk: reservation.add(len(chunk), "its file")
    )
    if not file:
        raise Invalid("the body is empty, so it has no triangles; it should be the mesh's file")
    path = f"{router.prefix}/meshes"
    once = await asyncio.to_thread(Key.of, path, key, f"{format} {unit} {names}\n", file) if key else None

    async def create() -> str:
        async with _readers:
            mesh = await asyncio.to_thread(read_mesh, file, format, unit or "m", names, limits.current.mesh_triangles)
        return (await state.meshes.add(mesh, once)).model_dump_json()

    return await create_once(request, path, once, create)


@router.get("/meshes")
async def list_meshes(state: StateDep) -> Items[MeshInfo]:
    meshes = list(state.meshes)
    return await asyncio.to_thread(lambda: Items[MeshInfo](items=[mesh.describe(id) for id, mesh in meshes]))


@router.get("/meshes/{id}")
async def get_mesh(id: str, state: StateDep) -> MeshInfo:
    return await asyncio.to_thread(state.meshes.get(id).describe, id)


@router.get("/meshes/{id}/section")
async def get_mesh_section(
    id: str,
    state: StateDep,
    axis: Literal["x", "y", "z"],
    position: Annotated[float, Query(ge=-FLOAT32_MAX, le=FLOAT32_MAX, description="Metres along the `axis`.")],
) -> Section:
    """The lines in which the mesh meets a plane, for drawing its walls on a plan."""
    return await asyncio.to_thread(state.meshes.get(id).section, "xyz".index(axis), position)


@router.get("/simulations/{id}/section")
async def get_simulation_section(
    simulation: SimulationDep,
    axis: Literal["x", "y", "z"] = "z",
    index: Annotated[int | None, Query(ge=0, description="The middle plane by default.")] = None,
) -> Section:
    """The lines in which the walls meet the plane of a `/slice`: a mesh's surfaces, or a box's faces."""
    room, number = simulation.room, "xyz".index(axis)
    return await asyncio.to_thread(room.section, number, room.plane(number, index))


@router.delete("/meshes/{id}", status_code=204)
async def delete_mesh(id: str, state: StateDep) -> None:
    """Simulations of it go on."""
    await state.meshes.delete(id)


@router.get("/materials")
async def list_materials() -> Items[MaterialInfo]:
    """The built-in materials, for `{"material": name}`."""
    return Items[MaterialInfo](items=list(MATERIALS.values()))
