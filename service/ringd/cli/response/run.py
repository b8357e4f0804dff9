"""Simulates a room's sources and receivers through the public client, and collects the results."""

import math
import statistics
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal, NamedTuple

import numpy as np
import typer
from numpy.typing import NDArray
from pydantic import ValidationError

from ringd.acoustics.bands import OCTAVES
from ringd.tables.positions import Position
from ringd_client import Client, RingdError, Simulation, models
from ringd_client._errors import describe_first_error
from ringd_client.models.meshes import Naming, Unit

from ..output import by, console, printable, progress_bar, warn

PLOTTED = 8  # receivers whose curves are fetched
_SPECTRUM_POINTS = 1200
_SHORTEST, _LONGEST = 0.4, 10.0  # bounds in seconds on an automatically chosen duration
_POLL_SECONDS = 0.1


class Plane(NamedTuple):
    axis: Literal["x", "y", "z"]
    position: float


@dataclass(frozen=True)
class ResponseJob:
    """What to simulate. A `duration`, `planes` or `map_frequencies` that is left empty is chosen to suit the room."""

    mesh: Path
    unit: Unit | None
    names: Naming | None
    sources: dict[str, Position]
    receivers: dict[str, Position]
    fields: dict[str, Any]  # further fields of each `ResponseSpec`
    duration: float | None = None
    planes: Sequence[Plane] = ()
    map_frequencies: Sequence[float] = ()
    encoding: str | None = None  # of the mesh

    def body(self, mesh: str) -> dict[str, Any]:
        receivers = [{"name": name, "position": position} for name, position in self.receivers.items()]
        return self.fields | {"mesh": mesh, "receivers": receivers}

    def check(self) -> None:
        """Reject the errors that can be found without reading the mesh, before a daemon is started."""
        if not self.unit and self.mesh.suffix.lower() != ".glb":
            raise typer.BadParameter("say which unit the mesh is in: m, cm, mm, in or ft", param_hint="'--unit'")
        body = self.body("mesh") | {"duration": self.duration}
        try:
            models.EstimateSpec.model_validate(body)
        except ValidationError as error:
            raise typer.BadParameter(describe_first_error(error, body)) from None


@dataclass(frozen=True)
class SourceResult:
    """The results for one source. The curves and `samples` are those of the first `PLOTTED` receivers."""

    source: str
    info: models.SimulationInfo
    seconds: float
    acoustics: models.Acoustics
    decay: models.Decay
    spectrum: models.Spectrum
    modes: list[models.Mode]
    maps: list[NDArray[np.float32]]
    samples: NDArray[np.float32]
    sample_rate: int


@dataclass(frozen=True)
class Results:
    mesh: models.MeshInfo
    device: models.DeviceInfo
    duration: float
    map_frequencies: Sequence[float]
    sections: dict[Plane, models.Section]
    by_source: list[SourceResult]
    warnings: list[str]

    @property
    def areas(self) -> dict[str, models.SurfaceArea]:
        """Each surface's areas, for the source whose air meets the most of it. An older daemon gives none."""
        by_source = [result.info.surfaces for result in self.by_source]
        return {name: max((each[name] for each in by_source), key=lambda at: at.area) for name in by_source[0]}


@contextmanager
def uploaded(client: Client, job: ResponseJob) -> Iterator[models.MeshInfo]:
    mesh = client.upload_mesh(job.mesh, unit=job.unit, names=job.names, encoding=job.encoding)
    try:
        yield mesh
    finally:
        with suppress(RingdError):
            client.delete_mesh(mesh.id)


