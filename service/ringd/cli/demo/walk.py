"""The demo's walk: what a listener hears on the way through the example room, while its music plays."""

import math

import numpy as np
from numpy.typing import NDArray

from ringd import example
from ringd.example import route
from ringd_client import Client
from ringd_client.models import Completed, Samples, SamplesEvent

from ..response.room import MeshFile
from . import music

_REPEATS = 2  # of the music
_MOVE_SECONDS = 0.1


def record(client: Client) -> NDArray[np.float32]:
    """Return the left and the right ear's sound, at the music's rate."""
    start, moves = route.moment(0), round(_REPEATS * music.SECONDS / _MOVE_SECONDS)
    head = {"name": "head", "type": "binaural", "position": start.position, "facing": start.facing}
    materials, is_open, heard = example.MATERIALS | {example.DOOR: example.SHUT_DOOR}, False, []
    with (
        MeshFile(example.MESH, "m").uploaded(client) as mesh,
        client.create_simulation(mesh=mesh.id, materials=materials, method="hybrid", receivers=[head]) as room,
        room.subscribe(receivers={"sample_rate": music.RATE}) as events,
    ):
        signal = Samples(values=np.tile(music.samples(), _REPEATS).tolist(), sample_rate=music.RATE)
        room.set_source("speaker", signal, position=example.SOURCE)
        for now in map(route.moment, np.linspace(0, 1, moves)):
            room.move_receiver("head", position=now.position, facing=now.facing)
            if now.door_is_open and not is_open:
                room.set_wall(example.DOOR, "transparent")
                is_open = True
            room.submit(math.ceil(_MOVE_SECONDS / room.dt))
            for event in events:
                if isinstance(event, SamplesEvent):
                    heard.append(event.array)
                elif isinstance(event, Completed):
                    break
    return np.hstack(heard)
