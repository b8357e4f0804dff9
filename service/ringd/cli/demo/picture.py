"""The demo's picture: the wave at three moments, one microphone's impulse response, and its decay."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageDraw, ImageFont

from ringd import example
from ringd.export import png
from ringd.export.figures import DECAY, PALETTES

from ..response.results import Results, Run
from . import room

Point = tuple[float, float]

WIDTH, HEIGHT = 1440, 780
_OVERSAMPLING = 2  # Pillow does not smooth lines, so the picture is drawn large and then reduced
_BACKGROUND, _RULE, _DIM, _INK = "#0d1117", "#303947", "#8b96a5", "#e6edf3"


class _Canvas:
    def __init__(self) -> None:
        self._image = Image.new("RGB", (WIDTH * _OVERSAMPLING, HEIGHT * _OVERSAMPLING), _BACKGROUND)
        self._pen = ImageDraw.Draw(self._image)

    def text(self, at: Point, text: str, anchor: str = "ls", size: int = 14, colour: str = _DIM) -> None:
        self._pen.text(_scaled(at), text, colour, ImageFont.load_default(size * _OVERSAMPLING), anchor)

    def line(self, points: Iterable[Point], colour: str, width: float = 1) -> None:
        self._pen.line([_scaled(point) for point in points], colour, round(width * _OVERSAMPLING), "curve")

    def dot(self, at: Point, fill: str | None) -> None:
        x, y = at
        self._pen.ellipse([_scaled((x - 5, y - 5)), _scaled((x + 5, y + 5))], fill, _INK, _OVERSAMPLING)

    def heat(self, corner: Point, size: Point, values: NDArray[np.floating]) -> None:
        """Fill a rectangle with the colours of `values`, which are indexed `[x, y]` and run from −1 to 1."""
        upright = Image.fromarray(np.ascontiguousarray(values.T[::-1], np.float32))
        smooth = np.asarray(upright.resize(_scaled(size), Image.Resampling.BICUBIC))
        self._image.paste(Image.fromarray(png.colour(smooth, PALETTES.pressure_on_dark)), _scaled(corner))

    def finish(self) -> Image.Image:
        return self._image.reduce(_OVERSAMPLING)


@dataclass(frozen=True)
class _Axes:
    """A rectangle of the canvas, and the ranges of data that it spans."""

    corner: Point
    size: Point
    x_range: Point
    y_range: Point

    def at(self, x: float, y: float) -> Point:
        (left, top), (width, height) = self.corner, self.size
        return (
            float(np.interp(x, self.x_range, (left, left + width))),
            float(np.interp(y, self.y_range, (top + height, top))),
        )

    def label(self, canvas: _Canvas, title: str, unit: str, xs: Sequence[float], ys: Sequence[float]) -> None:
        (x0, x1), (y0, y1) = self.x_range, self.y_range
        outline = (x0, y0), (x1, y0), (x1, y1), (x0, y1), (x0, y0)
        canvas.line((self.at(*point) for point in outline), _RULE, 1.5)
        canvas.text((self.corner[0], self.corner[1] - 12), title, size=17, colour=_INK)
        for tick in xs:
            x, y = self.at(tick, y0)
            canvas.text((x, y + 20), f"{tick:g} {unit}" if tick == xs[-1] else f"{tick:g}", "ms")
        for tick in ys:
            x, y = self.at(x0, tick)
            canvas.text((x - 9, y), f"{tick:g}", "rm")

    def plot(self, canvas: _Canvas, xs: Iterable[float], ys: Iterable[float], colour: str, width: float) -> None:
        canvas.line(map(self.at, xs, ys), colour, width)

    def rule(self, canvas: _Canvas, ys: Iterable[float]) -> None:
        for y in ys:
            self.plot(canvas, self.x_range, (y, y), _RULE, 0.5)


def draw(results: Results, frames: Sequence[NDArray[np.float32]]) -> Image.Image:
    canvas, [run] = _Canvas(), results.runs
    info = run.info
    subtitle = (
        f"Its impulse response has waves up to {info.max_frequency:.0f} Hz and {info.rays:,} rays above, "
        f"and took {run.seconds:.1f} s on {results.device.name}, kernel {info.kernel}"
    )
    canvas.text((64, 62), "A pulse in a studio, with the door to its booth open", size=30, colour=_INK)
    canvas.text((64, 92), subtitle, size=16)
    limit = float(f"{np.abs(frames[1]).max():.1g}")
    _draw_scale(canvas, limit)
    for column, (moment, frame) in enumerate(zip(room.FRAME_TIMES, frames, strict=True)):
        _draw_frame(canvas, (64 + 456 * column, 156), results, moment, frame / limit, named=column == 0)
    _draw_trace(canvas, run)
    _draw_decay(canvas, run)
    return canvas.finish()


def _draw_scale(canvas: _Canvas, limit: float) -> None:
    axes = _Axes((1164, 62), (220, 12), (-limit, limit), (0, 1))
    canvas.heat(axes.corner, axes.size, np.linspace(-1, 1, 256)[:, None])
    axes.label(canvas, f"Pressure at {example.SOURCE[2]:g} m height", "Pa", (-limit, 0, limit), ())


def _draw_frame(
    canvas: _Canvas, corner: Point, results: Results, moment: float, frame: NDArray[np.floating], named: bool
) -> None:
    length, depth, _ = results.mesh.bounds[1]
    axes = _Axes(corner, (408, 408 * depth / length), (0, length), (0, depth))
    canvas.heat(axes.corner, axes.size, frame)
    axes.label(canvas, f"After {moment * 1000:g} ms", "m", range(int(length) + 1), range(int(depth) + 1))
    for ends in (ends for item in results.floor_plan.items if item.surface != example.DOOR for ends in item.segments):
        axes.plot(canvas, ends[::2], ends[1::2], _DIM, 2)
    for name, position in (room.SOURCES | example.RECEIVERS).items():
        x, y = axes.at(*position[:2])
        canvas.dot((x, y), _INK if name in room.SOURCES else None)
        if named:
            canvas.text((x + 11, y), name, "lm", colour=_INK)


def _draw_trace(canvas: _Canvas, run: Run) -> None:
    pressure = run.curves.samples[0][0] / np.abs(run.curves.samples[0]).max()
    axes = _Axes((64, 480), (864, 240), (0, room.SECONDS), (-1, 1))
    axes.rule(canvas, [0])
    axes.label(canvas, "Impulse response at the left microphone", "s", _tenths(room.SECONDS), (-1, 0, 1))
    axes.plot(canvas, np.arange(len(pressure)) / run.curves.sample_rate, pressure, PALETTES.series_on_dark[0], 1)


def _draw_decay(canvas: _Canvas, run: Run) -> None:
    decay, ticks = run.curves.decay, range(-DECAY.range_db, 1, 10)
    axes = _Axes((976, 480), (408, 240), (0, room.SECONDS), (ticks[0], 0))
    axes.rule(canvas, ticks)
    axes.label(canvas, "Its decay in each octave band, dB", "s", _tenths(room.SECONDS), ticks)
    for number, (band, colour) in enumerate(zip(decay.bands, PALETTES.series_on_dark, strict=False)):
        levels = np.array(decay.items[0].levels[number], float)
        shown = levels >= ticks[0]
        axes.plot(canvas, np.array(decay.times)[shown], levels[shown], colour, 2)
        canvas.text((1374, 492 + 18 * number), f"{band} Hz", "rm", colour=colour)


def _tenths(stop: float) -> list[float]:
    return [tenth / 10 for tenth in range(round(stop * 10) + 1)]


def _scaled(point: Point) -> tuple[int, int]:
    return round(point[0] * _OVERSAMPLING), round(point[1] * _OVERSAMPLING)
