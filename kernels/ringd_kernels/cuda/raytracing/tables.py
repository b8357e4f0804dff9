"""Packs a mesh for the GPU: a four-wide BVH with 15-bit boxes, and triangles as three planes each.

Rays diverge, so every thread of a warp reads another node, and the kernel's speed follows the bytes that a ray reads.
A node is 64 bytes: for each of four children a word of bounds on each axis, and then a reference (see `bvh.cuh`).
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ringd_kernels.raytracing.bvh import LEAF_BITS
from ringd_kernels.raytracing.mesh import CORNER, EDGE_1, EDGE_2, NORMAL, Mesh
from ringd_kernels.util.arrays import Float32Array, Int64Array

WIDTH = 4
ROOT = 1  # the index of the first node, since reference 0 ends a traversal
BYTES_PER_TRIANGLE = 128  # at most, with its share of the nodes

_STEPS = 1 << 15  # of the grid, along each side
_NO_CHILD = -1
_NO_BOUNDS = 0x8000_FFFF  # the lower bound is above the upper one


class MeshTables(NamedTuple):
    nodes: NDArray[np.uint32]  # (nodes, 4, WIDTH)
    triangles: Float32Array  # (n, 3, 4)
    surfaces: NDArray[np.uint32]  # (n, 4): the front's material, the back's, the plane, and see `_flat_parts`
    grid_size: float  # the side of the cube about the origin in which the boxes are quantised
    reference_mask: int


def pack(mesh: Mesh) -> MeshTables:
    slots = _collapse(mesh)
    present, children = slots != _NO_CHILD, mesh.children.ravel()[slots].astype(np.int64)
    inner = present & (children >= 0)
    references = np.where(inner, ROOT + np.cumsum(inner).reshape(inner.shape) << LEAF_BITS, ~children * present)

    grid_size = 2.001 * float(np.abs(mesh.boxes[0]).max())
    steps = mesh.boxes.reshape(-1, 6)[slots] * np.float32(_STEPS / grid_size) + np.float32(_STEPS / 2)
    low, high = (steps[..., :3] - 0.1).astype(np.uint32), (steps[..., 3:] + 1.1).astype(np.uint32)
    nodes = np.zeros((ROOT + len(slots), 4, WIDTH), np.uint32)
    nodes[ROOT:, :3] = np.where(present[..., None], low | high << 16 | 0x8000_8000, _NO_BOUNDS).transpose(0, 2, 1)
    nodes[ROOT:, 3] = references

    surfaces = np.zeros((len(mesh.triangles), 4), np.uint32)
    surfaces[:, :2], surfaces[:, 2] = mesh.materials, mesh.plane_of
    surfaces[:, 3] = _flat_parts(mesh, slots, references)
    mask = (1 << int(references.max() + 1).bit_length()) - 1
    return MeshTables(nodes, _as_planes(mesh), surfaces, grid_size, mask)


def _collapse(mesh: Mesh) -> Int64Array:
    """Merge binary nodes into wide ones, breadth first, by opening each node's largest child until it is full.

    Return each wide node's children, as `2 × node + side` in the binary tree.
    """
    sizes = (mesh.boxes[..., 3:] - mesh.boxes[..., :3]).reshape(-1, 3)
    children = np.append(mesh.children, -1)  # so that `_NO_CHILD` reads as a leaf
    areas = np.where(children >= 0, np.append(np.einsum("ij,ij->i", sizes, np.roll(sizes, 1, axis=1)), 0), -1)
    levels, roots = [], np.zeros(1, np.int64)
    while len(roots):
        slots = np.full((len(roots), WIDTH), _NO_CHILD)
        slots[:, 0], slots[:, 1] = 2 * roots, 2 * roots + 1
        for free in range(2, WIDTH):
            largest = areas[slots].argmax(axis=1)
            opened = children[slots[np.arange(len(slots)), largest]]
            rows = np.flatnonzero(opened >= 0)
            slots[rows, largest[rows]], slots[rows, free] = 2 * opened[rows], 2 * opened[rows] + 1
        levels.append(slots)
        roots = children[slots][children[slots] >= 0]
    return np.vstack(levels)


def _flat_parts(mesh: Mesh, slots: Int64Array, references: Int64Array) -> Int64Array:
    """Return, for each triangle, the reference of the largest subtree around it that lies in one plane, or else 0.

    A ray that leaves a triangle starts within the boxes around it, but need not search such a subtree.
    """
    starts, stops = mesh.spans.reshape(-1, 2)[slots].transpose(2, 0, 1)
    run_of = np.cumsum(np.diff(mesh.plane_of, prepend=0) != 0)  # of consecutive triangles in one plane
    flat = (slots != _NO_CHILD) & (run_of[starts] == run_of[stops - 1])
    starts, stops, references = starts[flat], stops[flat], references[flat]
    order = np.lexsort((-stops, starts))
    outermost = order[np.diff(np.maximum.accumulate(stops[order]), prepend=0) > 0]
    changes = np.zeros(len(run_of) + 1, np.int64)
    changes[starts[outermost]] += references[outermost]
    changes[stops[outermost]] -= references[outermost]
    return np.cumsum(changes[:-1])


def _as_planes(mesh: Mesh) -> Float32Array:
    """Give each triangle its own plane, and the two that measure a point's barycentric coordinates.

    Each edge is moved outward by more than single precision's rounding, so that no ray slips between two triangles.
    """
    corner, edge_1, edge_2, normal = (mesh.triangles[:, at : at + 3] for at in (CORNER, EDGE_1, EDGE_2, NORMAL))
    u, v = np.cross(edge_2, normal), np.cross(normal, edge_1)
    doubled_area = np.einsum("ij,ij->i", u, edge_1)
    margins = [mesh.epsilon / 4 * np.sqrt(np.einsum("ij,ij->i", edge, edge)) for edge in (u, v, u + v)]
    scale = 1 / (doubled_area + sum(margins))
    planes = np.empty((len(corner), 3, 4), np.float32)
    planes[:, 0, :3], planes[:, 0, 3] = normal, np.einsum("ij,ij->i", normal, corner)
    for row, gradient, margin in (1, u, margins[0]), (2, v, margins[1]):
        planes[:, row, :3] = gradient * scale[:, None]
        planes[:, row, 3] = (margin - np.einsum("ij,ij->i", gradient, corner)) * scale
    return planes
