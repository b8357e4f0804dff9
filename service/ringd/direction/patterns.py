"""Directivity patterns: what they all offer, and the built-in ones. `measured.py` has those from SOFA files."""

from collections.abc import Hashable
from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray
from scipy.special import j1

from ringd_kernels.util.arrays import Float64Array

from .harmonics import spherical_harmonics
from .rigid_sphere import surface_pressure

Gains = NDArray[np.inexact[Any]]

EARS = "left", "right"
HEAD_RADIUS = 0.0875  # metres
_SLOW_SOUND = 300.0  # m/s. A pattern's reach is for this speed, so that it holds in any air.
_HEAD_TIME = HEAD_RADIUS / _SLOW_SOUND


class Pattern(Hashable, Protocol):
    """The gain of each channel of a receiver or a source, by direction and frequency. Threads may share one."""

    @property
    def channels(self) -> tuple[str, ...]:
        """The channels' names. A source has one channel."""

    @property
    def flat(self) -> bool:
        """Whether the gains are real and the same at every frequency. If so, `response` has shape (channels, n, 1)."""

    @property
    def reach(self) -> tuple[float, float]:
        """The seconds for which the impulse responses extend before and after time 0, apart from any band limit."""

    def response(self, directions: Float64Array, frequencies: Float64Array, speed_of_sound: float) -> Gains:
        """Return gains that broadcast to (channels, n, f), for n unit vectors and f frequencies of 0 Hz or more.

        The vectors are in the pattern's own `Frame`. For a receiver they point to where the sound comes from, and for a
        source to where it goes. Time runs as exp(+jωt), as in `numpy.fft.rfft`, so a delay is exp(-jωτ).
        """


@dataclass(frozen=True)
class FirstOrder:
    """One channel, whose gain is (1 - gradient) + gradient cos θ."""

    name: str
    gradient: float

    flat = True
    reach = 0.0, 0.0

    @property
    def channels(self) -> tuple[str, ...]:
        return (self.name,)

    def response(self, directions: Float64Array, frequencies: Float64Array, speed_of_sound: float) -> Gains:
        return (1 - self.gradient + self.gradient * directions[:, 0])[None, :, None]


@dataclass(frozen=True)
class Ambisonic:
    """(order + 1)² channels in AmbiX's conventions."""

    order: int

    flat = True
    reach = 0.0, 0.0

    @property
    def channels(self) -> tuple[str, ...]:
        return tuple(f"acn{number}" for number in range((self.order + 1) ** 2))

    def response(self, directions: Float64Array, frequencies: Float64Array, speed_of_sound: float) -> Gains:
        return spherical_harmonics(self.order, directions)[..., None]


@dataclass(frozen=True)
class SphericalHead:
    """Two ears at ±90° on a rigid sphere, relative to the free field at its centre."""

    channels = EARS
    flat = False
    reach = _HEAD_TIME, 8 * _HEAD_TIME

    def response(self, directions: Float64Array, frequencies: Float64Array, speed_of_sound: float) -> Gains:
        to_the_left = directions[:, 1]
        return surface_pressure(np.array([to_the_left, -to_the_left]), _ka(frequencies, HEAD_RADIUS, speed_of_sound))


@dataclass(frozen=True)
class Talker:
    """A small mouth on the front of a rigid sphere, relative to what it radiates straight ahead.

    By reciprocity, it radiates in each direction what an ear in its place would hear from there.
    """

    channels = ("talker",)
    flat = False
    reach = 0.0, 9 * _HEAD_TIME

    def response(self, directions: Float64Array, frequencies: Float64Array, speed_of_sound: float) -> Gains:
        pressure = surface_pressure(np.append(directions[:, 0], 1), _ka(frequencies, HEAD_RADIUS, speed_of_sound))
        pressure *= 1 / pressure[-1]
        return pressure[None, :-1]


@dataclass(frozen=True)
class Piston:
    """A circular piston in an infinite baffle: 2 J₁(ka sin θ) / (ka sin θ) in front, and silence behind."""

    radius: float  # metres

    channels = ("piston",)
    flat = False

    @property
    def reach(self) -> tuple[float, float]:
        return self.radius / _SLOW_SOUND, self.radius / _SLOW_SOUND

    def response(self, directions: Float64Array, frequencies: Float64Array, speed_of_sound: float) -> Gains:
        in_front = directions[:, 0] >= 0
        sines = np.hypot(directions[in_front, 1], directions[in_front, 2])
        argument = np.maximum(np.outer(sines, _ka(frequencies, self.radius, speed_of_sound)), 1e-12)
        gains = np.zeros((1, len(directions), len(frequencies)))
        gains[0, in_front] = 2 * j1(argument) / argument
        return gains


OMNI = FirstOrder("omni", 0.0)
CARDIOID = FirstOrder("cardioid", 0.5)
FIGURE8 = FirstOrder("figure8", 1.0)
HEAD = SphericalHead()
TALKER = Talker()


def _ka(frequencies: Float64Array, radius: float, speed_of_sound: float) -> Float64Array:
    return np.asarray(frequencies, np.float64) * (2 * np.pi * radius / speed_of_sound)
