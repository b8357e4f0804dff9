"""Reads an uploaded file into a mesh, in a child process."""

from collections.abc import Callable

from ringd import isolation
from ringd.errors import TooLarge
from ringd_client.models.meshes import MAX_SURFACES, METRES, MeshFormat, Naming, Unit

from . import formats
from .mesh import Mesh

_MAX_SECONDS = 60  # of processor time
_PER_TRIANGLE = 200  # bytes in the server: 76 for the mesh, and the rest while its areas are summed


def read_mesh(
    file: bytes,
    format: MeshFormat,
    unit: Unit,
    naming: Naming | None,
    limit: int,
    encoding: str | None = None,
    *,
    max_bytes: int = isolation.MAX_BYTES,
    reserve: Callable[[int, str], object] = lambda size, purpose: None,
) -> Mesh:
    """Parse a file of at most `limit` triangles, and scale it to metres. This blocks until the child process ends.

    The child may use `max_bytes`. `reserve` is told the triangles' bytes before they are allocated, and may raise.
    """

    def reserve_triangles(shapes: dict[str, list[int]]) -> None:
        count = shapes["triangles"][0]
        reserve(_PER_TRIANGLE * count, f"its {count} triangles")

    metadata, arrays = isolation.parse(
        formats.__name__,
        file,
        {"format": format, "naming": naming, "encoding": encoding, "max_triangles": limit},
        format=format.upper(),
        max_seconds=_MAX_SECONDS,
        max_bytes=max_bytes,
        reserve=reserve_triangles,
    )
    if len(names := metadata["names"]) > MAX_SURFACES:
        raise TooLarge(f"the file has {len(names)} surfaces, and the limit is {MAX_SURFACES}; try names=material")
    arrays["triangles"] *= METRES[unit]
    others = {kind: found for kind, found in metadata["others"].items() if len(found) <= MAX_SURFACES}
    return Mesh(arrays["triangles"], arrays["surfaces"], tuple(names), others)
