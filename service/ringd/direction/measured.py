"""Patterns that were measured in a set of directions."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from ringd_client.models import SofaInfo
from ringd_kernels.util.arrays import Float64Array

from .patterns import EARS, Gains
from .spectra import FirSpectra, Spectra, delay, table_bytes, tabulate, with_magnitudes
from .triangulation import Triangulation

_TRIANGLE_BYTES = 400  # for each direction
_CHUNK_VALUES = 1 << 16  # computed at once, so that the intermediate arrays stay in the processor's cache


class Measured:
    """A head or a source's directivity, which is exact in each measured direction.

    Between them it blends the three nearest. It blends their delays, magnitudes and remaining phases separately, since
    a plain sum of responses that arrive at different times would be a comb filter.
    """

    flat = False

    def __init__(self, directions: Float64Array, spectra: Spectra) -> None:
        self._triangulation, self._spectra = Triangulation(directions), spectra
        count = spectra.values.shape[1]
        self.channels: tuple[str, ...] = EARS if count == len(EARS) else ("measured",) * count
        self.reach = spectra.reach
        self.nbytes = spectra.values.nbytes + _TRIANGLE_BYTES * len(directions)

    def response(self, directions: Float64Array, frequencies: Float64Array, speed_of_sound: float) -> Gains:
        frequencies = np.asarray(frequencies, np.float64)
        result = np.empty((len(self.channels), len(directions), len(frequencies)), np.complex64)
        if not result.size:
            return result
        weights = self._triangulation.weights(directions)
        delays = weights @ self._spectra.delays
        rows, columns = np.unique(weights.indices, return_inverse=True)
        weights = sparse.csr_array((weights.data, columns, weights.indptr), dtype=np.float32)
        spectra = self._spectra.at(rows, frequencies).reshape(len(rows), -1)
        magnitudes = abs(spectra)

        step = max(_CHUNK_VALUES // spectra.shape[1], 1)
        for part in (slice(first, first + step) for first in range(0, len(directions), step)):
            shares = weights[part]
            blend = with_magnitudes((shares @ spectra.view(np.float32)).view(np.complex64), shares @ magnitudes)
            shifts = delay(delays[part], frequencies)
            np.multiply(blend.reshape(shifts.shape), shifts, out=result[:, part].transpose(1, 0, 2))
        return result


@dataclass(frozen=True, eq=False)
class Measurements:
    """What ringd takes from a SOFA file. The fields' names are part of the store's format."""

    conventions: str
    directions: Float64Array  # distinct unit vectors, in the frame of the head or the source
    data: NDArray[Any]  # (directions, channels, n): samples at `sample_rate`, or complex values at `frequencies`
    delays: Float64Array  # (directions, channels): the time of each first sample, in seconds
    sample_rate: float | None = None
    frequencies: Float64Array | None = None

    @property
    def pattern_bytes(self) -> int:
        """The most memory that its `pattern` takes."""
        directions, channels, count = self.data.shape
        samples = count if self.frequencies is None else 2 * count + 1
        return int(directions * (channels * table_bytes(samples) + _TRIANGLE_BYTES))

    def pattern(self) -> Measured:
        """Build the pattern's tables, which takes about 0.1 s for a thousand directions."""
        if self.frequencies is not None:
            return Measured(self.directions, tabulate(self.data, self.frequencies))
        assert self.sample_rate
        return Measured(self.directions, FirSpectra(self.data, self.sample_rate, self.delays))

    def describe(self, id: str) -> SofaInfo:
        directions, channels, _ = self.data.shape
        rate = int(self.sample_rate) if self.sample_rate and self.sample_rate.is_integer() else self.sample_rate
        return SofaInfo(id=id, conventions=self.conventions, directions=directions, channels=channels, sample_rate=rate)

    def split(self) -> tuple[dict[str, Any], dict[str, NDArray[Any]]]:
        """Return the fields that JSON can hold, and the arrays."""
        arrays = {name: value for name, value in vars(self).items() if isinstance(value, np.ndarray)}
        return {"conventions": self.conventions, "sample_rate": self.sample_rate}, arrays

    @classmethod
    def join(cls, metadata: dict[str, Any], arrays: dict[str, Any]) -> Self:
        """Undo `split`."""
        return cls(**metadata, **arrays)
