"""Chooses the variant and the tiles that step a bare box fastest on a GPU.

Each variant offers the plans that fit, with an estimate of their time per step, and the quickest wins. The estimates'
constants were fitted on an H200. They only have to rank plans and to size a burst.
"""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import lru_cache

from ringd_kernels.fdtd.grid import Triple
from ringd_kernels.util.intmath import ceil_div, round_up

from ..properties import GpuProperties
from .halo_layout import Layout
from .structs import MAX_PACKETS, ROWS

WARP = 32
QUAD_BYTES = 16
_DEPTH = 4  # steps in a time tile under `streaming`
_SLOTS_BYTES = 4  # a quad's indices in the tables of receivers and sources, under `on_chip`
_IO_REGION_BYTES = 12
_LONGEST_RUN = 32  # a thread has a bit for each of its quads
STATIC_SHARED = 6656  # the rules, the coordinator and the order


@dataclass(frozen=True)
class Variant:
    """The parameters that are fixed when a kernel is compiled. They depend on the GPU, and never on the grid."""

    name: str  # of its header file
    max_threads: int
    depth: int = 1  # steps per pass through memory

    @property
    def kernel(self) -> str:
        """The name that users know it by."""
        return self.name.removesuffix("_room")


@dataclass(frozen=True)
class Plan:
    variant: Variant
    step_seconds: float
    blocks: int
    threads: int
    shared_bytes: int = 0
    tile: Triple = (0, 0, 0)  # planes, rows and quads
    tiles: Triple = (0, 0, 0)
    rim: Triple = (0, 0, 0)  # the overlap that a tile also steps on each side
    layout: Layout | None = None  # for `on_chip`
    spare_quads: int = 0  # in a room, the part of `shared_bytes` that is left for its walls


PLAIN = Variant("plain", 1024)


def variants(gpu: GpuProperties) -> dict[str, Variant]:
    # Past 256 threads, each would have too few registers for its stages.
    spare = gpu.shared_per_block - STATIC_SHARED
    threads = max(count for count in range(WARP, 256 + 1, WARP) if _streaming_bytes(count) <= spare)
    streaming = Variant("streaming", threads, _DEPTH)
    return {variant.name: variant for variant in (Variant("on_chip", 512), streaming, PLAIN)}


@lru_cache(maxsize=256)
def best_plan(gpu: GpuProperties, extent: Triple, kernel: str | None, tile: Triple | None) -> Plan | None:
    """Return the quickest plan with that variant and tile, if any fits. `None` allows any variant or tile."""
    plans = (
        plan
        for name, variant in variants(gpu).items()
        if kernel in (None, name)
        for plan in _PLANNERS[name](gpu, variant, extent, tile)
    )
    return min(plans, key=lambda plan: plan.step_seconds, default=None)


def _plain(gpu: GpuProperties, variant: Variant, extent: Triple, tile: Triple | None) -> Iterator[Plan]:
    if tile is None:
        quads = math.prod(extent)
        threads = min(round_up(ceil_div(quads, gpu.actor_blocks), WARP), variant.max_threads)
        seconds = 1.9e-6 + max(1e-9 * quads / gpu.actor_blocks, _memory_seconds(gpu, quads, held=36, moved=52))
        yield Plan(variant, seconds, min(ceil_div(quads, threads), gpu.actor_blocks), threads)


def _on_chip(gpu: GpuProperties, variant: Variant, extent: Triple, wanted: Triple | None) -> Iterator[Plan]:
    for tile, tiles in on_chip_tiles(gpu, extent, wanted):
        for layout in _layouts(tile, tiles, variant.max_threads):
            threads = min(round_up(max(layout.stacks, layout.packets), WARP), variant.max_threads)
            shared = 2 * layout.volume * QUAD_BYTES + layout.run * threads * _SLOTS_BYTES
            fits = shared + STATIC_SHARED <= gpu.shared_per_block
            if fits and layout.packets <= MAX_PACKETS * threads and layout.run <= _LONGEST_RUN:
                seconds = _on_chip_seconds(layout)
                yield Plan(variant, seconds, math.prod(tiles), threads, shared, tile, tiles, layout.rim, layout)


