"""What a wall is made of."""

from typing import Annotated, Any, Literal, get_args

from pydantic import BeforeValidator, Discriminator, Field, Tag

from ._base import Name, NonNegative, Reply, Request, first_key

__all__ = ["Absorption", "Admittance", "Faces", "Material", "MaterialInfo", "Wall", "WallInfo", "Walls"]

_WALL_FORMS = (
    '"rigid", "pressure_release", "anechoic", "transparent", {"material": name}, {"admittance": Y} or {"absorption": a}'
)

Band = Literal["8", "16", "31.5", "63", "125", "250", "500", "1000", "2000", "4000", "8000", "16000"]
BANDS: tuple[Band, ...] = get_args(Band)
_OTHER_SPELLINGS = {"31": "31.5", "31.25": "31.5", "32": "31.5", "62.5": "63"}


def _by_band(table: dict[Any, Any]) -> dict[str, Any]:
    """The table under the bands' nominal centres, however a program has printed them."""
    spelled: dict[str, Any] = {}
    for key, value in table.items():
        number = str(key).removesuffix(".0")
        band = _OTHER_SPELLINGS.get(number, number)
        if band not in BANDS:
            raise ValueError(f"{key!r:.40} should be an octave band in Hz: {', '.join(BANDS)}")
        if band in spelled:
            raise ValueError(f"the band of {band} Hz is given twice")
        spelled[band] = value
    return spelled


Coefficient = Annotated[NonNegative, Field(le=1.2)]  # measured tables do print values above 1
Table = Annotated[dict[Band, Coefficient], Field(min_length=1), BeforeValidator(_by_band)]


class Admittance(Request):
    """A wall of real specific admittance: 0 is rigid, 1 absorbs all that meets it head on."""

    admittance: NonNegative


class Absorption(Request):
    """A wall's random-incidence absorption coefficient: one for every frequency, or one for each octave band in Hz."""

    absorption: Annotated[
        Annotated[Coefficient, Tag("coefficient")] | Annotated[Table, Tag("table")],
        Discriminator(lambda value: "table" if isinstance(value, dict) else "coefficient"),
    ]


class Material(Request):
    """A wall of one of the materials that `GET /v1/materials` lists."""

    material: Name


def _wall_form(value: Any) -> str | None:
    key = "named" if isinstance(value, str) else first_key(value, ("admittance", "absorption", "material"))
    return key and f"{key} wall"


Wall = Annotated[
    Annotated[Literal["rigid", "pressure_release", "anechoic", "transparent"], Tag("named wall")]
    | Annotated[Admittance, Tag("admittance wall")]
    | Annotated[Absorption, Tag("absorption wall")]
    | Annotated[Material, Tag("material wall")],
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


class WallInfo(Reply):
    """A wall as it is set, and as it is simulated."""

    wall: str | dict[str, Any]
    absorption: dict[str, float] = Field(
        description="What it absorbs at random incidence, at the centre of each octave band up to `max_frequency`."
    )
    fit_error: float | None = Field(None, description="For a table: the most that `absorption` misses it by.")


class MaterialInfo(Reply):
    """A built-in material."""

    name: str
    description: str
    absorption: dict[str, float] = Field(description="At random incidence, by octave band in Hz.")
    source: str
