"""The report: one HTML file that needs no script and no network. Its template escapes every value."""

import base64
import math
from collections.abc import Iterator, Sequence
from datetime import date
from pathlib import Path
from typing import Any, NamedTuple

import jinja2
import numpy as np

from ringd import __version__
from ringd.export import png
from ringd.export.figures import DECAY, MAP, PALETTES, SPECTRUM, parameters_of
from ringd.export.wav import audible_wav
from ringd_client import models

from ..output import printable
from .aiming import type_text
from .charts import Axis, Chart, band_chart
from .job import ResponseJob
from .parameter_maps import Picture, pictures
from .requirements import ReverberationTime, Verdict
from .results import METHOD_NAMES, PLOTTED, Results, Run, mid_frequency, sti_rating, sti_text
from .room import wall_of
from .sounds import Key
from .treatment import outlines

EXCERPT_SECONDS = 12  # of each heard sound that the report holds
_MODES_SHOWN = 24
_ENVELOPE_POINTS = 420
_MAP_WIDTH, _MAP_HEIGHT = 440, 400  # at most


class Sounds(NamedTuple):
    """A job's sounds, each by variant, source and receiver."""

    responses: dict[Key, str]  # the impulse responses' file names
    heard: dict[Key, str]  # the file names of the dry sound in the room
    excerpts: dict[Key, bytes]  # the start of some of those, as WAV files


