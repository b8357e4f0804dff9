"""Turns a request's receivers and sources into patterns that face a direction in the room."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from types import MappingProxyType
from typing import Self

import numpy as np
from numpy.typing import NDArray

from ringd.errors import Invalid
from ringd_client.models import Piston, Receiver, SofaDirectivity
from ringd_client.models.direction import Emitter
from ringd_kernels.util.arrays import Float64Array
from ringd_kernels.util.cancellation import raise_if_cancelled
from ringd_kernels.util.intmath import spans

from . import patterns
from .frame import Frame
from .patterns import Gains, Pattern
from .spectra import delay

Sofas = Mapping[str, Pattern]  # by id; it has every file that the request names
NO_SOFAS: Sofas = MappingProxyType({})

_BY_NAME: dict[str, Pattern] = {
    "omni": patterns.OMNI,
    "cardioid": patterns.CARDIOID,
    "figure8": patterns.FIGURE8,
    "binaural": patterns.HEAD,
    "talker": patterns.TALKER,
}
_DIRECTIONS_AT_ONCE = 2048
_DELAY_FREQUENCIES = np.geomspace(200, 6000, 12)  # a pattern's delay is a mean over these
_AXES = np.concatenate([np.eye(3), -np.eye(3)])
_USUAL_SOUND_SPEED = 343.0


@dataclass(frozen=True, eq=False)
class Aimed:
    """A pattern in its frame, or some of its channels. Directions are unit vectors in the room's axes."""

    pattern: Pattern
    frame: Frame = field(default_factory=Frame.of)
    chosen: slice = field(default_factory=lambda: slice(None))

    @property
    def is_omni(self) -> bool:
        return self.pattern is patterns.OMNI

    @property
    def channels(self) -> int:
        return len(self.pattern.channels[self.chosen])

    def only(self, channels: slice) -> Self:
        """Return a copy that has only the given channels of the pattern."""
        return replace(self, chosen=channels)

    @cached_property
    def latency(self) -> float:
        """The seconds by which the pattern delays all sound. A measured one may include the flight to it."""
        if self.pattern.flat:
            return 0.0
        turns = self._turns(_AXES, _USUAL_SOUND_SPEED)
        return max(float(np.angle(turns.sum())) / (math.tau * self._delay_step), 0.0)

    @property
    def spread(self) -> float:
        """The most seconds by which its impulse responses extend to either side of the `latency`."""
        before, after = self.pattern.reach
        return max(before + self.latency, after - self.latency)

    def response(self, directions: Float64Array, frequencies: Float64Array, sound_speed: float) -> Gains:
        """Return gains that broadcast to (channels, directions, frequencies)."""
        return self.pattern.response(self.frame.to_local(directions), frequencies, sound_speed)[self.chosen]

    def aligned(self, directions: Float64Array, frequencies: Float64Array, sound_speed: float) -> Gains:
        """Return the `response` without the `latency`, in single precision."""
        gains = self.response(directions, frequencies, sound_speed)
        gains = gains.astype(np.complex64 if np.iscomplexobj(gains) else np.float32, copy=False)
        return gains * delay(np.array(-self.latency), frequencies) if self.latency else gains

    def delays(self, directions: Float64Array, sound_speed: float) -> Float64Array:
        """Return the group delay of each channel and direction, in seconds after the `latency`."""
        delays = np.zeros((self.channels, len(directions)))
        for some in () if self.pattern.flat else spans(len(directions), _DIRECTIONS_AT_ONCE):
            turns = self._turns(self.frame.to_local(directions[some]), sound_speed)[self.chosen]
            delays[:, some] = np.angle(turns) / (math.tau * self._delay_step) - self.latency
        return delays

    def power(
        self, directions: Float64Array, frequencies: Float64Array, weights: Float64Array, sound_speed: float
    ) -> Float64Array:
        """Return each direction's squared gain, as a mean over the channels and over some weighted frequencies.

        With a row of frequencies and of weights for each of several bands, the result has a row for each too.
        """
        power = np.empty((*frequencies.shape[:-1], len(directions)))
        for some in spans(len(directions), _DIRECTIONS_AT_ONCE):
            raise_if_cancelled()
            squares = np.square(np.abs(self.response(directions[some], frequencies.ravel(), sound_speed))).mean(axis=0)
            means = squares[:, 0] if self.pattern.flat else np.vecdot(squares.reshape(-1, *weights.shape), weights)
            power[..., some] = means.T
        return power

    @property
    def _delay_step(self) -> float:
        """A step in frequency over which no delay of the pattern turns the phase by more than a quarter."""
        return 0.25 / max(*self.pattern.reach, 0.025)

    def _turns(self, local: Float64Array, sound_speed: float) -> NDArray[np.complex128]:
        """Return, by channel and direction, a number whose angle is how far the phase falls over `_delay_step`."""
        frequencies = np.r_[_DELAY_FREQUENCIES, _DELAY_FREQUENCIES + self._delay_step]
        at, beyond = np.split(self.pattern.response(local, frequencies, sound_speed), 2, axis=2)
        return np.asarray((at * beyond.conj()).sum(axis=2), np.complex128)


OMNI = Aimed(patterns.OMNI)


def aim_receiver(receiver: Receiver, sofas: Sofas) -> Aimed:
    pattern: Pattern
    if not receiver.is_directional:
        return OMNI
    if receiver.hrtf:
        pattern = _measured(sofas, receiver.hrtf, 2, f"hrtf: the receiver {receiver.name!r} needs a head's two ears")
    elif receiver.type == "ambisonic":
        pattern = patterns.Ambisonic(receiver.order or 1)
    else:
        pattern = _BY_NAME[receiver.type]
    return Aimed(pattern, Frame.of(receiver.facing, receiver.up))


def aim_source(source: Emitter | None, sofas: Sofas) -> Aimed:
    """Aim a response's source, or that of a `set_source`. An estimate may have none."""
    if source is None:
        return OMNI
    pattern: Pattern
    match source.directivity:
        case Piston(piston=radius):
            pattern = patterns.Piston(radius)
        case SofaDirectivity(sofa=id):
            pattern = _measured(sofas, id, 1, "directivity.sofa: a source needs one channel")
        case name:
            pattern = _BY_NAME[name or "omni"]
    return Aimed(pattern, Frame.of(source.facing, source.up))


def _measured(sofas: Sofas, id: str, channels: int, need: str) -> Pattern:
    if (found := len(sofas[id].channels)) != channels:
        raise Invalid(f"{need}, but the SOFA file {id} has {found} channel{'s' * (found != 1)}")
    return sofas[id]
