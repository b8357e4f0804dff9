"""What only a GPU does: each kernel by name, work in place and at any alignment, and cuFFT's plans."""

from contextlib import contextmanager
from dataclasses import replace
from functools import partial

import numpy as np
import pytest
import scipy.fft

from ringd_kernels.fft.spec import FftSpec
from tests.kernels.fft.signals import assert_close, noise

cupy = pytest.importorskip("cupy")
pytestmark = pytest.mark.gpu

from ringd_kernels.cuda.affine import Affine  # noqa: E402
from ringd_kernels.cuda.bench.ffts import paired_launches  # noqa: E402
from ringd_kernels.cuda.clusters import (  # noqa: E402
    PROBE,
    Geometry,
    Kernel,
    Policy,
)
from ringd_kernels.cuda.device import CudaDevice  # noqa: E402
from ringd_kernels.cuda.fft import cufft  # noqa: E402
from ringd_kernels.cuda.fft.executor import Executor  # noqa: E402
from ringd_kernels.cuda.fft.plan import choose  # noqa: E402

SINGLE = np.dtype(np.float32)


@pytest.fixture(scope="module")
def device():
    device = CudaDevice(0)
    yield device
    device.close()


def on(device, work):
    return device.submit(work, alone=True).result()


@contextmanager
def on_gpu(device, array):
    """The array's address on the GPU. What is there at the end is copied back."""
    with device.staging.memory(array.nbytes, "a test") as address:
        on(device, lambda: device.backend.upload(address, array))
        yield address
        on(device, lambda: device.backend.download(address, array))


def assert_right_in_place(device, executor, plan, rows):
    x = noise((rows, *plan.spec.lengths), plan.spec.source.dtype)
    expected = scipy.fft.fft(x)
    with on_gpu(device, x) as at, on_gpu(device, x.copy()) as one, on_gpu(device, x.copy()) as other:
        on(device, lambda: executor.run(plan, rows, [at, at, one, other], device.backend.stream))
    assert_close(x, expected)


@pytest.mark.parametrize("dtype", ["c8", "c16"])
@pytest.mark.parametrize(
    ("kernel", "bits"),
    [("fft_block", 4), ("fft_cluster", 15), ("fft_cluster", 17), ("fft_passes", 13), ("cufft", 15)],
)
def test_a_kernel_can_be_asked_for_by_name(client, device, kernel, bits, dtype):
    if kernel == "fft_cluster" and device.backend.gpu.max_cluster_size < 16:
        pytest.skip("the GPU's clusters are too small")
    x = noise((3, 1 << bits), dtype)
    got = client.ifft(x, kernel=kernel)
    assert got.kernel == kernel
    assert_close(got, scipy.fft.ifft(x))


def test_a_kernel_that_does_not_apply_gives_way(client):
    assert client.fft(noise(12, "c8"), kernel="fft_block").kernel == "cufft"


def test_the_device_reports_its_clusters(client):
    gpu = client.devices()[0]
    assert gpu.distributed_shared_memory == (float(gpu.compute_capability) >= 9)
    assert gpu.max_cluster_size >= 8 if gpu.distributed_shared_memory else gpu.max_cluster_size == 1


@pytest.mark.parametrize("policy", Policy)
@pytest.mark.parametrize(
    ("cluster", "blocks", "clusters"),
    [((4, 1, 1), 12, [3, 1, 1]), ((1, 2, 4), 24, [3, 1, 1]), ((2, 2, 2), (2, 6, 4), [1, 3, 2])],
)
def test_a_kernel_runs_in_clusters_of_the_given_shape(device, cluster, blocks, clusters, policy):
    if device.backend.gpu.max_cluster_size < 8:
        pytest.skip("the GPU's clusters are too small")

    def launch(address):
        function = device.backend.module(PROBE).get_function("run")
        Kernel(function, Geometry(32, 0, cluster, policy)).launch(device.backend.stream, blocks, address)

    found = np.zeros((2, 3), np.uint32)
    with on_gpu(device, found) as address:
        on(device, partial(launch, address))
    assert found.tolist() == [list(cluster), clusters]


@pytest.mark.parametrize(
    ("hint", "shape"),
    [
        ("fft_block", (1001, 16)),
        ("fft_cluster", (99, 1 << 15)),
        ("fft_passes", (3, 1 << 19)),
        ("fft_passes", (2, 1 << 23)),
        ("cufft", (9, 1000)),
    ],
)
def test_in_place(device, hint, shape):
    plan = choose(FftSpec(shape[1:], SINGLE), device.backend.gpu, hint)
    assert_right_in_place(device, Executor(device.backend, device), plan, shape[0])


@pytest.mark.parametrize("precision", [SINGLE, np.dtype(np.float64)])
@pytest.mark.parametrize(("cluster", "bits"), [(1, 14), (1, 16), (1, 22), (8, 14), (8, 15), (8, 16), (8, 23)])
def test_what_a_lesser_gpu_falls_back_on(device, precision, cluster, bits):
    gpu = device.backend.gpu
    lesser = replace(
        gpu,
        shared_per_block=min(gpu.shared_per_block, 99 << 10),
        max_cluster_size=min(gpu.max_cluster_size, cluster),
    )
    plan = choose(FftSpec((1 << bits,), precision), lesser)
    assert_right_in_place(device, Executor(device.backend, device), plan, 3 if bits < 20 else 1)


@pytest.mark.parametrize("precision", [SINGLE, np.dtype(np.float64)])
@pytest.mark.parametrize("bits", [15, 16, 22, 23])
def test_clusters_give_the_same_bits_every_time_on_a_busy_gpu(device, precision, bits):
    """Blocks that share an SM delay each other's loads, which shows a write that does not wait for them."""
    plan = choose(FftSpec((1 << bits,), precision), device.backend.gpu)

    def count_differences():
        x = cupy.asarray(np.random.default_rng(0).random(1 << 25, precision).view(plan.spec.source.dtype))
        y, ours, _ = paired_launches(Executor(device.backend, device), plan, x)
        ours()
        first, differences = y.copy(), 0
        for _ in range(10):
            ours()
            differences += int((y != first).sum())
        return differences

    assert on(device, count_differences) == 0


def test_cufft_keeps_no_more_plans_than_its_bytes_allow(device, monkeypatch):
    """A plan is charged for the fall in free memory, so another process's allocation can make any one too large."""
    monkeypatch.setattr(cufft, "CACHE_BYTES", 8 << 20)
    executor, reserved, kept = Executor(device.backend, device), device.load[1], []
    for n in (*range(3, 15), 1_000_003, 3):  # the prime's plan is larger than the whole cache
        assert_right_in_place(device, executor, choose(FftSpec((n,), SINGLE), device.backend.gpu, "cufft"), 1)
        kept.append(executor.cufft.nbytes)
        assert kept[-1] == device.load[1] - reserved
    assert cufft.CACHE_BYTES / 2 < max(kept) <= cufft.CACHE_BYTES


@pytest.mark.parametrize("count", [1, 3, 4, 33, 37, 2049, 100_003])
def test_the_transform_takes_any_alignment_and_writes_nothing_else(device, count):
    affine, x = Affine(device.backend), noise(count + 8, "f4")
    for skip, start in np.ndindex(4, 4):
        got, expected = np.zeros_like(x), np.zeros_like(x)
        expected[start : start + count] = 2 * x[skip : skip + count] + 1
        with on_gpu(device, x) as source, on_gpu(device, got) as target:
            on(
                device,
                partial(affine.run, 2, 1, source + 4 * skip, target + 4 * start, count, device.backend.stream),
            )
        np.testing.assert_array_equal(got, expected)
