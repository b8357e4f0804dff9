"""Makes the filters through which the receivers hear one live source above the crossover."""

import math
import zlib
from collections.abc import Hashable

import numpy as np
from scipy import fft

from ringd.direction.patterns import Pattern
from ringd_kernels.fft.partitioned import Spectra, partition
from ringd_kernels.raytracing.image_sources import ImageSources
from ringd_kernels.util.arrays import Float32Array

from .acoustics import MAX_SECONDS, Acoustics
from .early import early_sound
from .late import LateWaves
from .setting import Setting
from .tracing import Rays

Filters = tuple[Spectra, ...]  # for each receiver. Their first sample is `Crossover.lead` before the emission.


class FilterMaker:
    """Makes one source's filters. A receiver for which nothing has changed gets the same array. Not thread-safe."""

    def __init__(self, acoustics: Acoustics, name: str, pattern: Pattern, cores: int) -> None:
        self._acoustics, self._pattern, self._cores = acoustics, pattern, cores
        self._seed = [acoustics.spec.seed % 2**64, zlib.crc32(name.encode(errors="replace"))]
        self._images: tuple[Hashable, ImageSources] | None = None
        self._made: dict[int, tuple[Hashable, Spectra]] = {}  # by receiver

    def make(self, setting: Setting, rays: Rays | None) -> Filters:
        """Return every receiver's filters. The `rays` may be those of an earlier setting, or may not have come yet."""
        for number, pose in enumerate(setting.receivers):
            late = rays.sounds[number] if rays else None
            key = setting.surfaces, setting.source, pose, late
            if number not in self._made or self._made[number][0] != key:
                self._made[number] = (
                    key,
                    partition(self._response(setting, number, late), self._acoustics.crossover.block),
                )
        return tuple(filters for _, filters in self._made.values())

    def _response(self, setting: Setting, number: int, late: LateWaves | None) -> Float32Array:
        acoustics, crossover, speed = self._acoustics, self._acoustics.crossover, self._acoustics.spec.sound_speed
        point, receiver = setting.receiver_point(number), setting.receivers[number].aim(acoustics.receivers[number])
        images = self._image_sources(setting).at(point, MAX_SECONDS, speed)
        early = early_sound(
            acoustics, images, setting.surfaces.frequencies, setting.source.aim(self._pattern), receiver
        )
        parts = [(0, early, crossover.amplitude_complement)]
        if late:
            noise = late.render(acoustics, receiver, point, math.dist(point, setting.source_point) / speed, self._seed)
            parts.append((crossover.hop, noise, crossover.power_complement))
        length = max(first + sound.shape[1] + len(taps) for first, sound, taps in parts)
        response = np.zeros((receiver.channels, length), np.float32)
        for first, sound, taps in parts:
            count = sound.shape[1] + len(taps)
            size = fft.next_fast_len(count, real=True)
            filtered = fft.irfft(fft.rfft(sound, size) * fft.rfft(taps, size), size)
            response[:, first : first + count] += filtered[:, :count]
        return response[:, : round(MAX_SECONDS * crossover.rate)]

    def _image_sources(self, setting: Setting) -> ImageSources:
        key = setting.surfaces, setting.source.position
        if not self._images or self._images[0] != key:
            order = self._acoustics.spec.image_order
            self._images = key, ImageSources(setting.surfaces.scene, setting.source_point, order, self._cores)
        return self._images[1]
