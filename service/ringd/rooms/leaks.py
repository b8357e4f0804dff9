"""Locates the openings through which sound leaves a mesh.

They are a minimum cut: the fewest links that separate the open air of a room from the grid's faces. The cut is first
found on large blocks of cells. It is then found again on blocks of half the size, but only near where it lay, until
the blocks are single cells. So the graphs stay small, whatever the size of the grid.
"""

import itertools
import math
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from scipy.sparse.csgraph import breadth_first_order, maximum_flow
from scipy.spatial import KDTree

from ringd.geometry.graph import components
from ringd_client.models import Leak
from ringd_kernels.fdtd.grid import Triple
from ringd_kernels.fdtd.scene import Scene
from ringd_kernels.util.arrays import Float64Array
from ringd_kernels.util.cancellation import raise_if_cancelled

from .air_graph import OUTSIDE, AirGraph, Edges
from .connectivity import AirRegions, Integers

Mask = NDArray[np.bool_]

MAX_LEAKS = 16
_MAX_BLOCKS = 1 << 15  # of the first graph
_MAX_REFINED = 1 << 13  # edges of a cut that are refined; an opening with more is large, and known well enough
_MAX_SEARCHED, _MAX_SEARCHED_RUNS = 1 << 13, 1 << 20  # nodes near a cut, and their runs, to search for a narrower one
_SAME_OPENING = 2  # cut edges this many blocks apart belong together, as the links of a slanting crack do
_INDOOR_WALLS = 4  # of the six directions, so that a room may lack its roof and a wall
_PINHOLE_LINKS = 4
_MISSING_AREA, _MISSING_SHARE = 4.0, 0.25  # a missing face has this many m², or this share of the grid's least face


def are_indoors(air: AirRegions, cells: Integers) -> Mask:
    """Return whether walls lie around each cell, which is a row of three indices, in most directions."""
    return air.walls_around(cells) >= _INDOOR_WALLS


def is_indoors(air: AirRegions, cell: Triple) -> bool:
    return bool(are_indoors(air, np.array([cell]))[0])


