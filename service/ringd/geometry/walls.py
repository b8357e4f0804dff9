"""From the walls in a request to materials, checked and looked up but not yet fitted to any solver."""

import difflib
import unicodedata
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass
from functools import lru_cache
from typing import Any, get_args

from ringd.errors import Invalid
from ringd_client.models import Absorption, Faces, Impedance, Material, MaterialInfo, Porous, Wall, Walls
from ringd_client.models.meshes import Naming
from ringd_client.models.walls import DEFAULT_SCATTERING

from .impedance import MikiLayer, SurfaceImpedance, TabulatedImpedance, absorption_table
from .materials import MATERIALS

Table = tuple[tuple[float, float], ...]  # pairs of a frequency and its coefficient, by rising frequency

FACES = tuple(Faces.model_fields)
REST = "*"  # stands for every surface that has no material under its own name

SOUND_SPEED = 343.0  # m/s, in the air of a porous wall unless the room's is given

_NAMES_SHOWN = 12
_HARD = 100  # times ρc


@dataclass(frozen=True)
class WallMaterial:
    """What a surface is made of."""

    wall: Wall  # as the request gave it
    field: str  # where the request gave it, for errors and warnings
    absorption: float | Table | None = None  # at random incidence; None for an admittance or an ideal wall
    scattering: float | Table = 0.0  # the share of the reflected energy that is not specular
    impedance: SurfaceImpedance | None = None  # of a physical wall, whose `absorption` follows from it

    @property
    def transparent(self) -> bool:
        return self.wall == "transparent"


def material_of(wall: Wall, field: str, sound_speed: float = SOUND_SPEED) -> WallMaterial:
    if isinstance(wall, str):
        return WallMaterial(wall, field)
    scattering: float | Mapping[Any, float] = DEFAULT_SCATTERING if wall.scattering is None else wall.scattering
    if isinstance(wall, Absorption):
        return WallMaterial(wall, field, _coefficients(wall.absorption), _coefficients(scattering))
    absorption = None
    if isinstance(wall, Material):
        built_in = _built_in(wall.material, field)
        absorption = _coefficients(built_in.absorption)
        scattering = built_in.scattering if wall.scattering is None else scattering
    if impedance := _impedance_of(wall, sound_speed):
        absorption = absorption_table(impedance)
    return WallMaterial(wall, field, absorption, _coefficients(scattering), impedance)


def face_material(wall: Wall, field: str, sound_speed: float = SOUND_SPEED) -> WallMaterial:
    """Like `material_of`, for an outer face of a box or a grid, which has nothing behind it."""
    if isinstance(wall, str) and wall == "transparent":
        raise Invalid(f'{field}: "transparent" is for the surfaces of a mesh; "anechoic" opens a face of the grid')
    return material_of(wall, field, sound_speed)


def face_materials(walls: Walls, sound_speed: float = SOUND_SPEED) -> dict[str, WallMaterial]:
    """Return the material of each of the six `FACES`."""
    if isinstance(walls, Faces):
        return {face: face_material(wall, f"walls.{face}", sound_speed) for face, wall in vars(walls).items()}
    return dict.fromkeys(FACES, face_material(walls, "walls", sound_speed))


def surface_materials(
    names: Collection[str],
    materials: Mapping[str, Wall],
    other_names: Mapping[str, Collection[str]],
    sound_speed: float,
) -> dict[str, WallMaterial]:
    """Check that `materials` covers a mesh's surfaces, and return them under the mesh's own `names` and `REST`."""
    known = spellings(names)
    if unknown := [name for name in materials if name not in known]:
        hint = _naming_hint(unknown, materials, other_names)
        raise Invalid(
            f"materials: the mesh has no surface {quoted(unknown)}; it has {quoted(names)}{hint}", "unknown_surface"
        )
    walls = {known[name]: wall for name, wall in materials.items()}
    if REST not in walls and (uncovered := [name for name in names if name not in walls]):
        raise Invalid(
            f'materials: no wall is given for {quoted(uncovered)}; name each surface, or cover the rest with "*"',
            "uncovered_surface",
        )
    return {name: material_of(wall, f"materials.{name}", sound_speed) for name, wall in walls.items()}


