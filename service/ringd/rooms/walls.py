"""Walls, from what a user says of one to what stands behind a cut link."""

import difflib
import unicodedata
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from ringd.errors import Invalid
from ringd.geometry.materials import MATERIALS
from ringd_client.models import Absorption, Admittance, Faces, Material, Wall, WallInfo, Walls
from ringd_client.models.walls import BANDS
from ringd_kernels.fdtd.scene import Boundary

from .admittance import MAX_ABSORPTION, absorption_of, admittance_for, bank, fit, interpolate

FACES = tuple(Faces.model_fields)
REST = "*"

_NAMED = {
    "rigid": Boundary(),
    "pressure_release": Boundary(pressure_release=True),
    "anechoic": Boundary(1.0),
    "transparent": Boundary(),  # which cuts no link
}
_LOWEST_BAND = 63  # that is reported
_POOR_FIT = 0.05
_NAMES_SHOWN = 12


@dataclass(frozen=True)
class FittedWall:
    """A wall, made for one simulation's band."""

    boundary: Boundary
    info: WallInfo

    @property
    def transparent(self) -> bool:
        return self.info.wall == "transparent"


@dataclass(frozen=True)
class WallFitter:
    """Makes the walls of one room. A `field` is the path of what the user gave, for errors and warnings."""

    max_frequency: float
    meshed: bool

    def faces(self, walls: Walls, warnings: list[str]) -> dict[str, FittedWall]:
        if isinstance(walls, Faces):
            return {face: self.face(wall, f"walls.{face}", warnings) for face, wall in walls}
        return dict.fromkeys(FACES, self.face(walls, "walls", warnings))

    def face(self, wall: Wall, field: str, warnings: list[str]) -> FittedWall:
        if wall == "transparent":
            raise Invalid(f'{field}: "transparent" is for the surfaces of a mesh; "anechoic" opens a face of the grid')
        return self.line(wall, field, warnings)

    def surfaces(
        self, names: Collection[str], materials: Mapping[str, Wall], warnings: list[str]
    ) -> dict[str, FittedWall]:
        """`materials`, under the mesh's own `names` and `REST`."""
        known = spellings(names)
        if unknown := [name for name in materials if name not in known]:
            raise Invalid(
                f"materials: the mesh has no surface {listed(unknown)}; it has {listed(names)}", "unknown_surface"
            )
        walls = {known[name]: wall for name, wall in materials.items()}
        if REST not in walls and (bare := [name for name in names if name not in walls]):
            raise Invalid(
                f'materials: no wall is given for {listed(bare)}; name each surface, or cover the rest with "*"',
                "uncovered_surface",
            )
        return {name: self.line(wall, f"materials.{name}", warnings) for name, wall in walls.items()}

    def line(self, wall: Wall, field: str, warnings: list[str]) -> FittedWall:
        match wall:
            case Admittance():
                return self._lining(wall, Boundary(wall.admittance))
            case Material():
                return self._fitted(wall, _built_in(wall.material, field), field, warnings)
            case Absorption(absorption=dict() as bands):
                return self._fitted(wall, bands, field, warnings)
            case Absorption(absorption=float() | int() as absorption):
                if absorption >= MAX_ABSORPTION:
                    warnings.append(_clamped(field, f"{absorption:g}"))
                return self._lining(wall, Boundary(admittance_for(absorption)))
            case "pressure_release" if self.meshed:
                raise Invalid(f'{field}: "pressure_release" is for boxes only; a large admittance is nearly the same')
        assert isinstance(wall, str)
        return self._lining(wall, _NAMED[wall])

    def _fitted(self, wall: Wall, bands: Mapping[Any, float], field: str, warnings: list[str]) -> FittedWall:
        table = tuple(sorted((float(band), absorption) for band, absorption in bands.items()))
        if excess := [f"{band:g}" for band, absorption in table if absorption >= MAX_ABSORPTION]:
            warnings.append(_clamped(field, f"at {', '.join(excess)} Hz"))
        lining = self._lining(wall, fit(table, self.max_frequency))
        fitted = lining.info.absorption
        wanted = dict(zip(fitted, interpolate(table, [float(band) for band in fitted]).tolist(), strict=True))
        worst = max(fitted, key=lambda band: abs(fitted[band] - wanted[band]))
        lining.info.fit_error = round(abs(fitted[worst] - wanted[worst]), 4)
        if lining.info.fit_error > _POOR_FIT:
            warnings.append(
                f"{field}: the fitted wall absorbs {fitted[worst]:.2f} at {worst} Hz, where the table has "
                f"{wanted[worst]:.2f}; the fit cannot follow so sharp a change between bands"
            )
        return lining

    def _lining(self, wall: Wall, boundary: Boundary) -> FittedWall:
        bands = [band for band in BANDS if _LOWEST_BAND <= float(band) <= max(self.max_frequency, _LOWEST_BAND)]
        absorbed = absorption_of(boundary, bank(self.max_frequency), [float(band) for band in bands])
        absorption = {} if wall == "transparent" else dict(zip(bands, np.round(absorbed, 4).tolist(), strict=True))
        return FittedWall(boundary, WallInfo(wall=wall if isinstance(wall, str) else dict(wall), absorption=absorption))


def spellings(names: Collection[str]) -> dict[str, str]:
    """A mesh's names and `REST`, by all that looks like them: an accent is one character, or on a Mac two."""
    alike = {unicodedata.normalize(form, name): name for name in names for form in ("NFC", "NFD")}
    return alike | {name: name for name in (*names, REST)}


def listed(names: Collection[str]) -> str:
    more = f" and {len(names) - _NAMES_SHOWN} more" if len(names) > _NAMES_SHOWN else ""
    return ", ".join(map(repr, list(names)[:_NAMES_SHOWN])) + more


def _built_in(name: str, field: str) -> dict[str, float]:
    if name not in MATERIALS:
        near = difflib.get_close_matches(name.lower(), MATERIALS)
        hint = f", but there is {' or '.join(map(repr, near))}" if near else ""
        raise Invalid(
            f"{field}.material: there is no built-in {name!r}{hint}; GET /v1/materials lists them", "unknown_material"
        )
    return MATERIALS[name].absorption


def _clamped(field: str, values: str) -> str:
    return (
        f"{field}: absorption {values} is clamped to {MAX_ABSORPTION}, "
        "the most that a locally reacting wall absorbs at random incidence"
    )
