"""A mesh's image sources. Specular rays propose sequences of planes, and each is then checked for each receiver.

The proposals depend on neither the receivers nor the seed. They may miss a sequence that only a very narrow beam
follows. The tracer leaves out exactly the sequences that the tree holds, so the rays carry the energy of such a one.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ringd_kernels.util.arrays import Float64Array, Int32Array
from ringd_kernels.util.jit import compiled

from .images import Paths
from .mesh import FAR, MISS, Mesh, facing, nearest, new_stack, rebound, sees
from .placement import clear_radius, first_hits
from .scene import RayScene
from .vectors import (
    Vector,
    as_vector,
    dot,
    even_directions,
    hot,
    inlined,
    internal,
    minus,
    mirrored,
    mix,
    moved,
    unit,
    vector,
)

PROPOSAL_RAYS = 1 << 16
DIRECT = np.uint64(1)  # the key of the empty sequence; a reflection in a plane makes it `mix(key, plane)`

# A path is checked for a point beside the receiver, in no special direction. A path that runs exactly through an edge
# then falls on one side of it, and counts exactly once.
_SIDESTEP, _MAX_SIDESTEP = np.array([0.3183, 0.8314, 0.4555]), 0.004
_CLOSE = 0.05  # metres from the source to a surface
_SKIN = 1e-8  # metres by which a checked path starts off a surface


class ImageTree(NamedTuple):
    """Sequences of planes, each of which extends its parent by one. The first is the direct sound."""

    parents: Int32Array
    planes: Int32Array
    positions: Float64Array  # (n, 3): the image of the settled source
    keys: NDArray[np.uint64]  # a hash set of the sequences' keys, with linear probing; 0 marks a free slot


def proposal_directions(mesh: Mesh, source: Float64Array) -> Float64Array:
    """Return the directions of the rays that propose sequences.

    They are even, unless the source is close to a surface. Paths that skim that surface then lie in very narrow beams,
    so a quarter of the rays are flattened toward it. They meet it after anything from 0.3 to 100 m.
    """
    directions, random = even_directions(PROPOSAL_RAYS), np.random.default_rng(0)
    triangles = first_hits(mesh, source, even_directions(48), _CLOSE)[0]
    skimming = directions[::4]
    for *normal, offset in mesh.planes[np.unique(mesh.plane_of[triangles[triangles != MISS]])]:
        slopes = abs(source @ normal - offset) / 10 ** random.uniform(-0.5, 2, len(skimming))
        flattening = (1 - slopes) * (random.random(len(skimming)) < 0.7)
        skimming -= np.outer(np.einsum("ij,j->i", skimming, normal) * flattening, normal)
    return directions


def propose(mesh: Mesh, source: Float64Array, directions: Float64Array, sequences: Int32Array) -> None:
    """Fill each row of `sequences` with the planes that one specular ray hits, up to a `MISS`."""
    _propose(mesh, as_vector(source), directions, sequences, new_stack())


def key_slots(order: int) -> int:
    """Return the size of a tree's hash set, which is a power of two and at most half full."""
    return 2 << (order * PROPOSAL_RAYS).bit_length()


def grow_tree(mesh: Mesh, source: Float64Array, sequences: Int32Array) -> ImageTree:
    """Merge the proposed sequences and all their beginnings into a tree."""
    capacity = sequences.size + 1
    keys = np.zeros(key_slots(sequences.shape[1]), np.uint64)
    tree = ImageTree(np.zeros(capacity, np.int32), np.zeros(capacity, np.int32), np.zeros((capacity, 3)), keys)
    tree.positions[0] = source
    count = _grow(mesh, sequences, tree, np.zeros(len(keys), np.int32))
    return ImageTree(tree.parents[:count].copy(), tree.planes[:count].copy(), tree.positions[:count].copy(), keys)


def mesh_images(
    scene: RayScene,
    tree: ImageTree,
    source: Float64Array,
    receiver: Float64Array,
    settled: Float64Array,
    departing: bool,
) -> Paths:
    """Return the paths of the images that a receiver hears. They have `departures` if `departing`.

    Paths are checked between the settled points, and measured between the true ones.
    """
    mesh, stack = scene.mesh, new_stack()
    eye = as_vector(settled + _SIDESTEP * clear_radius(mesh, settled, 2 * _MAX_SIDESTEP) / 2)
    ends = as_vector(source), as_vector(receiver)
    positions, gains, departures = _audible(mesh, tree, scene.specular_gain, *ends, eye, stack)
    return Paths(positions - receiver, gains.astype(np.float32), departures if departing else None)


@inlined
def slot_of(keys: NDArray[np.uint64], key: Any) -> int:
    """Return the slot of a hash set that holds a key, or else the free one where it belongs."""
    slot = int(np.int64(key) & len(keys) - 1)
    while keys[slot] and keys[slot] != key:
        slot = slot + 1 & len(keys) - 1
    return slot


