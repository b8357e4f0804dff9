"""Records a live room's stream, and measures it."""

import math

import numpy as np
from scipy import signal

from tests.service.simulations.streams.test_samples import joined

RATE = 48_000
SOUND_SPEED = 343.0
SOURCE, PLACE = [1.1, 0.9, 1.3], [2.9, 2.1, 1.5]
ROOM = {"size": [4, 3, 2.5], "method": "hybrid", "max_frequency": 300, "walls": {"absorption": 0.35}, "rays": 3000}
# Nothing reflects above the crossover, and the first 17 ms are free of the grid's echoes too.
OPEN = {"size": [8, 8, 8], "method": "hybrid", "max_frequency": 200, "walls": "anechoic", "air": False, "rays": 10}


def ear(position=PLACE, name="ear", **more):
    return {"name": name, "position": position, **more}


def samples(values, rate=RATE):
    return {"type": "samples", "values": np.asarray(values).tolist(), "sample_rate": rate}


def sine(frequency):
    return {"type": "sine", "frequency": frequency}


def noise(seconds, seed=0):
    return np.random.default_rng(seed).standard_normal(round(seconds * RATE)).astype(np.float32)


class Recorder:
    """Streams a simulation from step 0, while a test runs it and sends it commands."""

    def __init__(self, sim, **stream):
        self.sim, self._stream, self.events, self.step = sim, stream, [], 0

    def __enter__(self):
        self._connection = self.sim.socket(max_size=None)
        self.socket = self._connection.__enter__()
        self.socket.send("subscribe", receivers={"start": 0, **self._stream})
        self.step = self.socket.until("ack")[-1]["step"]
        return self

    def __exit__(self, *failure):
        self._connection.__exit__(*failure)

    def run_to(self, seconds, **more):
        """Run to the first step at or after a time, and return that step's time."""
        steps = math.ceil(seconds / self.sim.dt) - self.step
        self.socket.send("run", steps=steps, **more)
        self.events += self.socket.until("completed")
        self.step += steps
        return self.step * self.sim.dt

    @property
    def sound(self):
        return joined(self.events)


def record(sim, seconds, **stream):
    """Return the first seconds of a simulation's stream."""
    with Recorder(sim, **stream) as recorder:
        recorder.run_to(seconds + 0.08)
    return recorder.sound[:, : round(seconds * stream.get("sample_rate", RATE))]


def during(sound, start, stop):
    return sound[..., round(start * RATE) : round(stop * RATE)]


def in_band(sound, low, high):
    return signal.sosfiltfilt(signal.butter(4, [low, high], "bandpass", fs=RATE, output="sos"), sound)


def level(sound):
    return 10 * np.log10(np.square(sound, dtype=float).mean(axis=-1) + 1e-30)


def outside(sound, frequency, width):
    """Return the strongest part of any 50 ms that is not within `width` of a tone, in dB below the tone."""
    bins, _, spectra = signal.stft(sound, RATE, ("kaiser", 14), 2400, 2100, boundary=None, padded=False)
    return 20 * np.log10(abs(spectra).max() / abs(spectra[..., abs(bins - frequency) > width, :]).max())
