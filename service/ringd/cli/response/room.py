"""The room of a job, which is a mesh file or a box."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal, NamedTuple

import numpy as np
import typer

from ringd.tables.positions import Position
from ringd_client import Client, RingdError, models
from ringd_client.models.meshes import Naming, Unit

Bounds = tuple[Position, Position]
Up = Literal["y", "z"]
Materials = dict[str, Any]  # a wall for each surface, as in the API
Objects = list[dict[str, Any]]  # as in the API, except that a `mesh` is a `MeshFile` until it is uploaded

_FACES = {"x0": "walls", "x1": "walls", "y0": "walls", "y1": "walls", "z0": "floor", "z1": "ceiling"}


class Plane(NamedTuple):
    axis: Literal["x", "y", "z"]
    position: float


@dataclass(frozen=True)
class MeshFile:
    path: Path
    unit: Unit | None
    names: Naming | None = None
    encoding: str | None = None
    given_up: Up | None = None

    @property
    def title(self) -> str:
        return self.path.name

    def fields(self, materials: Materials, mesh: str) -> dict[str, Any]:
        """Return the fields of a request that describe the room. `mesh` is the id that the daemon gave it."""
        return {"mesh": mesh, "materials": materials}

    @contextmanager
    def uploaded(self, client: Client) -> Iterator[models.MeshInfo]:
        mesh = client.upload_mesh(self.path, unit=self.unit, names=self.names, encoding=self.encoding)
        try:
            yield mesh
        finally:
            with suppress(RingdError):
                client.delete_mesh(mesh.id)

    def section(self, client: Client, mesh: str, plane: Plane) -> models.Section:
        return client.mesh_section(mesh, *plane)

    @property
    def known_up(self) -> Up | None:
        return self.given_up or ("y" if self.path.suffix.lower() == ".glb" else None)

    def up(self, bounds: Bounds) -> Up:
        """Where it is not known, up is whichever of y and z the room is shorter along."""
        _, depth, height = np.ptp(bounds, axis=0)
        return self.known_up or ("y" if depth < height else "z")


@dataclass(frozen=True)
class Box:
    """A box with a corner at the origin and z up. It has the methods of `MeshFile`, and needs no upload."""

    size: Position
    known_up = "z"

    @property
    def title(self) -> str:
        return f"A box of {' × '.join(f'{side:g}' for side in self.size)} m"

    def fields(self, materials: Materials, mesh: str) -> dict[str, Any]:
        """Give each face the row of its own name, or else `floor`, `ceiling` or `walls`, or else `*`."""
        rows = {name.lower(): wall for name, wall in materials.items()}
        advice = (
            "a box has x0, x1, y0, y1, z0 and z1, which are also called walls, floor and ceiling, and * is the rest"
        )
        if unknown := [name for name in materials if name.lower() not in {*_FACES, *_FACES.values(), "*"}]:
            raise typer.BadParameter(f"there is no face {unknown[0]!r:.80}; {advice}", param_hint="'--materials'")
        if len(rows) < len(materials):
            raise typer.BadParameter("a face is given twice, in different letter case", param_hint="'--materials'")
        walls = {face: rows.get(face) or rows.get(group) or rows.get("*") for face, group in _FACES.items()}
        if missing := [face for face, wall in walls.items() if not wall]:
            raise typer.BadParameter(f"no wall is given for {', '.join(missing)}; {advice}", param_hint="'--materials'")
        return {"size": self.size, "walls": walls}

    @contextmanager
    def uploaded(self, client: Client) -> Iterator[models.MeshInfo]:
        x, y, z = self.size
        areas = {"x": y * z, "y": x * z, "z": x * y}
        faces = [models.Surface(name=face, area=areas[face[0]]) for face in _FACES]
        yield models.MeshInfo(id="", bounds=((0, 0, 0), self.size), triangles=12, surfaces=faces)

    def section(self, client: Client, mesh: str, plane: Plane) -> models.Section:
        (a, width), (b, height) = (pair for pair in zip("xyz", self.size, strict=True) if pair[0] != plane.axis)
        sides = {
            f"{a}0": (0, 0, 0, height),
            f"{a}1": (width, 0, width, height),
            f"{b}0": (0, 0, width, 0),
            f"{b}1": (0, height, width, height),
        }
        outlines = [models.Outline(surface=face, segments=[ends]) for face, ends in sides.items()]
        return models.Section(axes=(a, b), items=outlines)

    def up(self, bounds: Bounds) -> Up:
        return "z"


def wall_of(described: models.Estimate | models.SimulationInfo, surface: str) -> models.WallInfo:
    """Return the wall of an object, a mesh's surface or a box's face."""
    walls = described.materials if described.mesh else described.walls | described.materials
    return walls.get(surface) or walls["*"]


def spans(bounds: Bounds) -> str:
    return ", ".join(f"{axis} {low:z.6g} to {high:z.6g}" for axis, low, high in zip("xyz", *bounds, strict=True))