def render(job: ResponseJob, results: Results, verdicts: Sequence[Verdict], sounds: Sounds) -> str:
    templates = jinja2.Environment(
        loader=jinja2.FileSystemLoader(Path(__file__).with_name("templates")),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        finalize=lambda value: printable(value) if type(value) is str else value,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    helpers = zip, band_chart, embedded, mid_frequency, sti_rating, sti_text, type_text, wall_of
    templates.globals |= {helper.__name__: helper for helper in helpers}
    templates.globals |= {
        "parameters": {parameter.field: parameter for parameter in parameters_of(results.runs[0].acoustics)},
        "method_names": METHOD_NAMES,
        "palettes": PALETTES,
    }
    required = (verdict.requirement for verdict in verdicts)
    return templates.get_template("report.html").render(
        job=job,
        results=results,
        verdicts=verdicts,
        target=next((each for each in required if isinstance(each, ReverberationTime)), None),
        info=results.runs[0].info,
        sides=np.ptp(results.mesh.bounds, axis=0),
        parts=[_part(job, results, run) for run in results.runs],
        sounds=sounds,
        plotted=list(job.receivers)[:PLOTTED],
        excerpt_seconds=EXCERPT_SECONDS,
        version=__version__,
        today=date.today().isoformat(),
    )


def embedded(media_type: str, data: bytes) -> str:
    return f"data:{media_type};base64,{base64.b64encode(data).decode()}"


def _part(job: ResponseJob, results: Results, run: Run) -> dict[str, Any]:
    low, high = results.mesh.bounds
    longest = max(each.duration for each in results.runs)
    return {
        "run": run,
        "decay": Chart(Axis(0, longest, "s"), Axis(-DECAY.range_db, 0, "dB"), 290, 190),
        "spectrum": _spectrum(job, run),
        "waveforms": list(_waveforms(run)),
        "floor_plan": _drawing(job, results, run, results.floor_plan, low, np.subtract(high, low).tolist()),
        "planes": list(_planes(job, results, run)),
        "parameter_maps": list(_parameter_maps(job, results, run)),
        "modes": run.curves.modes[:_MODES_SHOWN],
    }


def _spectrum(job: ResponseJob, run: Run) -> Chart:
    levels = [level for spectrum in run.curves.spectra for level in spectrum if level is not None]
    top = SPECTRUM.top_step_db * math.ceil(max(levels, default=0) / SPECTRUM.top_step_db)
    lowest = max(run.curves.frequencies[0], min(SPECTRUM.lowest_hz, job.bandwidth / 4))
    return Chart(Axis(lowest, job.bandwidth, "Hz", True), Axis(top - SPECTRUM.range_db, top, "dB"), 1030, 280)


def _waveforms(run: Run) -> Iterator[dict[str, str]]:
    """Yield each impulse response's outline and its sound, both scaled to its own peak."""
    for samples in run.curves.samples:
        pieces = np.array_split(samples.T / (np.abs(samples).max() or 1), min(_ENVELOPE_POINTS, samples.shape[1]))
        extremes = [extreme for piece in pieces for extreme in (piece.min(), piece.max())]
        chart = Chart(Axis(0, len(extremes), ""), Axis(-1, 1, ""), _ENVELOPE_POINTS, 48)
        sound = embedded("audio/wav", audible_wav(samples, run.curves.sample_rate))
        yield {"outline": chart.path(range(len(extremes)), extremes), "sound": sound}


def _planes(job: ResponseJob, results: Results, run: Run) -> Iterator[dict[str, Any]]:
    for (plane, section), levels in zip(results.sections.items(), run.curves.maps, strict=False):
        levels_drawn = [
            Picture(f"{frequency:g} Hz", png.level_png(level), f"{top - MAP.range_db} dB", f"{top} dB")
            for frequency, level, top in zip(results.map_frequencies, levels, map(png.loudest, levels), strict=True)
        ]
        yield _drawing(job, results, run, section, run.info.origin, run.info.size) | {
            "plane": plane,
            "pictures": levels_drawn,
        }


def _parameter_maps(job: ResponseJob, results: Results, run: Run) -> Iterator[dict[str, Any]]:
    bounds, place = results.mesh.bounds, next(number for number, each in enumerate(results.runs) if each is run)
    by_plane = zip(*(each.curves.parameter_maps for each in results.runs), strict=True)
    for (plane, section), by_run in zip(results.sections.items(), by_plane, strict=False):
        size = np.insert(by_run[0].shape[1:], "xyz".index(plane.axis), 0) * job.mapped.spacing_in(bounds, plane)
        drawing = _drawing(job, results, run, section, bounds[0], np.maximum(size, np.ptp(bounds, axis=0)).tolist())
        extent = np.delete(size, "xyz".index(plane.axis)) * drawing["scale"]
        drawn = list(pictures(job.mapped.parameters, np.array(by_run), place))
        yield drawing | {"plane": plane, "pictures": drawn, "extent": extent.round(1).tolist()}


def _drawing(
    job: ResponseJob,
    results: Results,
    run: Run,
    section: models.Section,
    origin: Sequence[float],
    size: Sequence[float],
) -> dict[str, Any]:
    """Lay out a section's walls, with the source, the receivers and the leaks projected onto it."""
    info = run.info
    a, b = ("xyz".index(axis) for axis in section.axes)
    width, height = (size[axis] or 1 for axis in (a, b))
    scale = min(_MAP_WIDTH / width, _MAP_HEIGHT / height)
    x, y = (Axis(origin[axis], origin[axis] + side, f"{'xyz'[axis]}, m") for axis, side in ((a, width), (b, height)))
    # Seen from above, z runs down the page where y is up. Otherwise the plan would be a mirror image.
    downwards = (a, b) == (0, 2) and job.room.up(results.mesh.bounds) == "y"
    y = Axis(y.high, y.low, y.unit) if downwards else y
    chart = Chart(x, y, round(scale * width, 1), round(scale * height, 1))
    opaque = (item for item in section.items if wall_of(info, item.surface).wall != "transparent")
    places = [(run.source, job.sources[run.source]), *job.receivers.items()]
    facings = [
        results.aiming.facing("receiver" if i else "source", name, run.source) for i, (name, _) in enumerate(places)
    ]
    marks = [(name, *chart.points([at[a]], [at[b]])[0]) for name, at in places]
    return {
        "chart": chart,
        "scale": scale,
        "extent": (chart.width, chart.height),  # of a picture, from the corner where both axes are lowest
        "downwards": downwards,
        "walls": "".join(chart.path(ends[::2], ends[1::2]) for item in opaque for ends in item.segments),
        "objects": [
            (body.name, "".join(chart.path(*line.T.tolist()) for line in outlines(body, (a, b))))
            for body in run.objects
        ],
        "places": marks,
        "pointers": [
            (x, y, round(math.degrees(math.atan2(facing[b] if downwards else -facing[b], facing[a]))))
            for (_, x, y), facing in zip(marks, facings, strict=True)
            if facing and (facing[a] or facing[b])
        ],
        "leaks": [(leak, *chart.points([leak.position[a]], [leak.position[b]])[0]) for leak in info.leaks],
    }
