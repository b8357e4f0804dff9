"""Sets up the example room on the finest grid that the device can simulate in a few seconds."""

from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from ringd import example
from ringd_client import Client
from ringd_client.models import DeviceInfo, Ricker

from ..response.run import ResponseJob, uploaded

SECONDS = 0.8
JOB = ResponseJob(example.MESH, "m", None, {"speaker": example.SOURCE}, example.RECEIVERS, {}, SECONDS)
FRAME_TIMES = (0.005, 0.012, 0.019)  # seconds after the pulse's peak

_MAX_FREQUENCIES = {"cuda": (2840, 1420, 710), "cpu": (355,)}  # each is the upper edge of an octave band
_MIN_FRAME_FREQUENCY = 710  # the frames take few steps, so they can afford a fine grid on any device
_MAX_SECONDS = 5


def prepare(client: Client) -> tuple[ResponseJob, list[NDArray[np.float32]]]:
    """Return a job that suits the device, and a pulse's pressure at the source's height at each of `FRAME_TIMES`."""
    device = client.devices()[0]
    with uploaded(client, JOB) as mesh:
        top = _max_frequency(client, device, mesh.id)
        finest = max(top, _MIN_FRAME_FREQUENCY)
        with client.create_simulation(mesh=mesh.id, materials=example.MATERIALS, max_frequency=finest) as room:
            frequency = 0.6 * finest
            delay = 1.5 / frequency
            room.set_source("pulse", Ricker(frequency=frequency, delay=delay), position=example.SOURCE)
            frames, step = [], 0
            for moment in FRAME_TIMES:
                step = room.run(round((delay + moment) / room.dt) - step).step
                frames.append(room.slice("z", int(example.SOURCE[2] / room.cell_size)))
    return replace(JOB, fields={"materials": example.MATERIALS, "max_frequency": top, "device": device.id}), frames


def _max_frequency(client: Client, device: DeviceInfo, mesh: str) -> int:
    *higher, lowest = _MAX_FREQUENCIES[device.backend]
    for top in higher:
        estimate = client.estimate(
            mesh=mesh, materials=example.MATERIALS, max_frequency=top, device=device.id, duration=SECONDS
        )
        if estimate.memory_bytes < device.memory_free / 2 and (estimate.seconds or 0) < _MAX_SECONDS:
            return top
    return lowest
