"""Play a recording in random rooms. The impulse responses never leave the device.

Start a daemon with `ringd serve`, then run `python examples/reverberant_speech.py speech.wav`.
"""

import sys
from pathlib import Path

import soundfile

from ringd_client import Client
from ringd_client.datasets import RoomDataset

ROOMS = 8


def main(path: str) -> None:
    speech, rate = soundfile.read(path, dtype="float32", always_2d=True)
    dataset = RoomDataset(Path(__file__).with_name("rooms.toml"), ROOMS, seed=1)
    rooms, seconds = [dataset.room(index) for index in range(ROOMS)], dataset.spec["duration"]
    shape = ROOMS, len(rooms[0]["receivers"]), round(seconds * rate)
    with Client() as client:
        device = client.devices()[0].id
        with (
            client.create_buffer(shape, "float32", device=device) as responses,
            client.upload(speech.mean(axis=1)[None, None], device=device) as dry,
        ):
            for warning in client.room_responses.into(responses)(rooms, rate, seconds).warnings:
                print("warning:", warning, file=sys.stderr)
            wet = client.convolve(dry, responses)
    for index, channels in enumerate(wet):
        soundfile.write(f"reverberant-{index}.wav", channels.T, rate, "FLOAT")
    print(f"wrote {ROOMS} files of {wet.shape[1]} channels, from reverberant-0.wav")


if __name__ == "__main__":
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    main(sys.argv[1])
