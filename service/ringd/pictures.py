"""A plane of pressures as a picture."""

import io

import numpy as np
from numpy.typing import NDArray
from PIL import Image

# From the lowest pressure through silence to the highest.
_COLOURS = np.array([(16, 52, 112), (74, 144, 204), (247, 247, 247), (224, 106, 74), (122, 12, 32)])
_OVERFLOW = 0, 0, 0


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
    file = io.BytesIO()
    Image.fromarray(pixels).save(file, "PNG", compress_level=1)
    return file.getvalue()
