"""Reads a SOFA file's impulse responses or spectra by direction. It runs in the child process."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from ringd.isolation import Oversized, Parsed, Unreadable
from ringd_kernels.util.arrays import Float64Array

from .hdf5 import Hdf5File
from .positions import Positions

MAX_DIRECTIONS = 1 << 16
MAX_CHANNELS = 64
MAX_VALUES = 1 << 24  # samples, or real and imaginary parts
MAX_SECONDS = 1  # of an impulse response, with its delay

_FIR = "SimpleFreeFieldHRIR", "GeneralFIR"
_TF = "FreeFieldDirectivityTF", "SimpleFreeFieldHRTF", "GeneralTF"
_RATES = 1e3, 1e6
_SAME_DIRECTION = 5  # decimals to which two unit vectors agree


def parse(contents: bytes) -> Parsed:
    """Return the fields of a `Measurements`."""
    file = Hdf5File(contents, MAX_VALUES)
    conventions = file.text("SOFAConventions")
    if not conventions:
        raise Unreadable("it is an HDF5 file, but it has no attribute SOFAConventions")
    if conventions not in _FIR + _TF:
        raise Unreadable(f"its conventions should be one of {', '.join(_FIR + _TF)}; got {conventions!r:.60}")

    arrays: dict[str, NDArray[Any]] = {}
    data: NDArray[Any]
    if conventions in _FIR:
        data = _data(file, "Data.IR")
        rate = _sample_rate(file)
        delays = _delays(file, data.shape, rate)
    else:
        arrays["frequencies"], data = _spectra(file)
        rate, delays = None, np.zeros(data.shape[:2])
    if not data.any():
        raise Unreadable("it is silent: all of its data are zero")

    positions = Positions(file, *data.shape[:2])
    if "Directivity" in conventions or ("General" in conventions and positions.surround_the_source()):
        vectors = positions.of_receivers()
        data, delays = data.reshape(-1, 1, data.shape[-1]), delays.reshape(-1, 1)
    else:
        vectors = positions.of_source()[:, None]
    _check_size(*data.shape[:2])
    directions, kept = _distinct(vectors)
    arrays |= {"directions": directions, "data": data[kept], "delays": delays[kept]}
    return Parsed({"conventions": conventions, "sample_rate": rate}, arrays)


def _data(file: Hdf5File, variable: str) -> NDArray[np.float32]:
    data = file.numbers(variable, np.float32)
    if data.ndim != 3:
        raise Unreadable(f"{variable} should have the shape (measurements, receivers, values); got {data.shape}")
    if (count := len(data) * data.shape[1]) > 2 * MAX_DIRECTIONS:
        raise Oversized(f"{variable} has {count:,} responses, and the limit is {2 * MAX_DIRECTIONS:,}")
    return data


def _sample_rate(file: Hdf5File) -> float:
    rates = file.numbers("Data.SamplingRate")
    if (rate := float(rates.max())) != rates.min():
        raise Unreadable("Data.SamplingRate should be the same for all measurements")
    if not _RATES[0] <= rate <= _RATES[1]:
        raise Unreadable(f"Data.SamplingRate should be {_RATES[0]:,.0f} to {_RATES[1]:,.0f} Hz; got {rate:g}")
    return rate


def _delays(file: Hdf5File, shape: tuple[int, ...], rate: float) -> Float64Array:
    """Return the time of each response's first sample, in seconds."""
    delays = file.numbers("Data.Delay") if file.has("Data.Delay") else np.zeros(1)
    try:
        delays = np.broadcast_to(delays if delays.any() else 0.0, shape[:2])
    except ValueError:
        raise Unreadable(f"Data.Delay should have the shape {shape[:2]} or {1, shape[1]}; got {delays.shape}") from None
    if (seconds := (abs(delays).max() + shape[2]) / rate) > MAX_SECONDS:
        raise Oversized(
            f"its impulse responses last {seconds:.3g} s with Data.Delay, and the limit is {MAX_SECONDS} s; "
            "they should be free-field responses, without a room"
        )
    return delays / rate


def _spectra(file: Hdf5File) -> tuple[Float64Array, NDArray[np.complex64]]:
    """Return the frequencies in rising order, and the spectra at them."""
    real = _data(file, "Data.Real")
    if 2 * real.size > MAX_VALUES:
        raise Oversized(f"Data.Real and Data.Imag have {2 * real.size:,} values, and the limit is {MAX_VALUES:,}")
    imaginary, frequencies = _data(file, "Data.Imag"), file.numbers("N").ravel()
    if imaginary.shape != real.shape:
        raise Unreadable(f"Data.Imag should have the shape of Data.Real, {real.shape}; got {imaginary.shape}")
    rising, order = np.unique(frequencies, return_index=True)
    if not len(rising) == len(frequencies) == real.shape[-1] or rising[0] < 0:
        raise Unreadable(f"N should hold the {real.shape[-1]} frequencies of Data.Real, all different and not negative")
    return rising, (real + 1j * imaginary)[..., order]


def _check_size(directions: int, channels: int) -> None:
    if directions > MAX_DIRECTIONS:
        raise Oversized(f"it has {directions:,} directions, and the limit is {MAX_DIRECTIONS:,}")
    if channels > MAX_CHANNELS:
        raise Oversized(f"it has {channels:,} receivers, and the limit is {MAX_CHANNELS}")


def _distinct(vectors: Float64Array) -> tuple[Float64Array, NDArray[np.intp]]:
    """Return the directions of vectors of shape (measurements, any, 3), and the flat index that each is taken from.

    Where a direction was measured at several distances, the furthest is nearest to a plane wave.
    """
    if len(vectors) > 1 and not np.ptp(vectors, axis=0).any():
        raise Unreadable(
            f"its {len(vectors)} measurements all have the same positions, so they may be different notes or takes; "
            "save the one that you want in a file of its own"
        )
    vectors = vectors.reshape(-1, 3)
    distances = np.linalg.norm(vectors, axis=1)
    if distances.min() < 1e-9:
        raise Unreadable(f"its position number {distances.argmin() + 1} is at the centre, so it has no direction")
    directions = vectors / distances[:, None]
    furthest_first = np.argsort(-distances.round(6), kind="stable")
    _, first = np.unique(directions[furthest_first].round(_SAME_DIRECTION) + 0.0, axis=0, return_index=True)
    kept = np.sort(furthest_first[first])
    return directions[kept], kept
