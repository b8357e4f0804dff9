"""The part of a live response that the image sources carry."""

import math

import numpy as np
from scipy import fft

from ringd.acoustics.rays.echogram import Echogram
from ringd.direction.aimed import Aimed
from ringd.direction.spectra import delay
from ringd_kernels.raytracing.images import Images
from ringd_kernels.raytracing.request import BIN_SECONDS
from ringd_kernels.util.arrays import Float32Array
from ringd_kernels.util.intmath import spans

from .acoustics import MAX_SECONDS, Acoustics

_IMAGES_AT_ONCE = 256


def early_sound(
    acoustics: Acoustics, images: Images, bands: list[float], source: Aimed, receiver: Aimed
) -> Float32Array:
    """Return (channels, samples), from one `hop` before the emission. `bands` are those of the images' amplitudes.

    Each image is a short filter: its walls, the air, both patterns in its own directions, and a fractional delay.
    """
    rate, hop, speed = acoustics.crossover.rate, acoustics.crossover.hop, acoustics.spec.sound_speed
    before, after = (
        math.ceil(rate * sum(pair)) + hop for pair in zip(source.pattern.reach, receiver.pattern.reach, strict=True)
    )
    size = fft.next_fast_len(before + after, real=True)
    frequencies = acoustics.frequencies(size)
    taper = np.sin(np.pi / 2 * np.minimum(np.minimum(np.arange(size), np.arange(size, 0, -1)) / (hop / 2), 1)) ** 2

    amplitudes, directions, departures = (np.asarray(each, np.float64) for each in images[1:])
    echogram = Echogram(np.array(bands), BIN_SECONDS, np.zeros((len(bands), 1)), images.times, amplitudes)
    sound = acoustics.spectrogram(echogram, BIN_SECONDS + min(images.times.max(initial=0), MAX_SECONDS))
    starts, fractions = np.divmod(images.times * rate, 1)
    samples = np.zeros((receiver.channels, int(starts.max(initial=0)) + size), np.float32)
    for some in spans(len(starts), _IMAGES_AT_ONCE):
        gains = sound.amplitudes(frequencies, some).T.astype(np.float32) * acoustics.lowpass(frequencies)
        spectra = gains * delay((before + fractions[some]) / rate, frequencies)
        spectra *= source.response(departures[some], frequencies, speed)[0]
        heard = np.multiply(spectra, receiver.response(directions[some], frequencies, speed), dtype=np.complex64)
        filters = fft.irfft(heard, size) * taper.astype(np.float32)
        for start, own in zip(starts[some].astype(int), filters.swapaxes(0, 1), strict=True):
            samples[:, start : start + size] += own
    return samples[:, before - hop :]
