"""What the impulse responses of all three methods offer: `ImpulseResponse`, `GeometricResponse`, `HybridResponse`."""

from collections.abc import Iterator, Sequence
from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray

from ringd_kernels.util.arrays import Float64Array

from .bands import Band, Method
from .measures.iso3382 import BandDecay
from .measures.reverberation import Enclosure
from .waves.impulse_response import ImpulseResponse


class RoomResponse(Protocol):
    """A finished impulse response at some of its receivers. Its methods are slow, and any thread may call them."""

    names: list[str]
    channels: list[int]  # how many each receiver has: two for a head, and more for Ambisonics
    arrivals: list[float]  # the time of the straight path to each receiver, in seconds; no sound arrives earlier
    duration: float
    bandwidth: float  # the highest frequency, in hertz
    enclosure: Enclosure | None

    @property
    def wave(self) -> ImpulseResponse | None:
        """The part that the wave solver gave, if there is one."""

    def samples(self, rate: float) -> Iterator[NDArray[np.floating[Any]]]:
        """Yield each channel's impulse response at `rate`, scaled so that its DFT is the transfer function."""

    def transfer(self, frequencies: Float64Array) -> Iterator[NDArray[np.complex128]]:
        """Yield the transfer function of each receiver's first channel, at evenly spaced frequencies."""

    def bands(self, width: str) -> dict[Band, Method]:
        """Return the "octave" or "third" bands that it has figures for, and the solver that gives each."""

    def decays(self, bands: Sequence[Band]) -> Iterator[list[BandDecay]]:
        """Yield each receiver's decay in each of the bands."""
