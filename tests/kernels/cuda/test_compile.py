"""Every variant compiles for every architecture, and its plans fit that GPU. No GPU is needed."""

import itertools
import math

import pytest

from ringd_kernels.cuda.properties import GpuProperties
from ringd_kernels.fdtd.grid import Grid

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


def gpu(arch):
    sms, shared = GPUS[arch]
    return GpuProperties(f"sm_{arch}", arch, sms, shared * KIB, 64 * KIB, 16, 4 << 20, 1e12, True, True, False, 1)


@pytest.mark.parametrize("arch", GPUS)
@pytest.mark.parametrize("kernel", [*KERNELS, "walled"])
def test_each_variant_compiles_with_each_option(arch, kernel):
    from ringd_kernels.cuda.compiler import compile_for
    from ringd_kernels.cuda.fdtd.plans import variants
    from ringd_kernels.cuda.fdtd.program import build_of
    from ringd_kernels.cuda.fdtd.work_list import WALLED

    for cooperative, libcuxx in itertools.product((False, True), repeat=2):
        build = build_of(variants(gpu(arch)).get(kernel, WALLED), cooperative=cooperative, libcuxx=libcuxx)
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
