"""Plans a convolution for `overlap_save.cu`. This needs only the GPU's properties, so any thread may do it."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import lru_cache
from typing import NamedTuple

from ringd_kernels.fft.convolution import ConvolutionSpec
from ringd_kernels.util.intmath import ceil_div, spans

from ..properties import GpuProperties
from . import launches, tuning
from .launches import Launch
from .transfers import ALIGNMENT

KERNEL = "convolve_block"
MAX_PARTITIONS = 16  # each adds to the cost of every segment, so a longer filter is transformed whole
BITS = 5, 8, 11, 13, 14  # of the lengths that are used; they are few, because each has to be compiled
_PRODUCT_COST = 5  # of loading and multiplying a bin, in levels of butterflies
_MAX_BORROWED_BYTES = 512 << 20  # for the spectra of one chunk, which then takes about a millisecond


class Chunk(NamedTuple):
    """A range of segments of a range of pairs, which is the work of one launch."""

    first_pair: int
    first_segment: int
    pairs: int
    segments: int
    borrowed: int | None = None  # where the target has room to align its spectra, unless they are in scratch memory


@dataclass(frozen=True)
class OverlapSave:
    spec: ConvolutionSpec
    bins: int  # in a spectrum; a window has twice as many samples

    @property
    def launch(self) -> Launch:
        return launches.overlap_save(self.spec.precision, self.bins)

    @property
    def partitions(self) -> int:
        return ceil_div(self.spec.filter.length, self.bins)

    @property
    def hop(self) -> int:
        """The samples in a segment. Partitions can share the windows' spectra only if they are as long as this."""
        return self.bins if self.partitions > 1 else 2 * self.bins - self.spec.filter.length + 1

    @property
    def segments(self) -> int:
        return ceil_div(self.spec.length, self.hop)

    @property
    def cost(self) -> int:
        transforms, products = self.spectra(self.segments) + self.segments, self.segments * self.partitions
        return self.bins * (transforms * self.bins.bit_length() + products * _PRODUCT_COST)

    def spectra(self, segments: int) -> int:
        """Count the spectra of partitions and windows that this many segments of one pair need."""
        return segments + 2 * self.partitions - 1

    def chunks(self, scratch_bytes: int) -> Iterator[Chunk]:
        """Divide the work into chunks, which must run in order.

        Small chunks would leave the GPU waiting for launches, and allocating memory for large ones takes longer than
        they do. So a chunk keeps its spectra in rows of the target that later chunks will fill, for as long as those
        hold more than the scratch memory does.
        """
        itemsize, total = self.spec.precision.itemsize, self.segments
        spectrum_bytes, row_bytes = 2 * self.bins * itemsize, self.spec.length * itemsize
        pair_bytes, done = self.spectra(total) * spectrum_bytes, 0
        while True:
            unwritten = (self.spec.pairs - done) * row_bytes - ALIGNMENT
            pairs = min(unwritten // (row_bytes + pair_bytes), _MAX_BORROWED_BYTES // pair_bytes)
            if pairs * pair_bytes <= scratch_bytes:
                break
            yield Chunk(done, 0, pairs, total, (done + pairs) * row_bytes)
            done += pairs

        capacity = scratch_bytes // spectrum_bytes
        segments = min(total, capacity - self.spectra(0))
        for rest in spans(self.spec.pairs - done, capacity // self.spectra(segments)):
            for span in spans(total, segments):
                yield Chunk(done + rest.start, span.start, rest.stop - rest.start, span.stop - span.start)


@lru_cache(maxsize=1024)
def choose_overlap_save(spec: ConvolutionSpec, gpu: GpuProperties) -> OverlapSave | None:
    """Return the cheapest plan that fits the GPU, or `None` if the filter is too long for any."""
    plans = (OverlapSave(spec, 1 << bits) for bits in BITS if bits in tuning.of(spec.precision).block)
    usable = (plan for plan in plans if plan.partitions <= MAX_PARTITIONS and plan.launch.geometry.fits(gpu))
    return min(usable, key=lambda plan: plan.cost, default=None)
