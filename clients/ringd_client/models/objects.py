"""Things that are put into a room: furniture, screens and absorbers."""

from typing import Annotated, Any

from pydantic import AfterValidator, Discriminator, Field, Tag, field_validator

from ._base import Name, Real, Request, first_key
from .walls import Faces, Wall

__all__ = ["Block", "MeshObject", "RoomObject", "Sheet"]

MAX_OBJECTS = 1024
MAX_CORNERS = 1024
MIN_SIDE = 0.002  # metres

_Metres = Annotated[Real, Field(ge=-1e9, le=1e9)]
_Point = tuple[_Metres, _Metres, _Metres]


class _Object(Request):
    name: Name = Field(description="The name of its surface, in replies and for `set_wall`.")
    wall: Wall

    @field_validator("name")
    @classmethod
    def _check_name(cls, name: str) -> str:
        if name in Faces.model_fields or name == "*":
            raise ValueError(f"{name!r} already names a wall, as x0 to z1 and * do; choose another")
        return name


class Block(_Object):
    """A solid cuboid."""

    box: tuple[_Point, _Point] = Field(description="Two opposite corners, in metres.")
    rotation: Real = Field(0.0, description="Degrees from x towards y, about the line along z through its centre.")

    @field_validator("box")
    @classmethod
    def _check_sides(cls, box: tuple[_Point, _Point]) -> tuple[_Point, _Point]:
        for axis, low, high in zip("xyz", *box, strict=True):
            if round(abs(high - low), 9) < MIN_SIDE:
                raise ValueError(f"is under {MIN_SIDE} m thick along {axis}; for a sheet, give a `polygon` instead")
        return box


class Sheet(_Object):
    """A flat polygon of no thickness, which hangs free or lies on a wall. No sound passes through it."""

    polygon: Annotated[list[_Point], Field(min_length=3, max_length=MAX_CORNERS, fail_fast=True)] = Field(
        description="Its corners in order, in metres."
    )


class MeshObject(_Object):
    """An uploaded mesh, all of whose surfaces get one wall."""

    mesh: Name = Field(description="The mesh's id.")
    position: _Point = Field((0.0, 0.0, 0.0), description="Where the mesh's origin goes, in metres.")
    rotation: Real = Field(0.0, description="Degrees from x towards y, about the line along z through its origin.")


def _form(value: Any) -> str | None:
    key = first_key(value, ("box", "polygon", "mesh"))
    return key and f"{key} object"


RoomObject = Annotated[
    Annotated[Block, Tag("box object")]
    | Annotated[Sheet, Tag("polygon object")]
    | Annotated[MeshObject, Tag("mesh object")],
    Discriminator(
        _form,
        custom_error_type="object",
        custom_error_message="should have a `name`, a `wall`, and one of `box`, `polygon` or `mesh`",
    ),
]


def _check_names(objects: list[RoomObject]) -> list[RoomObject]:
    names: set[str] = set()
    for each in objects:
        if each.name in names:
            raise ValueError(f"each object needs a name of its own, but {each.name!r} is repeated")
        names.add(each.name)
    return objects


Objects = Annotated[list[RoomObject], Field(max_length=MAX_OBJECTS, fail_fast=True), AfterValidator(_check_names)]
