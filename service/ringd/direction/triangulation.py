"""Interpolation between scattered directions on the sphere."""

import math

import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from scipy.spatial import ConvexHull, KDTree

from ringd_kernels.util.arrays import Float64Array

_AXES = np.concatenate([np.eye(3), -np.eye(3)])
_GAP = math.radians(30)  # under 35°, which guarantees that the triangles enclose the centre
_RIM = 1.1  # a gap's rim is the directions that are at most this many times as far as the nearest
_OUTSIDE = -1e-9  # a weight below this puts a direction outside a triangle
_MAX_STEPS = 1000


class Triangulation:
    """Distinct unit vectors, joined into triangles that cover the sphere.

    An axis that is far from all of them lies in a gap, such as the one below most measured heads. It becomes one more
    corner, which stands for the mean of the gap's rim. So any set will do, even one circle or one direction.
    """

    def __init__(self, directions: Float64Array) -> None:
        angles = np.arccos(np.clip(_AXES @ directions.T, -1, 1))
        nearest = angles.min(axis=1)
        in_gap = nearest > _GAP
        rims = (angles <= _RIM * nearest[:, None])[in_gap]
        means = sparse.csr_array(rims / rims.sum(axis=1, keepdims=True))
        self._shares = sparse.vstack([sparse.eye_array(len(directions)), means], "csr")  # (corners, directions)

        hull = ConvexHull(np.concatenate([directions, _AXES[in_gap]]))
        self._triangles, self._neighbours = hull.simplices, hull.neighbors
        corners = hull.points[hull.simplices]
        self._to_weights = np.linalg.inv(corners.transpose(0, 2, 1))
        centres = corners.sum(axis=1)
        self._centres = KDTree(centres / np.linalg.norm(centres, axis=1, keepdims=True))

    def weights(self, directions: Float64Array) -> sparse.csr_array:
        """Return the share that each known direction has in each of these, as a matrix whose rows add up to 1."""
        triangles, weights = self._locate(directions)
        weights = np.maximum(weights, 0)
        weights /= weights.sum(axis=1, keepdims=True)
        starts = np.arange(0, weights.size + 1, 3)
        shape = len(directions), self._shares.shape[0]
        return sparse.csr_array((weights.ravel(), self._triangles[triangles].ravel(), starts), shape) @ self._shares

    def _locate(self, directions: Float64Array) -> tuple[NDArray[np.intp], Float64Array]:
        """Find each direction's triangle and its weights there, by walking from the nearest centre."""
        triangles = self._centres.query(directions)[1]
        weights = np.einsum("nij,nj->ni", self._to_weights[triangles], directions)
        for _ in range(_MAX_STEPS):
            outside = np.flatnonzero(weights.min(axis=1) < _OUTSIDE)
            if not outside.size:
                break
            triangles[outside] = self._neighbours[triangles[outside], weights[outside].argmin(axis=1)]
            weights[outside] = np.einsum("nij,nj->ni", self._to_weights[triangles[outside]], directions[outside])
        return triangles, weights
