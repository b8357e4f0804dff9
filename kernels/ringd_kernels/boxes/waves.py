"""The interface through which a backend computes the wave band of many boxes."""

from typing import NamedTuple, Protocol

import numpy as np
from numpy.typing import NDArray

from ringd_kernels.util.arrays import Float64Array
from ringd_kernels.util.structs import struct

from .grids import Grids

# What undoes a room's pulse. `pole` is that of its trough, and `corner` is tan(π·f·dt) for the high-pass filter.
PULSE = struct("Pulse", dt="double", pole="double", corner="double")
STEADY_SUM = 1.5  # times its flat gain, within which a recording's sum shows that the pressure does not drift


class Decoder(NamedTuple):
    """Turns recordings into transfer functions, as `ImpulseResponse` does for a single response."""

    pulses: NDArray[np.void]  # (rooms,) of `PULSE`
    crests: Float64Array  # (rooms, taps), padded with zeros
    is_brief: NDArray[np.bool_]  # (rooms, receivers): whether the high-pass filter would be cut off
    decays: Float64Array  # (bins,): nepers a second that the air takes
    period: float  # seconds; the bins are the inverse of this apart
    top: float  # hertz; a recording fades out over its last period of this


class BoxWaves(Protocol):
    @property
    def most_updates(self) -> float:
        """The most updates of cells in one room, which must fit in a slice of time."""

    def transfer(self, grids: Grids, decoder: Decoder) -> NDArray[np.complex64]:
        """Return the transfer functions, by room, receiver and bin. A room's do not depend on the other rooms.

        This blocks, and stops if its work is cancelled.
        """
