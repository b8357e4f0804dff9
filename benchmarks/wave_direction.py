"""Measures the wave band's Ambisonics against the closed form of a point source, with its near field.

python -m benchmarks.wave_direction

The box is so large that no reflection arrives. Each figure is the error of one order's channels, in dB of their level.
"""

import argparse
import itertools

import numpy as np
from scipy.special import spherical_jn, spherical_yn

from ringd.daemon.launcher import local_daemon
from ringd.direction.harmonics import spherical_harmonics
from ringd_client import Client
from ringd_client.models import Samples

TOP, SPEED, RATE, ORDER = 1000, 343, 8000, 7
SHARES = np.array([0.25, 0.5, 0.7, 1])  # of `max_frequency`
PATH = np.array([0.71, 0.52, -0.43])  # metres from the receiver to the source
BURST_SECONDS = 1.3 / TOP  # the standard deviation of a simulation's tone burst
DEGREES = np.repeat(np.arange(ORDER + 1), 2 * np.arange(ORDER + 1) + 1)


def errors(samples, rate, frequency):
    """Return each order's error at a frequency. The last third of the samples is faded out."""
    times = np.arange(samples.shape[1]) / rate
    window = np.sin(np.pi / 2 * np.minimum(3 * (1 - times / times[-1]), 1)) ** 2
    heard = samples @ (window * np.exp(-2j * np.pi * frequency * times))
    distance = np.linalg.norm(PATH)
    kr = 2 * np.pi * frequency * distance / SPEED
    hankel = (spherical_jn(DEGREES, kr) - 1j * spherical_yn(DEGREES, kr)) * (-1j) ** DEGREES
    expected = spherical_harmonics(ORDER, PATH[None] / distance)[:, 0] * hankel / hankel[0]
    wrong = np.bincount(DEGREES, abs(heard / heard[0] - expected) ** 2)
    return 10 * np.log10(wrong[1:] / np.bincount(DEGREES, abs(expected) ** 2)[1:])


def of_response(client, room, source, seconds):
    with client.create_response(**room, source=source, duration=seconds) as response:
        samples = response.response(sample_rate=RATE)
        return [errors(samples, RATE, share * TOP) for share in SHARES]


def of_simulation(client, room, source, seconds):
    def at(frequency):
        times = np.arange(-4 * BURST_SECONDS, 4 * BURST_SECONDS, 1 / RATE)
        burst = np.sin(2 * np.pi * frequency * times) * np.exp(-((times / BURST_SECONDS) ** 2) / 2)
        with client.create_simulation(**room) as simulation:
            simulation.set_source("burst", Samples(values=burst, sample_rate=RATE), position=source)
            simulation.run(round(seconds / simulation.dt))
            return errors(simulation.receivers(), 1 / simulation.dt, frequency)

    return [at(share * TOP) for share in SHARES]


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--side", type=float, default=12, help="of the box, in metres")
    parser.add_argument("--grids", nargs="+", default=["fcc", "cubic"])
    arguments = parser.parse_args()
    middle = np.full(3, arguments.side / 2)
    receivers = [{"name": "ball", "position": tuple(middle - PATH / 2), "type": "ambisonic", "order": ORDER}]
    with local_daemon() as daemon, Client(daemon.url) as client:
        print(f"{client.devices()[0].name}; orders 1 to {ORDER}, {np.linalg.norm(PATH):.2f} m from the source")
        for grid, measure in itertools.product(arguments.grids, (of_response, of_simulation)):
            room = {"size": (arguments.side,) * 3, "max_frequency": TOP, "grid": grid, "receivers": receivers}
            found = measure(client, room, tuple(middle + PATH / 2), (arguments.side - 0.5) / SPEED)
            for share, row in zip(SHARES, found, strict=True):
                print(f"{grid:5} {measure.__name__[3:]:10} {share * TOP:5.0f} Hz", *(f"{each:4.0f}" for each in row))


if __name__ == "__main__":
    main()
