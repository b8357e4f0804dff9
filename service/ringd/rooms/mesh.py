"""Triangles in metres, each of a named surface."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray


@dataclass(frozen=True, eq=False)
class Mesh:
    """These three fields are what the store keeps."""

    triangles: NDArray[np.float64]  # (triangle, corner, axis)
    surfaces: NDArray[np.int32]  # of each triangle, as an index into `names`
    names: tuple[str, ...]
