"""What a wall is made of."""

import json
from itertools import pairwise
from typing import Annotated, Any, Literal, Self, get_args

from pydantic import BeforeValidator, Discriminator, Field, Tag, model_validator

from ._base import Name, NonNegative, Real, Reply, Request, first_key

__all__ = [
    "Absorption",
    "Admittance",
    "Faces",
    "Impedance",
    "ImpedanceTable",
    "Material",
    "MaterialInfo",
    "Porous",
    "PorousLayer",
    "Wall",
    "WallInfo",
    "Walls",
]

_WALL_FORMS = (
    '"rigid", "pressure_release", "anechoic", "transparent", {"material": name}, {"admittance": Y}, {"absorption": a}, '
    '{"porous": layer} or {"impedance": table}'
)

Band = Literal[
    "8", "10", "12.5", "16", "20", "25", "31.5", "40", "50", "63", "80", "100", "125", "160", "200", "250", "315",
    "400", "500", "630", "800", "1000", "1250", "1600", "2000", "2500", "3150", "4000", "5000", "6300", "8000",
    "10000", "12500", "16000", "20000",
]  # fmt: skip
THIRDS: tuple[Band, ...] = get_args(Band)
BANDS = THIRDS[::3]  # the octaves
DEFAULT_SCATTERING = 0.1
MAX_COEFFICIENT = 1.2  # measured tables do print absorption above 1
MAX_LAYER_DEPTH = 5.0  # metres, which also rejects most depths that were meant as centimetres or millimetres
MAX_IMPEDANCES = 8192
_MAX_REFLECTION = 1.05  # noise puts a measured one a little above 1
_NOMINAL = frozenset(THIRDS)
_OTHER_SPELLINGS = {"31": "31.5", "31.25": "31.5", "32": "31.5", "62.5": "63"}


def _by_band(table: dict[Any, Any]) -> dict[str, Any]:
    """Return the table under the bands' nominal centres, however a program has printed them."""
    if table.keys() <= _NOMINAL:
        return table
    spelled: dict[str, Any] = {}
    for key, value in table.items():
        number = str(key).removesuffix(".0")
        band = _OTHER_SPELLINGS.get(number, number)
        if band not in THIRDS:
            raise ValueError(f"{key!r:.40} should be an octave or third-octave band in Hz: {', '.join(THIRDS)}")
        if band in spelled:
            raise ValueError(f"the band of {band} Hz is given twice")
        spelled[band] = value
    return spelled


def _number_or_table(value: Any) -> str:
    return "table" if isinstance(value, dict) else "coefficient"


Coefficient = Annotated[NonNegative, Field(le=MAX_COEFFICIENT)]
Table = Annotated[dict[Band, Coefficient], Field(min_length=1), BeforeValidator(_by_band)]

_Share = Annotated[NonNegative, Field(le=1)]
_Scattering = Annotated[
    Annotated[_Share, Tag("coefficient")]
    | Annotated[dict[Band, _Share], Field(min_length=1), BeforeValidator(_by_band), Tag("table")],
    Discriminator(_number_or_table),
]


def _scattering_field() -> Any:
    return Field(
        None,
        exclude_if=lambda value: value is None,
        description="The share of the reflected energy that is not specular: one number, or one for each band in Hz. "
        f"The default is {DEFAULT_SCATTERING}, or a built-in material's own. The wave solver ignores it.",
    )


class Admittance(Request):
    """A wall of real specific admittance: 0 is rigid, 1 absorbs all that meets it head on."""

    admittance: NonNegative
    scattering: _Scattering | None = _scattering_field()


class Absorption(Request):
    """A wall's random-incidence absorption coefficient: one number, or one for each octave or third-octave band."""

    absorption: Annotated[
        Annotated[Coefficient, Tag("coefficient")] | Annotated[Table, Tag("table")],
        Discriminator(_number_or_table),
    ]
    scattering: _Scattering | None = _scattering_field()


