"""What a wall is made of."""

from typing import Annotated, Any, Literal

from pydantic import Discriminator, Field, Tag

from ._base import NonNegative, Request, first_key

__all__ = ["Absorption", "Admittance", "Faces", "Wall", "Walls"]

_WALL_FORMS = '"rigid", "pressure_release", "anechoic", {"admittance": Y} or {"absorption": a}'


class Admittance(Request):
    """A wall of real specific admittance: 0 is rigid, 1 absorbs all that meets it head on."""

    admittance: NonNegative


class Absorption(Request):
    """A wall with the same random-incidence absorption coefficient at every frequency."""

    absorption: Annotated[NonNegative, Field(le=1.2)]  # measured tables do print values above 1


def _wall_form(value: Any) -> str | None:
    key = "named" if isinstance(value, str) else first_key(value, ("admittance", "absorption"))
    return key and f"{key} wall"


Wall = Annotated[
    Annotated[Literal["rigid", "pressure_release", "anechoic"], Tag("named wall")]
    | Annotated[Admittance, Tag("admittance wall")]
    | Annotated[Absorption, Tag("absorption wall")],
    Discriminator(_wall_form, custom_error_type="wall", custom_error_message=f"should be {_WALL_FORMS}"),
]


class Faces(Request):
    """A wall for each face of a box: `x0` lies at x = 0 and `x1` opposite it."""

    x0: Wall = "rigid"
    x1: Wall = "rigid"
    y0: Wall = "rigid"
    y1: Wall = "rigid"
    z0: Wall = "rigid"
    z1: Wall = "rigid"


def _walls_form(value: Any) -> str | None:
    if value == {} or first_key(value, Faces.model_fields):
        return "faces"
    return "whole" if _wall_form(value) else None


Walls = Annotated[
    Annotated[Wall, Tag("whole")] | Annotated[Faces, Tag("faces")],
    Discriminator(
        _walls_form,
        custom_error_type="walls",
        custom_error_message=f"should be {_WALL_FORMS}, or give one of those for x0, x1, y0, y1, z0 or z1",
    ),
]
