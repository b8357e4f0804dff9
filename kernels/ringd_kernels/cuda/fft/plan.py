"""Chooses the kernels for a transform. This needs only a card's description, so any thread may do it."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache

from ringd_kernels.fft.spec import FftSpec, Shape

from ..properties import GpuProperties
from . import launches, tuning
from .cufft import Cufft
from .launches import Form, Launch, Precision
from .tuning import BLOCK, CLUSTER, CUFFT, PASSES

_CUFFT_AXES = 3

Step = Launch | Cufft


@dataclass(frozen=True)
class Plan:
    """Steps that each feed the next. Between them an item is at most `between` bytes."""

    fourier: FftSpec
    kernel: str
    steps: Sequence[Step]
    between: int

    @property
    def launches(self) -> list[Launch]:
        return [step for step in self.steps if isinstance(step, Launch)]

    @property
    def buffers(self) -> list[int]:
        """The bytes for each item in the source, the target, and the scratch areas that steps alternate."""
        scratch = [self.between] * min(len(self.steps) - 1, 2)
        return [self.fourier.source.nbytes, self.fourier.target.nbytes, *scratch]


@lru_cache(maxsize=1024)
def choose(fourier: FftSpec, card: GpuProperties, wish: str | None = None) -> Plan:
    """The kernel wished for if it applies, and otherwise the fastest that does."""
    *leading, last = fourier.lengths
    halved = fourier.real and last % 2 == 0 and math.prod(leading) == 1
    lengths = (last // 2,) if halved else tuple(n for n in fourier.lengths if n > 1) or (1,)
    planar = fourier.planar and not fourier.real
    offers = [
        *_ours(fourier.precision, lengths, planar, card),
        (CUFFT, _cufft(fourier.precision, lengths, planar)),
    ]
    faster = tuning.of(fourier.precision).faster.get(lengths[0].bit_length() - 1)
    kernel, steps = min(offers, key=lambda offer: (offer[0] != wish, offer[0] != faster))

    if halved:
        steps = _halved(fourier, kernel, steps)
    elif fourier.real:
        steps = _widened(fourier, steps)
    if fourier.power and not any(isinstance(step, Launch) for step in steps):
        pairs: tuple[Form, int] = "PAIRS", math.prod(lengths)
        steps = [*steps, launches.convert(fourier.precision, 1, pairs, pairs)]  # cuFFT does not scale
    return Plan(fourier, kernel, steps, math.prod(lengths) * 2 * fourier.precision.itemsize)


def _ours(precision: Precision, lengths: Shape, planar: bool, card: GpuProperties) -> list[tuple[str, Sequence[Step]]]:
    """Those of our kernels that can do a complex transform on this card, the fewest passes first."""
    length, tables = lengths[0], tuning.of(precision)
    if len(lengths) > 1 or length.bit_count() > 1:
        return []
    bits = length.bit_length() - 1
    offers = []
    if tile := tables.block.get(bits):
        offers.append((BLOCK, [launches.block(precision, length, tile, planar=planar)]))
    for tile, height in tables.cluster.get(bits, ()):
        offers.append((CLUSTER, [launches.cluster(precision, length, tile, height, planar=planar)]))
    for split in tables.splits(bits):
        offers.append((PASSES, [launches.one_pass(precision, length, *one, planar=planar) for one in split]))
    return [(name, steps) for name, steps in offers if all(step.geometry.fits(card) for step in steps)]


def _cufft(precision: Precision, lengths: Shape, planar: bool) -> Sequence[Step]:
    points = math.prod(lengths)
    if planar:
        unpack = launches.convert(precision, 1, ("PLANES", points), ("PAIRS", points))
        pack = launches.convert(precision, 1, ("PAIRS", points), ("PLANES", points))
        return [unpack, Cufft(precision, lengths), pack]
    if len(lengths) <= _CUFFT_AXES:
        return [Cufft(precision, lengths)]
    steps: list[Step] = []
    for stop in range(len(lengths), 0, -_CUFFT_AXES):  # the last axes go to the front, until all are back
        group = lengths[max(stop - _CUFFT_AXES, 0) : stop]
        rows = points // math.prod(group)
        steps += Cufft(precision, group, rows), launches.transpose(precision, rows, math.prod(group))
    return steps


def _halved(fourier: FftSpec, kernel: str, steps: Sequence[Step]) -> Sequence[Step]:
    """A real row as half as many complex points. A block untangles them itself."""
    precision, half, forward = fourier.precision, fourier.lengths[-1] // 2, not fourier.inverse
    if kernel == BLOCK:
        tile = tuning.of(precision).block[half.bit_length() - 1]
        return [launches.block(precision, half, tile, planar=fourier.planar, from_real=forward, to_real=not forward)]
    untangle = launches.untangle(precision, half, planar=fourier.planar, from_real=forward)
    return [*steps, untangle] if forward else [untangle, *steps]


def _widened(fourier: FftSpec, steps: Sequence[Step]) -> Sequence[Step]:
    """A real transform of odd length, or of several axes, as a complex one of the same size.

    cuFFT's own real transforms differ from SciPy's: they leave undefined a spectrum that is not Hermitian.
    """
    rows, width = math.prod(fourier.lengths[:-1]), fourier.lengths[-1]
    signal: tuple[Form, int] = "REALS", width
    spectrum: tuple[Form, int] = "PLANES" if fourier.planar else "PAIRS", fourier.bins[-1]
    source, target = (spectrum, signal) if fourier.inverse else (signal, spectrum)
    widen = launches.convert(fourier.precision, rows, source, ("PAIRS", width))
    narrow = launches.convert(fourier.precision, rows, ("PAIRS", width), target)
    return [widen, *steps, narrow]
