"""The orientation of a receiver or a source."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import ArrayLike

from ringd.errors import Invalid
from ringd_kernels.util.arrays import Float64Array

_X, _Y, _Z = np.eye(3)
_PARALLEL = 1e-6  # the sine of the angle below which two directions count as one


@dataclass(frozen=True, eq=False)
class Frame:
    """Right-handed axes with x to the front, y to the left and z up."""

    axes: Float64Array  # its rows are the front, the left and the top, as unit vectors in the room's axes

    @classmethod
    def of(cls, facing: Sequence[float] | None = None, up: Sequence[float] | None = None) -> Self:
        """Return the frame that looks along `facing`, with its top as near to `up` as it can be. Raises `Invalid`.

        The default `facing` is +x. The default `up` is +z, or +x for a frame that looks straight up or down.
        """
        front = _X if facing is None else _unit(facing, "facing")
        tops = [_Z, _X] if up is None else [_unit(up, "up")]
        for top in tops:
            left = np.cross(top, front)
            if (sine := np.linalg.norm(left)) > _PARALLEL:
                return cls(np.array([front, left / sine, np.cross(front, left / sine)]))
        raise Invalid("up lies along facing, so it cannot say which way is up; give another, or leave it out")

    def to_local(self, directions: ArrayLike) -> Float64Array:
        """Convert vectors of shape (..., 3) from the room's axes to the frame's."""
        return np.asarray(directions, np.float64) @ self.axes.T

    def to_room(self, directions: ArrayLike) -> Float64Array:
        """Convert vectors of shape (..., 3) from the frame's axes to the room's."""
        return np.asarray(directions, np.float64) @ self.axes


def _unit(given: Sequence[float], name: str) -> Float64Array:
    vector = np.array(given, np.float64)
    if vector.shape != (3,) or not np.isfinite(vector).all():
        raise Invalid(f"{name} must be three finite numbers")
    if not vector.any():
        raise Invalid(f"{name} is zero, so it has no direction")
    vector /= abs(vector).max()  # so that the squares neither overflow nor vanish
    vector /= np.linalg.norm(vector)
    return vector
