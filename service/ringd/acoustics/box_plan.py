"""Writes down, as tables for a kernel, what `Synthesis` and `HybridResponse` do for empty boxes."""

import math
from collections.abc import Sequence
from dataclasses import replace
from functools import lru_cache
from itertools import product
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ringd_client.models import Air
from ringd_kernels.boxes.synthesis import SUB_BAND, TONE, SynthesisPlan, radices_of
from ringd_kernels.boxes.waves import PULSE, Decoder
from ringd_kernels.raytracing.request import BIN_SECONDS
from ringd_kernels.util.arrays import Float64Array

from .air_absorption import attenuation
from .bands import bands_around
from .hybrid import overlap
from .lowpass import GENTLE, STEEP, Lowpass
from .rays.geometric import Spacing
from .rays.late_sound import sub_bands
from .rays.spectrogram import NODES, filter_weights
from .waves import highpass
from .waves.impulse_response import count_samples
from .waves.pulse import Pulse

MAX_IMAGE_ORDER = 10  # which has 1,561 images; a single response sums many more by a faster method
_MAX_SIZE = 1 << 18  # samples in a period; one block would take too long over more


class Setting(NamedTuple):
    """What boxes must share to be computed together."""

    duration: float
    rate: int
    bandwidth: float
    sound_speed: float
    air: tuple[float, float, float] | None  # temperature, humidity and pressure
    frequencies: tuple[float, ...]  # of the traced bands
    image_order: int

    @property
    def spacing(self) -> Spacing:
        return Spacing.of(self.duration, self.bandwidth, self.rate)

    @property
    def weather(self) -> Air | None:
        return self.air and Air(temperature=self.air[0], humidity=self.air[1], pressure=self.air[2])

    def tones(self, frequencies: Float64Array) -> NDArray[np.void]:
        centres = [band.centre for band in bands_around(self.frequencies)]
        places = np.interp(np.log(np.maximum(frequencies, 1)), np.log(centres), np.arange(len(centres)))
        tones = np.zeros(len(frequencies), TONE.dtype)
        tones["level"] = np.minimum(places, len(centres) - 2)
        rise = places - tones["level"]
        tones["rise"] = rise**2 * (3 - 2 * rise)
        if air := self.weather:
            tones["air"] = attenuation(air, frequencies) * self.sound_speed
        return tones


@lru_cache(maxsize=64)
def has_plan(duration: float, rate: int) -> bool:
    """Whether the kernel's transforms can make so many samples at this rate."""
    spacing = Spacing.of(duration, rate, rate)
    size = spacing.size
    return size % 1 == 0 and size <= _MAX_SIZE and spacing.period <= 20 and radices_of(int(size)) is not None


def plan_for(setting: Setting, distances: Float64Array) -> tuple[SynthesisPlan, NDArray[np.intp]]:
    """Return the plan for receivers at some distances from their sources, and the number of each one's low-pass."""
    plan, spacing = _shared_plan(setting), setting.spacing
    lowpasses, numbers = _lowpasses(STEEP, spacing.top, spacing.frequencies, distances / setting.sound_speed)
    return replace(plan, lowpasses=lowpasses), numbers


def has_crossover(setting: Setting, crossover: float) -> bool:
    """Whether the wave band lies whole within the samples' band, and its filter's ringing within their period."""
    top, period, _ = setting.spacing
    return GENTLE.stop * crossover < top and GENTLE.reach / crossover <= period - setting.duration


def with_crossover(
    plan: SynthesisPlan, setting: Setting, crossover: float, distances: Float64Array
) -> tuple[SynthesisPlan, NDArray[np.intp]]:
    """Do for the crossover what `plan_for` does for the top of the band."""
    frequencies, held, taper = overlap(setting.spacing.frequencies, crossover)
    lowpasses, numbers = _lowpasses(GENTLE, crossover, frequencies, distances / setting.sound_speed)
    return replace(plan, crossovers=lowpasses, lags=(held**3 * taper).astype(np.float32)), numbers


