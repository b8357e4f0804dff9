"""A room as the geometric solver sees it."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ringd_kernels.errors import BadInput
from ringd_kernels.util.arrays import Float64Array

from .mesh import Mesh, build_mesh
from .vectors import Vector, as_vector

Point = tuple[float, float, float] | Float64Array

BOX_FACES = 6


@dataclass(frozen=True, eq=False)
class RayScene:
    """Surfaces and their materials. It is immutable and needs no device, so any thread may use it.

    A box has one corner at the origin. Its materials are those of its faces x0, x1, y0, y1, z0 and z1, and its
    triangles are ignored. A scene with no box and no triangles is a free field.
    """

    triangles: Float64Array  # (n, 3, 3), in metres
    front: NDArray[np.integer[Any]]  # (n,): the material on the side that the right-hand normal points to
    back: NDArray[np.integer[Any]]
    reflectance: Float64Array  # (materials, bands): the share of energy that a reflection keeps, 1 − α
    scattering: Float64Array  # (materials, bands): the share of that which leaves by Lambert's law
    sign: NDArray[Any]  # (materials,): −1 where a reflection inverts the pressure, and otherwise 1
    box: Point | None = None  # its size

    def __post_init__(self) -> None:
        materials = len(self.reflectance)
        if self.scattering.shape != self.reflectance.shape or len(self.sign) != materials or not self.bands:
            raise BadInput("each material needs a sign, and a reflectance and a scattering coefficient in every band")
        if not all(((table >= 0) & (table <= 1)).all() for table in (self.reflectance, self.scattering)):
            raise BadInput("reflectances and scattering coefficients must lie between 0 and 1")
        if self.box is not None:
            if materials != BOX_FACES or not all(0 < side < np.inf for side in self.box):
                raise BadInput("a box needs three positive sides and six materials")
            return
        if not np.isfinite(self.triangles).all():
            raise BadInput("the triangles' corners must be finite")
        for side in self.front, self.back:
            if len(side) != len(self.triangles) or not ((side >= 0) & (side < materials)).all():
                raise BadInput("each side of each triangle needs one of the scene's materials")

    @property
    def bands(self) -> int:
        return int(self.reflectance.shape[1])

    @property
    def is_free_field(self) -> bool:
        return self.box is None and not len(self.triangles)

    @property
    def box_size(self) -> Vector:
        """The box for compiled code, which is zero for a mesh."""
        return as_vector((0, 0, 0) if self.box is None else self.box)

    @cached_property
    def origin(self) -> Float64Array:
        """The point that the solver measures from. It is a mesh's centre, so site coordinates lose no precision."""
        if self.box is not None or self.is_free_field:
            return np.zeros(3)
        return np.array([(axis.min() + axis.max()) / 2 for axis in self.triangles.T], np.float64)

    @cached_property
    def mesh(self) -> Mesh:
        """The triangles with their BVH and planes, relative to `origin`. It is empty for a box."""
        count = len(self.triangles) if self.box is None else 0
        materials = np.column_stack([self.front[:count], self.back[:count]]).astype(np.int32)
        return build_mesh(self.triangles[:count].reshape(count, 3, 3) - self.origin, materials)

    @cached_property
    def mean_reflectance(self) -> Float64Array:
        """Each band's mean over the surfaces as they are drawn. A box's faces count equally."""
        if self.box is not None or self.is_free_field:
            return np.asarray(self.reflectance.mean(axis=0))
        areas = np.linalg.norm(np.cross(*(self.triangles[:, 1:] - self.triangles[:, :1]).swapaxes(0, 1)), axis=1)
        by_material = np.bincount(self.front, areas + 1e-30, len(self.reflectance))
        return np.asarray(np.average(self.reflectance, axis=0, weights=by_material))

    @cached_property
    def specular_gain(self) -> Float64Array:
        """The factor by which a specular reflection multiplies the pressure, for each material and band."""
        gain = np.sqrt(self.reflectance * (1 - self.scattering)) * np.reshape(self.sign, (-1, 1))
        return np.ascontiguousarray(gain, np.float64)
