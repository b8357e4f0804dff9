"""Everything at once, for `RINGD_SOAK_SECONDS`. With `pytest -s` it prints what the daemon held.

The first crowd of clients meets every kernel and plan for the first time. What it did is then done again alone,
which gives the true results and leaves the bounded caches warm. The second crowd repeats it for longer, and must
leave the daemon as it found it.
"""

import hashlib
import itertools
import os
import sys
import threading
import time
from collections import Counter, defaultdict
from concurrent.futures import FIRST_EXCEPTION, ThreadPoolExecutor, wait

import pytest

from tests.service.batches.wire import listed
from tests.soak import acoustics, tasks
from tests.soak.daemon import launched
from tests.wire import ok

CHORES = *tasks.CHORES, *acoustics.CHORES
SECONDS = float(os.environ.get("RINGD_SOAK_SECONDS", 10))
SEEDS = range(min(int(2 * SECONDS), 450))  # at most, enough lengths to overflow the cache of cuFFT's plans
STALL_EVERY = 15  # seconds

# What may grow between warm and done. The host's heap fragments, and a new peak of threads or of simulations adds
# stacks or pinned arenas. On a GPU, cuFFT's 256 MiB of plans may be other ones.
MARGINS = {
    "cpu": {"host MiB": 32, "budget MiB": 0},
    "cuda": {"host MiB": 128, "budget MiB": 256, "pool MiB": 256, "GPU MiB": 256},
}
COUNTS = "threads", "tasks", "descriptors", "stored files", "shared files"  # none of which may grow
LISTS = "simulations", "responses?method=geometric", "meshes", "sofas", "buffers", "jobs"

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="the launcher reads /proc")


def fingerprint(chore, http, seed):
    return hashlib.sha256(b"".join(array.tobytes() for array in chore(http, seed))).hexdigest()


def crowd(daemon, seeds, seconds):
    """A client for each chore goes round its `seeds` while the device is stalled now and then. Gives all results."""
    results, over = defaultdict(list), threading.Event()

    def client(chore):
        with daemon.connect() as http:
            for seed in itertools.cycle(seeds[chore]):
                results[chore, seed].append(fingerprint(chore, http, seed))
                if over.is_set():
                    return

    def saboteur():
        pause = min(seconds / 3, STALL_EVERY)
        while not over.wait(pause):
            pause = STALL_EVERY if daemon.ask("stall") else 0.01

    pool = ThreadPoolExecutor(len(CHORES) + 1)
    futures = [pool.submit(saboteur), *(pool.submit(client, chore) for chore in CHORES)]
    wait(futures, seconds, FIRST_EXCEPTION)
    over.set()
    pool.shutdown(wait=False)  # or a hung stall would hide the error of a client
    for future in reversed(futures):
        future.result()
    return results


def at_rest(daemon):
    """What the daemon holds once that has stopped changing: it is a moment in noticing that clients have gone."""
    readings = []
    while len(readings) < 2 or any(abs(readings[-1][name] - was) >= 1 for name, was in readings[-2].items()):
        time.sleep(0.3)
        readings.append(daemon.ask("measure"))
    return readings[-1]


@pytest.mark.alone
@pytest.mark.slow
@pytest.mark.timeout(300 + 2 * SECONDS)
def test_a_crowd_gets_the_results_of_one_alone_and_leaves_nothing_behind(tmp_path):
    with launched(tmp_path) as daemon:
        cold = daemon.ask("measure")
        first = crowd(daemon, dict.fromkeys(CHORES, SEEDS), 0.4 * SECONDS)
        with daemon.connect() as http:
            alone = {(chore, seed): fingerprint(chore, http, seed) for chore, seed in first}
        warm = at_rest(daemon)
        second = crowd(daemon, {chore: [s for s in SEEDS if (chore, s) in alone] for chore in CHORES}, 0.6 * SECONDS)
        done = at_rest(daemon)
        with daemon.connect() as http:
            assert ok(http.get("/health/ready"))
            assert not [item for kind in LISTS for item in listed(http, kind)]
            (device,) = listed(http, "devices")

    results = [(*key, result) for phase in (first, second) for key in phase for result in phase[key]]
    stalls, margins = daemon.log().count("parked itself"), MARGINS[device["backend"]] | dict.fromkeys(COUNTS, 0)
    print(f"\n{device['name']}: {len(results)} chores, {len(alone)} of them distinct, and {stalls} stalls\n")
    print(", ".join(f"{count} {name}" for name, count in Counter(chore.__name__ for chore, *_ in results).items()))
    print("\n| Held | Cold | Warm | Done | Margin |\n|---|---|---|---|---|")
    for name, margin in margins.items():
        print(f"| {name} | {cold[name]:.0f} | {warm[name]:.0f} | {done[name]:.0f} | {margin} |")

    assert not [(chore.__name__, seed) for chore, seed, result in results if result != alone[chore, seed]]
    assert stalls and "Traceback" not in daemon.log()
    assert not [name for name, margin in margins.items() if done[name] > warm[name] + margin]
    assert done["budget MiB"] <= cold["budget MiB"] + margins["budget MiB"]
    assert done["shared files"] == cold["shared files"] and not done["stored files"]
