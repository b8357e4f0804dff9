"""Transfer functions as levels and phases, in JSON and CSV."""

import csv
import io
import math
from collections.abc import Iterable, Iterator, Sequence

import numpy as np
from numpy.typing import NDArray

from ringd.tables.cells import as_text
from ringd_client.models import ReceiverSpectrum, Spectrum
from ringd_kernels.util.arrays import Float32Array, Float64Array

Transfer = NDArray[np.complex128]  # one receiver's transfer function, with a value for each frequency

BYTES_PER_NUMBER = 9  # the most that a number and its comma take in JSON
_LOWEST_HERTZ = 10.0


def decibels(amplitudes: NDArray[np.floating]) -> NDArray[np.floating]:
    with np.errstate(divide="ignore"):
        return np.asarray(20 * np.log10(amplitudes))


def default_step(duration: float, max_frequency: float) -> float:
    """Choose a round frequency step, of at most 1 Hz and at most half of the resolution that the duration gives."""
    finest = min(0.5 / duration, 1, max_frequency / 100)
    decade = 10.0 ** math.floor(math.log10(finest))
    return decade * max(digit for digit in (1, 2, 5) if digit * decade <= finest * (1 + 1e-9))


def multiples(step: float, max_frequency: float) -> range:
    """Return the integers n for which a spectrum includes the frequency n·step."""
    lowest = min(_LOWEST_HERTZ, max_frequency / 4)
    return range(max(math.ceil(round(lowest / step, 6)), 1), math.floor(max_frequency / step * (1 + 1e-12)) + 1)


def frequencies_up_to(max_frequency: float, step: float) -> Float64Array:
    counts = multiples(step, max_frequency)
    return np.asarray(np.minimum((np.arange(counts.start, counts.stop) * step).round(9), max_frequency))


def transfer_functions(responses: Iterable[Float32Array], rate: float, frequencies: Float64Array) -> Iterator[Transfer]:
    """Yield the DFT of each of some equally long impulse responses, at evenly spaced frequencies."""
    from scipy.signal import ZoomFFT  # imported late, because it takes a second

    transform = None
    for samples in responses:
        transform = transform or ZoomFFT(len(samples), frequencies[[0, -1]], len(frequencies), fs=rate, endpoint=True)
        yield transform(samples)


def to_json(names: Sequence[str], frequencies: Float64Array, transfers: Iterable[Transfer]) -> str:
    items = [
        ReceiverSpectrum(receiver=name, level=level, phase=phase)
        for name, (level, phase) in zip(names, map(_level_and_phase, transfers), strict=True)
    ]
    return Spectrum(frequencies=frequencies.tolist(), items=items).model_dump_json()


def to_csv(names: Sequence[str], frequencies: Float64Array, transfers: Iterable[Transfer]) -> str:
    """Write a row for each frequency, with each receiver's level and phase."""
    file = io.StringIO()
    table = csv.writer(file)
    table.writerow(["frequency", *(as_text(f"{name} {of}") for name in names for of in ("level", "phase"))])
    columns = (column for transfer in transfers for column in _level_and_phase(transfer))
    for row in zip(frequencies.tolist(), *columns, strict=True):  # `writerows` would keep the GIL from the event loop
        table.writerow(row)
    return file.getvalue()


def _level_and_phase(transfer: Transfer) -> tuple[list[float | None], list[float | None]]:
    """Round a transfer function to decibels and radians. Both are None where there is no sound."""
    level, phase = decibels(np.abs(transfer)).round(3), np.trunc(np.angle(transfer) * 1e5) / 1e5
    audible = np.isfinite(level)
    return np.where(audible, level, np.array(None)).tolist(), np.where(audible, phase, np.array(None)).tolist()
