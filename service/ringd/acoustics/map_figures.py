"""The figures that a map of parameters keeps for each of its points, and how a map is read from them.

A point's figures are those of `MID_FREQUENCY`, in that order. For STI they go on with the energy and the modulation
transfer function of each of its bands, so that the speech and the noise can be chosen afterwards.
"""

from collections.abc import Callable, Sequence

import numpy as np
from numpy.typing import NDArray

from ringd.direction.aimed import OMNI
from ringd_kernels.util.arrays import Float32Array

from .analysis import transmission
from .bands import OCTAVES
from .measures import sti
from .measures.iso3382 import BandDecay
from .rays.spectrogram import Spectrogram
from .rays.traced_decays import traced_decays

MID_BANDS = tuple(band for band in OCTAVES if band.nominal in (500, 1000))
MID_FREQUENCY: dict[str, Callable[[BandDecay], float | None]] = {
    "t30": lambda decay: decay.time("t30"),
    "edt": lambda decay: decay.time("edt"),
    "c50": lambda decay: decay.clarity(0.05),
    "c80": lambda decay: decay.clarity(0.08),
    "d50": lambda decay: decay.definition(0.05),
    "g": BandDecay.strength,
}
_SPEECH = slice(len(MID_FREQUENCY), None)


def count_figures(parameters: Sequence[str]) -> int:
    return len(MID_FREQUENCY) + ("sti" in parameters) * len(sti.BANDS) * (1 + len(sti.MODULATIONS))


def figures_of(sound: Spectrogram, arrival: float, parameters: Sequence[str]) -> Float32Array:
    """Work out the figures of one point. They are NaN if they cannot be measured, or are not among the `parameters`."""
    figures = np.full(count_figures(parameters), np.nan, np.float32)
    bands = sti.BANDS if "sti" in parameters else MID_BANDS
    decays = dict(zip(bands, traced_decays(sound, OMNI, bands, arrival), strict=True))
    for number, (name, read) in enumerate(MID_FREQUENCY.items()):
        if name in parameters or name == "g":  # which tells whether any sound came
            figures[number] = np.array([read(decays[band]) for band in MID_BANDS], float).mean()
    if "sti" in parameters and (speech := transmission(decays)):
        figures[_SPEECH] = np.column_stack([speech.gains, speech.modulation]).ravel()
    return figures


def parameter_maps(
    figures: Float32Array, names: Sequence[str], speech: float | None, noise: Sequence[float] | None
) -> Float32Array:
    """Read some parameters from figures whose last axis is that of `figures_of`. They are the result's first axis."""
    columns = list(MID_FREQUENCY)
    return np.array([_sti(figures, speech, noise) if it == "sti" else figures[..., columns.index(it)] for it in names])


def is_known(figures: Float32Array, name: str) -> NDArray[np.bool_]:
    """Return whether a parameter has a value at each point."""
    return np.asarray(np.isfinite(figures[..., -1 if name == "sti" else list(MID_FREQUENCY).index(name)]))


def _sti(figures: Float32Array, speech: float | None, noise: Sequence[float] | None) -> Float32Array:
    values, known = np.full(figures.shape[:-1], np.nan, np.float32), is_known(figures, "sti")
    tables = figures[known][:, _SPEECH].astype(float).reshape(-1, len(sti.BANDS), 1 + len(sti.MODULATIONS))
    values[known] = [sti.Transmission(table[:, 0], table[:, 1:]).index(speech, noise) for table in tables]
    return values
