"""The report: one HTML file that needs no script and no network. Its template escapes every value."""

import base64
import math
from collections.abc import Iterator
from datetime import date
from pathlib import Path
from typing import Any

import jinja2
import numpy as np

from ringd import __version__
from ringd.export import png
from ringd.export.figures import DECAY, MAP, PALETTES, PARAMETERS, SPECTRUM
from ringd.export.wav import audible_wav

from ..output import printable
from .charts import Axis, Chart
from .run import ResponseJob, Results, SourceResult

_MODES_SHOWN = 24
_ENVELOPE_POINTS = 420
_MAP_WIDTH, _MAP_HEIGHT = 440, 400  # at most


def render(job: ResponseJob, results: Results, sounds: dict[tuple[str, str], str]) -> str:
    templates = jinja2.Environment(
        loader=jinja2.FileSystemLoader(Path(__file__).with_name("templates")),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        finalize=lambda value: printable(value) if type(value) is str else value,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    templates.globals["zip"] = zip
    return templates.get_template("report.html").render(
        job=job,
        results=results,
        info=results.by_source[0].info,
        areas=results.areas,
        sides=np.ptp(results.mesh.bounds, axis=0),
        parts=[_part(job, results, result) for result in results.by_source],
        sounds=sounds,
        parameters={parameter.field: parameter for parameter in PARAMETERS},
        palettes=PALETTES,
        version=__version__,
        today=date.today().isoformat(),
    )


def _part(job: ResponseJob, results: Results, result: SourceResult) -> dict[str, Any]:
    return {
        "result": result,
        "reverberation": _reverberation(result),
        "decay": Chart(Axis(0, results.duration, "s"), Axis(-DECAY.range_db, 0, "dB"), 290, 190),
        "spectrum": _spectrum(result),
        "waveforms": list(_waveforms(result)),
        "planes": list(_planes(job, results, result)),
        "modes": result.modes[:_MODES_SHOWN],
    }


def _reverberation(result: SourceResult) -> Chart | None:
    bands = result.acoustics.bands
    times = [time for item in result.acoustics.items for time in item.edt + item.t20 + item.t30 if time]
    if not times:
        return None
    return Chart(Axis(bands[0] / 1.4, bands[-1] * 1.4, "Hz", True, bands), Axis(0, 1.1 * max(times), "s"), 440, 220)


def _spectrum(result: SourceResult) -> Chart:
    levels = [level for item in result.spectrum.items for level in item.level if level is not None]
    top = SPECTRUM.top_step_db * math.ceil(max(levels, default=0) / SPECTRUM.top_step_db)
    highest = result.info.max_frequency
    lowest = max(result.spectrum.frequencies[0], min(SPECTRUM.lowest_hz, highest / 4))
    return Chart(Axis(lowest, highest, "Hz", True), Axis(top - SPECTRUM.range_db, top, "dB"), 1030, 280)


def _waveforms(result: SourceResult) -> Iterator[dict[str, str]]:
    """Yield each impulse response's outline and its sound, both scaled to its own peak."""
    for samples in result.samples:
        pieces = np.array_split(samples / (np.abs(samples).max() or 1), min(_ENVELOPE_POINTS, len(samples)))
        extremes = [extreme for piece in pieces for extreme in (piece.min(), piece.max())]
        chart = Chart(Axis(0, len(extremes), ""), Axis(-1, 1, ""), _ENVELOPE_POINTS, 48)
        sound = _embedded("audio/wav", audible_wav(samples[None], result.sample_rate))
        yield {"outline": chart.path(range(len(extremes)), extremes), "sound": sound}


def _planes(job: ResponseJob, results: Results, result: SourceResult) -> Iterator[dict[str, Any]]:
    info = result.info
    for (plane, section), levels in zip(results.sections.items(), result.maps, strict=True):
        a, b = ("xyz".index(axis) for axis in section.axes)
        scale = min(_MAP_WIDTH / info.size[a], _MAP_HEIGHT / info.size[b])
        x, y = (Axis(info.origin[axis], info.origin[axis] + info.size[axis], f"{'xyz'[axis]}, m") for axis in (a, b))
        chart = Chart(x, y, round(scale * info.size[a], 1), round(scale * info.size[b], 1))
        opaque = (
            item for item in section.items if (wall := info.materials.get(item.surface)) is None or wall.absorption
        )
        places = [(result.source, job.sources[result.source]), *job.receivers.items()]
        yield {
            "plane": plane,
            "chart": chart,
            "walls": "".join(chart.path(ends[::2], ends[1::2]) for item in opaque for ends in item.segments),
            "places": [(name, *chart.points([at[a]], [at[b]])[0]) for name, at in places],
            "leaks": [(leak, *chart.points([leak.position[a]], [leak.position[b]])[0]) for leak in info.leaks],
            "pictures": [
                (frequency, _embedded("image/png", png.level_png(level)), top - MAP.range_db, top)
                for frequency, level, top in zip(results.map_frequencies, levels, map(png.loudest, levels), strict=True)
            ],
        }


def _embedded(media_type: str, data: bytes) -> str:
    return f"data:{media_type};base64,{base64.b64encode(data).decode()}"
