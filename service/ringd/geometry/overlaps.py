"""Decides which surface shows where faces overlap in one plane.

Objects that are added to a room have a precedence, which comes before these rules:

1. The smallest patch shows, on both sides. `coplanar` says what a patch is.
2. Among equal patches, a side goes to one that faces it.
3. If that leaves a choice, it goes to the surface with the least area in all, and then to the first in the file.

A transparent face takes no part, so whatever is drawn with it stays. What shows is painted onto the largest patch,
which keeps its place. So a panel that was drawn a little off its wall leaves no crack.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ringd_kernels.util.arrays import Float64Array, Int64Array

from .coplanar import Contacts, Planes, corner_keys, distinct, dot, find_contacts, tolerance_for
from .pieces import Pieces, cut_into_pieces

_LAST = np.iinfo(np.int64).max


@dataclass(frozen=True, eq=False)
class VisibleFaces:
    """The triangles that sound can meet. No two overlap in a plane, and none is transparent or without area."""

    triangles: Float64Array  # (triangle, corner, axis)
    front: NDArray[np.int32]  # the surface on the side that the right-hand normal points to, as an index into the names
    back: NDArray[np.int32]  # the surface on the other side

    def by_surface(self, amounts: Float64Array, count: int) -> Float64Array:
        """Sum an amount for each triangle over the triangles that show each of `count` surfaces, on either side."""
        behind = np.where(self.back != self.front, amounts, 0)
        return np.asarray(np.bincount(self.front, amounts, count) + np.bincount(self.back, behind, count), float)


class _Layers(NamedTuple):
    """The faces that lie over each piece, including the one that it is part of."""

    pieces: Int64Array
    surfaces: NDArray[np.int32]
    patch_areas: Float64Array
    reversed: NDArray[np.bool_]  # whether it is wound against the piece
    carries: NDArray[np.bool_]  # whether it gives the shape here, in place of the piece


class Overlaps:
    """Where the triangles of a mesh overlap. Finding that is slow, but does not depend on the materials."""

    def __init__(
        self,
        triangles: Float64Array,
        surfaces: NDArray[np.int32],
        surface_areas: Float64Array,
        bounds: Float64Array,
        precedence: Int64Array | None = None,
    ) -> None:
        """A surface shows before any of lower `precedence`."""
        self._precedence = np.zeros(len(surface_areas), np.int64) if precedence is None else precedence
        self._triangles, self._surfaces = triangles, surfaces
        self._by_area = np.argsort(surface_areas, kind="stable").astype(np.int32)
        self._tolerance = tolerance_for(bounds)
        self._stacked: tuple[Pieces, _Layers] | None = None

        normals = np.cross(triangles[:, 1] - triangles[:, 0], triangles[:, 2] - triangles[:, 0])
        lengths, keys = np.sqrt(dot(normals, normals)), corner_keys(triangles)
        self._real = distinct(keys, surfaces) & (lengths > 0)
        if not self._real.any():
            return
        real = slice(None) if self._real.all() else self._real  # a slice copies nothing
        planes = Planes(triangles[real], normals[real] / lengths[real, None], lengths[real] / 2, self._tolerance)
        if contacts := find_contacts(planes, surfaces[real], keys[real]):
            pieces = cut_into_pieces(planes, contacts, keys[real])
            layers = _layers(planes, contacts, pieces, surfaces[real])
            self._stacked = pieces._replace(owners=np.flatnonzero(self._real)[pieces.owners]), layers

    @property
    def stacked_surfaces(self) -> NDArray[np.int32]:
        """The pairs of different surfaces whose faces overlap, in both orders, as two rows."""
        if not self._stacked:
            return np.empty((2, 0), np.int32)
        pieces, layers = self._stacked
        pairs = np.array([layers.surfaces, self._surfaces[pieces.owners[layers.pieces]]])
        return np.unique(pairs[:, pairs[0] != pairs[1]], axis=1)

    def resolve(self, opaque: NDArray[np.bool_]) -> VisibleFaces:
        """Return the faces that show, given which surfaces are opaque. Those that stay whole keep the file's order."""
        triangles, surfaces = self._triangles, self._surfaces
        kept = self._real & opaque[surfaces]
        if not self._stacked:
            chosen = slice(None) if kept.all() else kept
            return VisibleFaces(triangles[chosen], surfaces[chosen], surfaces[chosen])
        pieces, layers = self._stacked
        shown = self._shown(len(pieces.owners), _Layers._make(column[opaque[layers.surfaces]] for column in layers))
        shown[:, ~kept[pieces.owners]] = -1

        sides = np.array([surfaces, surfaces])
        sides[:, pieces.owners] = shown
        split = np.zeros(len(kept), bool)
        split[pieces.owners[(sides[:, pieces.owners] != shown).any(axis=0)]] = True
        kept &= ~split & (sides[0] >= 0)
        added = (split[pieces.owners] & (shown[0] >= 0))[pieces.triangle_pieces]
        front, back = np.hstack([sides[:, kept], shown[:, pieces.triangle_pieces[added]]])
        return VisibleFaces(np.concatenate([triangles[kept], pieces.triangles[added]]), front, back)

    def _shown(self, count: int, layers: _Layers) -> NDArray[np.int32]:
        """Return the surfaces on the front and the back of each piece, or −1 where another face gives the shape."""
        precedence, highest, least = self._precedence[layers.surfaces], np.full(count, -_LAST), np.full(count, np.inf)
        np.maximum.at(highest, layers.pieces, precedence)
        areas = np.where(precedence == highest[layers.pieces], layers.patch_areas, np.inf)
        np.minimum.at(least, layers.pieces, areas)
        equal = areas <= (least + 4 * self._tolerance * np.sqrt(least))[layers.pieces]
        ranks, surfaces = np.argsort(self._by_area)[layers.surfaces], len(self._by_area)
        best = np.full((2, count), _LAST)
        for side, faces_away in zip(best, (layers.reversed, ~layers.reversed), strict=True):
            np.minimum.at(side, layers.pieces[equal], (ranks + surfaces * faces_away)[equal])
        shown: NDArray[np.int32] = self._by_area[best % surfaces]
        shown[:, layers.pieces[layers.carries]] = -1
        return shown


def _layers(planes: Planes, contacts: Contacts, pieces: Pieces, surfaces: NDArray[np.int32]) -> _Layers:
    patches, sheets, count = contacts.patches, contacts.sheets, len(pieces.owners)
    numbers, faces = np.hstack([[np.arange(count), pieces.owners], pieces.layers])
    owners = pieces.owners[numbers]
    earlier = sheets[faces] < sheets[owners]

    # Where a patch overlaps itself, as a doubled face does, its area counts once.
    doubled = np.unique(numbers[earlier & (patches[faces] == patches[owners])])
    areas = np.bincount(patches, planes.areas, len(patches))
    areas -= np.bincount(patches[pieces.owners[doubled]], pieces.areas[doubled], len(patches))
    theirs, ours = areas[patches[faces]].clip(0), areas[patches[owners]].clip(0)
    reversed = dot(planes.normals[faces], planes.normals[owners]) < 0
    return _Layers(numbers, surfaces[faces], theirs, reversed, (theirs > ours) | ((theirs == ours) & earlier))
