"""A response's spectra, as JSON and as a table."""

import csv
import io
import math
from collections.abc import Iterator

import numpy as np

from ringd.tables.cells import as_text
from ringd_client.models import ReceiverSpectrum, Spectrum
from ringd_kernels.util.arrays import Float64Array

from .impulse_response import ImpulseResponse, decibels

BYTES_A_NUMBER = 9  # at most, with its comma
_LOWEST_HERTZ = 10.0


def default_step(duration: float, max_frequency: float) -> float:
    """A round number of hertz, at most 1, and at most half of what the duration resolves."""
    finest = min(0.5 / duration, 1, max_frequency / 100)
    decade = 10.0 ** math.floor(math.log10(finest))
    return decade * max(digit for digit in (1, 2, 5) if digit * decade <= finest * (1 + 1e-9))


def multiples(step: float, max_frequency: float) -> range:
    """Those of `step` that a spectrum has."""
    lowest = min(_LOWEST_HERTZ, max_frequency / 4)
    return range(max(math.ceil(round(lowest / step, 6)), 1), math.floor(max_frequency / step * (1 + 1e-12)) + 1)


def spectrum_json(response: ImpulseResponse, step: float) -> str:
    frequencies = _frequencies(response, step)
    items = [
        ReceiverSpectrum(receiver=name, level=level, phase=phase)
        for name, (level, phase) in zip(response.names, _columns(response, frequencies), strict=True)
    ]
    return Spectrum(frequencies=frequencies.tolist(), items=items).model_dump_json()


def spectrum_csv(response: ImpulseResponse, step: float) -> str:
    """A row a frequency, with each receiver's level and phase."""
    frequencies, file = _frequencies(response, step), io.StringIO()
    table = csv.writer(file)
    table.writerow(["frequency", *(as_text(f"{name} {of}") for name in response.names for of in ("level", "phase"))])
    columns = (column for pair in _columns(response, frequencies) for column in pair)
    for row in zip(frequencies.tolist(), *columns, strict=True):  # singly, to let the event loop have the GIL
        table.writerow(row)
    return file.getvalue()


def _frequencies(response: ImpulseResponse, step: float) -> Float64Array:
    counts = multiples(step, response.max_frequency)
    return np.asarray(np.minimum((np.arange(counts.start, counts.stop) * step).round(9), response.max_frequency))


def _columns(
    response: ImpulseResponse, frequencies: Float64Array
) -> Iterator[tuple[list[float | None], list[float | None]]]:
    for transfer in response.transfer(frequencies):
        level, phase = decibels(np.abs(transfer)).round(3), np.trunc(np.angle(transfer) * 1e5) / 1e5
        heard = np.isfinite(level)
        yield np.where(heard, level, np.array(None)).tolist(), np.where(heard, phase, np.array(None)).tolist()
