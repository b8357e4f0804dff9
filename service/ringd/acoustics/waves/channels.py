"""Turns the rows that the wave solver records into its receivers' channels.

An `omni` receiver has one row, which is its channel. Any other has a row for each harmonic of its ball.
"""

import math
from collections.abc import Callable
from functools import partial

import numpy as np
from scipy import fft

from ringd.direction.aimed import Sofas, aim_receiver
from ringd.geometry.lazy import lazy
from ringd_client.models import SimulationSpec
from ringd_kernels.util.arrays import Float32Array, Float64Array
from ringd_kernels.util.fir import FirBank, Path

from .ball_filters import design_filters, harmonics_of
from .ball_weights import BallDesign
from .lattice import Lattice, max_frequency

_LEAD_SHARE = 0.7  # of the time before the first arrival; the rest is left to the filter that ends the band
_MAX_LEAD = 4  # periods of `max_frequency`; more would change nothing
_IDENTITY = np.ones(1, np.float32)


class Channels:
    """Knows which recorded rows belong to each receiver, and decodes them. Any thread may use it."""

    def __init__(self, spec: SimulationSpec, lattice: Lattice, sofas: Sofas) -> None:
        self.design = BallDesign.of(lattice, max_frequency(spec))
        self.aims = [aim_receiver(receiver, sofas) for receiver in spec.receivers]
        self.harmonics = [None if aim.is_omni else harmonics_of(aim.pattern, self.design) for aim in self.aims]
        self.are_rows = not any(self.harmonics)  # whether there is nothing to decode
        self.count = sum(aim.channels for aim in self.aims)
        self._first_rows: list[int] = np.cumsum([0, *(len(it.degrees) if it else 1 for it in self.harmonics)]).tolist()
        self.rows = self._first_rows[-1]

    def rows_of(self, number: int) -> slice:
        return slice(*self._first_rows[number : number + 2])

    @property
    def memory(self) -> int:
        """The number of earlier steps that a channel's sample depends on.

        The first use of this or of `taps` is slow, because it designs the filters.
        """
        return 0 if self.are_rows else self._bank.memory

    @property
    def taps(self) -> int:
        """The multiplications that decoding a step takes."""
        return 0 if self.are_rows else self._bank.taps

    def decode(self, rows: Float32Array, first: int) -> Float32Array:
        """Return all channels from the rows' step `first` on. It must be step 0, or follow the `memory`."""
        return rows[:, first:] if self.are_rows else self._bank.filter(rows, first)

    def response_decoders(self, number: int, rows: Float64Array, arrival: float) -> list[Callable[[], Float64Array]]:
        """Return a function for each channel of a directional receiver, whose rows are silent until `arrival`."""
        design, steps = self.design, rows.shape[1]
        periods = min(math.floor(2 * _LEAD_SHARE * arrival * design.max_frequency) / 2, _MAX_LEAD)
        paths, lead = design_filters(self.aims[number].pattern, design, round(periods * design.period))

        def decode(channel: int) -> Float64Array:
            own = [path for path in paths if path.output == channel]
            size = fft.next_fast_len(steps + max(len(path.taps) for path in own), real=True)
            spectrum = sum(fft.rfft(rows[row], size) * fft.rfft(taps.astype(float), size) for row, _, taps in own)
            return np.asarray(fft.irfft(spectrum, size)[lead : lead + steps])

        return [partial(decode, channel) for channel in range(self.aims[number].channels)]

    @lazy
    def _bank(self) -> FirBank:
        paths, channel = [], 0
        for aim, row in zip(self.aims, self._first_rows, strict=False):
            own = [Path(0, 0, _IDENTITY)] if aim.is_omni else design_filters(aim.pattern, self.design).paths
            paths += [Path(row + path.input, channel + path.output, path.taps) for path in own]
            channel += aim.channels
        bank = FirBank(paths, self.count)
        bank.filter(np.zeros((self.rows, 1), np.float32), 0)  # compiles it, so that the event loop does not have to
        return bank
