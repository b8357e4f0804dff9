"""Times `POST /v1/responses/batch` at the client, on random boxes with band materials and scattering."""

import argparse
import os
import time
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from multiprocessing import get_context
from typing import Any

import numpy as np

from ringd.acoustics.bands import Band
from ringd.acoustics.measures.iso3382 import decays_of
from ringd.daemon.launcher import local_daemon
from ringd_client import Client
from ringd_kernels.util.arrays import Float64Array
from ringd_kernels.util.host import cores
from ringd_kernels.util.intmath import spans

RATE, SECONDS = 16_000, 0.5
MANY_RAYS = 200_000
PER_REQUEST, IN_FLIGHT = 256, 4
BANDS = "125", "250", "500", "1000", "2000", "4000"
FACES = "x0", "x1", "y0", "y1", "z0", "z1"


def random_room(seed: int, *, band_scattering: bool = False) -> dict[str, Any]:
    """Draw a box of 4–8 × 3–6 × 2.5–3.5 m with four receivers, and a table of its own for each face."""
    random = np.random.default_rng(seed)
    size = random.uniform([4, 3, 2.5], [8, 6, 3.5])
    source, *places = random.uniform(0.5, size - 0.5, (5, 3)).tolist()

    def table(low: float, high: float) -> dict[str, float]:
        return dict(zip(BANDS, np.sort(random.uniform(low, high, len(BANDS))).round(3).tolist(), strict=True))

    def wall() -> dict[str, Any]:
        scattering = table(0.1, 0.6) if band_scattering else round(random.uniform(0.1, 0.5), 3)
        return {"absorption": table(0.1, 0.5), "scattering": scattering}

    receivers = [{"name": str(number), "position": place} for number, place in enumerate(places)]
    return {"size": size.tolist(), "source": source, "receivers": receivers, "walls": {face: wall() for face in FACES}}


def rooms_a_second(client: Client, rooms: list[dict[str, Any]], per_request: int, **fields: Any) -> float:
    """Send the rooms in requests of some size, with up to `IN_FLIGHT` of them at once."""
    shares = [rooms[some] for some in spans(len(rooms), per_request)]
    began = time.perf_counter()
    with ThreadPoolExecutor(IN_FLIGHT) as threads:
        list(threads.map(lambda share: client.room_responses(share, RATE, SECONDS, **fields).shape, shares))
    return len(rooms) / (time.perf_counter() - began)


def respond_in_pyroomacoustics(room: dict[str, Any], *, ray_tracing: bool) -> None:
    """Use images to order 3 and the default rays, or else images alone."""
    import pyroomacoustics as pra

    def table(given: float | dict[str, float]) -> Any:
        return {"coeffs": [*given.values()], "center_freqs": [*map(int, given)]} if isinstance(given, dict) else given

    pra.constants.set("num_threads", 1)
    walls = (pra.Material(table(wall["absorption"]), table(wall["scattering"])) for wall in room["walls"].values())
    materials = dict(zip(("west", "east", "south", "north", "floor", "ceiling"), walls, strict=True))
    order = 3 if ray_tracing else pra.inverse_sabine(SECONDS, room["size"])[1]
    box = pra.ShoeBox(room["size"], fs=RATE, materials=materials, max_order=order, air_absorption=True)
    if ray_tracing:
        box.set_ray_tracing(time_thres=SECONDS)
    box.add_source(room["source"])
    box.add_microphone_array(np.transpose([receiver["position"] for receiver in room["receivers"]]))
    box.compute_rir()


def pyroomacoustics_rate(rooms: list[dict[str, Any]], *, ray_tracing: bool) -> float:
    """Time it on all the daemon's cores, with a warm process of one thread on each."""
    os.environ["OPENBLAS_NUM_THREADS"] = "1"
    respond = partial(respond_in_pyroomacoustics, ray_tracing=ray_tracing)
    with get_context("spawn").Pool(cores()) as pool:
        pool.map(respond, rooms[: max(len(rooms) // 4, cores())], chunksize=1)
        began = time.perf_counter()
        pool.map(respond, rooms, chunksize=1)
        return len(rooms) / (time.perf_counter() - began)


def print_errors(client: Client, rooms: list[dict[str, Any]]) -> None:
    """Compare the figures of the samples with those from many rays and another seed, in every octave and channel."""
    bands = [Band(int(band)) for band in BANDS]

    def figures(**fields: Any) -> Float64Array:
        rows = client.room_responses(rooms, RATE, 2 * SECONDS, method="geometric", **fields).reshape(-1, 1, RATE)
        decays = [decay for row in rows for decay in decays_of(row.astype(float), RATE, bands, 0)]
        found = np.array([[each.times["t30"], each.clarity(0.08), each.level()] for each in decays], float)
        return np.column_stack([100 * np.log(found[:, 0]), found[:, 1:]])

    reference = figures(rays=MANY_RAYS, seed=len(rooms))
    for rays in None, MANY_RAYS:
        errors = figures(rays=rays) - reference
        for name, row in zip(("T30, %", "C80, dB", "level, dB"), errors.T, strict=True):
            mean, worst, bias = np.nanmean(abs(row)), np.nanpercentile(abs(row), 95), np.nanmean(row)
            print(f"{rays or 'default'} rays, {name}: {mean:.2f} on average, {worst:.2f} at 95%, bias {bias:+.2f}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rooms", type=int, default=4096, help="in a pass; a quarter as many for `hybrid`")
    parser.add_argument("--passes", type=int, default=3, help="each with new rooms, after one that is not timed")
    parser.add_argument("--peer", action="store_true", help="time pyroomacoustics too, on the same cores")
    parser.add_argument("--errors", action="store_true", help="measure the default rays' error instead")
    arguments = parser.parse_args()
    count, passes = arguments.rooms, arguments.passes + 1
    rooms = [random_room(seed) for seed in range(count * passes)]
    banded = [random_room(seed, band_scattering=True) for seed in range(count * passes)]
    with local_daemon() as daemon, Client(daemon.url) as client:
        print(client.devices()[0].name)
        if arguments.errors:
            print_errors(client, rooms[:count])
            return
        for name, some, fields in [
            ("geometric", rooms, {}),
            ("geometric, scattering by band", banded, {}),
            ("geometric, to a target T30", rooms, {"target_t30": 0.4}),
            ("hybrid to 355 Hz", rooms[: len(rooms) // 4], {"method": "hybrid", "max_frequency": 355}),
        ]:
            for how, size in ("one request", count), (f"requests of {PER_REQUEST}", PER_REQUEST):
                timed = partial(rooms_a_second, client, per_request=size, **{"method": "geometric"} | fields)
                _, *rates = (timed(some[start::passes]) for start in range(passes))
                spread = f"{min(rates):.0f} to {max(rates):.0f}"
                print(f"{name}, in {how}: {np.median(rates):.1f} rooms a second ({spread})", flush=True)
    if arguments.peer:
        for name, some, ray_tracing in [
            ("images and rays", rooms[: 32 * cores()], True),
            ("images and rays, scattering by band", banded[: 32 * cores()], True),
            ("images alone", rooms[: 4 * cores()], False),
        ]:
            rate = pyroomacoustics_rate(some, ray_tracing=ray_tracing)
            print(f"pyroomacoustics on {cores()} cores, {name}: {rate:.1f} rooms a second", flush=True)


if __name__ == "__main__":
    main()
