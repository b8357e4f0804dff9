"""The two figures of ISO 3382-1 that need direction: the early lateral energy fraction (LF), and IACC."""

import math

import numpy as np
from numpy.typing import NDArray
from scipy import fft

from ringd_kernels.util.arrays import Float64Array

EARLY_SECONDS, LATERAL_FROM = 0.08, 0.005  # after the onset
LATERAL_CHANNEL = 1  # of Ambisonics: the figure of eight that points left and right

_LAGS = np.linspace(-0.001, 0.001, 401)  # seconds between the ears


def lateral_fraction(lateral: float, whole: float) -> float | None:
    return float(lateral / whole) if whole else None


def interaural_correlation(
    frequencies: Float64Array, cross: NDArray[np.complex128], energies: Float64Array
) -> float | None:
    """Return the peak of the ears' normalised correlation, given their cross-spectrum and the energy of each."""
    if not (scale := math.prod(np.sqrt(energies))):
        return None
    correlation = (np.exp(2j * np.pi * np.outer(_LAGS, frequencies)) @ cross).real
    return min(float(abs(correlation).max() / scale), 1.0)


def sampled_lf(channels: Float64Array, rate: float, onset: int) -> float | None:
    """Return the LF of the first Ambisonic channels in one band. What a filter spread to before `onset` counts too."""
    early = channels[:, : onset + round(EARLY_SECONDS * rate)] ** 2
    return lateral_fraction(early[LATERAL_CHANNEL, onset + round(LATERAL_FROM * rate) :].sum(), early[0].sum())


def sampled_iacc(ears: Float64Array, rate: float, onset: int) -> float | None:
    """Return the IACC of two ears in one band. What a filter spread to just before `onset` counts too."""
    count = round(EARLY_SECONDS * rate)
    size = fft.next_fast_len(2 * count + math.ceil(_LAGS[-1] * rate) + 1, real=True)
    left, right = spectra = fft.rfft(ears[:, max(onset - count, 0) : onset + count], size)
    return interaural_correlation(fft.rfftfreq(size, 1 / rate), left.conj() * right, np.sum(abs(spectra) ** 2, axis=1))