def _streaming(gpu: GpuProperties, variant: Variant, extent: Triple, wanted: Triple | None) -> Iterator[Plan]:
    depth, blocks = variant.depth, gpu.actor_blocks
    for tile in [wanted] if wanted else _columns(variant, extent, blocks):
        tiles = _tile_counts(extent, tile)
        rim = depth * (tiles[0] > 1), depth * (tiles[1] > 1), int(tiles[2] > 1)
        width = tile[2] + 2 * rim[2]
        threads = round_up(width * ceil_div(tile[1] + 2 * rim[1], ROWS), WARP)
        if threads <= variant.max_threads:
            marched = ceil_div(math.prod(tiles), blocks) * (min(tile[0] + depth, extent[0]) + depth)
            stepping = marched * (0.4e-6 + 6e-9 * threads * (1 + 2 / width))
            moving = _memory_seconds(gpu, math.prod(extent), held=64, moved=64)
            # Where memory is the limit, the tile that steps quickest is still the best, since it rereads least.
            seconds = (11e-6 + max(stepping, (stepping + moving) / 2)) / depth
            shared = _streaming_bytes(variant.max_threads)
            yield Plan(variant, seconds, min(math.prod(tiles), blocks), threads, shared, tile, tiles, rim)


_PLANNERS: dict[str, Callable[[GpuProperties, Variant, Triple, Triple | None], Iterator[Plan]]] = {
    "on_chip": _on_chip,
    "streaming": _streaming,
    "plain": _plain,
}
KERNELS = tuple(_PLANNERS)


def on_chip_tiles(gpu: GpuProperties, extent: Triple, wanted: Triple | None) -> Iterator[tuple[Triple, Triple]]:
    """Yield each tile shape that gives every tile a block, with the count of tiles along each axis."""
    if math.prod(extent) * 2 * QUAD_BYTES <= gpu.actor_blocks * gpu.shared_per_block:
        for tile in [wanted] if wanted else _divisions(extent, gpu.actor_blocks):
            if math.prod(tiles := _tile_counts(extent, tile)) <= gpu.actor_blocks:
                yield tile, tiles


def _divisions(extent: Triple, blocks: int) -> set[Triple]:
    """Return the tile shapes that cut a grid evenly into at most `blocks` tiles."""
    planes, rows, quads = extent
    return {
        (ceil_div(planes, down), ceil_div(rows, across), ceil_div(quads, along))
        for down in range(1, min(planes, blocks) + 1)
        for across in range(1, min(rows, blocks // down) + 1)
        for along in range(1, min(quads, blocks // (down * across)) + 1)
    }


def _columns(variant: Variant, extent: Triple, blocks: int) -> Iterator[Triple]:
    """Yield streaming tiles that fill a block, cut along the planes so as to fill the GPU a few times over."""
    planes, rows, quads = extent
    # An even count of quads keeps a tile's writes to whole 32-byte sectors.
    for owned in sorted({quads, *range(2, min(quads, variant.max_threads - 1), 2)}):
        height = variant.max_threads // (owned + 2 * (owned < quads)) * ROWS
        if height < rows:
            height -= 2 * variant.depth
        if height <= 0:
            continue
        for across in range(ceil_div(rows, height), ceil_div(rows, height) + 3):
            for waves in range(1, 9):
                slabs = max(waves * blocks // (across * ceil_div(quads, owned)), 1)
                yield ceil_div(planes, slabs), ceil_div(rows, across), owned


def _tile_counts(extent: Triple, tile: Triple) -> Triple:
    return ceil_div(extent[0], tile[0]), ceil_div(extent[1], tile[1]), ceil_div(extent[2], tile[2])


def _layouts(tile: Triple, tiles: Triple, threads: int) -> list[Layout]:
    """Return the layouts that have a thread for each column.

    A halo of four cells is not offered, since it was slower than two at every size.
    """
    thin = any(side < 2 and count > 1 for side, count in zip(tile, tiles, strict=True))
    halos = (1,) if thin or tiles[2] > 1 else (1, 2)
    layouts = (Layout(tile, tiles, halo, threads) for halo in halos)
    return [layout for layout in layouts if layout.columns <= threads]


def _streaming_bytes(threads: int) -> int:
    """Return the size of `Shared` in `streaming.cuh`."""
    staging, edges = 2 * ROWS * (threads + 8), _DEPTH * 4 * (threads + 1)
    return round_up((staging + edges) * QUAD_BYTES + threads * _IO_REGION_BYTES, 128)


def _on_chip_seconds(layout: Layout) -> float:
    """Estimate the time of a step."""
    stepping = 0.23e-6 + layout.run * (0.06e-6 + layout.stacks * (0.6e-9 if layout.ragged else 0.4e-9))
    exchanging = 0.47e-6 + 0.28e-9 * layout.packets + 0.67e-9 * math.prod(layout.counts) if layout.packets else 0
    return stepping + exchanging / layout.halo


def _memory_seconds(gpu: GpuProperties, quads: int, *, held: int, moved: int) -> float:
    """Estimate the time to move `moved` bytes per quad, or 0 if `held` bytes per quad fit in the L2 cache."""
    return 0 if quads * held < 0.65 * gpu.l2_bytes else quads * moved / (0.77 * gpu.bandwidth)
