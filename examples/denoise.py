"""Find three tones buried in noise and filter the noise out, with every transform running on the daemon.

Start a daemon with `ringd serve`, then run this file.
"""

import numpy as np
import scipy.fft
import scipy.signal

from ringd_client import Client, ScipyBackend

RATE, POINTS, TAKES = 48_000, 1 << 16, 32
TONES = 440, 554, 659  # Hz


def main() -> None:
    chord = np.sin(2 * np.pi * np.outer(TONES, np.arange(POINTS) / RATE)).sum(axis=0)
    takes = (chord + np.random.default_rng(0).normal(scale=10, size=(TAKES, POINTS))).astype(np.float32)

    with Client() as client:
        spectra = client.rfft(takes * np.hanning(POINTS).astype(np.float32))
        power = np.mean(np.abs(spectra) ** 2, axis=0)
        peaks, _ = scipy.signal.find_peaks(power, height=10 * np.median(power))
        tones = peaks * RATE / POINTS
        print(f"{spectra.kernel} found tones at", ", ".join(f"{tone:.0f} Hz" for tone in tones))

        taps = scipy.signal.firwin(16_383, np.add.outer(tones, [-5, 5]).ravel(), pass_zero=False, fs=RATE)
        with scipy.fft.set_backend(ScipyBackend(client)):  # SciPy's own convolution, with the daemon's FFTs
            filtered = scipy.signal.fftconvolve(takes, taps[np.newaxis], mode="same", axes=-1)

    for name, sound in ("before", takes), ("after", filtered):
        ratio = np.mean(chord**2) / np.mean((sound - chord) ** 2)
        print(f"{name}: {10 * np.log10(ratio):.0f} dB over the noise")


if __name__ == "__main__":
    main()
