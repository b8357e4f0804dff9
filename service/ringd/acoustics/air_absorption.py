"""The absorption of sound by air, following ISO 9613-1.

Sound that arrives t seconds after the emission has crossed c·t metres of air, whatever its path. The loss can
therefore be applied to a finished impulse response, and costs the kernel nothing.
"""

import math
from collections.abc import Callable

import numpy as np
from numpy.polynomial import chebyshev
from numpy.typing import ArrayLike, NDArray
from scipy import fft

from ringd_client.models import Air

_ZERO_CELSIUS = 273.15
_TRIPLE_POINT = 273.16
_REFERENCE_KELVIN = 293.15
_REFERENCE_KILOPASCALS = 101.325
_MAX_TERMS = 64


def attenuation(air: Air, frequencies: ArrayLike) -> NDArray[np.float64]:
    """Return the air's attenuation at each frequency, in nepers per metre."""
    kelvin = air.temperature + _ZERO_CELSIUS
    warmth, pressure = kelvin / _REFERENCE_KELVIN, air.pressure / _REFERENCE_KILOPASCALS
    vapour = air.humidity * 10 ** (4.6151 - 6.8346 * (_TRIPLE_POINT / kelvin) ** 1.261) / pressure  # molar percent
    oxygen = pressure * (24 + 4.04e4 * vapour * (0.02 + vapour) / (0.391 + vapour))  # relaxation frequencies
    nitrogen = pressure * warmth**-0.5 * (9 + 280 * vapour * math.exp(-4.170 * (warmth ** (-1 / 3) - 1)))

    squares = np.square(np.asarray(frequencies, np.float64))
    relaxation = 0.01275 * math.exp(-2239.1 / kelvin) / (oxygen + squares / oxygen)
    relaxation += 0.1068 * math.exp(-3352.0 / kelvin) / (nitrogen + squares / nitrogen)
    nepers: NDArray[np.float64] = squares * (1.84e-11 * warmth**0.5 / pressure + warmth**-2.5 * relaxation)
    return nepers


def absorb(
    pressure: NDArray[np.float64], dt: float, decay: Callable[[NDArray[np.float64]], NDArray[np.float64]]
) -> NDArray[np.float64]:
    """Scale the component of frequency f at time t by exp(−decay(f)·t). Time is the last axis.

    That factor is smooth in the decay rate. So a few rates are applied to the whole signal, and each frequency is
    interpolated between the results.
    """
    steps = pressure.shape[-1]
    size = fft.next_fast_len(steps * 9 // 8 + 64, real=True)
    times, decays = np.arange(steps) * dt, decay(fft.rfftfreq(size, dt))
    fastest = decays.max()
    if not fastest:
        return pressure
    nodes = chebyshev.chebpts1(min(4 + math.ceil(4 * math.sqrt(fastest * times[-1])), _MAX_TERMS))
    cardinals = chebyshev.chebfit(nodes, np.eye(len(nodes)), len(nodes) - 1).T  # each is 1 at its node, 0 at the rest
    spectrum = np.zeros((*pressure.shape[:-1], len(decays)), complex)
    for node, cardinal in zip(nodes, cardinals, strict=True):
        decayed = pressure * np.exp(-fastest * (node + 1) / 2 * times)
        spectrum += chebyshev.chebval(2 * decays / fastest - 1, cardinal) * fft.rfft(decayed, size)
    absorbed: NDArray[np.float64] = fft.irfft(spectrum, size)[..., :steps]
    return absorbed
