"""From the walls in a request to materials, checked and looked up but not yet fitted to any solver."""

import difflib
import unicodedata
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from typing import Any, get_args

from ringd.errors import Invalid
from ringd_client.models import Absorption, Faces, Material, MaterialInfo, Wall, Walls
from ringd_client.models.meshes import Naming
from ringd_client.models.walls import DEFAULT_SCATTERING

from .materials import MATERIALS

Table = tuple[tuple[float, float], ...]  # pairs of a frequency and its coefficient, by rising frequency

FACES = tuple(Faces.model_fields)
REST = "*"  # stands for every surface that has no material under its own name

_NAMES_SHOWN = 12


@dataclass(frozen=True)
class WallMaterial:
    """What a surface is made of."""

    wall: Wall  # as the request gave it
    field: str  # where the request gave it, for errors and warnings
    absorption: float | Table | None = None  # at random incidence; None for an admittance or an ideal wall
    scattering: float | Table = 0.0  # the share of the reflected energy that is not specular

    @property
    def transparent(self) -> bool:
        return self.wall == "transparent"


def material_of(wall: Wall, field: str) -> WallMaterial:
    if isinstance(wall, str):
        return WallMaterial(wall, field)
    absorption = _coefficients(wall.absorption) if isinstance(wall, Absorption) else None
    scattering: float | Mapping[Any, float] = DEFAULT_SCATTERING
    if isinstance(wall, Material):
        built_in = _built_in(wall.material, field)
        absorption, scattering = _coefficients(built_in.absorption), built_in.scattering
    if wall.scattering is not None:
        scattering = wall.scattering
    return WallMaterial(wall, field, absorption, _coefficients(scattering))


def face_material(wall: Wall, field: str) -> WallMaterial:
    """Like `material_of`, for an outer face of a box or a grid, which has nothing behind it."""
    if wall == "transparent":
        raise Invalid(f'{field}: "transparent" is for the surfaces of a mesh; "anechoic" opens a face of the grid')
    return material_of(wall, field)


def face_materials(walls: Walls) -> dict[str, WallMaterial]:
    """Return the material of each of the six `FACES`."""
    if isinstance(walls, Faces):
        return {face: face_material(wall, f"walls.{face}") for face, wall in walls}
    return dict.fromkeys(FACES, face_material(walls, "walls"))


def surface_materials(
    names: Collection[str], materials: Mapping[str, Wall], other_names: Mapping[str, Collection[str]]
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
    return {name: material_of(wall, f"materials.{name}") for name, wall in walls.items()}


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


def _coefficients(given: float | Mapping[Any, float]) -> float | Table:
    if isinstance(given, Mapping):
        return tuple(sorted((float(band), value) for band, value in given.items()))
    return given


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
