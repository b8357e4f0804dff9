"""A plane of pressures or levels as a picture."""

import io
import math

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageColor

from .figures import MAP, PALETTES, Palette

_OVERFLOW = 0, 0, 0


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
    upright = plane.T[::-1]
    reached = np.isfinite(upright)
    shades = 1 + 2 * (np.where(reached, upright, 0) - loudest(plane)) / MAP.range_db
    return _png(np.dstack([colour(shades, PALETTES.level), 255 * reached.astype(np.uint8)]))


def _png(pixels: NDArray[np.uint8]) -> bytes:
    file = io.BytesIO()
    Image.fromarray(pixels).save(file, "PNG", compress_level=1)
    return file.getvalue()
