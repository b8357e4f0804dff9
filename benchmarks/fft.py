"""Our FFT kernels beside cuFFT, and the transform beside a device copy, on data that is already on the GPU.

    python -m benchmarks.fft [--plot docs/reference/fft.png]

Needs a GPU, and matplotlib for the plot. Speeds are medians, and count the input's and the output's bytes
once each. Errors are relative, in the 2-norm, against SciPy in the next higher precision.
"""

import argparse
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import partial

import cupy
import numpy as np
import scipy.fft
from cupy.cuda import cufft, runtime

from ringd_kernels.cuda.affine import Affine
from ringd_kernels.cuda.bench.ffts import BATCH_BYTES, paired_launches
from ringd_kernels.cuda.bench.timing import median_seconds
from ringd_kernels.cuda.device import CudaDevice
from ringd_kernels.cuda.fft.executor import Executor
from ringd_kernels.cuda.fft.plan import choose
from ringd_kernels.cuda.fft.tuning import BLOCK, CLUSTER, CUFFT, PASSES
from ringd_kernels.fft.spec import FftSpec

CHECKED_POINTS = 1 << 16  # at least
BITS = range(4, 25)


@dataclass(frozen=True)
class Series:
    name: str
    precision: type
    real: bool

    @property
    def dtype(self):
        return np.dtype(self.precision if self.real else np.result_type(self.precision, np.complex64))


SERIES = (
    Series("complex64", np.float32, False),
    Series("complex128", np.float64, False),
    Series("float32 (rfft)", np.float32, True),
    Series("float64 (rfft)", np.float64, True),
)


@dataclass(frozen=True)
class Figures:
    speed: float  # GB/s
    error: float


def speed(call, moved):
    return moved / median_seconds(call) / 1e9


def our_plan(series, bits, gpu):
    """Return the default plan or, if that is cuFFT, the plan of our own with the fewest passes."""
    spec = FftSpec((1 << bits,), np.dtype(series.precision), real=series.real)
    plans = (choose(spec, gpu, hint) for hint in (None, BLOCK, CLUSTER, PASSES))
    return next(plan for plan in plans if plan.kernel != CUFFT)


def exact(series, x, bits):
    rows = x[-max(1 << bits, CHECKED_POINTS) :].reshape(-1, 1 << bits)
    finer = np.result_type(x, np.float64 if series.precision is np.float32 else np.longdouble)
    return (scipy.fft.rfft if series.real else scipy.fft.fft)(rows.astype(finer)).ravel()


def compare(series, plan, executor, x, truth):
    """Yield the speed and error of our kernel, and then those of cuFFT."""
    y, ours, theirs = paired_launches(executor, plan, x)
    stream = cupy.cuda.get_current_stream()
    for call in ours, theirs:
        runtime.memsetAsync(y.data.ptr, 0xFF, y.nbytes, stream.ptr)
        rate = speed(call, x.nbytes + y.nbytes)
        yield Figures(rate, float(np.linalg.norm(y[-len(truth) :].get() - truth) / np.linalg.norm(truth)))


def measure_ffts(series, executor, gpu, pool):
    x = np.random.default_rng(0).random(BATCH_BYTES // np.dtype(series.precision).itemsize, series.precision)
    x = (x - 0.5).view(series.dtype)
    plans = [our_plan(series, bits, gpu) for bits in BITS]
    compiled = pool.map(executor.prepare, plans)
    truths = list(pool.map(partial(exact, series, x), BITS))
    list(compiled)
    on_gpu = cupy.asarray(x)
    print(f"\n{series.name}\n")
    print(f"| Length | Kernel | GB/s | cuFFT | Ratio | Error | cuFFT | Ratio |\n{'|---' * 8}|")
    for bits, plan, truth in zip(BITS, plans, truths, strict=True):
        ours, theirs = compare(series, plan, executor, on_gpu, truth)
        print(
            f"| 2^{bits} | {plan.kernel} "
            f"| {ours.speed:.0f} | {theirs.speed:.0f} | {ours.speed / theirs.speed:.2f} "
            f"| {ours.error:.1e} | {theirs.error:.1e} | {ours.error / theirs.error:.2f} |",
            flush=True,
        )
        yield ours.speed, theirs.speed


def measure_transform(backend):
    """Prints the transform's speeds, and returns the copy's."""
    count, affine = BATCH_BYTES // 4, Affine(backend)
    x = cupy.asarray(np.random.default_rng(0).random(count + 1, np.float32))
    y, stream = cupy.empty_like(x), backend.stream
    copy = speed(partial(y.data.copy_from_device_async, x.data, BATCH_BYTES, stream), 2 * BATCH_BYTES)
    print(f"\n| Transform | GB/s | Device copy | Ratio |\n{'|---' * 4}|")
    for name, source, target in (
        ("aligned", x, y),
        ("both off by a float", x[1:], y[1:]),
        ("source off by a float", x[1:], y),
    ):
        rate = speed(partial(affine.run, 2, 1, source.data.ptr, target.data.ptr, count, stream), 2 * BATCH_BYTES)
        np.testing.assert_array_equal(target[count - 999 : count].get(), 2 * source[count - 999 : count].get() + 1)
        print(f"| {name} | {rate:.0f} | {copy:.0f} | {rate / copy:.2f} |")
    return copy


def plot(speeds, copy, title, path):
    from matplotlib.figure import Figure

    figure = Figure((10, 6.5), layout="constrained")
    panels = figure.subplots(2, 2, sharex=True, sharey=True)
    for panel, (name, pairs) in zip(panels.flat, speeds.items(), strict=True):
        panel.plot(BITS, pairs, marker=".", label=["ringd", "cuFFT"])
        panel.axhline(copy, color="gray", linestyle=":", label="device copy")
        panel.set(title=name, ylim=(0, 1.1 * copy), xlabel="length", ylabel="GB/s, read and written")
        panel.set_xticks(BITS[::2], [f"$2^{{{bits}}}$" for bits in BITS[::2]])
        panel.grid(alpha=0.3)
        panel.label_outer()
    panels[0, 0].legend(loc="lower left")
    figure.suptitle(title)
    figure.savefig(path, dpi=100)


def measure(device, plot_path):
    gpu = device.backend.gpu
    major, minor = divmod(cufft.getVersion() // 100, 10)
    title = f"{gpu.name}, cuFFT {major}.{minor}, batches of {BATCH_BYTES >> 20} MiB"
    print(title)
    copy, executor = measure_transform(device.backend), Executor(device.backend, device)
    with ThreadPoolExecutor() as pool:
        speeds = {series.name: list(measure_ffts(series, executor, gpu, pool)) for series in SERIES}
    if plot_path:
        plot(speeds, copy, title, plot_path)


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--plot", metavar="FILE", help="draw the speeds to this image")
    arguments = parser.parse_args()
    device = CudaDevice(0)
    device.submit(partial(measure, device, arguments.plot), alone=True).result()
    device.close()


if __name__ == "__main__":
    main()
