"""From what the receivers heard of the pulse to what they would have heard of an impulse."""

import math
from collections.abc import Iterator, Sequence
from functools import partial

import numpy as np
from numpy.typing import NDArray
from scipy import fft

from ringd.rooms.grid import max_frequency
from ringd_client.models import Receiver, ResponseSpec
from ringd_kernels.fdtd.scene import Scene
from ringd_kernels.util.arrays import Float64Array

from . import lowpass
from .air_absorption import absorb
from .excitation import air_decay, count_steps, pulse_of

_HIGHPASS_HERTZ, _HIGHPASS_ORDER = 10.0, 3  # 0.1 dB down at 20 Hz, and one order more than a closed room's ramp
_HIGHPASS_SHARE = 0.05  # of the band, at most; past that its undershoot outgrows the direct sound
_HIGHPASS_PERIODS = 2.4  # that it takes to settle


class ImpulseResponse:
    """A completed response at some of its receivers. Its methods take long, and any thread may call them."""

    def __init__(self, spec: ResponseSpec, scene: Scene, recording: NDArray[np.float32], rows: Sequence[int]) -> None:
        """`recording` has a row for each of the spec's receivers, of which `rows` are wanted."""
        self.names = [spec.receivers[row].name for row in rows]
        self.duration = spec.duration
        self.max_frequency = max_frequency(spec)
        self.dt = scene.dt
        self.pulse = pulse_of(spec, scene)
        self.air_decay = partial(air_decay, spec, scene)
        places = [_place(spec.receivers[row], scene) for row in rows]
        # The earliest that sound can arrive at each, in seconds.
        self.arrivals = [math.dist(spec.source, place) / scene.sound_speed for place in places]
        self._blurs = [partial(_blur, scene, [*enumerate(spec.source), *enumerate(place)]) for place in places]
        self._steps = count_steps(spec, scene)
        self._recording, self._rows, self._has_air = recording, rows, spec.air is not None

    def recorded(self, number: int) -> Float64Array:
        """A receiver's pressure at each step, as the kernel had it."""
        return np.nan_to_num(self._recording[self._rows[number], : self._steps], posinf=0, neginf=0).astype(float)

    def samples(self, rate: float) -> Iterator[Float64Array]:
        """Each receiver's impulse response, scaled so that its DFT is the transfer function."""
        from scipy.signal import ZoomFFT  # which takes a second to import

        top = min(self.max_frequency, rate / (1 + lowpass.STOP))  # so that nothing folds back below it
        count = count_samples(self.duration, rate)
        size = fft.next_fast_len(count + math.ceil(3 * lowpass.REACH * rate / top))
        frequencies = np.arange(int(min(lowpass.STOP * top, 0.5 / self.dt) * size / rate) + 1) * (rate / size)
        transform = ZoomFFT(self._steps, len(frequencies) * rate / size, len(frequencies), fs=1 / self.dt)
        flatten = 1 / self.pulse.crest_spectrum(frequencies)
        flatten[1:] *= 2  # for the negative frequencies
        fade = np.sin(np.pi / 2 * np.minimum(np.arange(self._steps)[::-1] * self.dt * top, 1)) ** 2  # over a period
        for pressure, arrival, blur in zip(self._heard(), self.arrivals, self._blurs, strict=True):
            spectrum = transform(self._without_drift(pressure, arrival) * fade) / blur(frequencies)
            yield fft.ifft(spectrum * flatten * lowpass.lowpass(frequencies / top, arrival * top), size)[:count].real

    def transfer(self, frequencies: Float64Array) -> Iterator[NDArray[np.complex128]]:
        """Each receiver's transfer function, at evenly spaced frequencies. A map is this same sum."""
        from scipy.signal import ZoomFFT

        transform = ZoomFFT(self._steps, frequencies[[0, -1]], len(frequencies), fs=1 / self.dt, endpoint=True)
        played = self.pulse.spectrum(frequencies)
        for pressure, blur in zip(self._heard(), self._blurs, strict=True):
            yield transform(pressure) / (played * blur(frequencies))

    def _heard(self) -> Iterator[Float64Array]:
        for number in range(len(self.names)):
            pressure = self.recorded(number)
            yield absorb(pressure, self.dt, self.air_decay) if self._has_air else pressure

    def _without_drift(self, pressure: Float64Array, arrival: float) -> Float64Array:
        """Exchange the pulse's trough for the high-pass that keeps a closed room's mean pressure out."""
        from scipy import signal

        corner = min(_HIGHPASS_HERTZ, _HIGHPASS_SHARE * self.max_frequency)
        if self.duration < arrival + _HIGHPASS_PERIODS / corner:
            # Cutting its tail off would spoil the low end. In the open, where nothing drifts, it is better left out.
            pole = self.pulse.pole
            bare: Float64Array = signal.sosfilt([[1, -pole, 0, 1, -1, 0]] * 2, pressure)
            flat_gain = np.linalg.norm(bare) / np.linalg.norm(self.pulse.crest)
            if abs(bare.sum()) <= 1.5 * flat_gain:
                return bare
        zeros, poles, gain = signal.butter(_HIGHPASS_ORDER, corner, "highpass", output="zpk", fs=1 / self.dt)
        zeros[:2] = self.pulse.pole
        filtered: Float64Array = signal.sosfilt(signal.zpk2sos(zeros, poles, gain), pressure)
        return filtered


def count_samples(duration: float, rate: float) -> int:
    return max(round(duration * rate), 1)


def map_levels(spec: ResponseSpec, scene: Scene, number: int, sums: NDArray[np.complex64]) -> NDArray[np.float32]:
    """From a survey's sums. Where no sound came, the level is −∞."""
    map = spec.maps[number]
    blur = _blur(scene, [*enumerate(spec.source), ("xyz".index(map.axis), map.position)], np.array(map.frequencies))
    played = (blur * np.abs(pulse_of(spec, scene).spectrum(map.frequencies))).astype(np.float32)
    return decibels(np.abs(sums) / played[:, None, None]).astype(np.float32, copy=False)


def decibels(amplitudes: NDArray[np.floating]) -> NDArray[np.floating]:
    with np.errstate(divide="ignore"):
        return np.asarray(20 * np.log10(amplitudes))


def _blur(scene: Scene, coordinates: Sequence[tuple[int, float]], frequencies: Float64Array) -> Float64Array:
    """The gain of interpolating between cells at each axis and coordinate, averaged over the sound's directions."""
    variance = 0.0
    for axis, metres in coordinates:
        share = min(max((metres - scene.origin[axis]) / scene.cell_size - 0.5, 0), scene.grid.shape[axis] - 1) % 1
        variance += share * (1 - share)
    radians = np.minimum(math.tau * frequencies * scene.cell_size / scene.sound_speed, 1)  # from cell to cell
    return np.asarray(np.exp(-variance * radians**2 / 6))


def _place(receiver: Receiver, scene: Scene) -> Sequence[float]:
    if receiver.cell:
        return [low + (index + 0.5) * scene.cell_size for low, index in zip(scene.origin, receiver.cell, strict=True)]
    assert receiver.position
    return receiver.position
