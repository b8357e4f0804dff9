"""Many empty boxes with omnidirectional sources and receivers, as arrays with a row for each."""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ringd_kernels.raytracing.request import receiver_radius
from ringd_kernels.util.arrays import Float64Array
from ringd_kernels.util.structs import struct

MAX_BOX_RECEIVERS = 64

BOX = struct(
    "Box",
    size="double[3]",
    source="double[3]",
    seed="u64[4]",  # what `np.random.SeedSequence` makes of it; the first word is the rays' key
    bin_metres="double",
    scale="double",  # the fixed-point value of a metre of chord at full energy
    radius="double",  # of its receivers' spheres
    sign="float[6]",
    rays="u32",
)
MICROPHONE = struct(
    "Microphone",
    position="double[3]",
    distance="double",  # from the source
    first_bin="u32",  # that follows the direct sound
    lowpass="u32",  # its row of `SynthesisPlan.lowpasses`
    crossover="u32",  # its row of `SynthesisPlan.crossovers`
    lag="float",  # of the wave band's direct sound, as a factor on `SynthesisPlan.lags`
)


class Boxes(NamedTuple):
    """The boxes have as many receivers, and the same bands. Faces are in the order x0, x1, y0, y1, z0, z1."""

    rooms: NDArray[np.void]  # (rooms,) of `BOX`
    microphones: NDArray[np.void]  # (rooms, receivers) of `MICROPHONE`
    reflectance: Float64Array  # (rooms, bands, faces)
    scattering: Float64Array  # (rooms, bands, faces)
    low_bands: NDArray[np.complex64]  # (rooms, receivers, bins): what the waves gave, with no bins if there are none

    @classmethod
    def at(
        cls, sizes: Float64Array, sources: Float64Array, receivers: Float64Array, rays: Sequence[int], seeds: list[int]
    ) -> "Boxes":
        """Lay out the rooms. They still need `with_walls` and `with_bins`."""
        rooms, microphones = np.zeros(len(sizes), BOX.dtype), np.zeros(receivers.shape[:2], MICROPHONE.dtype)
        rooms["size"], rooms["source"], rooms["rays"] = sizes, sources, rays
        rooms["seed"] = [np.random.SeedSequence(seed % 2**64).generate_state(4, np.uint64) for seed in seeds]
        rooms["radius"] = [receiver_radius(volume) for volume in sizes.prod(axis=1).tolist()]
        microphones["position"] = receivers
        microphones["distance"] = np.linalg.norm(receivers - sources[:, None], axis=2)
        walls = np.empty((len(sizes), 0, 6))
        return cls(rooms, microphones, walls, walls, np.empty((*microphones.shape, 0), np.complex64))

    def with_walls(self, reflectance: Float64Array, scattering: Float64Array) -> "Boxes":
        return self._replace(reflectance=np.ascontiguousarray(reflectance), scattering=np.ascontiguousarray(scattering))

    def with_bins(self, metres: Float64Array | float) -> "Boxes":
        """Set how far sound travels within one bin of each room's histograms."""
        rooms, microphones = self.rooms.copy(), self.microphones.copy()
        rooms["bin_metres"] = metres
        most = rooms["rays"] * (4 * rooms["radius"] + metres)  # metres of chord within a bin
        rooms["scale"] = 2.0 ** np.floor(62 - np.log2(most))
        microphones["first_bin"] = np.minimum(np.ceil(microphones["distance"] / rooms["bin_metres"][:, None]), 2**31)
        return self._replace(rooms=rooms, microphones=microphones)

    def take(self, rows: slice | NDArray[np.intp]) -> "Boxes":
        parts: list[Any] = [part[rows] for part in self]
        return Boxes(*parts)

    @property
    def bands(self) -> int:
        return int(self.reflectance.shape[1])

    def slices(self, bins: int, most_segments: float, most_rooms: int) -> Iterator[slice]:
        """Split the rooms into runs that each have about so many segments of rays, or else one room."""
        groups = 1 + (self.scattering[:, 1:] != self.scattering[:, :-1]).any(axis=2).sum(axis=1)
        reflections = bins * self.rooms["bin_metres"] * (0.5 / self.rooms["size"]).sum(axis=1)
        ends, start = np.cumsum(groups * self.rooms["rays"] * (1 + reflections)), 0
        while start < len(ends):
            fitting = int(np.searchsorted(ends, most_segments + (ends[start - 1] if start else 0)))
            stop = min(max(fitting, start + 1), start + most_rooms)
            yield slice(start, stop)
            start = stop
