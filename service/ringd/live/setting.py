"""All that a geometric response depends on: the walls, and where its source and receivers are. It is immutable."""

import math
from bisect import bisect_left
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from ringd.acoustics.bands import bands_around
from ringd.direction.aimed import Aimed
from ringd.direction.frame import Frame
from ringd.direction.patterns import Pattern
from ringd.geometry.lazy import lazy
from ringd.rooms.ray_scene import RayRoom
from ringd.rooms.room import Room
from ringd_client.models import Faces, Receiver, SetSource
from ringd_client.models.commands import Move
from ringd_client.models.direction import Vector
from ringd_kernels.raytracing.scene import RayScene
from ringd_kernels.util.arrays import Float64Array

_NEAREST = 0.01  # metres; a receiver that is closer to a source hears it as from there
_LOWEST_BAND = 0.6  # of `max_frequency`; lower bands are not traced


class Pose(NamedTuple):
    """Where a source or a receiver is, and which way it faces."""

    position: Vector
    facing: Vector | None = None
    up: Vector | None = None

    @classmethod
    def of(cls, given: Receiver | SetSource | Move, room: Room, before: "Pose | None" = None) -> "Pose":
        """Take what a request gives, and the rest from `before`. Raises `Invalid`."""
        position, facing, up = before or (None, None, None)
        if given.cell:
            x, y, z = (room.lattice.centre(axis, index) for axis, index in enumerate(given.cell))
            position = x, y, z
        position = given.position or position
        assert position
        pose = cls(position, given.facing or facing, given.up or up)
        Frame.of(pose.facing, pose.up)
        return pose

    @classmethod
    def restored(cls, fields: list[Any]) -> "Pose":
        position, facing, up = (field and tuple(field) for field in fields)
        return cls(position, facing, up)

    def aim(self, pattern: Pattern) -> Aimed:
        return Aimed(pattern, Frame.of(self.facing, self.up))


@dataclass(frozen=True, eq=False)
class Surfaces:
    """A room's walls as the rays see them. The first use of its `scene` is slow, and any thread may make it."""

    room: RayRoom
    frequencies: list[float]  # of the scene's bands

    @classmethod
    def of(cls, room: Room, bandwidth: float) -> "Surfaces":
        rays = RayRoom(room.geometry, Faces.model_validate({face: info.wall for face, info in room.walls.items()}))
        bands = [float(band.nominal) for band in bands_around(rays.frequencies(bandwidth))]
        bands = bands[: bisect_left(bands, bandwidth) + 1]
        return cls(rays, [band for band in bands if band >= _LOWEST_BAND * room.max_frequency] or bands[-1:])

    @lazy
    def scene(self) -> RayScene:
        return self.room.scene(self.frequencies)

    def within(self, position: Vector) -> Float64Array:
        """Move a position into a box, whose grid may be a little larger."""
        box = self.scene.box
        return np.array(position, float) if box is None else np.clip(position, 0, box)


class Setting(NamedTuple):
    surfaces: Surfaces
    source: Pose
    receivers: tuple[Pose, ...]

    @property
    def source_point(self) -> Float64Array:
        return self.surfaces.within(self.source.position)

    def receiver_point(self, number: int) -> Float64Array:
        source, point = self.source_point, self.surfaces.within(self.receivers[number].position)
        if math.dist(source, point) < _NEAREST:
            point = source + np.copysign(
                _NEAREST / math.sqrt(3), self.surfaces.room.geometry.mesh.bounds.mean(0) - source
            )
        return point
