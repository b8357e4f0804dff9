"""Everything that a backend needs to trace a request's rays, and the layout of the sums that it gives back."""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ringd_kernels.util.arrays import Float32Array, Float64Array, Int32Array, Int64Array

from .placement import Sphere
from .request import BIN_SECONDS, TraceRequest, receiver_radius
from .scene import RayScene

MAX_GROUP = 32  # bands that one ray carries
SILENCE = 1e-13  # a ray ends when every band has less of its energy left
MIN_STEP = 1e-3  # metres that a segment counts for at least, so that a ray caught in a crack ends
HIT_SHARDS = 64  # copies of each count of crossings, so that threads seldom add to the same one
LOST_SCALE = float(1 << 32)  # the fixed-point value of one lost ray's full energy

# The columns of a receiver's row.
CENTRE, CLEAR, FIRST_BIN = 0, 3, 4


class BandGroups(NamedTuple):
    """A scene's distinct bands, called columns, in groups of equal scattering. One ray carries one group."""

    column_of: Int64Array  # (bands,)
    starts: Int32Array  # (groups + 1,): each group's first column
    reflectance: Float64Array  # (materials, columns)
    scattering: Float64Array  # (groups, materials)

    @property
    def width(self) -> int:
        """The number of columns in the largest group."""
        return int(np.diff(self.starts).max())


def group_bands(scene: RayScene) -> BandGroups:
    materials = len(scene.reflectance)
    bands = np.vstack([scene.scattering, scene.reflectance, np.zeros(scene.bands)]).T  # zeros, in case of no materials
    columns, column_of = np.unique(bands, axis=0, return_inverse=True)  # sorted, so equal scattering is adjacent
    scattering, starts = columns[:, :materials], [0]
    for column in range(1, len(columns)):
        if column - starts[-1] == MAX_GROUP or (scattering[column] != scattering[column - 1]).any():
            starts.append(column)
    reflectance = columns[:, materials:-1].T.copy()
    return BandGroups(column_of.ravel(), np.array([*starts, len(columns)], np.int32), reflectance, scattering[starts])


def segments_per_ray(scene: RayScene, volume: float, reach: float) -> float:
    """Estimate the segments that each of a request's rays adds, over all groups of bands, within `reach` metres."""
    mean_free_path = 0.55 * volume ** (1 / 3)
    kept = float(np.clip(scene.mean_reflectance.max(), 1e-3, 1 - 1e-9))
    return len(group_bands(scene).scattering) * (1 + min(reach / mean_free_path, math.log(SILENCE) / math.log(kept)))


class Tally(NamedTuple):
    """The sums over all rays. They are integers, so they do not depend on the order in which rays are traced."""

    energy: Int64Array  # (receivers, bins, columns): energy × chord × `RayPlan.scale`
    hits: Int64Array  # (HIT_SHARDS, groups, receivers): crossings of each sphere
    lost_energy: Int64Array  # (columns,): in units of 1 / `LOST_SCALE`
    counts: Int64Array  # (2,): segments, and lost rays

    @staticmethod
    def zeros(request: TraceRequest, groups: BandGroups) -> "Tally":
        return Tally(*(np.zeros(shape, np.int64) for shape in Tally.shapes(request, groups)))

    @staticmethod
    def shapes(request: TraceRequest, groups: BandGroups) -> list[tuple[int, ...]]:
        receivers, columns = len(request.receivers), int(groups.starts[-1])
        return [(receivers, request.bins, columns), (HIT_SHARDS, len(groups.scattering), receivers), (columns,), (2,)]

    @staticmethod
    def nbytes(request: TraceRequest, groups: BandGroups) -> int:
        return 8 * sum(map(math.prod, Tally.shapes(request, groups)))


@dataclass(frozen=True, eq=False)
class RayPlan:
    """The rays of a request. Points are settled, and relative to the scene's origin.

    The work is a list of items. Item `group × rays + ray` is one ray that carries one group of bands.
    """

    request: TraceRequest
    groups: BandGroups
    source: Float64Array
    spheres: list[Sphere]
    image_keys: NDArray[np.uint64]  # the sequences of planes that image sources carry; in a box they carry all

    @property
    def items(self) -> int:
        return len(self.groups.scattering) * self.request.rays

    @property
    def key(self) -> np.uint64:
        """The key of the random numbers."""
        return np.uint64(np.random.SeedSequence(int(self.request.seed) % 2**64).generate_state(1, np.uint64)[0])

    @property
    def radius(self) -> float:
        return receiver_radius(self.request.volume)

    @property
    def bin_metres(self) -> float:
        return BIN_SECONDS * self.request.sound_speed

    @property
    def reach(self) -> float:
        """The metres that a ray travels. It must pass right through a sphere that it reaches in the last bin."""
        return self.request.bins * self.bin_metres + self.radius

    @property
    def scale(self) -> float:
        """The fixed-point value of a metre of chord at full energy. It is as large as it can be without overflow."""
        most = self.request.rays * (4 * self.radius + self.bin_metres)  # metres of chord that can fall into one bin
        return float(2.0 ** math.floor(62 - math.log2(most)))

    @property
    def receivers(self) -> Float64Array:
        """A row for each receiver: its centre, its clear radius, and the first bin that follows the direct sound."""
        direct = np.linalg.norm(self.request.receivers - np.asarray(self.request.source), axis=1)
        rows = [(*sphere.centre, sphere.clear) for sphere in self.spheres]
        return np.column_stack([np.reshape(rows, (-1, 4)), np.ceil(direct / self.bin_metres)])

    def energy(self, tally: Tally) -> Float32Array:
        """Convert the sums to (receivers, bands, bins), in units of the free field at 1 m."""
        energy = np.empty((len(self.spheres), len(self.groups.column_of), self.request.bins), np.float32)
        for bands, sums, sphere in zip(energy, tally.energy, self.spheres, strict=True):
            bands[:] = sums.T[self.groups.column_of] * (4 * math.pi / (self.request.rays * self.scale * sphere.volume))
        return energy
