"""What sharing a GPU costs, through the daemon. Each row has its own baseline, taken in the same run.

python -m benchmarks.sharing
"""

import subprocess
import sys
import time
import traceback
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from typing import Any, NamedTuple

import httpx
import numpy as np

from benchmarks.hashing.common import random_bytes
from ringd.daemon.launcher import local_daemon

SMALL_BATCH = 1000
LARGE_SIDE, SIDE = 512, 256
SIMULATIONS = 8
PROCESSES, SUBSCRIBERS_EACH = 8, 25
PROGRESS_INTERVAL = 100
SETTLE, WINDOW, MANY_SLICES = 0.3, 1.5, 4.0  # seconds


class Row(NamedTuple):
    what: str
    measured: str
    baseline: str
    outcome: str
    target: str


@contextmanager
def created(http: httpx.Client, kind: str, **spec: object) -> Iterator[dict[str, Any]]:
    resource = http.post(f"/v1/{kind}", json=spec).json()
    try:
        yield resource
    finally:
        http.delete(f"/v1/{kind}/{resource['id']}")


@contextmanager
def rooms(http: httpx.Client, side: int, count: int = 1) -> Iterator[list[str]]:
    """The paths of simulations that run for as long as the block does."""
    spec = {"shape": [side] * 3, "walls": {"admittance": 0.02}, "progress_interval": PROGRESS_INTERVAL}
    with ExitStack() as stack:
        paths = [
            f"/v1/simulations/{stack.enter_context(created(http, 'simulations', **spec))['id']}" for _ in range(count)
        ]
        for command in {"type": "inject", "cell": [side // 2] * 3, "amplitude": 1}, {"type": "run", "steps": 10**12}:
            for path in paths:
                http.post(f"{path}/commands", json=command)
        time.sleep(SETTLE)
        yield paths


def steps_a_second(http: httpx.Client, meanwhile: Callable[[], object] = lambda: time.sleep(WINDOW)) -> np.ndarray:
    """Measure each simulation by listing them, which sends no command and so does not affect the schedule."""

    def reading() -> tuple[np.ndarray, float]:
        return np.array([item["step"] for item in http.get("/v1/simulations").json()["items"]]), time.perf_counter()

    first, start = reading()
    meanwhile()
    last, end = reading()
    return (last - first) / (end - start)


def small_batches(http: httpx.Client) -> Iterator[Row]:
    request = {
        "content": random_bytes(SMALL_BATCH, 65).tobytes(),
        "headers": {"Content-Type": "application/octet-stream"},
    }
    idle: list[float] = []
    beside: list[float] = []

    def send() -> str:
        return http.post("/v1/hash/nodes?kernel=nodes_aos", **request).headers["Ringd-Kernel"]

    def back_to_back(times: list[float]) -> None:
        end = time.perf_counter() + WINDOW
        while (start := time.perf_counter()) < end:
            send()
            times.append(time.perf_counter() - start)

    kernel = send()
    back_to_back(idle)
    with rooms(http, LARGE_SIDE):
        (alone,) = steps_a_second(http)
        (disturbed,) = steps_a_second(http, lambda: back_to_back(beside))
    (idle_median, idle_p99), (median, p99) = (np.percentile(times, [50, 99]) * 1e3 for times in (idle, beside))
    yield Row(
        f"{SMALL_BATCH:,} nodes on `{kernel}` while {LARGE_SIDE}³ runs",
        f"p99 {p99:.2f} ms, median {median:.2f}",
        f"p99 {idle_p99:.2f} ms, median {idle_median:.2f} on an idle GPU",
        f"{p99 / idle_p99:.2f}×",
        "at most 2×",
    )
    yield _loss(f"that simulation, beside {len(beside) / WINDOW:.0f} batches a second", disturbed, alone, "under 5%")


def fair_shares(http: httpx.Client) -> Iterator[Row]:
    with rooms(http, SIDE):
        (alone,) = steps_a_second(http)
    with rooms(http, SIDE, SIMULATIONS):
        rates = steps_a_second(http, lambda: time.sleep(MANY_SLICES))
    yield Row(
        f"{SIMULATIONS} simulations of {SIDE}³ together",
        f"{rates.sum():,.0f} steps/s",
        f"{alone:,.0f} alone",
        f"{rates.sum() / alone:.3f}×",
        "at least 0.9×",
    )
    yield Row(
        "each of them",
        f"{rates.min():,.0f} to {rates.max():,.0f} steps/s",
        f"{rates.mean():,.0f}, an even share",
        f"within {np.abs(rates / rates.mean() - 1).max():.1%}",
        "within 20%",
    )


def subscribers(http: httpx.Client) -> Iterator[Row]:
    with ExitStack() as stack:
        with rooms(http, SIDE) as (path,):  # deleting it ends the readers
            (alone,) = steps_a_second(http)
            url = http.base_url.copy_with(scheme="ws", path=f"{path}/ws")
            command = [sys.executable, "-m", "benchmarks.subscribers", str(url), str(SUBSCRIBERS_EACH)]
            readers = [stack.enter_context(subprocess.Popen(command, stdout=subprocess.PIPE)) for _ in range(PROCESSES)]
            assert all(reader.stdout.readline() for reader in readers)
            first = http.get(path).json()["step"]
            (watched,) = steps_a_second(http)
            due = (http.get(path).json()["step"] - first) // PROGRESS_INTERVAL
        fewest = min(int(reader.stdout.read()) for reader in readers)
    read = f"who each read {min(fewest, due)} of {due} events"
    yield _loss(f"{SIDE}³ with {PROCESSES * SUBSCRIBERS_EACH} subscribers, {read}", watched, alone, "under 2%")


def _loss(what: str, rate: float, alone: float, target: str) -> Row:
    return Row(what, f"{rate:,.0f} steps/s", f"{alone:,.0f} alone", f"loses {1 - rate / alone:.1%}", target)


def _require_success(response: httpx.Response) -> None:
    if response.is_error:
        raise RuntimeError(f"{response.url}: {response.read().decode()}")


def main() -> None:
    failed = []
    with (
        local_daemon("--devices", "0", log=sys.stderr) as daemon,
        httpx.Client(
            base_url=daemon.url, trust_env=False, timeout=20, event_hooks={"response": [_require_success]}
        ) as http,
    ):
        print(f"{http.get('/v1/devices').json()['items'][0]['name']}\n")
        print(f"| What | Measured | Baseline | Outcome | Target |\n{'|---' * len(Row._fields)}|")
        for benchmark in small_batches, fair_shares, subscribers:
            try:
                for row in benchmark(http):
                    print(f"| {' | '.join(row)} |", flush=True)
            except Exception:
                traceback.print_exc()
                failed.append(benchmark.__name__)
    if failed:
        sys.exit(f"failed: {', '.join(failed)}")


if __name__ == "__main__":
    main()
