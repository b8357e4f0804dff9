"""Works out a SOFA file's directions from the positions and orientations that it gives."""

from typing import Literal

import numpy as np

from ringd.errors import Invalid
from ringd.isolation import Unreadable
from ringd_kernels.util.arrays import Float64Array

from ..frame import Frame
from .hdf5 import Hdf5File

Party = Literal["Listener", "Source"]

_DEFAULTS = {"Position": (0.0, 0, 0), "View": (1.0, 0, 0)}


class Positions:
    """Where the source and the listener are in each measurement. An array has one row if that never changes."""

    def __init__(self, file: Hdf5File, measurements: int, receivers: int) -> None:
        self._file, self._measurements, self._receivers = file, measurements, receivers
        self._source, self._listener = self._vectors("Source", "Position"), self._vectors("Listener", "Position")

    def surround_the_source(self) -> bool:
        """Return whether the source stays in its place while it turns, or while microphones cover the directions."""
        if self._measurements == 1:
            return self._receivers > 2
        moving = _varies(self._listener) or _varies(self._vectors("Source", "View"))
        return moving and not _varies(self._source)

    def of_source(self) -> Float64Array:
        """Return the vector to the source in the listener's frame, with shape (measurements, 3)."""
        vectors = self._axes("Listener") @ (self._source - self._listener)[..., None]
        return np.broadcast_to(vectors[..., 0], (self._measurements, 3))

    def of_receivers(self) -> Float64Array:
        """Return the vector to each receiver in the source's frame, with shape (measurements, receivers, 3)."""
        values = self._file.numbers("ReceiverPosition")
        shape = values.shape
        values = values[..., None] if values.ndim == 2 else values
        if values.shape not in [(r, 3, m) for r in (1, self._receivers) for m in (1, self._measurements)]:
            raise Unreadable(f"ReceiverPosition should have the shape ({self._receivers}, 3); got {shape}")
        offsets = self._cartesian(values.transpose(2, 0, 1), "ReceiverPosition") @ self._axes("Listener")
        vectors = (offsets + (self._listener - self._source)[:, None]) @ self._axes("Source").transpose(0, 2, 1)
        return np.broadcast_to(vectors, (self._measurements, self._receivers, 3))

    def _axes(self, party: Party) -> Float64Array:
        """Return the `Frame.axes` of the listener or the source, with shape (rows, 3, 3)."""
        views = self._vectors(party, "View")
        ups = self._vectors(party, "Up") if self._gives_up(party) else views[:, :0]
        rows = max(len(views), len(ups))
        pairs = np.hstack([np.broadcast_to(each, (rows, each.shape[1])) for each in (views, ups)])
        distinct, which = np.unique(pairs, axis=0, return_inverse=True)
        try:
            axes = np.array([Frame.of(pair[:3], pair[3:] or None).axes for pair in distinct.tolist()])
        except Invalid:
            raise Unreadable(f"{party}View and {party}Up must not be zero, or lie along one line") from None
        return axes[which.ravel()]

    def _gives_up(self, party: Party) -> bool:
        """Return whether the file has an Up of its own.

        An Up has the Type of its View. But writers leave it at the default, [0, 0, 1], beside a spherical View too.
        """
        name = f"{party}Up"
        if not self._file.has(name):
            return False
        rows = np.unique(np.atleast_2d(self._file.numbers(name)), axis=0)
        return bool(self._file.text("Type", name)) or rows.tolist() != [[0, 0, 1]]

    def _vectors(self, party: Party, quantity: str) -> Float64Array:
        name = party + quantity
        if not self._file.has(name):
            return np.array([_DEFAULTS[quantity]])
        values = np.atleast_2d(self._file.numbers(name))
        if values.shape not in ((1, 3), (self._measurements, 3)):
            raise Unreadable(f"{name} should have the shape ({self._measurements}, 3) or (1, 3); got {values.shape}")
        shares_type = quantity == "Up" and not self._file.text("Type", name) and self._file.has(f"{party}View")
        return self._cartesian(values, f"{party}View" if shares_type else name)

    def _cartesian(self, values: Float64Array, variable: str) -> Float64Array:
        """Convert coordinates along the last axis, which have the `Type` and `Units` of a variable."""
        units = self._file.text("Units", variable).lower()
        kind = self._file.text("Type", variable).lower()
        if not (kind or units) and variable.endswith("Position") and values.any():
            raise Unreadable(f"{variable} has no Type, which should be cartesian or spherical")
        kind = kind or ("spherical" if units.startswith(("deg", "rad")) else "cartesian")
        if kind == "cartesian":
            return values
        if kind != "spherical":
            raise Unreadable(f"the Type of {variable} should be cartesian or spherical; got {kind!r:.60}")
        azimuth, elevation = np.moveaxis(values[..., :2] * (1 if units.startswith("rad") else np.pi / 180), -1, 0)
        if abs(elevation).max() > np.pi / 2 + 1e-3:
            raise Unreadable(f"{variable} has elevations beyond ±90°; its columns should be azimuth, elevation, radius")
        radius = values[..., 2:]
        only_directions = _varies(values.reshape(-1, 3)) or not variable.endswith("Position")
        if only_directions and not radius.any():
            radius = radius + 1
        level = np.cos(elevation)
        vectors: Float64Array = np.stack([level * np.cos(azimuth), level * np.sin(azimuth), np.sin(elevation)], -1)
        return vectors * radius


def _varies(vectors: Float64Array) -> bool:
    return bool((vectors != vectors[0]).any())