def unit_warnings(materials: Iterable[WallMaterial]) -> list[str]:
    """Warn of impedances that are so large at every frequency that they were probably given in Pa·s/m."""
    tables = {each.field: each.impedance for each in materials if isinstance(each.impedance, TabulatedImpedance)}
    return [
        f"{field}: an impedance of {least:.0f} or more reflects nearly everything; it is in units of the air's ρc, so "
        "divide one in Pa·s/m by 413"
        for field, table in tables.items()
        if (least := min(map(abs, table.values))) > _HARD
    ]


def inheritance_warnings(other_names: Mapping[str, Collection[str]]) -> list[str]:
    """Warn of objects that share a surface with an earlier object only because they set no material."""
    if not (objects := other_names.get("inheriting")):
        return []
    return [
        f"mesh: an object that sets no material takes the one before it in the file, as with {quoted(objects)}; "
        f"to keep objects apart, {_upload_again('object')}"
    ]


def spellings(names: Collection[str]) -> dict[str, str]:
    """Map each accepted spelling to a mesh's own name, or to `REST`.

    An accented letter is one character on most systems and two on macOS, and both forms are accepted.
    """
    alike = {unicodedata.normalize(form, name): name for name in names for form in ("NFC", "NFD")}
    return alike | {name: name for name in (*names, REST)}


def quoted(names: Collection[str]) -> str:
    """Quote the first few names for a message, and count the others."""
    more = f" and {len(names) - _NAMES_SHOWN} more" if len(names) > _NAMES_SHOWN else ""
    return ", ".join(map(repr, list(names)[:_NAMES_SHOWN])) + more


def _impedance_of(wall: Wall, sound_speed: float) -> SurfaceImpedance | None:
    if isinstance(wall, Porous):
        return MikiLayer(wall.porous.thickness, wall.porous.flow_resistivity, wall.porous.gap, sound_speed)
    if isinstance(wall, Impedance):
        table = wall.impedance
        return TabulatedImpedance(tuple(table.frequencies), tuple(map(complex, table.real, table.imag)))
    return None


def _coefficients(given: float | Mapping[Any, float]) -> float | Table:
    if isinstance(given, (float, int)):
        return given
    return tuple(sorted(zip(_centres(tuple(given)), given.values(), strict=True)))


@lru_cache(maxsize=64)
def _centres(bands: tuple[str, ...]) -> tuple[float, ...]:
    return tuple(map(float, bands))


def _naming_hint(unknown: list[str], wanted: Collection[str], other_names: Mapping[str, Collection[str]]) -> str:
    """Point to the kind of name that has some of the `unknown` names, and the most of all that are `wanted`."""
    known = {kind: spellings(other_names.get(kind, ())).keys() for kind in get_args(Naming)}
    helpful = [kind for kind in known if known[kind] & unknown]
    if not helpful:
        return ""
    kind = max(helpful, key=lambda kind: len(known[kind] & wanted))
    found = [name for name in unknown if name in known[kind]]
    return f"; the file has {quoted(found)} among its {kind}s, so {_upload_again(kind)}"


def _upload_again(naming: str) -> str:
    return f"upload it with names={naming} (--names {naming} on the command line)"


def _built_in(name: str, field: str) -> MaterialInfo:
    if name not in MATERIALS:
        near = difflib.get_close_matches(name.lower(), MATERIALS)
        hint = f", but there is {' or '.join(map(repr, near))}" if near else ""
        raise Invalid(
            f"{field}.material: there is no built-in {name!r}{hint}; GET /v1/materials lists them", "unknown_material"
        )
    return MATERIALS[name]