def run_job(client: Client, job: ResponseJob, on_completed: Callable[[str, Simulation], None]) -> Results:
    """Simulate one source after another, showing progress and warnings."""
    warnings: list[str] = []

    def note(messages: list[str]) -> None:
        fresh = [warning for warning in messages if warning not in warnings]
        warnings.extend(fresh)
        warn(fresh)

    with uploaded(client, job) as mesh:
        note(mesh.warnings)
        _require_inside(job, mesh)
        body, top = job.body(mesh.id), job.fields["max_frequency"]
        duration = job.duration or _choose_duration(
            mesh, client.estimate(**body).materials, body.get("sound_speed", 343)
        )
        planes = list(dict.fromkeys(job.planes)) or [_receivers_plane(job, mesh)]
        map_frequencies = job.map_frequencies or [band.nominal for band in OCTAVES if band.nominal <= top] or [top]
        body |= {"duration": duration, "maps": [plane._asdict() | {"frequencies": map_frequencies} for plane in planes]}
        body |= {"progress_interval": 1000, "keep_field": False, "options": {"track_energy": False}}
        by_source = []
        for name, position in job.sources.items():
            with console(stderr=True).status("Voxelising the room"):
                simulation = client.create_response(**body, source=position)
            with simulation:
                note(simulation.info().warnings)
                seconds = _follow(simulation, f"{name}: {duration:g} s in {by(simulation.shape)} cells")
                with console(stderr=True).status("Reading the results"):
                    on_completed(name, simulation)
                    by_source.append(_read_results(simulation, name, seconds, len(planes)))
            note(by_source[-1].info.warnings + by_source[-1].acoustics.warnings)
        sections = {plane: client.mesh_section(mesh.id, *plane) for plane in planes}
    device = next(device for device in client.devices() if device.id == by_source[0].info.device)
    return Results(mesh, device, duration, map_frequencies, sections, by_source, warnings)


def _follow(simulation: Simulation, title: str) -> float:
    """Show a simulation's progress until it has completed, and return the seconds that took."""
    started = time.perf_counter()
    with progress_bar() as bar:
        task = bar.add_task(printable(title))
        while True:
            info = simulation.info()
            bar.update(task, completed=info.step, total=info.step + info.steps_remaining)
            if info.state == "completed":
                return time.perf_counter() - started
            if info.state not in ("running", "paused"):
                raise RingdError(f"the simulation ended at step {info.step}: {info.error or 'it was cancelled'}")
            time.sleep(_POLL_SECONDS)


def _read_results(simulation: Simulation, source: str, seconds: float, maps: int) -> SourceResult:
    info = simulation.info()
    plotted, rate = info.receivers[:PLOTTED], 8000 * math.ceil(3 * info.max_frequency / 8000)
    return SourceResult(
        source=source,
        info=info,
        seconds=seconds,
        acoustics=simulation.acoustics(),
        decay=simulation.decay(receivers=plotted),
        spectrum=simulation.spectrum(step=info.max_frequency / _SPECTRUM_POINTS, receivers=plotted),
        modes=simulation.modes(),
        maps=[simulation.map(number) for number in range(maps)],
        samples=simulation.response(rate, receivers=plotted),
        sample_rate=rate,
    )


def _require_inside(job: ResponseJob, mesh: models.MeshInfo) -> None:
    """Reject a position outside the mesh by its name, before any source is simulated."""
    low, high = np.array(mesh.bounds)
    for kind, places in ("source", job.sources), ("receiver", job.receivers):
        for name, position in places.items():
            if np.any(np.clip(position, low - 1e-4, high + 1e-4) != position):
                spans = ", ".join(f"{axis} {a:z.6g} to {b:z.6g}" for axis, a, b in zip("xyz", low, high, strict=True))
                raise RingdError(
                    f"{kind} {name!r} at {list(position)} is outside the mesh, which spans {spans}; "
                    "positions are in metres, and --unit gives the mesh's unit"
                )


def _choose_duration(mesh: models.MeshInfo, walls: dict[str, models.WallInfo], sound_speed: float) -> float:
    """Choose a duration: Sabine's time for the mesh's bounding box in the least absorbed band, plus a margin."""
    sides = np.ptp(mesh.bounds, axis=0)
    absorption = [(surface.area, (walls.get(surface.name) or walls["*"]).absorption) for surface in mesh.surfaces]
    bands = {band for _, table in absorption for band in table}
    least = min((sum(area * table.get(band, 0) for area, table in absorption) for band in bands), default=0)
    seconds = (1.25 * 55.3 * sides.prod() / max(least, 1e-9) + np.linalg.norm(sides)) / sound_speed
    return math.ceil(10 * min(max(seconds, _SHORTEST), _LONGEST)) / 10


def _receivers_plane(job: ResponseJob, mesh: models.MeshInfo) -> Plane:
    """Choose a horizontal plane at the receivers' median height.

    Up is y in a GLB file. In other files it is whichever of y and z the room is shorter along.
    """
    _, depth, height = np.ptp(mesh.bounds, axis=0)
    y_up = job.mesh.suffix.lower() == ".glb" or depth < height
    return Plane("y" if y_up else "z", statistics.median_low(at[1 if y_up else 2] for at in job.receivers.values()))
