"""Times the geometric solver, and measures how well two seeds agree at the default number of rays.

python -m benchmarks.rays gpu ROOMS      # segments a second against `plain_rays.cu`, and the hall from start to end
python -m benchmarks.rays cpu ROOMS      # one core against pyroomacoustics, which uses one
python -m benchmarks.rays seeds ROOMS    # on a GPU if there is one

ROOMS is a folder with a folder for each room, which holds one OBJ file and `materials.json`.
"""

import json
import os
import sys
import time
from contextlib import closing
from dataclasses import replace
from pathlib import Path

import numpy as np

from benchmarks import plain_rays
from ringd.devices import Devices
from ringd.settings import Settings
from ringd_kernels.raytracing.placement import sphere_around
from ringd_kernels.raytracing.plan import RayPlan, Tally, group_bands
from ringd_kernels.raytracing.request import TraceRequest, default_rays, receiver_radius
from ringd_kernels.raytracing.scene import RayScene
from ringd_kernels.raytracing.survey import survey
from tests.kernels.raytracing import scenes

OCTAVES = 63, 125, 250, 500, 1000, 2000, 4000, 8000
SOURCES = {"church": (8.0, 6.65, 1.7), "hall": (36.5, 8.5, 2.5)}


def load(folder: Path) -> RayScene:
    corners, materials, names = plain_rays.read(next(folder.glob("*.obj")))
    tables = json.loads((folder / "materials.json").read_text())

    def by_octave(kind: str) -> np.ndarray:
        rows = [tables[name].get(kind, {"1000": 0.1}) for name in names]
        return np.array([np.interp(OCTAVES, [float(band) for band in row], list(row.values())) for row in rows])

    return scenes.scene_of(corners, materials, np.minimum(by_octave("absorption"), 1), by_octave("scattering"))


def positions(folder: Path) -> tuple[list[float], list[list[float]]]:
    if folder.name == "church":
        listed = json.loads((folder / "pffdtd.json").read_text())
        return listed["source"], listed["receivers"]
    if folder.name == "hall":
        listed = json.loads((folder / "positions.json").read_text())
        return listed["sources"][0], listed["receivers"]
    listed = json.loads((folder / "measured.json").read_text())
    return next(iter(listed["sources"].values())), list(listed["receivers"].values())


def default_request(scene: RayScene, source, receivers, seconds: float | None = None) -> TraceRequest:
    air = survey(scene, source)
    absorption = air.areas @ (1 - scene.reflectance) / air.areas.sum()
    eyring = 0.161 * air.volume / (-air.areas.sum() * np.log1p(-absorption))
    rays, seconds = (
        default_rays(air.volume, eyring.min(), scenes.C, (scene, source)),
        seconds or max(2 * eyring.max(), 0.4),
    )
    return TraceRequest(scene, source, np.array(receivers, float), seconds, scenes.C, rays, 3, 0, air.volume)


def plain_job(folder: Path) -> TraceRequest:
    """Return the job of `plain_rays.rate`. Its eight bands differ a little, or they would be traced as one."""
    scene, source = load(folder), SOURCES[folder.name]
    shape = scene.reflectance.shape
    scene = replace(scene, reflectance=np.full(shape, 0.9) + 1e-3 * np.arange(8), scattering=np.full(shape, 0.2))
    receivers = np.add(source, [[-0.3 * i, 0, 0] for i in range(2, 8)])
    volume = (0.3 / 0.18) ** 6  # which gives the same spheres
    return TraceRequest(scene, source, receivers, 1.5, scenes.C, 1 << 20, 0, 0, volume)


def timed(device, request: TraceRequest):
    start = time.perf_counter()
    traced = scenes.finish(device.tracer.start(request))
    return time.perf_counter() - start, traced


def segment_rate(device, request: TraceRequest) -> float:
    """Return the segments a second from the first slice to the last. Like the baseline's, it leaves out the set-up."""
    scene, groups, radius = request.scene, group_bands(request.scene), receiver_radius(request.volume)
    spheres = [sphere_around(scene, centre, radius) for centre in request.receivers - scene.origin]
    plan, rates = RayPlan(request, groups, request.source - scene.origin, spheres, np.zeros(1, np.uint64)), []
    for _ in range(4):
        with closing(device.tracer.open_batch(plan, Tally.zeros(request, groups), 0)) as batch:
            start = time.perf_counter()
            while not batch.done:
                batch.advance()
            seconds = time.perf_counter() - start
            rates.append(batch.tally().counts[0] / seconds)
    return float(np.median(rates[1:]))