class Material(Request):
    """A wall of one of the materials that `GET /v1/materials` lists."""

    material: Name
    scattering: _Scattering | None = _scattering_field()


class PorousLayer(Request):
    """A layer of fibres or open-cell foam in front of a rigid back."""

    thickness: Annotated[Real, Field(ge=1e-4, le=MAX_LAYER_DEPTH)] = Field(description="Metres.")
    flow_resistivity: Annotated[Real, Field(ge=100, le=1e9)] = Field(
        description="Pa·s/m². Mineral wool has 5,000 to 50,000, which a data sheet gives as 5 to 50 kPa·s/m²."
    )
    gap: Annotated[Real, Field(ge=0, le=MAX_LAYER_DEPTH)] = Field(0.0, description="Metres of air behind the layer.")


class Porous(Request):
    """A porous absorber, by Miki's model."""

    porous: PorousLayer
    scattering: _Scattering | None = _scattering_field()


_Parts = Annotated[list[Real], Field(min_length=1, max_length=MAX_IMPEDANCES, fail_fast=True)]


class ImpedanceTable(Request):
    """Specific surface impedance, which is in units of the air's ρc. Time goes as exp(+jωt), so a spring's is −j."""

    frequencies: _Parts = Field(description="Hertz, rising.")
    real: _Parts
    imag: _Parts

    @model_validator(mode="after")
    def _check_values(self) -> Self:
        if not len(self.frequencies) == len(self.real) == len(self.imag):
            counts = f"{len(self.frequencies)}, {len(self.real)} and {len(self.imag)}"
            raise ValueError(f"frequencies, real and imag should be equally long; got {counts} values")
        for before, frequency in pairwise([0.0, *self.frequencies]):
            if frequency <= before * (1 + 1e-9):
                raise ValueError(f"frequencies should rise from above 0, but {frequency:g} follows {before:g}")
        for frequency, impedance in zip(self.frequencies, map(complex, self.real, self.imag), strict=True):
            if abs(impedance - 1) > _MAX_REFLECTION * abs(impedance + 1):
                raise ValueError(
                    f"real is {impedance.real:g} at {frequency:g} Hz, so the wall would give out energy; "
                    "a passive one has 0 or more"
                )
        return self


class Impedance(Request):
    """A wall of a measured or calculated impedance."""

    impedance: ImpedanceTable
    scattering: _Scattering | None = _scattering_field()


_NamedWall = Literal["rigid", "pressure_release", "anechoic", "transparent"]


def _check_name(name: str) -> str:
    if name not in get_args(_NamedWall):
        raise ValueError(
            'should be "rigid", "pressure_release", "anechoic" or "transparent"; '
            f"a built-in material is given as {json.dumps({'material': name[:80]}, ensure_ascii=False)}"
        )
    return name


def _wall_form(value: Any) -> str | None:
    kinds = "admittance", "absorption", "material", "porous", "impedance"
    key = "named" if isinstance(value, str) else first_key(value, kinds)
    return key and f"{key} wall"


Wall = Annotated[
    Annotated[_NamedWall, BeforeValidator(_check_name), Tag("named wall")]
    | Annotated[Admittance, Tag("admittance wall")]
    | Annotated[Absorption, Tag("absorption wall")]
    | Annotated[Material, Tag("material wall")]
    | Annotated[Porous, Tag("porous wall")]
    | Annotated[Impedance, Tag("impedance wall")],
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
    fit_error: float | None = Field(
        None,
        description="For a table: the most that the wall misses it by in any band. For `porous` and `impedance`: the "
        "most that it misses the complex reflection coefficient by, from 63 Hz to `max_frequency`.",
    )


class MaterialInfo(Reply):
    """A built-in material."""

    name: str
    description: str
    absorption: dict[str, float] = Field(description="At random incidence, by octave band in Hz.")
    scattering: float | dict[str, float] = Field(DEFAULT_SCATTERING, description="One number, or by octave band in Hz.")
    source: str
