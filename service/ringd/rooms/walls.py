"""Fits materials to the boundaries that the wave solver puts behind its cut links."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from ringd.errors import Invalid
from ringd.geometry.walls import Table, WallMaterial
from ringd_client.models import Admittance, Wall, WallInfo
from ringd_client.models.walls import BANDS
from ringd_kernels.fdtd.scene import Boundary
from ringd_kernels.util.cancellation import raise_if_cancelled

from .admittance import MAX_ABSORPTION, absorption_of, admittance_for, bank, fit, interpolate

_IDEAL = {
    "rigid": Boundary(),
    "pressure_release": Boundary(pressure_release=True),
    "anechoic": Boundary(1.0),
    "transparent": Boundary(),  # never used, since a transparent surface cuts no link
}
_LOWEST_REPORTED_BAND = 63
_LOWEST_THIRD = 50  # of that octave
_POOR_FIT = 0.05
_OPENING = '; for an opening, or a wall that reflects nothing head on, use "anechoic"'


@dataclass(frozen=True)
class FittedWall:
    """A material as one simulation represents it, and what that really absorbs."""

    boundary: Boundary
    info: WallInfo


@dataclass(frozen=True)
class WallFitter:
    """Fits the walls of one room over its frequency range, and warns of those that it cannot match."""

    max_frequency: float
    meshed: bool

    def fit_all(self, materials: Mapping[str, WallMaterial], warnings: list[str]) -> dict[str, FittedWall]:
        """Fit each material. One that covers several faces is fitted, and warned of, only once."""
        distinct = {material.field: material for material in materials.values()}
        fitted = {field: self.fit(material, warnings) for field, material in distinct.items()}
        return {name: fitted[material.field] for name, material in materials.items()}

    def fit(self, material: WallMaterial, warnings: list[str]) -> FittedWall:
        raise_if_cancelled()
        wall, field, absorption = material.wall, material.field, material.absorption
        if isinstance(absorption, tuple):
            return self._fit_table(wall, absorption, field, warnings)
        if absorption is not None:
            if absorption >= MAX_ABSORPTION:
                warnings.append(_clamped(field, f"{absorption:g}") + _OPENING)
            return self._describe(wall, Boundary(admittance_for(absorption)))
        if isinstance(wall, Admittance):
            return self._describe(wall, Boundary(wall.admittance))
        if wall == "pressure_release" and self.meshed:
            raise Invalid(f'{field}: "pressure_release" is for boxes only; a large admittance is nearly the same')
        assert isinstance(wall, str)
        return self._describe(wall, _IDEAL[wall])

    def _fit_table(self, wall: Wall, table: Table, field: str, warnings: list[str]) -> FittedWall:
        if excess := [f"{band:g}" for band, absorption in table if absorption >= MAX_ABSORPTION]:
            hint = _OPENING if len(excess) == len(table) else ""
            warnings.append(_clamped(field, f"at {', '.join(excess)} Hz") + hint)
        fitted = self._describe(wall, fit(table, self.max_frequency))
        actual = fitted.info.absorption | self._absorption(fitted.boundary, self._thirds_of(table))
        wanted = dict(zip(actual, interpolate(table, [float(band) for band in actual]).tolist(), strict=True))
        worst = max(actual, key=lambda band: abs(actual[band] - wanted[band]))
        fitted.info.fit_error = round(abs(actual[worst] - wanted[worst]), 4)
        if fitted.info.fit_error > _POOR_FIT:
            warnings.append(
                f"{field}: the fitted wall absorbs {actual[worst]:.2f} at {worst} Hz, where the table has "
                f"{wanted[worst]:.2f}; the fit cannot follow so sharp a change between bands"
            )
        return fitted

    def _thirds_of(self, table: Table) -> list[str]:
        """Return the table's simulated bands that lie between the octaves."""
        bands = [f"{band:g}" for band, _ in table if _LOWEST_THIRD <= band <= self.max_frequency]
        return [band for band in bands if band not in BANDS]

    def _absorption(self, boundary: Boundary, bands: Sequence[str]) -> dict[str, float]:
        absorbed = absorption_of(boundary, bank(self.max_frequency), [float(band) for band in bands])
        return dict(zip(bands, np.round(absorbed, 4).tolist(), strict=True))

    def _describe(self, wall: Wall, boundary: Boundary) -> FittedWall:
        """Pair a boundary with its absorption in each simulated octave band."""
        top = max(self.max_frequency, _LOWEST_REPORTED_BAND)
        bands = [band for band in BANDS if _LOWEST_REPORTED_BAND <= float(band) <= top]
        absorption = {} if wall == "transparent" else self._absorption(boundary, bands)
        given = wall if isinstance(wall, str) else wall.model_dump()
        return FittedWall(boundary, WallInfo(wall=given, absorption=absorption))


def _clamped(field: str, values: str) -> str:
    return (
        f"{field}: absorption {values} is clamped to {MAX_ABSORPTION}, "
        "the most that a locally reacting wall absorbs at random incidence in the wave solver"
    )
