"""A plane of pressures, levels or room parameters as a picture."""

import io
import math

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageColor

from .figures import MAP, PALETTES, Palette

_OVERFLOW = 0, 0, 0
_NARROWEST = 0.1  # of a parameter's scale, in its own unit, so that the rays' noise does not fill it


def colour(values: NDArray[np.floating], palette: Palette) -> NDArray[np.uint8]:
    """Map values from −1 to 1 evenly onto a palette. Red, green and blue are a new last axis."""
    stops, channels = np.linspace(-1, 1, len(palette)), zip(*map(ImageColor.getrgb, palette), strict=True)
    return np.stack([np.interp(values, stops, channel).round().astype(np.uint8) for channel in channels], -1)


def pressure_png(plane: NDArray[np.float32]) -> bytes:
    """Draw one pixel per cell, scaled to the plane's peak. The first axis runs to the right and the second up."""
    upright = plane.T[::-1]
    finite = np.isfinite(upright)
    pressures = np.where(finite, upright, 0)
    pixels = colour(pressures / (np.abs(pressures).max() or 1), PALETTES.pressure_on_light)
    pixels[~finite] = _OVERFLOW
    return _png(pixels)


def loudest(levels: NDArray[np.float32]) -> float:
    """Choose a round level for the top of a map's colour scale."""
    finite, step = levels[np.isfinite(levels)], MAP.top_step_db
    return step * math.ceil(np.percentile(finite, MAP.top_percentile) / step) if finite.size else 0


def level_png(plane: NDArray[np.float32]) -> bytes:
    """Draw a map of levels, oriented as in `pressure_png`. Cells that no sound reached are transparent."""
    top = loudest(plane)
    return value_png(plane, top - MAP.range_db, top)


def parameter_png(plane: NDArray[np.float32]) -> bytes:
    """Draw a map of one room parameter, on a scale that spans its values."""
    return value_png(plane, *value_range(plane))


def value_range(values: NDArray[np.float32]) -> tuple[float, float]:
    """Choose the ends of the colour scale for a room parameter. The few values next to the source do not stretch it."""
    finite = values[np.isfinite(values)]
    low, high = np.percentile(finite, [100 - MAP.top_percentile, MAP.top_percentile]) if finite.size else (0, 0)
    return float(low), float(max(high, low + _NARROWEST))


def value_png(plane: NDArray[np.float32], low: float, high: float) -> bytes:
    """Draw values on the scale of levels. Those that are not finite are transparent."""
    upright = plane.T[::-1]
    reached = np.isfinite(upright)
    shades = 1 + 2 * (np.where(reached, upright, 0) - high) / (high - low)
    return _png(np.dstack([colour(shades, PALETTES.level), 255 * reached.astype(np.uint8)]))


def _png(pixels: NDArray[np.uint8]) -> bytes:
    file = io.BytesIO()
    Image.fromarray(pixels).save(file, "PNG", compress_level=1)
    return file.getvalue()
