"""Describes a launch of each of our FFT kernels: what to compile, and how its grid grows with the batch."""

from dataclasses import dataclass, replace
from fractions import Fraction
from typing import Any, Literal

import numpy as np

from ringd_kernels.fft.convolution import MAX_AXES

from ..clusters import Geometry
from ..compiler import SUBNORMAL_FLAGS, Build
from . import tuning
from .tuning import Cluster, Tile

Precision = np.dtype[Any]
Form = Literal["REALS", "PAIRS", "PLANES"]

_PLAIN_THREADS = 256


@dataclass(frozen=True)
class Launch:
    build: Build
    geometry: Geometry
    blocks: Fraction  # for each item of the batch
    rows: int = 1  # the kernel's rows in an item
    sizes: tuple[int, ...] = ()  # its arguments after the batch
    conjugates: bool = True  # if the transform is an inverse one


def block(
    precision: Precision,
    length: int,
    tile: Tile,
    *,
    planar: bool,
    from_real: bool = False,
    to_real: bool = False,
) -> Launch:
    return _tiled("block", precision, length, tile, PLANAR=planar, FROM_REAL=from_real, TO_REAL=to_real)


def one_pass(precision: Precision, length: int, tile: Tile | Cluster, done: int, radix: int, *, planar: bool) -> Launch:
    macros = {"PLANAR": planar, "DONE": done, "RADIX": radix}
    if isinstance(tile, Tile):
        return _tiled("pass", precision, length, tile, **macros)
    launch = _tiled("cluster", precision, length, tile.each, **macros, HEIGHT=tile.height, CLUSTER=tile.blocks)
    return replace(launch, geometry=replace(launch.geometry, cluster=(tile.blocks, 1, 1), policy=tile.policy))


def unpack_real(precision: Precision, half: int, *, planar: bool, from_real: bool) -> Launch:
    build = _build("real", precision, THREADS=_PLAIN_THREADS, PLANAR=planar, FROM_REAL=from_real)
    return Launch(build, Geometry(_PLAIN_THREADS), Fraction(half // 2 + 1, _PLAIN_THREADS), sizes=(half,))


def convert(precision: Precision, rows: int, source: tuple[Form, int], target: tuple[Form, int]) -> Launch:
    """Describe a copy between two layouts. `source` and `target` are each a form and a row width."""
    build = _build("convert", precision, THREADS=_PLAIN_THREADS, SOURCE=source[0], TARGET=target[0])
    blocks = Fraction(rows * target[1], _PLAIN_THREADS)
    return Launch(build, Geometry(_PLAIN_THREADS), blocks, rows, (source[1], target[1], rows), conjugates=False)


def transpose(precision: Precision, height: int, breadth: int) -> Launch:
    build = _build("transpose", precision, THREADS=_PLAIN_THREADS)
    blocks = Fraction(height * breadth, _PLAIN_THREADS)
    return Launch(build, Geometry(_PLAIN_THREADS), blocks, sizes=(height, breadth), conjugates=False)


def overlap_save(precision: Precision, bins: int) -> Launch:
    return _tiled("overlap_save", precision, bins, tuning.of(precision).block[bins.bit_length() - 1], MAX_AXES=MAX_AXES)


def whole_rows(precision: Precision) -> Launch:
    build = _build("whole_rows", precision, THREADS=_PLAIN_THREADS, MAX_AXES=MAX_AXES)
    return Launch(build, Geometry(_PLAIN_THREADS), Fraction(1, _PLAIN_THREADS))


def _tiled(kernel: str, precision: Precision, length: int, tile: Tile, **macros: int) -> Launch:
    macros |= {"POINTS": tile.points, "THREADS": tile.threads, "BLOCKS_PER_SM": tile.blocks_per_sm}
    geometry = Geometry(tile.threads, tile.size * 2 * precision.itemsize)
    return Launch(_build(kernel, precision, LENGTH=length, **macros), geometry, Fraction(length, tile.size))


def _build(kernel: str, precision: Precision, **macros: int | str) -> Build:
    spelled = {name: int(value) if isinstance(value, bool) else value for name, value in macros.items()}
    real = "float" if precision == np.float32 else "double"
    return Build(f"fft/{kernel}.cu", (("REAL", real), *spelled.items()), flags=SUBNORMAL_FLAGS)
