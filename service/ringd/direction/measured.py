"""Patterns that were measured in a set of directions."""

import numpy as np
from scipy import sparse

from ringd_kernels.util.arrays import Float64Array

from .patterns import EARS, Gains
from .spectra import Spectra, delay, with_magnitudes
from .triangulation import Triangulation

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
        self.nbytes = spectra.values.nbytes + 400 * len(directions)  # the rest is for the triangles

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
