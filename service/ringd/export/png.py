"""A plane of pressures or levels as a picture."""

import io
import math

import numpy as np
from numpy.typing import NDArray
from PIL import Image

# From the lowest pressure through silence to the highest.
_COLOURS = np.array([(16, 52, 112), (74, 144, 204), (247, 247, 247), (224, 106, 74), (122, 12, 32)])
_OVERFLOW = 0, 0, 0

# From quiet to loud, and steadily lighter, so that it reads in grey too.
LEVEL_COLOURS = np.array([(18, 16, 52), (62, 38, 122), (142, 48, 128), (214, 78, 92), (248, 152, 66), (252, 238, 170)])
LEVEL_RANGE = 40  # dB


def colour(levels: NDArray[np.floating], palette: NDArray[np.integer]) -> NDArray[np.uint8]:
    """RGB along a new last axis, for levels from −1 to 1 spread evenly over the palette."""
    stops = np.linspace(-1, 1, len(palette))
    return np.stack([np.interp(levels, stops, channel).round().astype(np.uint8) for channel in palette.T], -1)


def pressure_png(plane: NDArray[np.float32]) -> bytes:
    """A pixel a cell, scaled to the plane's peak. The first axis runs to the right and the second up."""
    upright = plane.T[::-1]
    finite = np.isfinite(upright)
    pressures = np.where(finite, upright, 0)
    pixels = colour(pressures / (np.abs(pressures).max() or 1), _COLOURS)
    pixels[~finite] = _OVERFLOW
    return _png(pixels)


def loudest(levels: NDArray[np.float32]) -> float:
    """A round top for the colours' range. It ignores the few cells around the source."""
    heard = levels[np.isfinite(levels)]
    return 5 * math.ceil(np.percentile(heard, 99.5) / 5) if heard.size else 0


def level_png(plane: NDArray[np.float32]) -> bytes:
    """Laid out as `pressure_png`, over `LEVEL_RANGE` below the `loudest`. It is clear where no sound came."""
    upright = plane.T[::-1]
    heard = np.isfinite(upright)
    shades = 1 + 2 * (np.where(heard, upright, 0) - loudest(plane)) / LEVEL_RANGE
    return _png(np.dstack([colour(shades, LEVEL_COLOURS), 255 * heard.astype(np.uint8)]))


def _png(pixels: NDArray[np.uint8]) -> bytes:
    file = io.BytesIO()
    Image.fromarray(pixels).save(file, "PNG", compress_level=1)
    return file.getvalue()
