"""Every variant compiles for every architecture, and its plans fit that GPU. No GPU is needed."""

import itertools
import math

import pytest

from ringd_kernels.cuda.properties import GpuProperties
from ringd_kernels.fdtd.grid import Grid
from ringd_kernels.fdtd.program import Walls
from ringd_kernels.fdtd.stencils import CUBIC, FCC

pytestmark = pytest.mark.nvrtc

KIB = 1024
# The multiprocessors, and the KiB of shared memory per block, of one GPU of each architecture.
GPUS = {
    75: (40, 64),
    80: (108, 163),
    86: (28, 99),
    89: (128, 99),
    90: (132, 227),
    100: (148, 227),
    120: (170, 99),
}
KERNELS = ["on_chip", "streaming", "plain"]
# The other choices of (cooperative, libcuxx). They change only sync.cuh, which all variants and architectures share.
FALLBACKS = {75: [(False, False)], 90: [(False, True), (True, False)], 120: [(False, False)]}


def gpu(arch):
    sms, shared = GPUS[arch]
    return GpuProperties(f"sm_{arch}", arch, sms, shared * KIB, 64 * KIB, 16, 4 << 20, 1e12, True, True, False, 1)


@pytest.mark.parametrize("arch", GPUS)
@pytest.mark.parametrize(
    ("name", "stencil"),
    [*((name, CUBIC) for name in (*KERNELS, "walled", "on_chip_room")), ("walled", FCC), ("on_chip_room", FCC)],
)
def test_each_variant_compiles(arch, name, stencil):
    from ringd_kernels.cuda.compiler import compile_for
    from ringd_kernels.cuda.fdtd.plans import variants
    from ringd_kernels.cuda.fdtd.program import build_of
    from ringd_kernels.cuda.fdtd.room_plans import VARIANTS

    variant = next(variant for variant in (*variants(gpu(arch)).values(), *VARIANTS) if variant.name == name)
    for cooperative, libcuxx in [(True, True), *(FALLBACKS.get(arch, ()) if name == "plain" else ())]:
        build = build_of(variant, stencil, cooperative=cooperative, libcuxx=libcuxx)
        assert compile_for(build, arch).startswith(b"\x7fELF")


@pytest.mark.parametrize(("arch", "name", "stencil"), [(75, "plain", CUBIC), (90, "walled", FCC)])
def test_the_variants_that_step_networks_compile(arch, name, stencil):
    from ringd_kernels.cuda.compiler import compile_for
    from ringd_kernels.cuda.fdtd.program import build_of
    from ringd_kernels.cuda.fdtd.room_plans import VARIANTS

    variant = next(variant for variant in VARIANTS if variant.name == name)
    build = build_of(variant, stencil, cooperative=True, libcuxx=True, chains=True)
    assert compile_for(build, arch).startswith(b"\x7fELF")


@pytest.mark.parametrize("arch", GPUS)
def test_plans_cover_the_grid_and_fit_the_gpu(arch):
    from ringd_kernels.cuda.fdtd.plans import best_plan

    for shape, kernel in itertools.product(itertools.product((1, 37, 1290), repeat=3), KERNELS):
        extent = Grid(shape).extent
        plan = best_plan(gpu(arch), extent, kernel, None)
        if plan is None:
            assert kernel == "on_chip" and math.prod(shape) > 37**3 / 2
            continue
        assert plan.blocks <= gpu(arch).sms - 3 and plan.threads <= plan.variant.max_threads
        assert plan.shared_bytes < gpu(arch).shared_per_block
        if kernel != "plain":
            assert all(
                0 <= count * side - cells < side
                for count, side, cells in zip(plan.tiles, plan.tile, extent, strict=True)
            )


@pytest.mark.parametrize("arch", GPUS)
@pytest.mark.parametrize("stencil", [CUBIC, FCC])
def test_a_small_room_stays_on_chip_unless_it_has_maps_or_networks(arch, stencil):
    from ringd_kernels.cuda.fdtd.room_plans import best_plan

    def plan(side, has_monitors=False, has_networks=False):
        walls = Walls(6 * side**2, has_monitors, has_networks)
        return best_plan(gpu(arch), Grid((side,) * 3, stencil), walls, None, None)

    assert plan(37).variant.kernel == "on_chip" and plan(37).shared_bytes < gpu(arch).shared_per_block
    assert plan(37, has_monitors=True).variant.kernel == plan(400).variant.kernel == "walled"
    assert plan(37, has_networks=True).variant.kernel == "walled"
