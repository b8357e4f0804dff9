"""Ends a source without leaving a flow of air behind.

What a source has played adds up to a flow, which the scheme keeps for ever once the source has gone. A tone that is cut
off can so raise a room's mean pressure to many times its sound. A *release* is a slow swing that takes that flow back.
"""

from dataclasses import replace

import numpy as np

from .dc_drift import totals_played
from .io_tables import Source
from .sampled_signal import SampledSignal


def release(source: Source, step: int, steps: int) -> Source | None:
    """Return a source that goes on from this one at `step`, for so many `steps`. None means that none is needed."""
    played = step - source.start
    totals = totals_played(source.signal, played, min(source.memory, played) + 1)[::-1]
    if not (totals.any() and np.isfinite(totals).all()):
        return None
    x = np.arange(1, steps + 1) / steps
    falling = totals[-1] * (1 - x) ** 2 * (1 - 4 * x)  # its mean is zero, so it leaves the pressure as it was
    values = np.diff(np.concatenate([totals, falling])).astype(np.float32)
    first = played + 1 - len(totals)
    signal = SampledSignal.restored(1, played + steps, values[:0], values, first, played, totals[-1])
    return replace(source, signal=signal, stop=step + steps + source.memory)
