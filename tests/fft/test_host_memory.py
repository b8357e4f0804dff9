"""What a transform takes of the host's memory, and what it leaves behind."""

from dataclasses import replace

import numpy as np
import pytest

from ringd_kernels.cpu.backend import CpuBackend
from ringd_kernels.device import Device
from ringd_kernels.errors import TooLarge
from ringd_kernels.fft import Fourier

DOUBLE = np.dtype(np.float64)


@pytest.fixture
def device():
    device = Device("0", CpuBackend)
    yield device
    device.close()


def transform_a_row(device, fourier):
    source, target = (np.ones((1, *side.shape), side.dtype) for side in (fourier.source, fourier.target))
    device.backend.transformer(device).fourier(fourier, source, target, None)


def test_only_a_length_with_a_large_factor_needs_room_for_bluestein(device):
    device.backend.description = replace(device.backend.description, capacity=8 << 20)
    transform_a_row(device, Fourier((65_536,), DOUBLE))
    with pytest.raises(TooLarge):
        transform_a_row(device, Fourier((65_537,), DOUBLE))
