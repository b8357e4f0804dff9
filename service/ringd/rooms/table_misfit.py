"""Finds where fitted walls depart most from their tables of absorption. A batch checks thousands at once."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from ringd.geometry.impedance import diffuse_absorption
from ringd.geometry.walls import Table
from ringd_client.models.walls import BANDS
from ringd_kernels.fdtd.scene import Boundary

from .admittance import bank, basis_of, interpolate

_LOWEST_OCTAVE = 63
_LOWEST_THIRD = 50  # of that octave
_POOR_FIT = 0.05  # in absorption


class Misfit(NamedTuple):
    band: float
    absorbed: float
    wanted: float

    @property
    def error(self) -> float:
        return round(abs(self.absorbed - self.wanted), 4)

    def warnings(self, field: str) -> Iterator[str]:
        if self.error > _POOR_FIT:
            yield (
                f"{field}: the fitted wall absorbs {self.absorbed:.2f} at {self.band:g} Hz, where the table has "
                f"{self.wanted:.2f}; the fit cannot follow so sharp a change between bands"
            )


def simulated_octaves(max_frequency: float) -> list[str]:
    return [band for band in BANDS if _LOWEST_OCTAVE <= float(band) <= max(max_frequency, _LOWEST_OCTAVE)]


def misfits(tables: Sequence[Table], walls: Sequence[Boundary], max_frequency: float) -> list[Misfit]:
    """Return each wall's worst band, of the simulated octaves and its table's own simulated thirds."""
    if not tables:
        return []
    octaves, given = set(map(float, simulated_octaves(max_frequency))), [dict(table) for table in tables]
    bands = sorted(octaves | {band for band in set().union(*given) if _LOWEST_THIRD <= band <= max_frequency})
    counts = [[band in octaves or band in table for band in bands] for table in given]

    basis = basis_of(bank(max_frequency), bands)
    weights = [(wall.admittance, *(wall.weights or [0.0] * (basis.shape[1] - 1))) for wall in walls]
    admittances = np.einsum("wk,bk->wb", weights, basis)
    absorbed = diffuse_absorption(admittances.ravel())[0].reshape(admittances.shape).round(4)
    wanted = interpolate(tables, np.array(bands))
    worst = np.arange(len(tables)), np.where(counts, abs(absorbed - wanted), -1).argmax(axis=1)
    return list(map(Misfit, np.take(bands, worst[1]).tolist(), absorbed[worst].tolist(), wanted[worst].tolist()))
