"""Play a WAV file in a room, and record what a listener hears who walks away from the loudspeaker.

Start a daemon with `ringd serve`, then: python examples/walk.py speech.wav heard.wav
"""

import argparse
import math
import warnings

import numpy as np
from scipy import signal
from scipy.io import wavfile

from ringd_client import Client
from ringd_client.models import Completed, Samples, SamplesEvent

SIZE = 6, 5, 3
WALLS = {"absorption": {"63": 0.15, "125": 0.2, "250": 0.3, "500": 0.4, "1000": 0.5}}
LOUDSPEAKER, FIRST_PLACE, LAST_PLACE = (1.0, 1.2, 1.4), (1.6, 1.5, 1.6), (5.2, 4.1, 1.6)
MOVE_INTERVAL = 0.1  # seconds between two moves
TAIL = 0.3  # seconds to go on listening after the sound


def read(path: str) -> tuple[int, np.ndarray]:
    """Return a WAV file's sample rate and mono signal. DC and rumble are removed, as they would build up in a room."""
    try:
        with warnings.catch_warnings(action="ignore", category=wavfile.WavFileWarning):  # of tags and cue points
            rate, frames = wavfile.read(path)
    except Exception as error:  # SciPy raises many kinds for a damaged file
        raise SystemExit(f"cannot read {path} as a PCM or floating-point WAV file: {error}") from None
    if not frames.size:
        raise SystemExit(f"{path} holds no sound")
    sound = frames.reshape(len(frames), -1).mean(axis=1, dtype=float)
    sound = signal.sosfilt(signal.butter(4, 30, "highpass", fs=rate, output="sos"), sound - sound.mean())
    return rate, normalised(sound)


def normalised(sound: np.ndarray) -> np.ndarray:
    return (0.9 * sound / (abs(sound).max() or 1)).astype(np.float32)


def walk(sound: np.ndarray, rate: int, max_frequency: float) -> np.ndarray:
    if max_frequency < rate / 2:  # the grid would smear what lies above
        sound = signal.sosfilt(signal.butter(8, max_frequency, fs=rate, output="sos"), sound)
    piece = round(MOVE_INTERVAL * rate)
    places = np.linspace(FIRST_PLACE, LAST_PLACE, math.ceil((len(sound) + TAIL * rate) / piece))
    listener, heard = {"name": "listener", "position": FIRST_PLACE}, []
    with (
        Client() as client,
        client.create_simulation(
            size=SIZE, max_frequency=max_frequency, walls=WALLS, receivers=[listener], history=1
        ) as room,
        room.subscribe(receivers={"sample_rate": rate}) as events,
    ):
        room.set_source("loudspeaker", Samples(values=[], sample_rate=rate), position=LOUDSPEAKER)
        room.feed("loudspeaker", sound[: 2 * piece])
        for number, place in enumerate(places):
            room.move_receiver("listener", position=place)
            room.submit(math.ceil((number + 1) * piece / rate / room.dt) - math.ceil(number * piece / rate / room.dt))
            for event in events:
                if isinstance(event, SamplesEvent):
                    heard.append(event.array[0])
                elif isinstance(event, Completed):
                    break
            room.feed("loudspeaker", sound[(number + 2) * piece : (number + 3) * piece])  # ahead, so it never runs dry
    return np.concatenate(heard)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("input", help="the WAV file to play")
    parser.add_argument("output", help="the WAV file to write")
    parser.add_argument("--max-frequency", type=float, default=500, help="hertz; the time grows with its fourth power")
    arguments = parser.parse_args()
    rate, sound = read(arguments.input)
    heard = walk(sound, rate, arguments.max_frequency)
    wavfile.write(arguments.output, rate, normalised(heard))
    print(f"{arguments.output}: {len(heard) / rate:.1f} s at {rate} Hz")


if __name__ == "__main__":
    main()
