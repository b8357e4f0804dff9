"""A source's images on their own, without rays, for a receiver that moves."""

import numpy as np

from .image_tree import ImageTree, grow_tree, mesh_images, proposal_directions, propose
from .images import Images, arrivals, box_images
from .placement import settle
from .scene import Point, RayScene
from .threads import over_spans


class ImageSources:
    """A source's image sources, for any receiver. They are the paths that its rays leave out. Threads may share it."""

    def __init__(self, scene: RayScene, source: Point, order: int, cores: int) -> None:
        """In a mesh this takes tens of milliseconds, and `at` then takes about one."""
        self._scene, self._order = scene, order
        self._source = np.subtract(source, scene.origin)
        self._settled = settle(scene, self._source)
        self._tree = None if scene.box is not None else self._grow(cores)

    def at(self, receiver: Point, seconds: float, sound_speed: float) -> Images:
        """Return the arrivals within `seconds`, with their departures."""
        scene, point = self._scene, np.subtract(receiver, self._scene.origin)
        if self._tree:
            paths = mesh_images(scene, self._tree, self._source, point, settle(scene, point, self._settled), True)
        else:
            paths = box_images(scene, self._source, point, self._order, seconds * sound_speed, True)
        return arrivals(paths, seconds, sound_speed)

    def _grow(self, cores: int) -> ImageTree:
        mesh, source = self._scene.mesh, self._settled
        directions = proposal_directions(mesh, source) if self._order and len(mesh.triangles) else np.empty((0, 3))
        sequences = np.empty((len(directions), self._order), np.int32)
        if len(directions):
            rays = slice(0, len(directions))
            over_spans(lambda some: propose(mesh, source, directions[some], sequences[some]), rays, cores)
        return grow_tree(mesh, source, sequences)
