"""The demo's job, and the frames of a pulse spreading through the example room."""

from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from ringd import example
from ringd_client import Client
from ringd_client.models import Ricker

from ..response.job import DrySound, ResponseJob
from ..response.room import MeshFile
from . import music

SECONDS = 0.8
FRAME_TIMES = (0.005, 0.012, 0.019)  # seconds after the pulse's peak
SOURCES = {"speaker": example.SOURCE}

_ROOM = MeshFile(example.MESH, "m")
_FRAME_FREQUENCIES = {"cuda": 1420, "cpu": 710}  # the frames take few steps, so they can afford a fine grid


def job(dry: Path) -> ResponseJob:
    """Return the job, with a synthetic sound that is to be saved as `dry`."""
    sound = DrySound(dry, music.wav(), music.SECONDS)
    return ResponseJob(_ROOM, SOURCES, example.RECEIVERS, {"": example.MATERIALS}, duration=SECONDS, sound=sound)


def frames(client: Client) -> list[NDArray[np.float32]]:
    """Return a pulse's pressure at the source's height at each of `FRAME_TIMES`."""
    top = _FRAME_FREQUENCIES[client.devices()[0].backend]
    with (
        _ROOM.uploaded(client) as mesh,
        client.create_simulation(mesh=mesh.id, materials=example.MATERIALS, max_frequency=top) as room,
    ):
        frequency = 0.6 * top
        delay = 1.5 / frequency
        room.set_source("pulse", Ricker(frequency=frequency, delay=delay), position=example.SOURCE)
        pressures, step = [], 0
        for moment in FRAME_TIMES:
            step = room.run(round((delay + moment) / room.dt) - step).step
            pressures.append(room.slice("z", int(example.SOURCE[2] / room.cell_size)))
    return pressures
