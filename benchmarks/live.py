"""A room in real time, through the daemon: whether it keeps its pace and its samples, and how soon a move is heard.

python -m benchmarks.live [--seconds 60] [--moves 500] [--max-frequency 2000]
"""

import argparse
import io
import json
import math
import random
import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
from websockets.sync.client import ClientConnection, connect

from ringd.daemon.launcher import local_daemon
from ringd_client import Client, Simulation
from ringd_client.models import Sine

SIZE = 6, 5, 3
WALLS = {"absorption": {"63": 0.1, "125": 0.15, "250": 0.25, "500": 0.4, "1000": 0.55, "2000": 0.6}}
EARS = [{"name": "left", "position": (4.0, 2.9, 1.6)}, {"name": "right", "position": (4.0, 3.1, 1.6)}]
SAMPLE_RATE, SLICE_RATE = 48_000, 30


class Listener:
    """Reads a socket that is subscribed to samples and slices, and notes when each came."""

    def __init__(self, socket: ClientConnection, room: Simulation) -> None:
        self.samples, self.gaps, self.slices = 0, 0, 0
        self.arrivals: list[tuple[float, float]] = []  # the time, and the seconds of sound there had been before
        self.errors: list[str] = []
        self._socket, self._dt = socket, room.dt
        self.send("subscribe", receivers={"sample_rate": SAMPLE_RATE}, slice={"axis": "z", "rate": SLICE_RATE})
        self._start = self.until("ack")["step"]

    @property
    def step(self) -> float:
        """That of the last sample."""
        return self._start + (self.samples - 1) / SAMPLE_RATE / self._dt

    def send(self, kind: str, **fields: Any) -> None:
        self._socket.send(json.dumps({"type": kind, **fields}))

    def receive(self) -> dict[str, Any]:
        event = json.loads(self._socket.recv(timeout=60))
        if event["type"] in ("samples", "slice"):
            array = np.load(io.BytesIO(self._socket.recv()))
            assert np.isfinite(array).all()
        if event["type"] == "samples":
            self.arrivals.append((time.perf_counter(), self.samples / SAMPLE_RATE))
            self.gaps += event["offset"] != self.samples
            self.samples += array.shape[1]
        elif event["type"] == "error":
            self.errors.append(event["code"])
        self.slices += event["type"] == "slice"
        return event

    def until(self, kind: str) -> dict[str, Any]:
        while (event := self.receive())["type"] != kind:
            pass
        return event


@contextmanager
def listening(client: Client, room: Simulation) -> Iterator[Listener]:
    url = f"{client.url.replace('http', 'ws', 1)}/v1/simulations/{room.id}/ws"
    with connect(url, proxy=None, max_size=None, close_timeout=1) as socket:
        yield Listener(socket, room)


def headroom(room: Simulation) -> None:
    steps, began = round(0.5 / room.dt), time.perf_counter()
    room.run(steps)
    taken = time.perf_counter() - began
    print(f"| unpaced | {taken / steps * 1e6:.1f} µs a step, {steps * room.dt / taken:.2f} times real time |")


def real_time(listener: Listener, room: Simulation, seconds: float) -> None:
    began = time.perf_counter()
    listener.send("run", steps=math.ceil(seconds / room.dt), speed=1)
    listener.until("completed")
    taken = time.perf_counter() - began
    late = [(arrived - began - heard) * 1e3 for arrived, heard in listener.arrivals]
    print(f"| {seconds:g} s at `speed` 1 | took {taken:.3f} s; errors: {', '.join(listener.errors) or 'none'} |")
    print(f"| samples | {listener.samples:,} of {round(seconds * SAMPLE_RATE):,}, with {listener.gaps} gaps |")
    print(f"| a frame's first sample, behind the clock | {percentiles(late)} |")
    print(f"| slices | {listener.slices / taken:.1f} a second |", flush=True)


def moves(listener: Listener, count: int) -> None:
    chance, times = random.Random(0), []
    listener.send("run", steps=10**12, speed=1)
    listener.until("ack")
    for _ in range(count):
        rested = time.perf_counter() + chance.uniform(0.01, 0.03)
        while time.perf_counter() < rested:
            listener.receive()
        began = time.perf_counter()
        listener.send("move_source", name="tone", position=[chance.uniform(0.5, side - 0.5) for side in SIZE])
        step = listener.until("ack")["step"]
        while listener.step <= step:
            listener.receive()
        times.append((time.perf_counter() - began) * 1e3)
    print(f"| `move_source` to the first sample after it, {count} times | {percentiles(times)} |")
    print(f"| meanwhile | {listener.gaps} gaps; errors: {', '.join(listener.errors) or 'none'} |")


def percentiles(milliseconds: list[float]) -> str:
    return "median {:.1f} ms, p99 {:.1f} ms, worst {:.1f} ms".format(*np.percentile(milliseconds, [50, 99, 100]))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--seconds", type=float, default=60)
    parser.add_argument("--moves", type=int, default=500)
    parser.add_argument("--max-frequency", type=float, default=2000)
    arguments = parser.parse_args()
    with local_daemon() as daemon, Client(daemon.url) as client:
        room = client.create_simulation(
            size=SIZE, grid="fcc", max_frequency=arguments.max_frequency, walls=WALLS, receivers=EARS
        )
        room.set_source("tone", Sine(frequency=arguments.max_frequency / 2), position=(1.5, 1.2, 1.4))
        print(
            f"{client.devices()[0].name}: {room.shape} points, {1 / room.dt:,.0f} steps a second, {room.info().kernel}"
        )
        print("| What | Result |\n|---|---|")
        headroom(room)
        with listening(client, room) as listener:
            real_time(listener, room, arguments.seconds)
        with listening(client, room) as listener:
            moves(listener, arguments.moves)


if __name__ == "__main__":
    main()
