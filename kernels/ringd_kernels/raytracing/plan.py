"""Everything that a backend needs to trace a request's rays, and the layout of the sums that it gives back."""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ringd_kernels.util.arrays import Float32Array, Float64Array, Int32Array, Int64Array

from .directions import ARRIVAL_SIDE, Directivity, RayDirections, count_frames, frames_of
from .placement import Sphere
from .request import BIN_SECONDS, TraceRequest, receiver_radius
from .scene import RayScene

MAX_GROUP = 32  # bands that one ray carries
SILENCE = 1e-13  # a ray ends when every band has less of its energy left
MIN_STEP = 1e-3  # metres that a segment counts for at least, so that a ray caught in a crack ends
HIT_SHARDS = 64  # copies of each count of crossings, so that threads seldom add to the same one
LOST_SCALE = float(1 << 32)  # the fixed-point value of one lost ray's full energy

# The columns of a receiver's row.
CENTRE, CLEAR, FIRST_BIN, DIRECTIONAL = 0, 3, 4, 5


class BandGroups(NamedTuple):
    """A scene's distinct bands, called columns, in groups of equal scattering. One ray carries one group."""

    column_of: Int64Array  # (bands,)
    starts: Int32Array  # (groups + 1,): each group's first column
    reflectance: Float64Array  # (materials, columns)
    scattering: Float64Array  # (groups, materials)
    emission: Float32Array  # (cells, columns): a ray's first energy, at most 1; an omnidirectional source has no cells
    peaks: Float64Array  # (columns,): the source's power that an emission of 1 stands for

    @property
    def width(self) -> int:
        """The number of columns in the largest group."""
        return int(np.diff(self.starts).max())


def group_bands(scene: RayScene, directivity: Directivity | None = None) -> BandGroups:
    materials = len(scene.reflectance)
    power = directivity.power if directivity else np.zeros((scene.bands, 0), np.float32)
    patterns = [row.tobytes() for row in power]
    bands = np.vstack([scene.scattering, scene.reflectance, [*map(patterns.index, patterns)]]).T
    columns, column_of = np.unique(bands, axis=0, return_inverse=True)  # sorted, so equal scattering is adjacent
    scattering, starts = columns[:, :materials], [0]
    for column in range(1, len(columns)):
        if column - starts[-1] == MAX_GROUP or (scattering[column] != scattering[column - 1]).any():
            starts.append(column)
    reflectance, power = columns[:, materials:-1].T.copy(), power[columns[:, -1].astype(int)]
    peaks = np.array([row.max(initial=0) or 1 for row in power], np.float64)
    emission = np.ascontiguousarray(power.T / peaks, np.float32)
    bounds = np.array([*starts, len(columns)], np.int32)
    return BandGroups(column_of.ravel(), bounds, reflectance, scattering[starts], emission, peaks)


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
    arrivals: Int64Array  # (directional receivers, frames, cells, columns): energy × chord × `RayPlan.frame_scale`

    @staticmethod
    def zeros(request: TraceRequest, groups: BandGroups) -> "Tally":
        return Tally(*(np.zeros(shape, np.int64) for shape in Tally.shapes(request, groups)))

    @staticmethod
    def shapes(request: TraceRequest, groups: BandGroups) -> list[tuple[int, ...]]:
        receivers, columns = len(request.receivers), int(groups.starts[-1])
        hits = HIT_SHARDS, len(groups.scattering), receivers
        arrivals = len(request.directional), count_frames(request.bins), ARRIVAL_SIDE**2, columns
        return [(receivers, request.bins, columns), hits, (columns,), (2,), arrivals]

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
        return self._scale_for(1)

    @property
    def frame_scale(self) -> float:
        """The `scale` of the sums by direction, in which a frame spans many bins."""
        return self._scale_for(self.request.bins)

    @property
    def axes(self) -> Float64Array:
        """The source's own axes, as rows."""
        return np.array(self.request.directivity.axes if self.request.directivity else np.eye(3), np.float64, order="C")

    @property
    def frames(self) -> NDArray[np.uint8]:
        """The frame of each bin, for each directional receiver."""
        first_bins = self.receivers[list(self.request.directional), FIRST_BIN]
        return frames_of(np.arange(self.request.bins) - first_bins[:, None])

    @property
    def receivers(self) -> Float64Array:
        """A row for each receiver: its centre, its clear radius, the first bin that follows the direct sound, and its
        number among the directional receivers, or −1.
        """
        direct = np.linalg.norm(self.request.receivers - np.asarray(self.request.source), axis=1)
        rows = [(*sphere.centre, sphere.clear) for sphere in self.spheres]
        numbers = np.full(len(rows), -1)
        numbers[list(self.request.directional)] = range(len(self.request.directional))
        return np.column_stack([np.reshape(rows, (-1, 4)), np.ceil(direct / self.bin_metres), numbers])

    def energy(self, tally: Tally) -> Float32Array:
        """Convert the sums to (receivers, bands, bins), in units of the free field at 1 m."""
        energy = np.empty((len(self.spheres), len(self.groups.column_of), self.request.bins), np.float32)
        for bands, sums, sphere in zip(energy, tally.energy, self.spheres, strict=True):
            unit = 4 * math.pi / (self.request.rays * self.scale * sphere.volume)
            bands[:] = sums.T[self.groups.column_of] * (unit * self.groups.peaks[self.groups.column_of, None])
        return energy

    def directions(self, tally: Tally) -> dict[int, RayDirections]:
        """Convert the sums by direction to shares. A frame that no ray reached has equal ones."""
        found = {}
        for receiver, frames, sums in zip(self.request.directional, self.frames, tally.arrivals, strict=True):
            shares = (sums + ~sums.any(axis=1, keepdims=True)).astype(np.float32).transpose(2, 0, 1)
            found[receiver] = RayDirections(frames, (shares / shares.sum(axis=2, keepdims=True))[self.groups.column_of])
        return found

    def lost_energy(self, tally: Tally) -> float:
        """Return the share of the emitted energy that left the scene, in the band where it is largest."""
        emitted = self.groups.emission.mean(axis=0) if self.request.directivity else 1
        return min(float((tally.lost_energy / np.maximum(emitted, SILENCE)).max()) / LOST_SCALE / self.request.rays, 1)

    def _scale_for(self, bins: int) -> float:
        most = self.request.rays * (4 * self.radius + bins * self.bin_metres)  # metres of chord within those bins
        return float(2.0 ** math.floor(62 - math.log2(most)))
