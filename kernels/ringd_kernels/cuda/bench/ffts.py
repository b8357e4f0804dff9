"""Times our FFT kernels and cuFFT on data that is already on the GPU."""

from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import cupy
import numpy as np
from cupy.cuda import cufft

from ringd_kernels.fft.spec import FftSpec
from ringd_kernels.runtime.device import Device

from ..backend import CudaBackend
from ..fft.executor import Executor
from ..fft.plan import Plan, choose
from .timing import median_seconds

BATCH_BYTES = 512 << 20
_CUFFT_TYPES = {"F": cufft.CUFFT_C2C, "D": cufft.CUFFT_Z2Z, "f": cufft.CUFFT_R2C, "d": cufft.CUFFT_D2Z}

Launch = Callable[[], object]


def paired_launches(executor: Executor, plan: Plan, x: cupy.ndarray) -> tuple[cupy.ndarray, Launch, Launch]:
    """Return an output array for the rows in `x`, and two launches that fill it: ours and cuFFT's."""
    (length,) = plan.spec.lengths
    rows = len(x) // length
    y = cupy.empty((rows, *plan.spec.target.shape), plan.spec.target.dtype).ravel()
    arrays = x, y, *(cupy.empty(rows * size, np.uint8) for size in plan.buffers[2:])

    def ours() -> None:
        executor.run(plan, rows, [array.data.ptr for array in arrays], cupy.cuda.get_current_stream())

    return y, ours, partial(cufft.Plan1d(length, _CUFFT_TYPES[x.dtype.char], rows).fft, x, y, cufft.CUFFT_FORWARD)


def fft_seconds(device: Device, lengths: Sequence[int]) -> list[tuple[str, float, float]]:
    """For each length, return the daemon's complex64 kernel, its time for a batch, and cuFFT's time."""
    assert isinstance(device.backend, CudaBackend)
    executor = Executor(device.backend, device)
    plans = [choose(FftSpec((length,), np.dtype(np.float32)), device.backend.gpu, None) for length in lengths]
    with ThreadPoolExecutor() as pool:
        list(pool.map(executor.prepare, plans))

    def measure() -> Iterator[tuple[str, float, float]]:
        x = cupy.asarray(np.random.default_rng(0).random(BATCH_BYTES // 4, np.float32).view(np.complex64))
        for plan in plans:
            _, ours, theirs = paired_launches(executor, plan, x)
            yield plan.kernel, median_seconds(ours), median_seconds(theirs)

    return device.submit(lambda: list(measure()), alone=True).result()
