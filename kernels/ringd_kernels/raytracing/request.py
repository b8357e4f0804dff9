"""What the geometric solver is asked for, with its limits and defaults."""

import math
from dataclasses import dataclass

import numpy as np

from ringd_kernels.errors import BadInput
from ringd_kernels.util import host
from ringd_kernels.util.arrays import Float64Array

from .directions import DEPARTURE_SIDE, Directivity
from .images import box_image_count
from .pilot import Decay, pilot_decay
from .placement import settle
from .scene import Point, RayScene
from .threads import in_parallel

BIN_SECONDS = 0.001
MAX_RAYS = 1_000_000_000
MAX_IMAGE_ORDER = 200  # in a box; pyroomacoustics picks about 170 for a small room that rings for a second
MAX_MESH_IMAGE_ORDER = 20
MAX_IMAGES = 5_000_000  # in a box, for all receivers together; making their samples takes seconds and gigabytes
MIN_DEFAULT_RAYS = 50_000
MAX_DEFAULT_RAYS, MAX_DEFAULT_BOX_RAYS = 4_000_000, 16_000_000  # a box is much quicker to trace

_DIFFUSE_CROSSINGS = 20_000  # of a receiver's sphere within one reverberation time
_T30_NOISE, _C80_NOISE = 0.085, 0.03  # the backward integral's relative noise that is allowed at −40 dB, and at 80 ms
_MAX_DIRECTIVITY_FACTOR = 8  # only the top octaves of a loudspeaker would ask for more
_TOLERANCE = 1e-6  # metres


@dataclass(frozen=True, eq=False)
class TraceRequest:
    """One source and its receivers in a scene. The constructor raises `BadInput` for what cannot be traced."""

    scene: RayScene
    source: Point
    receivers: Float64Array  # (r, 3)
    seconds: float
    sound_speed: float
    rays: int  # for each band
    image_order: int
    seed: int
    volume: float  # m³ of the source's air, as `survey` gives it; it sets the size of the receivers' spheres
    directivity: Directivity | None = None  # which weights the rays; the images only get their `departures`
    directional: tuple[int, ...] = ()  # the receivers at which the rays' directions are wanted, in rising order

    def __post_init__(self) -> None:
        if not all(0 < value < math.inf for value in (self.seconds, self.sound_speed, self.volume)):
            raise BadInput("the duration, the speed of sound and the volume must be positive")
        if not 1 <= self.rays <= MAX_RAYS:
            raise BadInput(f"rays must be from 1 to {MAX_RAYS:,}, not {self.rays:,}")
        kind, limit = ("mesh", MAX_MESH_IMAGE_ORDER) if self.scene.box is None else ("box", MAX_IMAGE_ORDER)
        if not 0 <= self.image_order <= limit:
            raise BadInput(f"image_order must be from 0 to {limit} in a {kind}, not {self.image_order}")
        points = np.vstack([self.source, self.receivers])
        if not np.isfinite(points).all():
            raise BadInput("the positions of the source and the receivers must be finite")
        if (np.linalg.norm(points[1:] - points[0], axis=1) < _TOLERANCE).any():
            raise BadInput("a receiver is at the source, where the pressure is infinite")
        if list(self.directional) != sorted(set(self.directional) & set(range(len(self.receivers)))):
            raise BadInput("the directional receivers must be indices of receivers, in rising order")
        if self.directivity:
            power = self.directivity.power
            if power.shape != (self.scene.bands, DEPARTURE_SIDE**2) or not (np.isfinite(power) & (power >= 0)).all():
                raise BadInput("a directivity must have a finite power for each band and direction")
        if self.scene.box is not None:
            self._check_box(np.array(self.scene.box, np.float64), points)

    def _check_box(self, size: Float64Array, points: Float64Array) -> None:
        if not np.allclose(np.clip(points, 0, size), points, 0, _TOLERANCE):
            raise BadInput("the source and the receivers must be inside the box")
        images = len(self.receivers) * box_image_count(size, self.image_order, self.reach)
        if images > MAX_IMAGES:
            raise BadInput(
                f"image_order {self.image_order} gives about {images:,} images for these receivers, and the limit is"
                f" {MAX_IMAGES:,}; lower it, and the rays will carry the higher orders"
            )

    @property
    def reach(self) -> float:
        """The metres that sound travels in `seconds`."""
        return self.seconds * self.sound_speed

    @property
    def has_directions(self) -> bool:
        return bool(self.directivity or self.directional)

    @property
    def bins(self) -> int:
        return max(math.ceil(self.seconds / BIN_SECONDS - 1e-6), 1)


def receiver_radius(volume: float) -> float:
    """Return the radius of a receiver's sphere: 0.36 m in a living room, and 0.9 m in a concert hall."""
    return float(0.18 * volume ** (1 / 6))


def default_rays(
    volume: float,
    seconds: float,
    sound_speed: float = 343.0,
    room: tuple[RayScene, Point] | None = None,
    directivity: Directivity | None = None,
) -> int:
    """Return enough rays that two seeds agree within 2% in T30 and 0.3 dB in C80, on average over receivers.

    `seconds` is the shortest reverberation time of any band, for which Eyring's estimate will do. `room` is the scene
    and the source, for a pilot run. Without it the number holds only for a diffuse field, and most rooms need far more.
    """
    crossings_per_metre, metres = math.pi * receiver_radius(volume) ** 2 / volume, seconds * sound_speed
    rays = _DIFFUSE_CROSSINGS / max(crossings_per_metre * metres, 1e-9)
    if room and not room[0].is_free_field:
        for decay in _pilot_decays(*room, max(min(metres, 1000) / 15, volume ** (1 / 3) / 2)):
            late = min(0.08 * sound_speed, decay.metres_to(1e-5))  # a C80 above 50 dB is of no interest
            for start, noise in (decay.metres_to(1e-4), _T30_NOISE), (late, _C80_NOISE):
                rays = max(rays, decay.variance(start, crossings_per_metre) / noise**2)
    if directivity:  # rays of unequal energy count as fewer
        means, squares = directivity.power.mean(axis=1), np.square(directivity.power).mean(axis=1)
        rays *= min(float((squares[means > 0] / means[means > 0] ** 2).max(initial=1)), _MAX_DIRECTIVITY_FACTOR)
    most = MAX_DEFAULT_BOX_RAYS if room and room[0].box is not None else MAX_DEFAULT_RAYS
    return round_rays(min(max(rays, MIN_DEFAULT_RAYS), most))


def round_rays(rays: float) -> int:
    """Round a default to two significant digits."""
    return int(float(f"{rays:.2g}"))


def _pilot_decays(scene: RayScene, source: Point, step: float) -> list[Decay]:
    start = settle(scene, np.subtract(source, scene.origin))
    bands = np.unique(np.vstack([scene.reflectance, scene.scattering]), axis=1, return_index=True)[1]
    return [*filter(None, in_parallel(lambda band: pilot_decay(scene, start, band, step), bands, host.cores()))]
