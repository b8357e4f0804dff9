"""Meshes and built-in materials."""

import os
from pathlib import Path
from typing import Literal

from ._arguments import Integer, Number
from ._call import Body, Call, as_model, as_nothing, listing, segment
from ._errors import InvalidRequest
from ._operation import operation
from .models import Items, MaterialInfo, MeshInfo, Section
from .models.meshes import MeshFormat, Naming, Unit, check_format


class MeshesOperations:
    @operation
    def upload_mesh(
        self,
        file: str | os.PathLike[str] | bytes,
        *,
        unit: Unit | None = None,
        format: MeshFormat | None = None,
        names: Naming | None = None,
        name: str | None = None,
        encoding: str | None = None,
    ) -> Call[MeshInfo]:
        """Upload an OBJ, STL, GLB, PLY or DXF file, given as its path or its bytes.

        `unit` is required except for GLB, and `format` unless the path ends in it. `names` says what the surfaces
        are named for; by default their material, else their group or object. `name` is any text to know it by.
        `encoding` is a Python codec's name, for text that is not UTF-8, UTF-16 or Windows-1252.
        """
        chosen = format or ("" if isinstance(file, bytes) else Path(file).suffix[1:].lower())
        try:
            check_format(chosen)
        except ValueError as error:
            raise InvalidRequest(f"format: {error}") from None
        body = Body(
            "application/octet-stream", [memoryview(file if isinstance(file, bytes) else Path(file).read_bytes())]
        )
        params = {"format": chosen, "unit": unit, "names": names, "name": name, "encoding": encoding}
        return Call("POST", "/v1/meshes", as_model(MeshInfo), params, body, waits=True)

    @operation
    def meshes(self, *, limit: Integer | None = None, after: str | None = None) -> Call[list[MeshInfo]]:
        """List the meshes, oldest first: at most `limit` of them, starting `after` an id."""
        return listing("/v1/meshes", MeshInfo, limit, after)

    @operation
    def mesh(self, id: str) -> Call[MeshInfo]:
        """Return a mesh's bounds and surfaces."""
        return Call("GET", f"/v1/meshes/{segment(id)}", as_model(MeshInfo))

    @operation
    def mesh_section(self, id: str, axis: Literal["x", "y", "z"], position: Number) -> Call[Section]:
        """Return the lines in which a mesh meets the plane at `position` metres along `axis`."""
        params = {"axis": axis, "position": float(position)}
        return Call("GET", f"/v1/meshes/{segment(id)}/section", as_model(Section), params)

    @operation
    def delete_mesh(self, id: str) -> Call[None]:
        """Delete a mesh. Simulations of it go on."""
        return Call("DELETE", f"/v1/meshes/{segment(id)}", as_nothing)

    @operation
    def materials(self) -> Call[list[MaterialInfo]]:
        """List the built-in materials, for `{"material": name}`."""
        return Call("GET", "/v1/materials", lambda response: response.model(Items[MaterialInfo]).items)
