"""The objects that `--objects` puts into each variant of the room."""

from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any, get_args

import numpy as np
import shapely
import typer
from pydantic import TypeAdapter

from ringd.geometry.bodies import Body, body_of
from ringd.geometry.mesh import Mesh
from ringd.tables.objects import read_objects
from ringd_client import Client, RingdError, models
from ringd_client.models.meshes import Unit
from ringd_kernels.util.arrays import Float64Array

from .inputs import named_file, read_file
from .job import ResponseJob
from .room import Materials, MeshFile, Objects

_FLAG = "--objects"
_BARE = "bare"  # the name of the variant that named objects are compared with, if it has none
_OBJECTS = TypeAdapter(list[models.RoomObject])


def treat(
    variants: dict[str, Materials], texts: list[str], encoding: str | None
) -> tuple[dict[str, Materials], dict[str, Objects]]:
    """Read each `[NAME=]FILE`, and return the variants' materials and their objects.

    A file without a name is for every variant. With a single table of materials, a new name makes a new variant.
    """
    files = [(name, _read(path, encoding)) for name, path in map(named_file, texts)]
    if new := [name for name, _ in files if name and name not in variants]:
        if len(variants) > 1:
            known = ", ".join(map(repr, variants))
            problem = f"there is no variant {new[0]!r:.80}; --materials gives {known}"
            raise typer.BadParameter(problem, param_hint=f"'{_FLAG}'")
        [(first, materials)] = variants.items()
        variants = dict.fromkeys([first or _BARE, *new], materials)
    objects = {
        variant: [each for name, listed in files if name in ("", variant) for each in listed] for variant in variants
    }
    return variants, objects


@contextmanager
def uploaded_objects(client: Client, job: ResponseJob) -> Iterator[ResponseJob]:
    """Upload each object's mesh file once, and give the job with their ids. They are deleted afterwards."""
    ids: dict[MeshFile, str] = {}
    with ExitStack() as uploads:

        def with_id(given: dict[str, Any]) -> dict[str, Any]:
            if not isinstance(file := given.get("mesh"), MeshFile):
                return given
            try:
                ids[file] = ids.get(file) or uploads.enter_context(file.uploaded(client)).id
            except RingdError as error:
                raise RingdError(f"{file.path}: {error}") from None
            return given | {"mesh": ids[file]}

        yield replace(job, objects={variant: list(map(with_id, listed)) for variant, listed in job.objects.items()})


def sketch(client: Client, objects: Objects) -> list[Body]:
    """Return the objects' shapes for a drawing, in which a mesh is the box around it."""
    parsed = _OBJECTS.validate_python(objects)
    ids = {each.mesh for each in parsed if isinstance(each, models.MeshObject)}
    meshes: Mapping[str, Mesh] = {id: _box_around(client.mesh(id)) for id in ids}
    return [body_of(each, "", meshes) for each in parsed if each.wall != "transparent"]


def outlines(body: Body, axes: tuple[int, int]) -> list[Float64Array]:
    """Return the lines around a body as it is seen on a plane. A sheet that is seen edge-on is one line."""
    faces = shapely.convex_hull(shapely.multipoints(body.triangles[..., axes]))
    shadow = shapely.union_all(shapely.buffer(faces, 1e-3, quad_segs=1))
    return [shapely.get_coordinates(ring) for ring in shapely.get_rings(shapely.get_parts(shadow))]


def _read(path: Path, encoding: str | None) -> Objects:
    return [_with_file(each, path, encoding) for each in read_file(read_objects, path, _FLAG, encoding)]


def _with_file(given: dict[str, Any], listing: Path, encoding: str | None) -> dict[str, Any]:
    """Replace an object's `mesh` and `unit` by its file, which is looked for beside the list."""
    if not isinstance(given.get("mesh"), str):
        return given
    path, unit = listing.parent / given["mesh"], given.get("unit")
    if not path.is_file():
        raise typer.BadParameter(f"{listing}: there is no mesh file {str(path)!r:.300}", param_hint=f"'{_FLAG}'")
    if unit not in get_args(Unit) and (unit or path.suffix.lower() != ".glb"):
        problem = f'{listing}: say which unit {path.name} is in, with "unit": m, cm, mm, in or ft'
        raise typer.BadParameter(problem, param_hint=f"'{_FLAG}'")
    file = MeshFile(path, unit, encoding=encoding)
    return {field: value for field, value in given.items() if field != "unit"} | {"mesh": file}


def _box_around(info: models.MeshInfo) -> Mesh:
    box = Mesh.box(tuple(np.ptp(info.bounds, axis=0)), ())
    return replace(box, triangles=box.triangles + info.bounds[0])
