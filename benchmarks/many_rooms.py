"""Times `POST /v1/responses/batch` at the client, on random boxes with band materials and scattering."""

import argparse
import time
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import numpy as np

from ringd.acoustics.bands import Band
from ringd.acoustics.iso3382 import decays_of
from ringd.daemon.launcher import local_daemon
from ringd_client import Client
from ringd_kernels.util.arrays import Float64Array

RATE, SECONDS = 16_000, 0.5
MANY_RAYS = 200_000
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


def rooms_a_second(client: Client, rooms: list[dict[str, Any]], requests: int, **fields: Any) -> float:
    """Send the rooms in some requests at once, after a quarter of them have warmed the daemon up."""
    client.room_responses(rooms[: len(rooms) // 4 + 1], RATE, SECONDS, **fields)
    shares = [rooms[start::requests] for start in range(requests)]
    began = time.perf_counter()
    with ThreadPoolExecutor(requests) as threads:
        list(threads.map(lambda share: client.room_responses(share, RATE, SECONDS, **fields), shares))
    return len(rooms) / (time.perf_counter() - began)


def pyroomacoustics_rate(rooms: list[dict[str, Any]], *, ray_tracing: bool) -> float:
    """Time the same rooms on one core: with images to order 3 and its default rays, or else with images alone."""
    import pyroomacoustics as pra

    def material(wall: dict[str, Any]) -> Any:
        absorption = {"coeffs": list(wall["absorption"].values()), "center_freqs": list(map(int, BANDS))}
        return pra.Material(absorption, wall["scattering"])

    began = time.perf_counter()
    for room in rooms:
        names = "west", "east", "south", "north", "floor", "ceiling"
        order = 3 if ray_tracing else pra.inverse_sabine(SECONDS, room["size"])[1]
        materials = dict(zip(names, map(material, room["walls"].values()), strict=True))
        box = pra.ShoeBox(room["size"], fs=RATE, materials=materials, max_order=order, air_absorption=True)
        if ray_tracing:
            box.set_ray_tracing(time_thres=SECONDS)
        box.add_source(room["source"])
        box.add_microphone_array(np.transpose([receiver["position"] for receiver in room["receivers"]]))
        box.compute_rir()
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
    parser.add_argument("--rooms", type=int, default=2000, help="for `geometric`")
    parser.add_argument("--hybrid-rooms", type=int, default=40)
    parser.add_argument("--peer", action="store_true", help="time pyroomacoustics too, in one process")
    parser.add_argument("--errors", action="store_true", help="measure the default rays' error instead")
    arguments = parser.parse_args()
    rooms = [random_room(seed) for seed in range(arguments.rooms)]
    banded = [random_room(seed, band_scattering=True) for seed in range(arguments.rooms)]
    with local_daemon() as daemon, Client(daemon.url) as client:
        print(client.devices()[0].name)
        if arguments.errors:
            print_errors(client, rooms)
            return
        for name, some, requests, fields in [
            ("geometric", rooms, 1, {}),
            ("geometric, in four requests at once", rooms, 4, {}),
            ("geometric, scattering by band", banded, 1, {}),
            ("geometric, to a target T30", rooms, 1, {"target_t30": 0.4}),
            ("hybrid to 355 Hz", rooms[: arguments.hybrid_rooms], 1, {"method": "hybrid", "max_frequency": 355}),
        ]:
            rate = rooms_a_second(client, some, requests, **{"method": "geometric"} | fields)
            print(f"{name}: {rate:.1f} rooms a second", flush=True)
    if arguments.peer:
        for name, ray_tracing in ("images alone", False), ("images and rays", True):
            print(f"pyroomacoustics, {name}: {pyroomacoustics_rate(rooms[:8], ray_tracing=ray_tracing):.1f} a second")


if __name__ == "__main__":
    main()
