"""Meshes: the shapes of real rooms."""

from typing import Literal, get_args

from pydantic import Field

from ._base import Reply, Timestamp

__all__ = ["MeshInfo", "Outline", "Section", "Surface"]

MAX_SURFACES = 16_384

MeshFormat = Literal["obj", "stl", "glb", "ply", "dxf"]
Unit = Literal["m", "cm", "mm", "in", "ft"]
METRES: dict[str, float] = {"m": 1.0, "cm": 0.01, "mm": 0.001, "in": 0.0254, "ft": 0.3048}  # in each `Unit`
Naming = Literal["material", "group", "object"]

_HOW_TO_EXPORT = {
    ("skp",): "in SketchUp, choose File > Export > 3D Model, and OBJ or GLB",
    ("blend",): "in Blender, choose File > Export, and Wavefront (.obj) or glTF 2.0 (.glb)",
    ("3dm",): "in Rhino, choose File > Save As, and OBJ with polygon meshes",
    ("dwg",): "save the drawing as ASCII DXF, with its solids converted to meshes",
    ("rvt",): "in Revit, export a 3D view as OBJ, or as DXF with its solids as polymeshes",
    ("ifc",): "convert it to OBJ or GLB, for example with IfcOpenShell's IfcConvert",
    ("step", "stp", "iges", "igs", "fcstd"): "open it in FreeCAD or your CAD program, and export it as OBJ or STL",
    ("gltf", "fbx", "dae", "3ds", "usd", "usdz"): "open it in Blender or its own program, and export it as OBJ or GLB",
}


def check_format(format: str) -> str:
    """Return a mesh's format. If it is not one that is read, raise a `ValueError` that says how to export the model."""
    if format in get_args(MeshFormat):
        return format
    hints = (hint for formats, hint in _HOW_TO_EXPORT.items() if format.lower() in formats)
    hint = next(hints, "export the model in one of those formats")
    raise ValueError(f"should be one of {', '.join(get_args(MeshFormat))}; got {format!r:.80}; {hint}")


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