def gpu(device, rooms: Path) -> None:
    for name, source in SOURCES.items():
        plain = plain_rays.rate(next((rooms / name).glob("*.obj")), source)
        rate = segment_rate(device, plain_job(rooms / name))
        print(f"{name}: {rate / 1e9:.2f} G segments/s, {rate / plain:.2f}× plain")
    box = scenes.request_for(scenes.room("box", 0.1, 0.2), seconds=1.5, rays=1 << 23)
    print(f"a box: {segment_rate(device, box) / 1e9:.1f} G segments/s")
    hall = load(rooms / "hall")
    by_band = replace(hall, scattering=np.broadcast_to(np.linspace(0.1, 0.45, 8), hall.scattering.shape))
    for title, scene in 2 * [("one scattering coefficient", hall), ("scattering by band", by_band)]:
        start = time.perf_counter()
        request = default_request(replace(scene), *positions(rooms / "hall"), 3.0)  # a copy, which has no BVH yet
        surveyed = time.perf_counter() - start
        seconds, traced = timed(device, request)
        print(
            f"hall, 16 receivers, 3 s, {title}: {surveyed:.2f} s for the set-up, and {seconds:.2f} s"
            f" (estimated {device.tracer.seconds(request):.2f}) for the images and {request.rays:,} rays"
            f" of {traced.segments / 1e6:.0f} M segments"
        )


def cpu(device, rooms: Path) -> None:
    import pyroomacoustics as pra

    material = pra.Material(0.1, 0.2)
    church = load(rooms / "church").triangles
    walls = [pra.wall_factory(corners.T, [0.1], [0.2]) for corners in church]
    for name, scene, peer, points, rays in (
        (
            "a box",
            scenes.room("box", 0.1, 0.2),
            pra.ShoeBox(scenes.SIZE, materials=material, max_order=3),
            (scenes.SOURCE, scenes.RECEIVERS),
            50_000,
        ),
        (
            "church",
            scenes.scene_of(church, 0, 0.1, 0.2),
            pra.Room(walls, max_order=0),
            positions(rooms / "church"),
            2000,
        ),
    ):
        request = scenes.request_for(scene, *points, seconds=1.0, rays=rays, image_order=peer.max_order)
        seconds = min(timed(device, request)[0] for _ in range(3))
        peer.set_ray_tracing(n_rays=rays, time_thres=1.0, energy_thres=1e-13)
        peer.add_microphone_array(request.receivers.T)
        peer.sources.append(pra.SoundSource(request.source))  # `add_source` wants walls that all face outward
        start = time.perf_counter()
        peer.ray_tracing()
        theirs = time.perf_counter() - start
        print(f"{name}, {rays:,} rays: {seconds:.3f} s against {theirs:.2f} s, {theirs / seconds:.1f}× as quick")


def seeds(device, rooms: Path) -> None:
    cases = {name: (load(rooms / name), *positions(rooms / name)) for name in ("seminar", "studio", *SOURCES, "elmia")}
    for size in (3, 2.5, 2.2), (9, 7, 3), (40, 2, 2.5), (40, 25, 14), (120, 80, 30):
        points = np.random.default_rng(0).uniform(0.15, 0.85, (7, 3)) * size
        for title, absorption in ("live", 0.04), ("dead", 0.6), ("with an absorbing ceiling", [0.05] * 5 + [0.9]):
            cases[f"{size} {title}"] = scenes.room("box", absorption, 0.1, size=size), points[0], points[1:]
    print("room: default rays; the mean difference between two seeds in the worst band, in T30 and in C80")
    for name, case in cases.items():
        request = default_request(*case)
        request = replace(request, seconds=request.seconds * (3 if "ceiling" in name or "dead" in name else 1))
        energy = np.array([scenes.total_energy(timed(device, replace(request, seed=seed))[1]) for seed in range(6)])
        t30, c80 = (np.apply_along_axis(figure, -1, energy) for figure in (scenes.decay_time, scenes.clarity))
        t30, c80 = (np.abs(np.diff(values, axis=0)).mean(axis=(0, 1)).max() for values in (np.log(t30), c80))
        print(f"{name}: {request.rays:,} for {request.volume:.0f} m³; {t30:.2%}, {c80:.3f} dB")


def main() -> None:
    mode, rooms = sys.argv[1], Path(sys.argv[2])
    if mode == "cpu":
        os.sched_setaffinity(0, [min(os.sched_getaffinity(0))])
    devices = Devices(Settings(backend={"gpu": "cuda", "cpu": "cpu", "seeds": "auto"}[mode], devices=(0,)))
    try:
        {"gpu": gpu, "cpu": cpu, "seeds": seeds}[mode](devices.choose("0"), rooms)
    finally:
        devices.close()


if __name__ == "__main__":
    main()