def decoder_for(setting: Setting, crossover: float, pulses: Sequence[Pulse], distances: Float64Array) -> Decoder:
    """Return what turns the recordings of some rooms, each with its pulse, into the bins below their crossover."""
    period, corner = setting.spacing.period, highpass.corner(crossover)
    records = np.array([(each.dt, each.pole, math.tan(math.pi * corner * each.dt)) for each in pulses], PULSE.dtype)
    crests = np.zeros((len(pulses), max(len(pulse.crest) for pulse in pulses)))
    for row, pulse in zip(crests, pulses, strict=True):
        row[: len(pulse.crest)] = pulse.crest
    decays = setting.tones(np.arange(int(GENTLE.stop * crossover * period) + 1) / period)["air"].astype(float)
    is_brief = setting.duration < distances / setting.sound_speed + highpass.SETTLING_PERIODS / corner
    return Decoder(records, crests, is_brief, decays, period, crossover)


def _lowpasses(
    lowpass: Lowpass, top: float, frequencies: Float64Array, arrivals: Float64Array
) -> tuple[NDArray[np.complex64], NDArray[np.intp]]:
    """Return the responses of the few filters that sound with these times of arrival needs, and the number of each."""
    leads, numbers = np.unique(lowpass.designed_lead(arrivals * top), return_inverse=True)
    responses = [lowpass.response(frequencies / top, lead) for lead in leads.tolist()]
    return np.array(responses, np.complex64), numbers.reshape(arrivals.shape)


@lru_cache(maxsize=16)
def _shared_plan(setting: Setting) -> SynthesisPlan:
    spacing, levels, order = setting.spacing, bands_around(setting.frequencies), setting.image_order
    bands = list(sub_bands(spacing.period, STEEP.stop * spacing.top))
    table, bins = np.zeros(len(bands), SUB_BAND.dtype), np.arange(bands[-1].bins.stop)
    table["centre"] = [band.centre for band in bands]
    table["tone"] = setting.tones(np.array([band.centre for band in bands]))
    table["power"] = [band.window @ band.window for band in bands]
    table["first_bin"], table["width"] = [band.bins.start for band in bands], [len(band.window) for band in bands]
    table["first"], table["size"] = [band.samples.start for band in bands], [band.size for band in bands]
    table["radices"] = [radices_of(band.size) for band in bands]
    whole = np.zeros(1, SUB_BAND.dtype)
    whole["width"], whole["size"], whole["radices"] = (
        len(spacing.frequencies),
        spacing.size,
        radices_of(int(spacing.size)),
    )
    cells = [cell for cell in product(range(-order, order + 1), repeat=3) if sum(map(abs, cell)) <= order]
    ratios = np.divide.outer([band.centre for band in levels], setting.frequencies)
    return SynthesisPlan(
        rate=setting.rate,
        samples=count_samples(setting.duration, setting.rate),
        duration=setting.duration,
        period=spacing.period,
        sound_speed=setting.sound_speed,
        bins=max(math.ceil(setting.duration / BIN_SECONDS - 1e-6), 1),
        image_order=order,
        images=np.array(sorted(cells, key=any), np.int32),  # the direct sound first
        nearest=np.abs(np.log(ratios)).argmin(axis=1).astype(np.int32),
        nodes=setting.tones(NODES),
        filters=np.array([filter_weights(band) for band in levels]),
        tones=setting.tones(bins / spacing.period),
        sub_bands=table,
        windows=np.concatenate([np.pad(band.window, (0, band.size - len(band.window))) for band in bands]),
        band_of_sample=np.repeat(np.arange(len(bands), dtype=np.int32), table["size"]),
        band_of_bin=(np.searchsorted(table["first_bin"], bins, "right") - 1).astype(np.int32),
        whole=whole,
        lowpasses=np.empty((0, 0), np.complex64),
        crossovers=np.empty((0, 0), np.complex64),
        lags=np.empty(0, np.float32),
    )
