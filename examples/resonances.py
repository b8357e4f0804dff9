"""Find the lowest resonances of a room with rigid walls, and compare them with theory.

Start a daemon with `ringd serve`, then run this file.
"""

import itertools

import numpy as np
from scipy.signal import find_peaks

from ringd_client import Client
from ringd_client.models import Ricker

SIZE = np.array([5.0, 3.8, 2.6])
SOUND_SPEED = 343.0
SECONDS = 2
COUNT = 5


def main() -> None:
    # Every mode is at its loudest in a corner, so the source and the microphone go into opposite ones.
    corner = {"name": "corner", "position": SIZE - 0.1}
    with Client() as client, client.create_simulation(size=SIZE, cell_size=0.2, receivers=[corner]) as room:
        room.set_source("pulse", Ricker(frequency=60), position=(0.1, 0.1, 0.1))
        room.run(round(SECONDS / room.dt))
        [pressure] = room.receivers()

    padded = 8 * len(pressure)
    spectrum = np.abs(np.fft.rfft(pressure * np.hanning(len(pressure)), padded))
    peaks, _ = find_peaks(spectrum, height=0.05 * spectrum.max())
    simulated = np.fft.rfftfreq(padded, room.dt)[peaks]

    orders = itertools.product(range(3), repeat=3)
    modes = sorted((SOUND_SPEED / 2 * np.linalg.norm(order / SIZE), order) for order in orders if any(order))

    print("mode       simulated  exact")
    for found, (exact, order) in zip(simulated[:COUNT], modes, strict=False):
        print(f"{order}  {found:.2f} Hz   {exact:.2f} Hz")


if __name__ == "__main__":
    main()
