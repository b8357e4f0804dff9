"""What a transform takes of the host's memory, and what it leaves behind."""

import tracemalloc
from dataclasses import replace

import numpy as np
import psutil
import pytest

from ringd_kernels.cpu.device import CpuDevice
from ringd_kernels.errors import TooLarge
from ringd_kernels.fft.spec import FftSpec, resolve
from ringd_kernels.util import host

DOUBLE = np.dtype(np.float64)


@pytest.fixture
def device():
    device = CpuDevice("0", host.memory_budget())
    yield device
    device.close()


def transform_a_row(device, spec):
    source, target = (np.ones((1, *side.shape), side.dtype) for side in (spec.source, spec.target))
    device.fft.execute(spec, source, target, None)


def test_only_a_length_with_a_large_factor_needs_memory_for_bluestein(device):
    device.backend.description = replace(device.backend.description, capacity=8 << 20)
    transform_a_row(device, FftSpec((65_536,), DOUBLE))
    with pytest.raises(TooLarge):
        transform_a_row(device, FftSpec((65_537,), DOUBLE))


@pytest.mark.parametrize("real", [False, True])
def test_long_rows_leave_no_plans_behind(device, real):
    """SciPy would keep about 18 MiB for each of these primes."""
    resident = []
    for length in 300_007, 300_017, 300_023, 300_043, 300_073, 300_089, 300_109, 300_119:
        transform_a_row(device, FftSpec((length,), DOUBLE, real=real))
        resident.append(psutil.Process().memory_info().rss)
    assert resident[-1] - resident[1] < 50 << 20


def test_planes_are_cut_before_they_are_widened():
    x = np.ones((1 << 20, 2, 1), np.int8)
    call = resolve("fft", x.shape, x.dtype, [4], [0], planar=True)
    tracemalloc.start()
    try:
        assert np.array_equal(call.gather(x), [[1 + 1j] * 4])
        assert tracemalloc.get_traced_memory()[1] < x.nbytes
    finally:
        tracemalloc.stop()
