"""Which variant steps a grid fastest on a card, and with what tiles.

Each variant offers the plans that fit, each with an estimate of its time a step, and the quickest wins. The
estimates' constants were fitted on an H200; they only have to rank plans, and to size a burst.
"""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import lru_cache

from ...counting import ceil_div, round_up
from ...grid import Triple
from ..card import Card
from . import routes
from .layouts import LETTERS, ROWS

WARP = 32
_QUAD_BYTES = 16
_NOTES_BYTES = 8  # a quad's codes and its slots among the taps, on chip
_STATIC_SHARED = 3584  # the rules, the coordinator and the order


@dataclass(frozen=True)
class Variant:
    """What is fixed when a kernel is compiled. It depends on the card, never on the grid."""

    name: str
    max_threads: int
    depth: int = 1  # steps a trip through memory


@dataclass(frozen=True)
class Plan:
    variant: Variant
    step_seconds: float
    blocks: int
    threads: int
    shared_bytes: int = 0
    tile: Triple = (0, 0, 0)  # planes, rows and quads
    tiles: Triple = (0, 0, 0)
    run: int = 0  # planes that a thread steps on chip


def variants(card: Card) -> dict[str, Variant]:
    streaming = Variant("streaming", 512, depth=3)
    if _stage_bytes(streaming) + _STATIC_SHARED > card.shared_per_block:
        streaming = Variant("streaming", 256, depth=3)
    return {variant.name: variant for variant in (Variant("on_chip", 512), streaming, Variant("plain", 1024))}


@lru_cache(maxsize=256)
def best_plan(card: Card, extent: Triple, kernel: str | None, tile: Triple | None) -> Plan | None:
    """The quickest plan of that variant and with that tile, if any fits. `None` leaves either open."""
    plans = (
        plan
        for name, variant in variants(card).items()
        if kernel in (None, name)
        for plan in _PLANNERS[name](card, variant, extent, tile)
    )
    return min(plans, key=lambda plan: plan.step_seconds, default=None)


def _plain(card: Card, variant: Variant, extent: Triple, tile: Triple | None) -> Iterator[Plan]:
    if tile is None:
        quads = math.prod(extent)
        threads = min(round_up(ceil_div(quads, card.actor_blocks), WARP), variant.max_threads)
        seconds = 1.9e-6 + max(1e-9 * quads / card.actor_blocks, _memory_seconds(card, quads, held=36, moved=52))
        yield Plan(variant, seconds, min(ceil_div(quads, threads), card.actor_blocks), threads)


def _on_chip(card: Card, variant: Variant, extent: Triple, wanted: Triple | None) -> Iterator[Plan]:
    if math.prod(extent) * 2 * _QUAD_BYTES > card.actor_blocks * card.shared_per_block:
        return
    for tile in [wanted] if wanted else _divisions(extent, card.actor_blocks):
        tiles = _tile_counts(extent, tile)
        columns, letters = tile[1] * tile[2], routes.letter_count(tile, tiles)
        if math.prod(tiles) > card.actor_blocks or columns > variant.max_threads:
            continue
        run = ceil_div(tile[0], variant.max_threads // columns)
        threads = min(round_up(max(columns * ceil_div(tile[0], run), letters), WARP), variant.max_threads)
        shared = 2 * routes.volume(tile) * _QUAD_BYTES + run * threads * _NOTES_BYTES
        if letters <= LETTERS * threads and shared + _STATIC_SHARED <= card.shared_per_block:
            seconds = _on_chip_seconds(tile, tiles, letters)
            yield Plan(variant, seconds, math.prod(tiles), threads, shared, tile, tiles, run)


def _streaming(card: Card, variant: Variant, extent: Triple, wanted: Triple | None) -> Iterator[Plan]:
    depth, blocks = variant.depth, card.actor_blocks
    for tile in [wanted] if wanted else _columns(variant, extent, blocks):
        tiles = _tile_counts(extent, tile)
        width, height = tile[2] + 2 * (tiles[2] > 1), tile[1] + 2 * depth * (tiles[1] > 1)
        threads = round_up(width * ceil_div(height, ROWS), WARP)
        if threads <= variant.max_threads:
            marched = ceil_div(math.prod(tiles), blocks) * (min(tile[0] + depth, extent[0]) + depth)
            stepping = marched * depth * (0.145e-6 + 1.03e-9 * threads * (1 + 2 / width))
            moving = _memory_seconds(card, math.prod(extent), held=68, moved=68)
            seconds = (6.7e-6 + max(stepping, moving) + min(stepping, moving) / 5) / depth
            yield Plan(variant, seconds, min(math.prod(tiles), blocks), threads, _stage_bytes(variant), tile, tiles)


_PLANNERS: dict[str, Callable[[Card, Variant, Triple, Triple | None], Iterator[Plan]]] = {
    "on_chip": _on_chip,
    "streaming": _streaming,
    "plain": _plain,
}
KERNELS = tuple(_PLANNERS)


def _divisions(extent: Triple, blocks: int) -> set[Triple]:
    """The tiles that cut a grid evenly into at most so many."""
    planes, rows, quads = extent
    return {
        (ceil_div(planes, down), ceil_div(rows, across), ceil_div(quads, along))
        for down in range(1, min(planes, blocks) + 1)
        for across in range(1, min(rows, blocks // down) + 1)
        for along in range(1, min(quads, blocks // (down * across)) + 1)
    }


def _columns(variant: Variant, extent: Triple, blocks: int) -> Iterator[Triple]:
    """Streaming tiles that fill a block, cut along the planes so as to fill the card a few times over."""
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


def _stage_bytes(variant: Variant) -> int:
    return 2 * variant.depth * ROWS * variant.max_threads * _QUAD_BYTES


def _on_chip_seconds(tile: Triple, tiles: Triple, letters: int) -> float:
    """Shared memory sets the pace, and its banks serve best rows of whole multiples of eight quads."""
    column_cells = 2 * tile[0] * tile[1] * (tiles[2] > 1)
    trading = 0.29e-6 + 0.25e-9 * letters + 0.18e-9 * column_cells + 0.6e-9 * math.prod(tiles) if letters else 0
    return 0.56e-6 + trading + math.prod(tile) * (1e-9 if tile[2] % 8 else 0.76e-9)


def _memory_seconds(card: Card, quads: int, *, held: int, moved: int) -> float:
    """The time to move so many bytes a quad through device memory, unless all that is held fits the cache."""
    return 0 if quads * held < 0.65 * card.l2_bytes else quads * moved / (0.77 * card.bandwidth)
