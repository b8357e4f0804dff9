"""Measures the time for one FDTD step of a box, through a daemon."""

import math
import statistics
import time

import numpy as np

from ringd_client import Client, Simulation

ADMITTANCE = 0.02
_PROGRESS_INTERVAL = 1000
_RUN_SECONDS = 0.4


def lossy_room(client: Client, shape: tuple[int, int, int]) -> Simulation:
    """Create a box with four receivers and a field of noise. A GPU would step a field of zeros faster."""
    places = [0.05 * np.array(shape) * share for share in (0.21, 0.43, 0.62, 0.87)]
    room = client.create_simulation(
        shape=shape,
        walls={"admittance": ADMITTANCE},
        receivers=[{"name": f"{number}", "position": place} for number, place in enumerate(places)],
        progress_interval=_PROGRESS_INTERVAL,
    )
    plane = np.random.default_rng(0).integers(-99, 100, shape[1:], np.int8)
    room.set_field(np.stack([np.roll(plane, 7 * index) for index in range(shape[0])]))
    return room


def step_seconds(room: Simulation) -> float:
    """Return the seconds for one step, timed at the client over runs of whole progress intervals."""

    def timed(steps: int) -> float:
        start = time.perf_counter()
        room.run(steps)
        return (time.perf_counter() - start) / steps

    timed(30)
    first = timed(_PROGRESS_INTERVAL)
    if first * _PROGRESS_INTERVAL > 2 * _RUN_SECONDS:
        return first
    guess = timed(_PROGRESS_INTERVAL * math.ceil(_RUN_SECONDS / 8 / first / _PROGRESS_INTERVAL))
    steps = _PROGRESS_INTERVAL * math.ceil(_RUN_SECONDS / guess / _PROGRESS_INTERVAL)
    return statistics.median(timed(steps) for _ in range(3))
