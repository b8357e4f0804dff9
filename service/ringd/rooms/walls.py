"""Fits materials to the boundaries that the wave solver puts behind its cut links."""

from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from ringd.geometry.impedance import SurfaceImpedance, TabulatedImpedance, diffuse_absorption
from ringd.geometry.walls import Table, WallMaterial, unit_warnings
from ringd_client.models import Admittance, WallInfo
from ringd_kernels.fdtd.scene import Boundary, Branch
from ringd_kernels.util.cancellation import raise_if_cancelled

from . import impedance_fit
from .admittance import MAX_ABSORPTION, absorption_of, admittance_for, bank, fit
from .impedance_fit import Circuits
from .sampling import Sampling
from .table_misfit import misfits, simulated_octaves

_IDEAL = {
    "rigid": Boundary(),
    "pressure_release": Boundary(pressure_release=True),
    "anechoic": Boundary(1.0),
    "transparent": Boundary(),  # never used, since a transparent surface cuts no link
}
_POOR_REFLECTION = 0.08
_OPENING = '; for an opening, or a wall that reflects nothing head on, use "anechoic"'


@dataclass(frozen=True)
class FittedWall:
    """A material as one simulation represents it, and what that really absorbs."""

    material: WallMaterial
    boundary: Boundary
    info: WallInfo


@dataclass(frozen=True)
class WallFitter:
    """Fits the walls of one room over its frequency range, and warns of those that it cannot match."""

    sampling: Sampling
    circuits: Circuits = Circuits()  # noqa: RUF009

    @property
    def branches(self) -> tuple[Branch, ...]:
        return self.circuits.branches

    @property
    def max_frequency(self) -> float:
        return self.sampling.max_frequency

    def tuned_to(self, materials: Collection[WallMaterial]) -> Self:
        """Choose the branches for all of a room's materials. Their order does not matter, so a restart agrees."""
        circuits = Circuits(bank(self.max_frequency))
        if impedances := {material.impedance for material in materials if material.impedance}:
            has_table = any(isinstance(each.absorption, tuple) and not each.impedance for each in materials)
            circuits = impedance_fit.circuits_for(impedances, circuits.branches if has_table else (), self.sampling)
        return replace(self, circuits=circuits)

    def fit_all(self, materials: Mapping[str, WallMaterial], warnings: list[str]) -> dict[str, FittedWall]:
        """Fit each material. One that covers several faces is fitted, and warned of, only once."""
        distinct = {material.field: material for material in materials.values()}
        fitted = {field: self.fit(material, warnings) for field, material in distinct.items()}
        return {name: fitted[material.field] for name, material in materials.items()}

    def refit(
        self, walls: dict[str, FittedWall], warnings: list[str], *, replaced: Collection[str]
    ) -> dict[str, FittedWall]:
        """Fit walls that had other branches. Only an impedance can fit worse for that, so only it is warned of."""
        return walls | {
            name: self.fit(wall.material, warnings if wall.material.impedance else [])
            for name, wall in walls.items()
            if name not in replaced
        }

    def fit(self, material: WallMaterial, warnings: list[str]) -> FittedWall:
        raise_if_cancelled()
        absorption = material.absorption
        if material.impedance:
            return self._fit_impedance(material, material.impedance, warnings)
        warnings += clamp_warnings(material)
        if isinstance(absorption, tuple):
            return self._fit_table(material, absorption, warnings)
        return self._describe(material, constant_boundary(material))

    def _fit_impedance(self, material: WallMaterial, impedance: SurfaceImpedance, warnings: list[str]) -> FittedWall:
        fitted = self._describe(material, impedance_fit.fit(impedance, self.circuits, self.sampling))
        error, frequency = impedance_fit.misfit(impedance, fitted.boundary, self.branches, self.sampling)
        fitted.info.fit_error = round(error, 4)
        warnings += unit_warnings([material])
        if error > _POOR_REFLECTION:
            cause = "a lower max_frequency, or fewer kinds of wall, would let the fit follow its resonances"
            if isinstance(impedance, TabulatedImpedance):
                cause = f"check that time goes as exp(+jωt), so that a spring's `imag` is negative; otherwise {cause}"
            warnings.append(
                f"{material.field}: the fitted wall's reflection is off by {error:.2f} at {frequency:.0f} Hz; {cause}"
            )
        return fitted

    def _fit_table(self, material: WallMaterial, table: Table, warnings: list[str]) -> FittedWall:
        boundary = fit(table, self.max_frequency)
        unused = (0.0,) * (len(self.branches) - len(boundary.weights)) if boundary.weights else ()
        fitted = self._describe(material, replace(boundary, weights=boundary.weights + unused))
        [misfit] = misfits([table], [boundary], self.max_frequency)
        fitted.info.fit_error = misfit.error
        warnings += misfit.warnings(material.field)
        return fitted

    def _absorption(self, material: WallMaterial, boundary: Boundary) -> dict[str, float]:
        bands = simulated_octaves(self.max_frequency)
        frequencies = [float(band) for band in bands]
        if material.impedance:
            absorbed = diffuse_absorption(1 / self.sampling.impedance_of(boundary, self.branches, frequencies))[0]
        else:
            absorbed = absorption_of(boundary, self.branches, frequencies)
        return dict(zip(bands, np.round(absorbed, 4).tolist(), strict=True))

    def _describe(self, material: WallMaterial, boundary: Boundary) -> FittedWall:
        """Pair a boundary with its absorption in each simulated octave band."""
        wall = material.wall
        absorption = {} if wall == "transparent" else self._absorption(material, boundary)
        given = wall if isinstance(wall, str) else wall.model_dump()
        return FittedWall(material, boundary, WallInfo(wall=given, absorption=absorption))


def constant_boundary(material: WallMaterial) -> Boundary:
    """Return the boundary of a material that has neither a table nor an impedance."""
    wall, absorption = material.wall, material.absorption
    if isinstance(absorption, float | int):
        return Boundary(admittance_for(absorption))
    if isinstance(wall, Admittance):
        return Boundary(wall.admittance)
    assert isinstance(wall, str)
    return _IDEAL[wall]


def clamp_warnings(material: WallMaterial) -> Iterator[str]:
    field, given = material.field, material.absorption
    if isinstance(given, tuple):
        if excess := [f"{band:g}" for band, absorption in given if absorption >= MAX_ABSORPTION]:
            yield _clamped(field, f"at {', '.join(excess)} Hz") + (_OPENING if len(excess) == len(given) else "")
    elif given is not None and given >= MAX_ABSORPTION:
        yield _clamped(field, f"{given:g}") + _OPENING


def _clamped(field: str, values: str) -> str:
    return (
        f"{field}: absorption {values} is clamped to {MAX_ABSORPTION}, "
        "the most that a locally reacting wall absorbs at random incidence in the wave solver"
    )
