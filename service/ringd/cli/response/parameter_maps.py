"""The maps that `--map-parameter` asks for: their requests, and their pictures for the report."""

import math
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple, get_args

import numpy as np
import typer
from numpy.typing import NDArray

from ringd.export import png
from ringd.export.figures import PARAMETERS
from ringd_client.models.responses import MapParameter

from .room import Bounds, Plane

_POINTS = 400  # at most, in a map whose spacing is not given
_SPACINGS = 0.25, 0.5, 1.0, 2.0, 5.0, 10.0  # metres
_HEADINGS = {"sti": ("STI", "", 2)} | {it.field: (it.name, it.unit, it.decimals) for it in PARAMETERS}


class Mapped(NamedTuple):
    """What is mapped on each plane."""

    parameters: Sequence[str] = ()
    spacing: float | None = None

    def spacing_in(self, bounds: Bounds, plane: Plane) -> float:
        area = np.delete(np.ptp(bounds, axis=0), "xyz".index(plane.axis)).prod()
        return self.spacing or next((it for it in _SPACINGS if area / it**2 <= _POINTS), math.sqrt(area / _POINTS))

    def requests(self, bounds: Bounds, planes: Sequence[Plane]) -> list[dict[str, Any]]:
        return [
            plane._asdict() | {"parameters": self.parameters, "spacing": self.spacing_in(bounds, plane)}
            for plane in (planes if self.parameters else ())
        ]


class Picture(NamedTuple):
    title: str
    png: bytes
    low: str  # the ends of its scale
    high: str


def mapped(texts: Sequence[str], spacing: float | None, method: str) -> Mapped:
    """Parse the flags. Each of the `texts` has one parameter, or several between commas."""
    names = list(dict.fromkeys(name.strip().lower() for text in texts for name in text.split(",")))
    if unknown := [name for name in names if name not in get_args(MapParameter)]:
        problem = f"expected {', '.join(get_args(MapParameter))}; got {unknown[0]!r:.80}"
        raise typer.BadParameter(problem, param_hint="'--map-parameter'")
    if names and method == "wave":
        raise typer.BadParameter("these maps come from rays; use --method hybrid", param_hint="'--map-parameter'")
    if spacing is not None and not (names and 0 < spacing < math.inf):
        raise typer.BadParameter("give metres above 0, together with --map-parameter", param_hint="'--map-spacing'")
    return Mapped(names, spacing)


def pictures(names: Sequence[str], values: NDArray[np.float32], run: int) -> Iterator[Picture]:
    """Draw one run's maps on a scale that all runs share. `values` is by run, parameter and the plane's two axes."""
    for name, by_run in zip(names, values.swapaxes(0, 1), strict=True):
        (title, unit, decimals), ends = _HEADINGS[name], png.value_range(by_run)
        low, high = (f"{end:z.{decimals}f} {unit}".strip() for end in ends)
        yield Picture(title, png.value_png(by_run[run], *ends), low, high)
