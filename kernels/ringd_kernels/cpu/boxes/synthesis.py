"""Makes the samples of `LANES` channels at a time, as `acoustics/rays/geometric.py` does for one."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from ringd_kernels.boxes.rooms import Boxes
from ringd_kernels.boxes.synthesis import FADE_SECONDS, SynthesisPlan
from ringd_kernels.raytracing.request import BIN_SECONDS
from ringd_kernels.util import jit
from ringd_kernels.util.arrays import Float32Array, Float64Array

from .crossover import cross_over
from .images import Images
from .lanes import LANES, allocate, complexes, imag, real, rect
from .late_sound import LateSound
from .sub_bands import SubBands


class Synthesis:
    """Not thread-safe, since it has scratch memory."""

    def __init__(self, plan: SynthesisPlan) -> None:
        size, whole = int(plan.whole["size"][0]), plan.whole.copy()
        whole["width"] = size
        self._plan, self._images, self._late_sound = plan, Images(plan), LateSound(plan)
        self._whole = SubBands(whole, np.full(size, size**-0.5, np.float32))
        self._early, self._late = allocate(2, len(plan.tones), 2)
        self._spectrum, self._signal = allocate(2, size, 2)

    def samples(self, boxes: Boxes, channels: NDArray[np.intp], energy: Float32Array) -> Float32Array:
        """Return a row for each of up to `LANES` channels, given their traced energy by band and bin."""
        plan, lanes = self._plan, np.minimum(np.arange(LANES), len(channels) - 1)  # spare lanes repeat the last
        rooms, receivers = np.divmod(channels[lanes], boxes.microphones.shape[1])
        microphones = boxes.microphones[rooms, receivers]
        box, traced = boxes.rooms[rooms], np.ascontiguousarray(energy[lanes].transpose(1, 2, 0))
        self._images.find(boxes, rooms, microphones)
        self._images.spectrum(self._early)
        offsets = microphones["position"] - box["source"]
        self._late_sound.spectrum(box["seed"], offsets, traced, self._images, self._early, self._late)

        _pass_low(self._early, self._late, plan.lowpasses, microphones["lowpass"].copy(), self._spectrum)
        if len(plan.lags):
            self._cross_over(boxes, channels)
        _combine(self._early, self._late, plan.lowpasses.shape[1], self._spectrum)
        self._whole.split(self._spectrum, self._signal)
        early, late = self._signal[: plan.samples].swapaxes(0, 1)
        self._fade_in(late, traced, microphones["distance"])
        return np.asarray((early + late).T[: len(channels)])

    def _fade_in(self, late: Float32Array, traced: Float32Array, distances: Float64Array) -> None:
        """Silence each lane's late sound until its first ray has arrived, and its direct sound too."""
        plan = self._plan
        first_rays = traced[plan.nearest].any(axis=0).argmax(axis=0) * BIN_SECONDS
        starts = np.maximum(first_rays, distances / plan.sound_speed)
        times = np.arange(min(int((starts.max() + FADE_SECONDS) * plan.rate) + 1, plan.samples))[:, None] / plan.rate
        late[: len(times)] *= np.sin(np.pi / 2 * ((times - starts) / FADE_SECONDS).clip(0, 1))

    def _cross_over(self, boxes: Boxes, channels: NDArray[np.intp]) -> None:
        """Join each room's wave band to the spectra of its lanes."""
        rooms, receivers = np.divmod(channels, boxes.microphones.shape[1])
        bins = slice(max(len(self._plan.lags), boxes.low_bands.shape[2]))
        for room in np.unique(rooms).tolist():
            lanes, one = np.flatnonzero(rooms == room), boxes.take(slice(room, room + 1))
            own = receivers[lanes]
            one = one._replace(microphones=one.microphones[:, own], low_bands=one.low_bands[:, own])
            early, late = ((each[bins, 0, lanes] + 1j * each[bins, 1, lanes]).T for each in (self._early, self._late))
            cross_over(one, self._plan, early, late)
            for spectra, crossed in (self._early, early), (self._late, late):
                spectra[bins, 0, lanes], spectra[bins, 1, lanes] = crossed.real.T, crossed.imag.T


@jit.loop
def _pass_low(earlies: Float32Array, lates: Float32Array, lowpasses: Any, kinds: Any, scratch: Float32Array) -> None:
    """Apply the low-pass that ends the band. `kinds` has each lane's row of `lowpasses`."""
    early, late, gains = complexes(earlies), complexes(lates), complexes(scratch)
    for i in range(lowpasses.shape[1]):
        for lane in range(LANES):
            gain = lowpasses[kinds[lane], i]
            scratch[i, 0, lane], scratch[i, 1, lane] = gain.real, gain.imag
    for i in range(lowpasses.shape[1]):
        early[i], late[i] = early[i] * gains[i], late[i] * gains[i]


@jit.loop
def _combine(earlies: Float32Array, lates: Float32Array, kept: int, spectrum: Float32Array) -> None:
    """Make the spectrum whose signal has the early sound as its real part, and the late sound as its imaginary part."""
    early, late, both, size = complexes(earlies), complexes(lates), complexes(spectrum), len(spectrum)
    for i in range(kept, size - kept + 1):
        both[i] = rect(0, 0)
    for i in range(kept):
        a, b = early[i], late[i]
        if i == 0 or 2 * i == size:
            both[i] = rect(real(a), real(b))
        else:
            both[i] = rect(real(a) - imag(b), real(b) + imag(a))
            both[size - i] = rect(real(a) + imag(b), real(b) - imag(a))
