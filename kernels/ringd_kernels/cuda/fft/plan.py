"""Chooses the kernels for a transform. This needs only the GPU's properties, so any thread may do it."""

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
    """The steps of a transform. Each reads the output of the one before, which is at most `between` bytes an item."""

    spec: FftSpec
    kernel: str
    steps: Sequence[Step]
    between: int

    @property
    def launches(self) -> list[Launch]:
        return [step for step in self.steps if isinstance(step, Launch)]

    @property
    def buffers(self) -> list[int]:
        """The bytes that one item needs in the source, the target, and each scratch area."""
        scratch = [self.between] * min(len(self.steps) - 1, 2)
        return [self.spec.source.nbytes, self.spec.target.nbytes, *scratch]


@lru_cache(maxsize=1024)
def choose(spec: FftSpec, gpu: GpuProperties, hint: str | None = None) -> Plan:
    """Plan a transform with the kernel named by `hint` if it applies, and otherwise with the fastest one."""
    *leading, last = spec.lengths
    halved = spec.real and last % 2 == 0 and math.prod(leading) == 1
    lengths = (last // 2,) if halved else tuple(n for n in spec.lengths if n > 1) or (1,)
    planar = spec.planar and not spec.real
    candidates = [
        *_own_kernels(spec.precision, lengths, planar, gpu),
        (CUFFT, _cufft(spec.precision, lengths, planar)),
    ]
    faster = tuning.of(spec.precision).faster.get(lengths[0].bit_length() - 1)
    kernel, steps = min(candidates, key=lambda candidate: (candidate[0] != hint, candidate[0] != faster))

    if halved:
        steps = _halved(spec, kernel, steps)
    elif spec.real:
        steps = _widened(spec, steps)
    if spec.scale != 1 and not any(isinstance(step, Launch) for step in steps):
        pairs: tuple[Form, int] = "PAIRS", math.prod(lengths)
        steps = [*steps, launches.convert(spec.precision, 1, pairs, pairs)]  # cuFFT does not scale
    return Plan(spec, kernel, steps, math.prod(lengths) * 2 * spec.precision.itemsize)


def _own_kernels(
    precision: Precision, lengths: Shape, planar: bool, gpu: GpuProperties
) -> list[tuple[str, Sequence[Step]]]:
    """List our kernels that can run a complex transform on this GPU, those with the fewest passes first."""
    length, tables = lengths[0], tuning.of(precision)
    if len(lengths) > 1 or length.bit_count() > 1:
        return []
    bits = length.bit_length() - 1
    candidates = []
    if tile := tables.block.get(bits):
        candidates.append((BLOCK, [launches.block(precision, length, tile, planar=planar)]))
    for cluster in tables.cluster.get(bits, ()):
        candidates.append((CLUSTER, [launches.one_pass(precision, length, cluster, 1, length, planar=planar)]))
    for split in tables.splits(bits):
        candidates.append((PASSES, [launches.one_pass(precision, length, *one, planar=planar) for one in split]))
    return [(name, steps) for name, steps in candidates if all(step.geometry.fits(gpu) for step in steps)]


def _cufft(precision: Precision, lengths: Shape, planar: bool) -> Sequence[Step]:
    points = math.prod(lengths)
    if planar:
        unpack = launches.convert(precision, 1, ("PLANES", points), ("PAIRS", points))
        pack = launches.convert(precision, 1, ("PAIRS", points), ("PLANES", points))
        return [unpack, Cufft(precision, lengths), pack]
    if len(lengths) <= _CUFFT_AXES:
        return [Cufft(precision, lengths)]
    steps: list[Step] = []
    for stop in range(len(lengths), 0, -_CUFFT_AXES):  # transform the last axes, then rotate them to the front
        group = lengths[max(stop - _CUFFT_AXES, 0) : stop]
        rows = points // math.prod(group)
        steps += Cufft(precision, group, rows), launches.transpose(precision, rows, math.prod(group))
    return steps


def _halved(spec: FftSpec, kernel: str, steps: Sequence[Step]) -> Sequence[Step]:
    """Plan a real row as a complex row of half the length. The block kernel unpacks the spectrum itself."""
    precision, half, forward = spec.precision, spec.lengths[-1] // 2, not spec.inverse
    if kernel == BLOCK:
        tile = tuning.of(precision).block[half.bit_length() - 1]
        return [launches.block(precision, half, tile, planar=spec.planar, from_real=forward, to_real=not forward)]
    unpack_real = launches.unpack_real(precision, half, planar=spec.planar, from_real=forward)
    return [*steps, unpack_real] if forward else [unpack_real, *steps]


def _widened(spec: FftSpec, steps: Sequence[Step]) -> Sequence[Step]:
    """Plan a real transform of odd length, or of several axes, as a complex one of the same size.

    cuFFT's own real transforms are not used, because their result is undefined for a spectrum that is not Hermitian.
    """
    rows, width = math.prod(spec.lengths[:-1]), spec.lengths[-1]
    signal: tuple[Form, int] = "REALS", width
    spectrum: tuple[Form, int] = "PLANES" if spec.planar else "PAIRS", spec.bins[-1]
    source, target = (spectrum, signal) if spec.inverse else (signal, spectrum)
    widen = launches.convert(spec.precision, rows, source, ("PAIRS", width))
    narrow = launches.convert(spec.precision, rows, ("PAIRS", width), target)
    return [widen, *steps, narrow]
