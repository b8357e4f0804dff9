"""Traces the rays of one live source to all receivers."""

import threading
from collections.abc import Hashable
from contextlib import closing
from dataclasses import dataclass

import numpy as np

from ringd.acoustics.rays.echogram import Echogram
from ringd.direction.patterns import OMNI, Pattern
from ringd.responses.rays.plan import ray_directivity
from ringd_kernels.errors import OutOfMemory
from ringd_kernels.raytracing.directions import Directivity
from ringd_kernels.raytracing.request import TraceRequest
from ringd_kernels.raytracing.tracer import Tracer
from ringd_kernels.util.cancellation import Cancelled

from .acoustics import MAX_SECONDS, Acoustics
from .late import LateWaves
from .setting import Setting

_MEMORY_RETRY_SECONDS = 0.2


@dataclass(frozen=True, eq=False)
class Rays:
    key: Hashable  # see `RayFinder.key`
    sounds: list[LateWaves | None]  # for each receiver

    @property
    def is_cut_short(self) -> bool:
        return any(sound and sound.is_cut_short for sound in self.sounds)


class RayFinder:
    """Traces a source's rays whenever its room changes. Only one thread at a time may call `trace`."""

    def __init__(self, acoustics: Acoustics, pattern: Pattern, tracer: Tracer, stopped: threading.Event) -> None:
        self._acoustics, self._pattern, self._tracer, self._stopped = acoustics, pattern, tracer, stopped
        self._seconds = acoustics.seconds
        self._last_directivity: tuple[list[float], Directivity | None] = [], None  # with its bands

    def key(self, setting: Setting) -> Hashable:
        """Return all that the rays depend on. Receivers may turn without changing it."""
        source = setting.source.position if self._pattern is OMNI else setting.source
        return setting.surfaces, source, tuple(receiver.position for receiver in setting.receivers)

    def trace(self, setting: Setting) -> Rays:
        """Trace for as long as the room rings, up to `MAX_SECONDS`. Raises `Cancelled` once it is `stopped`."""
        while not self._stopped.is_set():
            try:
                rays = self.trace_once(setting)
            except OutOfMemory:  # other work holds the device's memory for now
                self._stopped.wait(_MEMORY_RETRY_SECONDS)
                continue
            if not rays.is_cut_short or self._seconds == MAX_SECONDS:
                return rays
            self._seconds = min(1.5 * self._seconds, MAX_SECONDS)
        raise Cancelled

    def trace_once(self, setting: Setting) -> Rays:
        """Trace for the duration that sufficed last time, which may now be too short."""
        acoustics, spec, numbers = self._acoustics, self._acoustics.spec, range(len(setting.receivers))
        assert spec.rays
        request = TraceRequest(
            setting.surfaces.scene,
            setting.source_point,
            np.array([setting.receiver_point(number) for number in numbers]),
            self._seconds,
            spec.sound_speed,
            spec.rays,
            spec.image_order,
            spec.seed,
            acoustics.volume,
            self._directivity(setting),
            tuple(numbers),
        )
        with closing(self._tracer.start(request)) as tracing:
            while not tracing.done:
                if self._stopped.is_set():
                    raise Cancelled
                tracing.advance()
        traced, bands, sounds = tracing.result(), setting.surfaces.frequencies, []
        for number, energy in enumerate(traced.energy):
            echogram = Echogram(np.array(bands), traced.bin_seconds, energy, np.empty(0), np.empty((0, len(bands))))
            sound = acoustics.spectrogram(echogram, self._seconds)
            sounds.append(LateWaves.of(acoustics, sound, traced.directions[number], bands))
        return Rays(self.key(setting), sounds)

    def _directivity(self, setting: Setting) -> Directivity | None:
        bands = setting.surfaces.frequencies
        source = setting.source.aim(self._pattern)
        if self._last_directivity[0] != bands:
            self._last_directivity = bands, ray_directivity(source, bands, self._acoustics.spec.sound_speed)
        directivity = self._last_directivity[1]
        return directivity and directivity._replace(axes=source.frame.axes)