@hot
def _propose(mesh: Mesh, source: Vector, directions: Float64Array, sequences: Int32Array, stack: Int32Array) -> None:
    for row in range(len(sequences)):
        origin, direction = source, unit(vector(directions[row]))
        for bounce in range(sequences.shape[1]):
            triangle, distance = nearest(mesh, origin, direction, FAR, stack)
            if triangle == MISS:
                sequences[row, bounce] = MISS
                break
            sequences[row, bounce] = mesh.plane_of[triangle]
            normal = facing(mesh, triangle, direction)[0]
            origin, direction = rebound(origin, direction, distance, normal, mesh.epsilon), mirrored(direction, normal)


@hot
def _grow(mesh: Mesh, sequences: Int32Array, tree: ImageTree, node_in_slot: Int32Array) -> int:
    tree.keys[slot_of(tree.keys, DIRECT)] = DIRECT
    count = 1
    for row in range(len(sequences)):
        key, node = DIRECT, 0
        for plane in sequences[row]:
            if plane == MISS:
                break
            key = mix(key, plane)
            slot = slot_of(tree.keys, key)
            if not tree.keys[slot]:
                tree.keys[slot], node_in_slot[slot] = key, count
                tree.parents[count], tree.planes[count] = node, plane
                image = tree.positions[count]
                image[0], image[1], image[2] = _image_in(mesh.planes[plane], vector(tree.positions[node]))
                count += 1
            node = node_in_slot[slot]
    return count


@compiled
def _audible(
    mesh: Mesh,
    tree: ImageTree,
    specular_gain: Float64Array,
    source: Vector,
    receiver: Vector,
    eye: Vector,
    stack: Int32Array,
) -> tuple[Float64Array, Float64Array, Float64Array]:
    """Return the positions, gains and departures of the images whose paths reach `eye`."""
    path = np.empty((len(stack), 2), np.int32)
    nodes = np.empty(len(tree.parents), np.int32)
    count = _select(mesh, tree, eye, nodes, path, stack)
    positions, departures, gains = np.empty((count, 3)), np.empty((count, 3)), np.ones((count, specular_gain.shape[1]))
    for row in range(count):
        image, target, steps = source, receiver, _follow(mesh, tree, nodes[row], eye, path, stack)
        for step in range(steps - 1, -1, -1):
            image = _image_in(mesh.planes[path[step, 0]], image)
            target = _image_in(mesh.planes[path[steps - 1 - step, 0]], target)  # the source aims at this image
            for band in range(gains.shape[1]):
                gains[row, band] *= specular_gain[path[step, 1], band]
        positions[row, 0], positions[row, 1], positions[row, 2] = image
        departures[row, 0], departures[row, 1], departures[row, 2] = minus(target, source)
    return positions, gains, departures


@internal
def _select(mesh: Mesh, tree: ImageTree, eye: Vector, nodes: Int32Array, path: Int32Array, stack: Int32Array) -> int:
    """List the audible images in `nodes`, and return their number."""
    count = 0
    for node in range(len(tree.parents)):
        if _is_plausible(mesh, tree, node, eye) and _follow(mesh, tree, node, eye, path, stack) >= 0:
            nodes[count], count = node, count + 1
    return count


@inlined
def _is_plausible(mesh: Mesh, tree: ImageTree, node: int, point: Vector) -> bool:
    """Return whether a path meets each of its planes near that plane's triangles. This needs no BVH."""
    while node:
        plane, image = tree.planes[node], vector(tree.positions[node])
        here, there = _height(mesh.planes[plane], point), _height(mesh.planes[plane], image)
        if here * there > 0:
            return False
        point, bounds = moved(point, minus(image, point), here / (here - there)), mesh.plane_bounds[plane]
        for axis in range(3):
            if not bounds[axis] <= point[axis] <= bounds[axis + 3]:
                return False
        node = tree.parents[node]
    return True


@internal
def _follow(mesh: Mesh, tree: ImageTree, node: int, point: Vector, path: Int32Array, stack: Int32Array) -> int:
    """Follow an image's path back from a point, and note each reflection's plane and material.

    Return the number of reflections, or −1 if the path misses a surface or is blocked.
    """
    steps = 0
    while node:
        direction = unit(minus(vector(tree.positions[node]), point))
        triangle, distance = nearest(mesh, point, direction, FAR, stack)
        if triangle == MISS or mesh.plane_of[triangle] != tree.planes[node]:
            return -1
        normal, material = facing(mesh, triangle, direction)
        path[steps, 0], path[steps, 1] = tree.planes[node], material
        point, node, steps = rebound(point, direction, distance, normal, _SKIN), tree.parents[node], steps + 1
    return steps if sees(mesh, point, vector(tree.positions[0]), stack) else -1


@inlined
def _height(plane: Float64Array, point: Vector) -> float:
    return float(dot(vector(plane), point) - plane[3])


@inlined
def _image_in(plane: Float64Array, point: Vector) -> Vector:
    return moved(point, vector(plane), -2 * _height(plane, point))
