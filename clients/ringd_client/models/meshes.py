"""Meshes: the shapes of real rooms."""

from typing import Literal

from pydantic import Field

from ._base import Reply, Timestamp

__all__ = ["MeshInfo", "Outline", "Section", "Surface"]

MAX_SURFACES = 16_384

MeshFormat = Literal["obj", "stl", "glb", "ply"]
Unit = Literal["m", "cm", "mm", "in", "ft"]
METRES: dict[str, float] = {"m": 1.0, "cm": 0.01, "mm": 0.001, "in": 0.0254, "ft": 0.3048}  # in each `Unit`
Naming = Literal["material", "group", "object"]


class Surface(Reply):
    """The triangles that share a name, and so a material."""

    name: str
    area: float = Field(description="Square metres, of one side.")


class MeshInfo(Reply):
    """An uploaded mesh."""

    id: str
    name: str | None = None
    created_at: Timestamp | None = None
    bounds: tuple[tuple[float, float, float], tuple[float, float, float]] = Field(
        description="Its lowest and highest corner, in metres."
    )
    triangles: int
    surfaces: list[Surface]
    warnings: list[str] = Field([], description="Ways in which the file may not have been read as it was meant.")


class Outline(Reply):
    """Where one surface meets a plane."""

    surface: str
    segments: list[tuple[float, float, float, float]] = Field(description="Both ends of each, in metres along `axes`.")


class Section(Reply):
    """Where a mesh meets a plane."""

    axes: tuple[str, str] = Field(description="The two that lie in the plane.")
    items: list[Outline]
