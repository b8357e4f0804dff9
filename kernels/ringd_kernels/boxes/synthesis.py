"""The tables from which a kernel makes the samples of many boxes. `docs/internals/synthesis.md` has the method."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from ringd_kernels.util.arrays import Float32Array, Float64Array, Int32Array
from ringd_kernels.util.structs import struct

# The constants of the method, which `ringd.acoustics` uses for a single response too.
TREND_BINS = 41  # a band's trend is its energy averaged over this many bins
STRIDE = 8  # what changes slowly is computed for one bin in this many
FIT_ROUNDS = 8
MAX_CORRECTION = 5.0  # the most that fitting changes the logarithm of a band's energy
ROUNDS = 3  # of equalising the late sound
SMOOTHING = 5  # its energy is matched under a Hann window that closes this many samples of a sub-band away
MAX_CREST = 3  # its noise stays within this many times the amplitude that the rays give
FADE_SECONDS = 0.001  # in which it rises
COINCIDENT = 1 + 1e-5  # an image that arrives within this factor of the direct sound's time counts as part of it

MAX_PASSES = 8
_MERGED_RADIX, _MAX_RADIX = 16, 127

# A frequency, as the kernel needs it: between two levels, which are the bands of a `Spectrogram`.
TONE = struct("Tone", level="u32", rise="float", air="float")  # `air` is in nepers of amplitude a second
SUB_BAND = struct(
    "SubBand",
    tone="Tone",
    centre="float",
    power="float",  # the sum of its squared window
    first_bin="u32",
    width="u32",  # in bins
    first="u32",  # of its samples among those of all the sub-bands
    size="u32",
    radices=f"u32[{MAX_PASSES}]",  # whose product is `size`
)


@dataclass(frozen=True, eq=False)
class SynthesisPlan:
    """All that boxes share if they have the same duration, rate, bandwidth, air, bands and order of images."""

    rate: float
    samples: int  # of a response
    duration: float
    period: float  # seconds; the bins of a spectrum are the inverse of this apart
    sound_speed: float
    bins: int  # of a histogram
    image_order: int
    images: Int32Array  # (images, 3): the cell of each, in the lattice of mirrored rooms
    nearest: Int32Array  # (levels,): the traced band that stands for each
    nodes: NDArray[np.void]  # of `TONE`, at which the levels' filters are integrated
    filters: Float64Array  # (levels, nodes)
    tones: NDArray[np.void]  # of `TONE`, for each bin of a spectrum
    sub_bands: NDArray[np.void]  # of `SUB_BAND`
    windows: Float32Array  # for each sample of each sub-band; zero beyond its width
    band_of_sample: Int32Array
    band_of_bin: Int32Array  # the upper of the two sub-bands that cover it
    whole: NDArray[np.void]  # (1,) of `SUB_BAND`: the transform that gives the samples; its width is the bins kept
    lowpasses: NDArray[np.complex64]  # (kinds, bins kept)
    crossovers: NDArray[np.complex64]  # (kinds, overlap): the low-pass filters that end a `hybrid` room's wave band
    lags: Float32Array  # (overlap,): for each bin that the crossover changes, and so empty for `geometric` rooms


def radices_of(size: int) -> list[int] | None:
    """Split a transform into `MAX_PASSES` passes. Return None if it has too large a prime factor for the kernel."""
    radices: list[int] = []
    for prime in range(_MAX_RADIX, 1, -1):
        while size % prime == 0 and all(prime % factor for factor in range(2, prime)):
            size //= prime
            if radices and radices[-1] * prime <= _MERGED_RADIX:
                radices[-1] *= prime
            else:
                radices.append(prime)
    return radices + [1] * (MAX_PASSES - len(radices)) if size == 1 and len(radices) <= MAX_PASSES else None
