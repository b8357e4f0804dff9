"""Simulates each variant and source of a job through the public client, and collects the results."""

import time
from collections.abc import Callable, Iterable
from typing import Any

from ringd_client import Client, RingdError, Simulation, models

from ..output import by, console, printable, progress_bar, warn
from .aiming import uploaded_sofas
from .job import ResponseJob, about
from .plan import Plan, assumptions, naming, plan_job, receivers_plane
from .results import Results, Run, read_curves
from .treatment import sketch, uploaded_objects

OnCompleted = Callable[[str, str, Simulation], None]  # takes the variant and the source

_POLL_SECONDS = 0.1
_LONGEST = 20.0  # seconds, up to which a duration that proves too short is doubled


class _Warnings:
    """Prints each warning once, and remembers which variants it is about."""

    def __init__(self, variants: Iterable[str]) -> None:
        self._everyone = list(variants)
        self._variants: dict[str, list[str]] = {}

    def add(self, messages: Iterable[str], variant: str | None = None) -> None:
        for message in messages:
            known = self._variants.setdefault(message, [])
            if fresh := [name for name in self._everyone if variant in (None, name) and name not in known]:
                known += fresh
                warn([self._worded(message, fresh)])

    def listed(self) -> list[str]:
        return [self._worded(message, variants) for message, variants in self._variants.items()]

    def _worded(self, message: str, variants: list[str]) -> str:
        return message if variants == self._everyone else about(", ".join(variants), message)


def estimate_job(client: Client, job: ResponseJob) -> dict[str, tuple[float, models.Estimate]]:
    """Return each variant's duration, and what its first source would take."""
    warnings, estimates = _Warnings(job.variants), {}
    with (
        job.room.uploaded(client) as mesh,
        uploaded_sofas(client, job.aims) as sofas,
        uploaded_objects(client, job) as job,
    ):
        warnings.add([*mesh.warnings, *assumptions(job, mesh)])
        plan = plan_job(client, job, mesh, sofas)
        for variant, body in plan.bodies.items():
            with naming(variant):
                estimate = client.estimate(**plan.request(variant, next(iter(job.sources))))
            warnings.add(estimate.warnings, variant)
            estimates[variant] = body["duration"], estimate
    return estimates


def run_job(client: Client, job: ResponseJob, on_completed: OnCompleted) -> Results:
    """Simulate one variant and source after another, showing progress and warnings."""
    warnings = _Warnings(job.variants)
    with (
        job.room.uploaded(client) as mesh,
        uploaded_sofas(client, job.aims) as sofas,
        uploaded_objects(client, job) as job,
    ):
        warnings.add([*mesh.warnings, *assumptions(job, mesh)])
        with console(stderr=True).status("Measuring the room"):
            plan = plan_job(client, job, mesh, sofas)
        runs: list[Run] = []
        for variant, body in plan.bodies.items():
            for source in job.sources:
                with naming(variant):
                    runs.append(_run(client, job, plan, variant, source, body["duration"], warnings, on_completed))
                body["duration"] = runs[-1].duration
        sections = {plane: job.room.section(client, mesh.id, plane) for plane in plan.planes}
        floor_plan = job.room.section(client, mesh.id, receivers_plane(job, mesh))
    device = next(device for device in client.devices() if device.id == runs[0].info.device)
    return Results(mesh, device, plan.map_frequencies, sections, floor_plan, runs, plan.aiming, warnings.listed())


def _run(
    client: Client,
    job: ResponseJob,
    plan: Plan,
    variant: str,
    source: str,
    duration: float,
    warnings: _Warnings,
    on_completed: OnCompleted,
) -> Run:
    """Simulate one source. If a duration that was chosen for rays proves too short for T30, try twice as long."""
    may_extend = job.duration is None and job.method != "wave"
    while True:
        body: dict[str, Any] = plan.request(variant, source) | {"duration": duration}
        with console(stderr=True).status("Preparing the room"):
            simulation = client.create_response(**body)
        with simulation:
            info = simulation.info()
            warnings.add(info.warnings, variant)
            seconds = _follow(simulation, about(variant, f"{source}: {duration:g} s {solvers(info)}"))
            with console(stderr=True).status("Reading the results"):
                acoustics = simulation.acoustics(bands=job.bands, speech=job.speech.level, noise=job.speech.noise)
                if not (may_extend and duration < _LONGEST and _is_cut_short(acoustics)):
                    info = simulation.info()
                    warnings.add(info.warnings + acoustics.warnings, variant)
                    on_completed(variant, source, simulation)
                    curves = read_curves(simulation, info, body["maps"], job.speech)
                    objects = sketch(client, body.get("objects", []))
                    return Run(variant, source, info, duration, seconds, acoustics, curves, objects)
        duration = min(2 * duration, _LONGEST)
        console(stderr=True).print(f"The room rings for longer than Sabine's formula says; trying {duration:g} s.")


def solvers(described: models.SimulationInfo | models.Estimate) -> str:
    """Describe the size of the computation, as in `in 40x30x20 cells with 65,536 rays`."""
    shape, rays = described.shape, described.rays
    grid = shape and (f"on {by(shape)} fcc points" if described.grid == "fcc" else f"in {by(shape)} cells")
    return " ".join(filter(None, [grid or "", f"with {rays:,} rays" if rays else ""]))


def _is_cut_short(acoustics: models.Acoustics) -> bool:
    return any(warning.startswith("duration:") for warning in acoustics.warnings)


def _follow(simulation: Simulation, title: str) -> float:
    """Show a simulation's progress until it has completed, and return the seconds that took."""
    started = time.perf_counter()
    with progress_bar() as bar:
        task = bar.add_task(printable(title), total=1)
        while True:
            info = simulation.info()
            bar.update(task, completed=info.progress or info.step / (info.step + info.steps_remaining or 1))
            if info.state == "completed":
                return time.perf_counter() - started
            if info.state not in ("running", "paused"):
                where = f" at step {info.step}" if info.shape else ""
                raise RingdError(f"the simulation ended{where}: {info.error or 'it was cancelled'}")
            time.sleep(_POLL_SECONDS)
