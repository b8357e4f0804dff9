"""Echograms whose truth is known, and a textbook analysis of samples that shares no code with ringd's."""

import itertools

import numpy as np
from scipy import signal

from ringd.acoustics.rays.echogram import Echogram
from ringd.acoustics.rays.geometric import GeometricResponse, Listener

SPEED = 343.0
CENTRES = np.array([63.0, 125, 250, 500, 1000, 2000, 4000, 8000])
SIZE, SOURCE = np.array([7.0, 5.3, 3.1]), np.array([1.6, 2.1, 1.55])


def respond(echograms, duration, *, bandwidth=20_000, air=None, seed=0, distances=None, **more):
    """Omnidirectional receivers, each in another direction from the source."""
    distances = distances or [echogram.times.min() * SPEED for echogram in echograms]
    listeners = [
        Listener(f"r{row}", distance * np.array([np.cos(2.4 * row), np.sin(2.4 * row), 0]), echogram)
        for row, (echogram, distance) in enumerate(zip(echograms, distances, strict=True))
    ]
    return GeometricResponse(listeners, duration, bandwidth, SPEED, air, seed, **more)


def free_field(distance):
    return Echogram(CENTRES, 0.001, np.zeros((8, 10)), np.array([distance / SPEED]), np.full((1, 8), 1 / distance))


def exponential(t60, duration, direct=1e-3):
    """Unit energy that decays from 10 ms on, after a direct sound of the given amplitude."""
    remaining = 1e6 ** (-np.maximum(np.arange(round(duration * 1000) + 1) / 1000 - 0.01, 0) / np.c_[t60 * np.ones(8)])
    return Echogram(CENTRES, 0.001, remaining[:, :-1] - remaining[:, 1:], np.array([0.01]), np.full((1, 8), direct))


def box(receiver, absorption, duration, scattering=0.1, size=SIZE, source=SOURCE):
    """A box's image sources to order 3, and the rest of a diffuse field's energy."""
    cells = np.array([cell for cell in itertools.product(range(-3, 4), repeat=3) if np.abs(cell).sum() <= 3])
    images = cells * size + np.where(cells % 2, size - source, source)
    distances, orders = np.linalg.norm(images - receiver, axis=1), np.abs(cells).sum(axis=1)
    kept = 1 - absorption * np.ones(8)
    amplitudes = (kept * (1 - scattering)) ** (orders[:, None] / 2) / distances[:, None]

    volume, area = size.prod(), 2 * (size @ np.roll(size, 1))
    paths = (np.arange(round(duration * 1000)) + 0.5) / 1000 * SPEED
    bounces = paths * area / (4 * volume)
    by_rays = 1 - (1 - scattering) ** bounces / (1 + (bounces / 3.5) ** 6)
    energy = 4 * np.pi * SPEED / volume / 1000 * kept[:, None] ** bounces * by_rays
    energy *= paths > np.sort(distances)[1]
    return Echogram(CENTRES, 0.001, energy, distances / SPEED, amplitudes)


def seats(count, height=1.2):
    return np.random.default_rng(5).uniform([3, 0.7, height], [6.3, 4.6, height], (count, 3))


def dft(samples, rate, frequencies):
    return np.exp(-2j * np.pi * np.outer(frequencies, np.arange(len(samples)) / rate)) @ samples


def decibels(amplitudes):
    return 20 * np.log10(np.abs(amplitudes))


def textbook(samples, rate, centre, arrival, fraction=1, order=4):
    """A causal Butterworth filter, a backward integral from the filter's delay on, and straight lines."""
    edges = centre * 2 ** (np.array([-0.5, 0.5]) / fraction)
    band = signal.butter(order, edges, "bandpass", fs=rate, output="sos")
    click = signal.sosfilt(band, np.eye(1, rate // 2)[0]) ** 2
    remaining = np.cumsum(signal.sosfilt(band, samples.astype(float))[::-1] ** 2)[::-1]
    start, delay = round(arrival * rate), click.argmax()
    shares = remaining[start:] / remaining[start]
    curve = 10 * np.log10(shares + 1e-30)

    def seconds(upper, lower):
        [within] = np.nonzero((curve <= upper) & (curve >= lower))
        return -60 / np.polyfit(within / rate, curve[within], 1)[0]

    def clarity(limit):
        return 10 * np.log10(1 / shares[delay + round(limit * rate)] - 1)

    times = {"edt": seconds(-0.1, -10), "t20": seconds(-5, -25), "t30": seconds(-5, -35)}
    levels = {"level": 10 * np.log10(remaining[0] / click.sum()), "c50": clarity(0.05), "c80": clarity(0.08)}
    return times | levels | {"ts": (shares.sum() - delay) / rate}