def typical_indoor_cell(air: AirRegions) -> Triple | None:
    """Return a cell from the bulk of the open air that is indoors, if there is any."""
    starts, stops = air.runs(air.open)
    middles = np.column_stack(np.unravel_index((starts + stops) // 2, air.shape))
    volumes = np.cumsum((stops - starts) * are_indoors(air, middles))
    if not volumes.any():
        return None
    x, y, z = middles[np.searchsorted(volumes, volumes[-1] / 2)].tolist()
    return x, y, z


def find_leaks(scene: Scene, air: AirRegions, start: Triple) -> list[Leak]:
    """Find the largest openings of the room around the cell `start`, whose air must reach the grid's faces."""
    block = 2
    while math.prod(-(-count // block) for count in air.shape) > _MAX_BLOCKS:
        block *= 2
    graph = AirGraph(air, air.runs(air.around([start])), block)
    cells = np.array([np.ravel_multi_index(start, air.shape)])
    origin = graph.nodes_of(cells)
    core = _core(graph, air, origin)
    inner, outer = core.copy(), np.zeros_like(core)
    core &= graph.is_clear  # any other node may reach through a crack, and so must be free to split
    leaks = []
    while True:
        inner[origin] = True
        inside = _minimum_cut(graph, inner, outer)
        cut = graph.edges.take(inside[graph.edges.tails] != np.append(inside, False)[graph.edges.heads])
        centres = _centres(graph, cut)
        openings = _openings(centres / graph.block)
        refined = _to_refine(openings) & (graph.block > 1)
        for opening in _largest(openings[~refined], cut.counts[~refined]):
            edges = openings == opening
            leaks.append(_leak(scene, cut.take(edges), centres[edges], inside, graph.block))
        if not refined.any():
            return sorted(leaks, key=lambda leak: -leak.area)[:MAX_LEAKS]

        runs, parents = graph.runs_of(_around(graph, cut.take(refined), inside & ~core))
        graph = AirGraph(air, runs, graph.block // 2)
        parents = parents[np.searchsorted(runs.starts, graph.firsts, side="right") - 1]
        core, origin = core[parents], graph.nodes_of(cells)
        inner, outer = core | graph.is_border & inside[parents], graph.is_border & ~inside[parents]


def describe_leaks(scene: Scene, leaks: Sequence[Leak]) -> str:
    """Say where the largest leak is, how large it is and what to do, to follow "sound leaks to the grid's faces"."""
    largest, (least, middle, _) = leaks[0], sorted(scene.size)
    place = f"at [{', '.join(f'{metres:z.2f}' for metres in largest.position)}]"
    links, area = max(round(largest.area / scene.cell_size**2), 1), f"{largest.area:.3g} m²"
    if links <= _PINHOLE_LINKS:
        what = f"a crack of {links} link{'s' * (links > 1)} ({area}) {place}"
        advice = "little escapes there, but check that the faces meet"
    elif largest.area < min(_MISSING_AREA, _MISSING_SHARE * least * middle):
        what, advice = f"a gap of {area} {place}", "it absorbs like an open window, so close it"
    else:
        what, advice = f"an opening of {area} {place}", "a roof, a wall or a floor may be missing"
    rest = f"{sum(leak.area for leak in leaks[1:]):.3g} m²"
    others = f", and {len(leaks) - 1} more of {rest} in all that `leaks` lists" if leaks[1:] else ""
    return f"through {what}{others}; {advice}"


def _core(graph: AirGraph, air: AirRegions, origin: Integers) -> Mask:
    """Choose the nodes that are surely in the room: the wall-free blocks indoors that are joined to the nearest one."""
    corners = [graph.lows + end * (graph.sides - 1) for end in itertools.product((0, 1), repeat=3)]
    clear = graph.is_clear & (np.min([air.walls_around(cells) for cells in corners], axis=0) >= _INDOOR_WALLS)
    if not clear.any():  # the room is hardly larger than a block
        return are_indoors(air, np.column_stack(np.unravel_index(graph.firsts, air.shape)))
    tails, heads, links, counts = graph.edges.take(graph.edges.heads != OUTSIDE)
    whole = counts * graph.sides[tails, links // 2] == graph.sides[tails].prod(axis=1)
    bodies = components(len(graph), np.array([tails, heads], np.int32)[:, whole & clear[tails] & clear[heads]])
    joined = sparse.csr_array((counts, (tails, heads)), (len(graph), len(graph)))
    nearest = breadth_first_order(joined, origin[0], False, False)
    return np.asarray(bodies == bodies[nearest[clear[nearest]][0]])


def _minimum_cut(graph: AirGraph, inner: Mask, outer: Mask) -> Mask:
    """Separate the `inner` nodes from the `outer` ones and the grid's faces. Return the largest inner side that can."""
    raise_if_cancelled()
    source, sink = len(graph), len(graph) + 1
    merged = np.append(np.select([inner, outer], [source, sink], np.arange(len(graph))), sink)
    tails, heads = merged[graph.edges.tails], merged[graph.edges.heads]
    counts = np.where(tails == heads, 0, graph.edges.counts).astype(np.int32)
    capacities = sparse.csr_array((counts, (tails.astype(np.int32), heads.astype(np.int32))), (sink + 1, sink + 1))
    capacities = (capacities + capacities.T).tocsr()
    # The flow is symmetric, so it may run from the sink. What that still reaches is the least outer side.
    spare = capacities - maximum_flow(capacities, sink, source).flow
    inside = np.ones(sink + 1, bool)
    inside[breadth_first_order(spare > 0, sink, return_predecessors=False)] = False
    return np.asarray(inside[merged[:-1]])


def _centres(graph: AirGraph, edges: Edges) -> Float64Array:
    """Return the middle of the block's face that each edge passes through, in cells from the grid's corner."""
    axes, up = np.divmod(edges.links, 2)
    shares = np.where(axes[:, None] == np.arange(3), up[:, None], 0.5)
    return np.asarray(graph.lows[edges.tails] + shares * graph.sides[edges.tails])


def _openings(centres: Float64Array) -> NDArray[np.int32]:
    """Label each cut edge with its opening, given its centre in blocks."""
    pairs = KDTree(centres).query_pairs(_SAME_OPENING, p=np.inf, output_type="ndarray")
    return components(len(centres), pairs.T.astype(np.int32))


def _to_refine(openings: NDArray[np.int32]) -> Mask:
    """Choose the edges of as many openings as the next graph can hold, from the smallest up."""
    sizes = np.bincount(openings)
    order = np.argsort(sizes, kind="stable")
    return np.isin(openings, order[np.cumsum(sizes[order]) <= _MAX_REFINED])


def _around(graph: AirGraph, cut: Edges, doubtful: Mask) -> Mask:
    """Choose the nodes at the ends of some edges, their neighbours, and the nearest of the `doubtful` nodes.

    Large blocks hide a crack, so an opening may only lead out of a cavity, with a narrower crack further in.
    """
    tails, heads, _, _ = graph.edges.take(graph.edges.heads != OUTSIDE)

    def neighbours(nodes: Mask) -> Mask:
        near = nodes[tails] | nodes[heads]
        return np.bincount(np.concatenate([tails[near], heads[near]]), minlength=len(graph)) > 0

    chosen = np.isin(np.arange(len(graph)), [cut.tails, cut.heads])
    chosen |= neighbours(chosen)
    most = min(_MAX_SEARCHED, _MAX_SEARCHED_RUNS // graph.block**2)
    while np.count_nonzero(chosen) < np.count_nonzero(wider := chosen | neighbours(chosen) & doubtful) <= most:
        chosen = wider
    return chosen


def _largest(openings: NDArray[np.int32], counts: Integers) -> Integers:
    links = np.bincount(openings, counts)
    return np.argsort(-links, kind="stable")[: min(np.count_nonzero(links), MAX_LEAKS)]


def _leak(scene: Scene, edges: Edges, centres: Float64Array, inside: Mask, block: int) -> Leak:
    # The links of a tilted opening form a staircase. Its true area is the length of their sum as outward vectors.
    axes, up = np.divmod(edges.links, 2)
    net = np.bincount(axes, np.where(inside[edges.tails] == up, 1, -1) * edges.counts, 3)
    faces = np.linalg.norm(net) + edges.counts.sum() - np.abs(net).sum()
    # The middle of a slit that runs around a room is not on the slit.
    middle = np.average(centres, axis=0, weights=edges.counts)
    nearest = centres[np.linalg.norm(centres - middle, axis=1).argmin()]
    cells = middle if math.dist(middle, nearest) <= block else nearest
    x, y, z = (scene.origin + cells * scene.cell_size).round(6).tolist()
    return Leak(position=(x, y, z), area=float(f"{faces * scene.cell_size**2:.6g}"))
