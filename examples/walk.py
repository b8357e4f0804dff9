"""Play a WAV file in the example studio, and record for headphones what a walking listener hears.

The listener turns their head, walks to the door, opens it and goes into the booth.
Start a daemon with `ringd serve`, then: python examples/walk.py speech.wav heard.wav
"""

import argparse
import math
import warnings
from contextlib import ExitStack

import numpy as np
from scipy.io import wavfile

from ringd import example
from ringd.example import route
from ringd_client import Client
from ringd_client.models import Completed, Samples, SamplesEvent

MOVE_INTERVAL = 0.1  # seconds between two moves
TAIL = 0.4  # seconds to go on listening after the sound


def read(path: str) -> tuple[int, np.ndarray]:
    """Return a WAV file's sample rate and mono signal."""
    try:
        with warnings.catch_warnings(action="ignore", category=wavfile.WavFileWarning):  # of tags and cue points
            rate, frames = wavfile.read(path)
    except Exception as error:  # SciPy raises many kinds for a damaged file
        raise SystemExit(f"cannot read {path} as a PCM or floating-point WAV file: {error}") from None
    if not frames.size:
        raise SystemExit(f"{path} holds no sound")
    sound = frames.reshape(len(frames), -1).mean(axis=1, dtype=float)
    return rate, normalised(sound - sound.mean())  # 8-bit samples have no sign


def normalised(sound: np.ndarray) -> np.ndarray:
    return (0.9 * sound / (abs(sound).max() or 1)).astype(np.float32)


def walk(sound: np.ndarray, rate: int, max_frequency: float | None, hrtf: str | None) -> np.ndarray:
    """Return the sound at the left and the right ear."""
    piece = round(MOVE_INTERVAL * rate)
    moments = [route.moment(share) for share in np.linspace(0, 1, math.ceil((len(sound) + TAIL * rate) / piece))]
    head = {"name": "head", "type": "binaural", "position": moments[0].position, "facing": moments[0].facing}
    with Client() as client, ExitStack() as cleanup:
        mesh = client.upload_mesh(example.MESH, unit="m")
        cleanup.callback(client.delete_mesh, mesh.id)
        if hrtf:
            head["hrtf"] = client.upload_sofa(hrtf).id
            cleanup.callback(client.delete_sofa, head["hrtf"])
        room = client.create_simulation(
            mesh=mesh.id,
            materials=example.MATERIALS | {example.DOOR: example.SHUT_DOOR},
            method="hybrid",
            max_frequency=max_frequency,
            receivers=[head],
            history=1,
        )
        events = cleanup.enter_context(cleanup.enter_context(room).subscribe(receivers={"sample_rate": rate}))
        room.set_source("talker", Samples(values=[], sample_rate=rate), position=example.SOURCE, directivity="talker")
        room.feed("talker", sound[: 2 * piece])
        heard = []
        for number, now in enumerate(moments):
            room.move_receiver("head", position=now.position, facing=now.facing)
            if now.door_is_open and not moments[number - 1].door_is_open:
                room.set_wall(example.DOOR, "transparent")
            room.submit(math.ceil((number + 1) * piece / rate / room.dt) - math.ceil(number * piece / rate / room.dt))
            for event in events:
                if isinstance(event, SamplesEvent):
                    heard.append(event.array)
                elif isinstance(event, Completed):
                    break
            room.feed("talker", sound[(number + 2) * piece : (number + 3) * piece])  # ahead, so it never runs dry
    return np.hstack(heard)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("input", help="the WAV file to play")
    parser.add_argument("output", help="the WAV file to write")
    parser.add_argument("--max-frequency", type=float, help="hertz up to which waves are simulated; rays do the rest")
    parser.add_argument("--hrtf", help="a SOFA file of a measured head, in place of the built-in sphere")
    arguments = parser.parse_args()
    rate, sound = read(arguments.input)
    heard = walk(sound, rate, arguments.max_frequency, arguments.hrtf)
    wavfile.write(arguments.output, rate, normalised(heard).T)
    print(f"{arguments.output}: {heard.shape[1] / rate:.1f} s at {rate} Hz")


if __name__ == "__main__":
    main()
