"""Chooses what a job leaves open: the duration, the crossover and the maps."""

import math
import statistics
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from ringd.acoustics.bands import OCTAVES
from ringd_client import Client, RingdError, models

from .aiming import Aiming
from .job import ResponseJob, about
from .room import Box, Plane, spans, wall_of

_SHORTEST, _LONGEST = 0.4, 10.0  # bounds in seconds on the first choice of a duration


@dataclass(frozen=True)
class Plan:
    bodies: dict[str, dict[str, Any]]  # each variant's request, without its source
    planes: list[Plane]
    map_frequencies: list[float]
    aiming: Aiming

    def request(self, variant: str, source: str) -> dict[str, Any]:
        return self.bodies[variant] | self.aiming.fields(source)


def plan_job(client: Client, job: ResponseJob, mesh: models.MeshInfo, sofas: dict[Path, str]) -> Plan:
    """Complete each variant's request. A fault in any variant's table is found here, before the first one runs."""
    _check(client, job, mesh)
    aiming = replace(job.aiming, up=job.room.up(mesh.bounds), sofas=sofas)
    bodies, crossovers, places = {}, [], aiming.fields(next(iter(job.sources)))
    for variant in job.variants:
        body = bodies[variant] = job.body(variant, mesh.id)
        with naming(variant):
            if job.duration is None or len(job.variants) > 1:
                sabine = _choose_duration(mesh, client.estimate(**body), body.get("sound_speed", 343))
            body["duration"] = job.duration or sabine
            if job.method == "hybrid" and "max_frequency" not in body:
                crossovers.append(client.estimate(**body | places).max_frequency or 0)

    # Variants share one crossover, so that a difference between them never comes from the method.
    top = min(crossovers, default=job.fields.get("max_frequency"))
    planes = list(dict.fromkeys(job.planes)) or [receivers_plane(job, mesh)]
    maps = job.mapped.requests(mesh.bounds, planes)
    if top is None:
        return Plan({variant: body | {"maps": maps} for variant, body in bodies.items()}, planes, [], aiming)
    frequencies = [*job.map_frequencies] or [band.nominal for band in OCTAVES if band.nominal <= top] or [top]
    waves = {
        "max_frequency": top,
        "maps": [plane._asdict() | {"frequencies": frequencies} for plane in planes] + maps,
        "progress_interval": 1000,
        "keep_field": False,
        "options": {"track_energy": False},
    }
    return Plan({variant: body | waves for variant, body in bodies.items()}, planes, frequencies, aiming)


@contextmanager
def naming(variant: str) -> Iterator[None]:
    """Add a variant's name to an error."""
    try:
        yield
    except RingdError as error:
        raise RingdError(about(variant, str(error))) from None


def receivers_plane(job: ResponseJob, mesh: models.MeshInfo) -> Plane:
    """Choose a horizontal plane at the receivers' median height."""
    up = job.room.up(mesh.bounds)
    return Plane(up, statistics.median_low(position["xyz".index(up)] for position in job.receivers.values()))


def assumptions(job: ResponseJob, mesh: models.MeshInfo) -> Iterator[str]:
    """Yield a warning for each direction that got a default which the user may not expect."""
    if job.aims and not job.room.known_up and job.room.up(mesh.bounds) == "y":
        yield "y is taken as up, since the mesh is shorter along y than along z; --up says which it is"
    for role, advice in (
        ("source", "--source-facing turns it"),
        ("receiver", "LF and IACC need --receiver-facing source"),
    ):
        if names := [name for (kind, name), aim in job.aims.items() if kind == role and not aim.facing]:
            yield f"a {role} with no facing faces +x, as {names[0]!r:.80} does; {advice}"


def _check(client: Client, job: ResponseJob, mesh: models.MeshInfo) -> None:
    """Reject a position outside the room by its name, and a sound that the daemon would not take."""
    low, high = np.array(mesh.bounds)
    room, hint = ("box", "") if isinstance(job.room, Box) else ("mesh", ", and --unit gives the mesh's unit")
    for kind, places in ("source", job.sources), ("receiver", job.receivers):
        for name, position in places.items():
            if np.any(np.clip(position, low - 1e-4, high + 1e-4) != position):
                raise RingdError(
                    f"{kind} {name!r} at {list(position)} is outside the {room}, which spans {spans(mesh.bounds)}; "
                    f"positions are in metres{hint}"
                )
    if sound := job.sound:
        limits = client.info().limits
        for unit, amount in ("seconds", sound.seconds), ("bytes", len(sound.file)):
            if amount > (most := limits.get(f"audio_{unit}", 0)):
                raise RingdError(f"--play: {sound.path} has {amount:.10g} {unit}, and the daemon takes {most} at most")


def _choose_duration(mesh: models.MeshInfo, estimate: models.Estimate, sound_speed: float) -> float:
    """Choose a duration: Sabine's time for the mesh's bounding box in the least absorbed band, plus a margin."""
    sides = np.ptp(mesh.bounds, axis=0)
    absorption = [(surface.area, wall_of(estimate, surface.name).absorption) for surface in mesh.surfaces]
    bands = {band for _, table in absorption for band in table}
    least = min((sum(area * table.get(band, 0) for area, table in absorption) for band in bands), default=0)
    seconds = (1.25 * 55.3 * sides.prod() / max(least, 1e-9) + np.linalg.norm(sides)) / sound_speed
    return math.ceil(10 * min(max(seconds, _SHORTEST), _LONGEST)) / 10
