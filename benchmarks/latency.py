"""Measures how soon a command gets its reply: at the ring, over a WebSocket, and while a large grid runs.

python -m benchmarks.latency
"""

import json
import random
import socket
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager

import numpy as np
from websockets.sync.client import ClientConnection, connect

from ringd.daemon.launcher import local_daemon
from ringd.devices import Devices
from ringd.rooms.grid import bare_scene
from ringd.settings import Settings
from ringd_client import Client
from ringd_client.models import SimulationSpec
from ringd_kernels.fdtd.actor import spawn
from ringd_kernels.fdtd.plan import FdtdPlan
from ringd_kernels.fdtd.program import Tuning

SHAPE = 64, 64, 64


def timed(call: Callable[[], object], rounds: int) -> list[float]:
    times = []
    for _ in range(rounds):
        start = time.perf_counter()
        call()
        times.append(time.perf_counter() - start)
    return times


def report(what: str, times: list[float]) -> float:
    median, p99, worst = np.percentile(times, [50, 99, 100]) * 1e6
    print(f"| {what} | {median:.1f} | {p99:.1f} | {worst:.0f} |", flush=True)
    return float(median)


def at_the_ring() -> None:
    """Time a ping from Python, from `Actor.ping` to its typed event."""
    with closing(Devices(Settings(devices=(0,)))) as devices:
        device = devices.choose(None)
        print(f"{device.backend.description.name}\n| Round trip | Median, µs | p99 | Worst |\n|---|---|---|---|")
        plan = FdtdPlan(device.fdtd, bare_scene(SimulationSpec(shape=SHAPE), None, []), [], Tuning(), 100)
        actor = spawn(device, plan).result()

        def round_trip() -> None:
            actor.ping()
            while not actor.poll():
                pass

        report("command to acknowledgement at the ring", timed(round_trip, 20_000))
        actor.close().result()


@contextmanager
def bare_echo() -> Iterator[str]:
    with socket.create_server(("127.0.0.1", 0)) as listener:
        command = [sys.executable, "-m", "benchmarks.echo", str(listener.fileno())]
        with subprocess.Popen(command, pass_fds=[listener.fileno()]) as server:
            try:
                yield f"ws://127.0.0.1:{listener.getsockname()[1]}/"
            finally:
                server.terminate()


def over_a_websocket(client: Client) -> None:
    def pings(peer: ClientConnection) -> list[float]:
        return timed(lambda: (peer.send(json.dumps({"type": "ping"})), peer.recv()), 500)

    with client.create_simulation(shape=SHAPE) as room, bare_echo() as echo_url:
        url = f"{client.url.replace('http', 'ws', 1)}/v1/simulations/{room.id}/ws"
        with connect(url, proxy=None) as daemon, connect(echo_url, proxy=None, open_timeout=60) as echo:
            daemon.recv()  # the first event, `state`
            ours, bare = [], []
            for _ in range(10):  # alternating, so that both meet the same noise
                ours += pings(daemon)
                bare += pings(echo)
    ratio = report("`ping` over a WebSocket", ours) / report("a bare FastAPI echo", bare)
    print(f"| their ratio | {ratio:.2f} | | |")


def while_running(client: Client) -> None:
    with client.create_simulation(shape=(512,) * 3, walls={"admittance": 0.02}, progress_interval=1000) as room:
        room.submit(10**9)
        times = []
        for _ in range(100):
            time.sleep(random.uniform(0.005, 0.01))
            times += timed(room.pause, 1)
            room.resume()
    report("`pause` over HTTP while 512³ runs", times)


def main() -> None:
    at_the_ring()
    with local_daemon("--devices", "0") as daemon, Client(daemon.url) as client:
        over_a_websocket(client)
        while_running(client)


if __name__ == "__main__":
    main()
