"""The choice of kernels for GPUs that need not be here, and that each one compiles for them."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from ringd_kernels.fft.convolution import resolve_convolution
from ringd_kernels.fft.spec import ArraySpec, FftSpec

pytest.importorskip("cupy")

from ringd_kernels.cuda import affine, clusters
from ringd_kernels.cuda.compiler import compile_for
from ringd_kernels.cuda.fft import launches
from ringd_kernels.cuda.fft.overlap_save import choose_overlap_save
from ringd_kernels.cuda.fft.plan import choose
from ringd_kernels.cuda.properties import GpuProperties

SINGLE, DOUBLE = PRECISIONS = np.dtype(np.float32), np.dtype(np.float64)
OURS = "fft_block", "fft_cluster", "fft_passes"
# The shared memory of a block in KiB, and the largest cluster.
LIMITS = {75: (64, 1), 80: (163, 1), 86: (99, 1), 89: (99, 1), 90: (227, 16), 100: (227, 16), 120: (99, 8)}


def gpu(arch):
    shared, cluster = LIMITS[arch]
    return GpuProperties("", arch, 64, shared << 10, 65536, 16, 0, 0, True, True, False, cluster)


def our_plans(spec, arch):
    return [plan for name in OURS if (plan := choose(spec, gpu(arch), name)).kernel == name]


@pytest.mark.parametrize("arch", LIMITS)
@pytest.mark.parametrize("precision", PRECISIONS)
def test_every_gpu_has_a_kernel_that_fits_each_power_of_two(arch, precision):
    for bits in range(28):
        plans = our_plans(FftSpec((1 << bits,), precision), arch)
        geometries = [launch.geometry for plan in plans for launch in plan.launches]
        assert max(geometry.shared_bytes for geometry in geometries) <= LIMITS[arch][0] << 10
        assert max(geometry.cluster_size for geometry in geometries) <= LIMITS[arch][1]


@pytest.mark.parametrize(
    ("arch", "bits", "kernel", "passes"),
    [
        (90, 14, "fft_block", 1),
        (90, 17, "fft_cluster", 1),
        (90, 18, "fft_cluster", 1),
        (90, 22, "fft_passes", 2),
        (90, 24, "fft_passes", 2),
        (90, 25, "fft_passes", 3),
        (80, 23, "fft_passes", 3),
        (120, 16, "fft_cluster", 1),
        (120, 17, "fft_passes", 2),
        (80, 15, "fft_passes", 2),
        (75, 14, "fft_passes", 2),
    ],
)
def test_a_row_takes_as_few_passes_as_the_gpu_allows(arch, bits, kernel, passes):
    plan = our_plans(FftSpec((1 << bits,), SINGLE, inverse=True, planar=True, power=1), arch)[0]
    assert (plan.kernel, len(plan.steps)) == (kernel, passes)


@pytest.mark.parametrize("lengths", [(12,), (8, 8), (1 << 28,)])
def test_cufft_serves_the_rest(lengths):
    assert choose(FftSpec(lengths, SINGLE), gpu(90)).kernel == "cufft"


@pytest.mark.parametrize("blocks", [6, (4, 3, 1)])
def test_a_grid_must_divide_into_its_clusters(blocks):
    with pytest.raises(ValueError, match=r"does not divide into clusters of \(2, 2, 1\)"):
        clusters.Geometry(threads=32, cluster=(2, 2, 1)).grid(blocks)


def overlap_save(a, b, precision, arch):
    return choose_overlap_save(resolve_convolution(ArraySpec(a, precision), ArraySpec(b, precision)).spec, gpu(arch))


@pytest.mark.parametrize("arch", LIMITS)
@pytest.mark.parametrize("precision", PRECISIONS)
@pytest.mark.parametrize(("a", "b"), [((256, 480_000), (30_000,)), ((2, 9_000_000), (32_768,)), ((99_999, 5), (3,))])
def test_the_chunks_of_a_convolution_fit_their_memory_and_cover_it_once(arch, precision, a, b):
    plan = overlap_save(a, b, precision, arch)
    visits = np.zeros((a[0], plan.segments), int)
    row_bytes = plan.spec.length * precision.itemsize
    for pair, segment, pairs, segments, borrowed in plan.chunks(16 << 20):
        size = pairs * plan.spectra(segments) * plan.bins * 2 * precision.itemsize
        if borrowed is None:
            assert size <= 16 << 20
        else:
            assert (pair + pairs) * row_bytes <= borrowed <= a[0] * row_bytes - size
            assert not visits[pair:].any()
        visits[pair : pair + pairs, segment : segment + segments] += 1
    assert (visits == 1).all()
    assert plan.launch.geometry.shared_bytes <= LIMITS[arch][0] << 10


def assert_compile(builds, arch):
    with ThreadPoolExecutor() as pool:
        assert all(code.startswith(b"\x7fELF") for code in pool.map(lambda build: compile_for(build, arch), builds))


@pytest.mark.nvrtc
@pytest.mark.parametrize("arch", LIMITS)
def test_each_kind_of_kernel_compiles(arch):
    specs = [
        FftSpec((256,), SINGLE, real=True, planar=True),
        FftSpec((256,), DOUBLE, real=True, inverse=True),
        FftSpec((1 << 16,), SINGLE, real=True),
        FftSpec((1 << 15,), DOUBLE, planar=True),
        FftSpec((2, 2, 2, 3), SINGLE, real=True),
    ]
    plans = [choose(spec, gpu(arch), hint) for spec in specs for hint in OURS]
    assert_compile({affine.BUILD, clusters.PROBE, *(launch.build for plan in plans for launch in plan.launches)}, arch)


@pytest.mark.nvrtc
@pytest.mark.parametrize("precision", PRECISIONS)
def test_each_length_compiles(precision):
    """The kernels assert what they need of a tile, so this checks the tables."""
    plans = [plan for bits in range(28) for plan in our_plans(FftSpec((1 << bits,), precision), 90)]
    assert_compile({launch.build for plan in plans for launch in plan.launches}, 90)


@pytest.mark.nvrtc
@pytest.mark.parametrize("arch", [75, 90, 120])
@pytest.mark.parametrize("precision", PRECISIONS)
def test_the_convolution_kernels_compile(precision, arch):
    plans = [overlap_save((10 * taps,), (taps,), precision, arch) for taps in (2, 100, 1000, 5000, 30_000)]
    assert_compile({launches.whole_rows(precision).build, *(plan.launch.build for plan in plans)}, arch)
