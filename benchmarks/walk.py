"""A live room in full band, through the daemon: whether it keeps its pace, and how soon a turn of the head is heard.

python -m benchmarks.walk studio [--seconds 60] [--turns 100] [--max-frequency 1000]
python -m benchmarks.walk small [--seconds 20]
"""

import argparse
import io
import json
import math
import random
import sys
import time
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any

import numpy as np
from websockets.sync.client import ClientConnection, connect

from ringd import example
from ringd.daemon.launcher import local_daemon
from ringd_client import Client, Simulation
from ringd_client.models import Samples

from .live import percentiles

RATE = 48_000
STUDIO_SOURCES = [example.SOURCE, (1.0, 1.2, 1.6), (5.0, 0.9, 1.2), (7.6, 2.2, 1.4)]
SMALL_ROOM = {"size": (4, 3, 2.5), "walls": {"absorption": {"125": 0.15, "500": 0.25, "2000": 0.3, "8000": 0.35}}}
HEAD = {"name": "head", "position": (3.0, 2.0, 1.6), "type": "binaural"}
MOVE_SECONDS, FEED_SECONDS, AHEAD_SECONDS, DOOR_SECONDS = 0.1, 0.25, 1.5, 10.0


class Listener:
    """Reads a socket that is subscribed to samples, and notes when each frame came."""

    def __init__(self, socket: ClientConnection) -> None:
        self.frames: list[np.ndarray] = []
        self.arrivals: list[tuple[float, int]] = []  # the time, and the samples that there had been before
        self.samples, self.gaps, self.errors = 0, 0, list[str]()
        self.replies: dict[str, list[float]] = defaultdict(list)  # milliseconds, by command
        self._socket = socket
        self.send("subscribe", receivers={})
        self.until("ack")

    def send(self, kind: str, **fields: Any) -> None:
        self._socket.send(json.dumps({"type": kind, "request_id": f"{kind} {time.perf_counter()}", **fields}))

    def receive(self) -> dict[str, Any]:
        event = json.loads(self._socket.recv(timeout=60))
        if event["type"] == "samples":
            self.frames.append(np.load(io.BytesIO(self._socket.recv())))
            self.arrivals.append((time.perf_counter(), self.samples))
            self.gaps += event["offset"] != self.samples
            self.samples += self.frames[-1].shape[1]
        elif event["type"] == "ack" and event.get("request_id"):
            kind, sent = event["request_id"].split()
            self.replies[kind].append((time.perf_counter() - float(sent)) * 1e3)
        elif event["type"] == "error":
            self.errors.append(event["code"])
        return event

    def until(self, kind: str) -> dict[str, Any]:
        while (event := self.receive())["type"] != kind:
            pass
        return event

    def until_heard(self, seconds: float) -> None:
        while self.samples < seconds * RATE:
            self.receive()


@contextmanager
def listening(client: Client, room: Simulation) -> Iterator[Listener]:
    url = f"{client.url.replace('http', 'ws', 1)}/v1/simulations/{room.id}/ws"
    with room, connect(url, proxy=None, max_size=None, compression=None, close_timeout=1) as socket:
        yield Listener(socket)


def noise(seconds: float, seed: int) -> np.ndarray:
    return np.random.default_rng(seed).integers(-999, 999, round(seconds * RATE))


def start_sources(room: Simulation, places: list[Any], seconds: float) -> None:
    for number, place in enumerate(places):
        signal = Samples(values=noise(seconds, number).tolist(), sample_rate=RATE, amplitude=1e-3)
        room.set_source(str(number), signal, position=place, directivity="talker")


def facing(angle: float) -> list[float]:
    return [math.cos(angle), math.sin(angle), 0]


