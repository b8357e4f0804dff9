"""Routes that take meshes and list the built-in materials."""

import asyncio
from typing import Annotated, Literal

from fastapi import Query, Request, Response

from ringd_client.models import Items, MaterialInfo, MeshInfo, Section
from ringd_client.models._base import FLOAT32_MAX
from ringd_client.models.meshes import MeshFormat, Naming, Unit
from ringd_kernels.errors import in_bytes

from ..batches import Claim
from ..errors import Invalid, TooLarge
from ..rooms.materials import MATERIALS
from ..rooms.reading import read_mesh
from .arrays import BINARY, unless_stalled
from .buffers import TheClaim
from .media import RAW
from .routing import TheRegistry, new_router

router = new_router("/v1", "rooms")
_readers = asyncio.Semaphore(2)
MESH_BYTES, MESH_TRIANGLES = 256 << 20, 2_000_000


@router.post("/meshes", status_code=201, openapi_extra={"requestBody": {"required": True, "content": {RAW: BINARY}}})
async def upload_mesh(
    request: Request,
    response: Response,
    registry: TheRegistry,
    claim: TheClaim,
    format: MeshFormat,
    unit: Annotated[Unit | None, Query(description="Of the file's lengths. Required, except for GLB.")] = None,
    names: Annotated[
        Naming | None, Query(description="What names a surface: by default its material, else its group or object.")
    ] = None,
) -> MeshInfo:
    """Read a CAD file, which is the body whatever its Content-Type."""
    if not unit and format != "glb":
        raise Invalid(f"unit is required, since {format.upper()} files do not state theirs: m, cm, mm, in or ft")
    file = await _read_file(request, claim)
    async with _readers:
        mesh = await asyncio.to_thread(read_mesh, file, format, unit or "m", names, MESH_TRIANGLES)
    id = await registry.meshes.add(mesh)
    response.headers["Location"] = f"{router.prefix}/meshes/{id}"
    return await asyncio.to_thread(mesh.describe, id)


@router.get("/meshes")
async def list_meshes(registry: TheRegistry) -> Items[MeshInfo]:
    meshes = list(registry.meshes)
    return await asyncio.to_thread(lambda: Items[MeshInfo](items=[mesh.describe(id) for id, mesh in meshes]))


@router.get("/meshes/{id}")
async def get_mesh(id: str, registry: TheRegistry) -> MeshInfo:
    return await asyncio.to_thread(registry.meshes.get(id).describe, id)


@router.get("/meshes/{id}/section")
async def get_mesh_section(
    id: str,
    registry: TheRegistry,
    axis: Literal["x", "y", "z"],
    position: Annotated[float, Query(ge=-FLOAT32_MAX, le=FLOAT32_MAX, description="Metres along the `axis`.")],
) -> Section:
    """The lines in which the mesh meets a plane, for drawing its walls on a plan."""
    return await asyncio.to_thread(registry.meshes.get(id).section, "xyz".index(axis), position)


@router.delete("/meshes/{id}", status_code=204)
async def delete_mesh(id: str, registry: TheRegistry) -> None:
    """Simulations of it go on."""
    await registry.meshes.delete(id)


@router.get("/materials")
async def list_materials() -> Items[MaterialInfo]:
    """The built-in materials, for `{"material": name}`."""
    return Items[MaterialInfo](items=list(MATERIALS.values()))


async def _read_file(request: Request, claim: Claim) -> bytearray:
    """The body, refused as soon as it is known to be too long."""
    file, declared = bytearray(), int(request.headers.get("content-length", 0))
    if declared <= MESH_BYTES:
        async with unless_stalled() as progress:
            async for chunk in request.stream():
                progress()
                claim.add(len(chunk), "its file")
                file += chunk
                if len(file) > MESH_BYTES:
                    break
    if max(declared, len(file)) > MESH_BYTES:
        raise TooLarge(f"the file is over {in_bytes(MESH_BYTES)}, the limit for a mesh")
    if not file:
        raise Invalid("the body is empty, and should be the mesh's file")
    return file
