"""The surface impedance of physical walls, and the absorption that follows from it.

Impedances are in units of the air's ρc, and time goes as exp(+jωt). Every wall is taken to be locally reacting.
"""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy.interpolate import PchipInterpolator

from ringd_client.models.walls import THIRDS
from ringd_kernels.util.arrays import Float64Array

Complexes = NDArray[np.complex128]

_THIRDS = np.array([float(band) for band in THIRDS if 31.5 <= float(band) <= 16_000])
_WORTH_A_BAND = 0.05  # the error in absorption at which a third is tabulated besides the octaves

_nodes, _weights = np.polynomial.legendre.leggauss(32)
COSINES = (_nodes + 1) / 2  # of the angles of incidence
SHARES = 4 * _weights * COSINES**2


@dataclass(frozen=True)
class MikiLayer:
    """A porous layer, then a gap of air, then a rigid back. The model is from J. Acoust. Soc. Jpn. (E) 11 (1990)."""

    thickness: float
    flow_resistivity: float
    gap: float
    sound_speed: float

    span = 0.0, math.inf  # the frequencies at which it is known

    def at(self, frequencies: ArrayLike) -> Complexes:
        in_air = 2 * math.pi * np.asarray(frequencies) / self.sound_speed
        ratio = np.divide(frequencies, self.flow_resistivity)
        characteristic = 1 + (0.070 - 0.107j) * ratio**-0.632
        turn = np.tanh(1j * in_air * (1 + (0.109 - 0.160j) * ratio**-0.618) * self.thickness)
        behind = 1j * np.tan(in_air * self.gap) * characteristic  # the gap's admittance, in the layer's units
        return _passive(characteristic * (1 + behind * turn) / (behind + turn))


@dataclass(frozen=True)
class TabulatedImpedance:
    """Impedances that are interpolated over log frequency, and are constant beyond the first and the last."""

    frequencies: tuple[float, ...]
    values: tuple[complex, ...]

    @property
    def span(self) -> tuple[float, float]:
        return self.frequencies[0], self.frequencies[-1]

    def at(self, frequencies: ArrayLike) -> Complexes:
        if len(self.values) == 1:
            return _passive(np.full(np.shape(frequencies), self.values[0]))
        real, imag = self._curve(np.log(np.clip(frequencies, *self.span)))
        return _passive(real + 1j * imag)

    @cached_property
    def _curve(self) -> PchipInterpolator:
        return PchipInterpolator(np.log(self.frequencies), [np.real(self.values), np.imag(self.values)], axis=1)


SurfaceImpedance = MikiLayer | TabulatedImpedance


def reflection(impedance: Complexes) -> Complexes:
    """Return the reflection coefficient of the pressure, at normal incidence."""
    return np.asarray((impedance - 1) / (impedance + 1))


def diffuse_absorption(admittance: Complexes) -> tuple[Float64Array, Complexes]:
    """Return 1 − |R|² averaged over a diffuse field, and its gradient with respect to the complex admittance."""
    y = admittance[:, None]
    squares = np.abs(COSINES + y) ** 2
    return (y.real / squares) @ SHARES, ((1 - 2 * y.real * (COSINES + y) / squares) / squares) @ SHARES


def absorption_table(impedance: SurfaceImpedance) -> tuple[tuple[float, float], ...]:
    """Tabulate the random-incidence absorption by octave, and at each third that the octaves would misrepresent."""
    absorbed = diffuse_absorption(1 / impedance.at(_THIRDS))[0]
    kept = np.abs(np.interp(np.log(_THIRDS), np.log(_THIRDS[::3]), absorbed[::3]) - absorbed) > _WORTH_A_BAND
    kept[::3] = True
    return tuple(zip(_THIRDS[kept].tolist(), absorbed[kept].tolist(), strict=True))


def _passive(impedance: Complexes) -> Complexes:
    """Keep the resistance above zero. Noise can take a measured one below that, and so can Miki's at a few hertz."""
    return np.asarray(np.maximum(impedance.real, 1e-6) + 1j * impedance.imag)