def walk(client: Client, room: Simulation, places: list[Any], seconds: float) -> None:
    """Run in real time while every source is fed, the listener walks and turns, and any door swings."""
    start_sources(room, places, AHEAD_SECONDS)
    piece, fed, doors, has_door = noise(FEED_SECONDS, 9).tolist(), 0, 0, bool(room.info().mesh)
    with listening(client, room) as listener:
        listener.send("run", steps=math.ceil((seconds + 0.1) / room.dt), speed=1)
        listener.until("ack")
        began = time.perf_counter()
        for now in np.arange(0, seconds, MOVE_SECONDS).tolist():
            listener.until_heard(now)
            place = [2.8 + 0.8 * math.cos(now), 1.6 + 0.8 * math.sin(now), 1.6]
            listener.send("move_receiver", name="head", position=place, facing=facing(now))
            while fed < now / FEED_SECONDS * len(places):
                listener.send("feed", name=str(fed % len(places)), values=piece)
                fed += 1
            if has_door and now > (doors + 1) * DOOR_SECONDS:
                doors += 1
                listener.send("set_wall", name=example.DOOR, wall={"absorption": 0.1} if doors % 2 else "transparent")
        listener.until("completed")
        taken = time.perf_counter() - began
    late = [(arrived - began - heard / RATE) * 1e3 for arrived, heard in listener.arrivals]
    sound = np.hstack(listener.frames)[:, RATE // 4 : round(seconds * RATE) // 480 * 480]
    levels = 10 * np.log10(np.square(sound.reshape(len(sound), -1, 480)).mean(axis=(0, 2)))
    print(f"| {seconds + 0.1:g} s at `speed` 1 | took {taken:.3f} s; errors: {', '.join(listener.errors) or 'none'} |")
    print(f"| samples | {listener.samples:,}, with {listener.gaps} gaps |")
    print(f"| the quietest 10 ms | {np.median(levels) - levels.min():.1f} dB under the median |")
    print(f"| a frame's first sample, behind the clock | {percentiles(late)} |")
    for kind in sorted(listener.replies.keys() - {"subscribe", "run"}):
        print(f"| the reply to `{kind}` | {percentiles(listener.replies[kind])} |", flush=True)


def turns(client: Client, create: Callable[..., Simulation], places: list[Any], count: int) -> None:
    """Turn the head to and fro in real time, and compare the stream with a run of two heads that never turn."""
    chance = random.Random(0)
    moments = np.cumsum([chance.uniform(0.3, 0.34) for _ in range(count)])  # a late turn must be over before the next
    seconds, angles = moments[-1] + 0.2, (0.0, 1.0)

    began = time.perf_counter()
    heads = [HEAD | {"name": str(angle), "facing": facing(angle)} for angle in angles]
    start_sources(room := create(receivers=heads), places, seconds)
    with listening(client, room) as listener:
        started = time.perf_counter()
        listener.send("run", steps=math.ceil((seconds + 0.1) / room.dt))
        listener.until("completed")
        ended = time.perf_counter()
    print(
        f"| two still heads, unpaced | {seconds:.1f} s in {ended - started:.1f} s, set up in {started - began:.1f} s |"
    )
    unturned, sent = np.split(np.hstack(listener.frames), len(heads)), []

    start_sources(room := create(), places, seconds)
    with listening(client, room) as listener:
        listener.send("run", steps=math.ceil((seconds + 0.1) / room.dt), speed=1)
        for number, moment in enumerate(moments):
            listener.until_heard(moment)
            sent.append((time.perf_counter(), listener.samples))
            listener.send("move_receiver", name="head", facing=facing(angles[(number + 1) % 2]))
        listener.until("completed")

    sound, (arrived, firsts) = np.hstack(listener.frames), np.transpose(listener.arrivals)
    rms, untimed = sound.std(), []
    for what, share in ("that differs", 1e-4), ("that differs by a tenth of the sound's RMS", 0.1):
        times = []
        for number, (began, heard) in enumerate(sent):
            span = slice(heard, heard + RATE // 4)
            change = abs(sound[:, span] - unturned[number % 2][:, span]).max(axis=0) / rms
            if change[0] <= share < change.max():
                first = heard + np.argmax(change > share)
                times.append((arrived[np.searchsorted(firsts, first, "right") - 1] - began) * 1e3)
            else:
                untimed.append(f"turn {number}: {change[0]:.2g} of the RMS as it was sent, and then {change.max():.2g}")
        print(f"| a turn to the first sample {what}, {len(times)} times | {percentiles(times or [math.nan])} |")
    print(f"| the reply to `move_receiver` | {percentiles(listener.replies['move_receiver'])} |")
    print(f"| meanwhile | {listener.gaps} gaps; errors: {', '.join(listener.errors) or 'none'} |", flush=True)
    if untimed:
        sys.exit("\n".join(["The stream should differ from the unturned one only after a turn, but:", *untimed]))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("room", choices=["studio", "small"])
    parser.add_argument("--seconds", type=float, default=60)
    parser.add_argument("--turns", type=int, default=100)
    parser.add_argument("--max-frequency", type=float, help="1,000 in the studio, and the daemon's choice elsewhere")
    parser.add_argument("--backend", default="auto")
    arguments = parser.parse_args()
    with local_daemon("--backend", arguments.backend) as daemon, Client(daemon.url) as client:
        fields: dict[str, Any] = {"method": "hybrid", "receivers": [HEAD], "history": 2}
        if arguments.room == "studio":
            mesh, places = client.upload_mesh(example.MESH, unit="m"), STUDIO_SOURCES
            fields |= {
                "mesh": mesh.id,
                "materials": example.MATERIALS,
                "max_frequency": arguments.max_frequency or 1000,
            }
        else:
            fields, places = fields | SMALL_ROOM | {"max_frequency": arguments.max_frequency}, [(1.0, 0.9, 1.3)]
        room = client.create_simulation(**fields)
        info = room.info()
        print(f"{client.devices()[0].name}: {info.shape} points to {info.max_frequency:g} Hz, {info.rays:,} rays")
        print("| What | Result |\n|---|---|")
        if arguments.seconds:
            walk(client, room, places, arguments.seconds)
        else:
            room.delete()
        if arguments.turns:
            turns(client, partial(client.create_simulation, **fields), places, arguments.turns)


if __name__ == "__main__":
    main()
