"""Plays one source through filters that fade into one another."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ringd_kernels.fdtd.trajectory import FADE_SECONDS
from ringd_kernels.fft.partitioned import DelayLine
from ringd_kernels.util.arrays import Float32Array

from .acoustics import MAX_SECONDS
from .crossover import Crossover
from .filters import Filters
from .playback import Playback

MAX_BLOCKS = 16  # that are rendered at once


class Fade(NamedTuple):
    """From the sample `start` on, these filters take over from all earlier ones, as a move does in the kernel."""

    start: float
    filters: Filters


class Convolver:
    """Convolves a source's signal block by block, and keeps the spectra of its past. Not thread-safe."""

    def __init__(self, crossover: Crossover, start: int) -> None:
        """The source is silent until the sample `start`."""
        self._crossover = crossover
        self._line = DelayLine(crossover.block, round(MAX_SECONDS * crossover.rate) + MAX_BLOCKS * crossover.block)
        self._written = (start - crossover.look_ahead) // crossover.block  # the blocks before this one are final

    def add(self, output: Float32Array, first: int, playback: Playback, fades: Sequence[Fade], *, final: bool) -> None:
        """Add the blocks from `first` on to `output`. Unless they are `final`, they may be asked for again."""
        rate, block, lead = self._crossover.rate, self._crossover.block, self._crossover.lead
        stop = first + output.shape[1] // block
        if (unwritten := max(self._written, stop - self._line.blocks)) < stop:
            self._line.write(unwritten, playback.read((unwritten - 1) * block + lead, stop * block + lead, rate))
            self._written = stop if final else self._written
        times = np.arange(first * block, stop * block)
        begun = [fade for fade in fades if fade.start < times[-1]]
        gains = [_ease((times - fade.start) / (FADE_SECONDS * rate)) for fade in begun]
        row = 0
        for successive in zip(*(fade.filters for fade in begun), strict=True):
            heard, last = np.zeros((len(successive[0]), len(times)), np.float32), None
            for filters, gain in zip(successive, gains, strict=True):
                if filters is not last:
                    latest, last = self._line.convolve(filters, first, stop), filters
                heard = latest if gain[0] == 1 else heard + gain * (latest - heard)
            output[row : row + len(heard)] += heard
            row += len(heard)


def still_heard(fades: Sequence[Fade], sample: int, rate: float) -> tuple[Fade, ...]:
    """Leave out the fades that later ones have fully replaced by a sample."""
    over = sum(fade.start + FADE_SECONDS * rate <= sample for fade in fades)
    return tuple(fades[max(over - 1, 0) :])


def _ease(share: np.ndarray) -> Float32Array:
    x = np.clip(share, 0, 1).astype(np.float32)
    return np.asarray(x**3 * (10 + x * (6 * x - 15)))
