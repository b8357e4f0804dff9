"""`/v1/convolve` against SciPy, and against the sum that defines a convolution."""

import io
import itertools
import threading

import numpy as np
import pytest
from scipy.signal import fftconvolve

from ringd_client import AsyncClient, InvalidRequest, TooLarge
from ringd_kernels.fft.convolution import resolve_convolution
from ringd_kernels.fft.engine import convolve_into
from ringd_kernels.fft.spec import ArraySpec
from ringd_kernels.util.cancellation import Cancelled, cancel_event
from tests.kernels.fft.signals import assert_close, noise
from tests.wire import assert_problem, npy

MODES = "full", "same", "valid"
NPY = {"Content-Type": "application/x-npy"}


def assert_like_scipy(client, a, b, mode, **placement):
    result = client.convolve(a, b, mode, **placement)
    assert_close(result, np.asarray(fftconvolve(a, b, mode, axes=-1)))
    return result.kernel


@pytest.mark.parametrize("mode", MODES)
@pytest.mark.parametrize(
    ("first", "second"),
    [
        ((2,), (2,)),
        ((9,), (4,)),
        ((3, 100), (3, 31)),
        ((4, 50), (1, 8)),
        ((2, 1, 3, 20), (1, 4, 3, 7)),
        ((3, 1, 2, 9), (3, 5, 1, 9)),
        ((4, 1), (1, 6)),
        ((1, 1), (4, 1)),
        ((0,), (3,)),
        ((0, 4), (3, 2)),
        ((), ()),
    ],
)
def test_shapes_in_either_order(client, first, second, mode):
    a, b = noise(first, "f4"), noise(second, "f4", 1)
    assert_like_scipy(client, a, b, mode)
    assert_like_scipy(client, b, a, mode)


@pytest.mark.parametrize("taps", [1, 5])
def test_dtypes_are_scipys(client, taps):
    """SciPy only multiplies where a row is one number, so integers stay integers there."""
    for first, second in itertools.product(["?", "u1", ">i4", "f2", ">f4", "f8"], repeat=2):
        a, b = noise((2, 12), first), noise((2, taps), second, 1)
        result, expected = client.convolve(a, b), fftconvolve(a, b, axes=-1)
        assert result.dtype == expected.dtype
        # With mixed precisions SciPy transforms one operand in single precision, so it is not the truth.
        assert_close(result, fftconvolve(a.astype(result.dtype), b.astype(result.dtype), axes=-1))


@pytest.mark.parametrize("dtype", ["f4", "f8"])
@pytest.mark.parametrize(
    ("samples", "taps"),
    [
        (100_001, 3),
        (700, 33),
        (3000, 257),
        (70_000, 2048),
        (50_000, 8193),
        pytest.param(480_000, 48_000, marks=pytest.mark.slow),
        pytest.param(2_500_001, 131_072, marks=pytest.mark.slow),
        pytest.param(300_000, 262_145, marks=pytest.mark.slow),
    ],
)
def test_long_rows(client, samples, taps, dtype):
    """On a GPU these reach each size of transform, one partition and many, several chunks, and whole rows."""
    a, b = noise((2, samples), dtype), noise((2, taps), dtype, 1)
    for mode in MODES:
        assert_like_scipy(client, a, b, mode)
    assert_like_scipy(client, b, a, "same")


def test_random_shapes_against_the_direct_sum(client):
    generator = np.random.default_rng(0)
    for _ in range(30):
        a, b = (generator.standard_normal(int(2 ** generator.uniform(1, 12))) for _ in range(2))
        assert_close(client.convolve(a, b), np.convolve(a, b))


def test_many_short_pairs(client):
    assert_like_scipy(client, noise((300, 1, 6), "f4"), noise((1, 301, 3), "f4", 1), "full")


@pytest.mark.gpu
@pytest.mark.parametrize(("pairs", "taps", "dtype"), [(41, 20_000, "f8"), (97, 40_000, "f4"), (97, 2, "f4")])
def test_a_large_batch_whose_spectra_pass_through_the_target(client, pairs, taps, dtype):
    assert_like_scipy(client, noise((1, 200_000), dtype), noise((pairs, taps), dtype, 1), "full")


@pytest.mark.gpu
@pytest.mark.parametrize("mode", MODES)
@pytest.mark.parametrize(
    ("kernel", "samples"),
    [("convolve_block", 900), ("fft_block", 900), ("fft_passes", 9000), ("cufft", 40), ("cufft", 9000)],
)
def test_each_kernel_by_name(client, kernel, samples, mode):
    a, b = noise((3, 1, samples), "f4"), noise((3, 4, samples // 3), "f4", 1)
    assert assert_like_scipy(client, a, b, mode, kernel=kernel) == kernel
    assert assert_like_scipy(client, b.astype("f8"), a.astype("f8"), mode, kernel=kernel) == kernel


def test_missing_leading_axes_are_added(client):
    a, b = noise((2, 3, 40), "f8"), np.asfortranarray(noise((3, 9), "f8", 1))
    assert_close(client.convolve(a, b), fftconvolve(a, b[None], axes=-1))
    assert_close(client.convolve(b[0], a), fftconvolve(a, b[None, :1], axes=-1))


def test_a_nan_spoils_only_its_own_pair(client):
    a, b = noise((3, 40), "f4"), noise((1, 5), "f4", 1)
    a[1, 20] = np.nan
    result = client.convolve(a, b)
    assert np.isnan(result[1, 20:25]).all()
    assert_close(result[::2], fftconvolve(a[::2], b, axes=-1))


@pytest.mark.parametrize("location", ["device", "shared"])
@pytest.mark.parametrize(("dtype", "taps"), [("f4", 700), ("i2", 700), ("f4", 1)])
@pytest.mark.parametrize("mode", ["full", "same"])
def test_buffers_and_jobs(client, location, dtype, taps, mode):
    a, b = noise((3, 1, 5001), dtype), noise((3, 4, taps), dtype, 1)
    expected = fftconvolve(a, b, mode, axes=-1)
    with (
        client.upload(a, location=location, device="0") as first,
        client.upload(b, device="0") as second,
        client.create_buffer(expected.shape, expected.dtype, fill=7, location=location, device="0") as target,
    ):
        kernel = client.convolve.into(target).submit(first, second, mode).wait()
        assert_close(target.read(), expected)
        assert assert_like_scipy(client, a, b, mode) == kernel
        assert_close(client.convolve(first, second, mode), expected)


def test_a_buffer_may_be_both_inputs_but_not_the_output(client):
    x = noise((2, 30), "f4")
    with client.upload(x) as buffer:
        assert_close(client.convolve(buffer, buffer), fftconvolve(x, x, axes=-1))
        with pytest.raises(InvalidRequest, match="named twice"):
            client.convolve.into(buffer)(buffer, buffer, "same")
        assert np.array_equal(buffer.read(), x)


async def test_the_async_client(daemon):
    async with AsyncClient(daemon.url) as client:
        assert_close(await client.convolve([1, 2, 3], [1, 1], "valid"), np.array([3.0, 5.0]))


def test_json(http):
    response = http.post("/v1/convolve?mode=same", json={"a": [[1, 2, 3]], "b": [[1, 1]]})
    assert np.allclose(response.json()["real"], [[1, 3, 5]])
    assert response.headers["Ringd-Kernel"] in http.get("/v1/devices").json()["items"][0]["kernels"]
    response = http.post("/v1/convolve", json={"a": [1, 2], "b": [3], "mode": "valid"})
    assert response.json() == {"real": [3, 6]}
    response = http.post("/v1/convolve", json={"a": [1, 2], "b": [3]}, headers={"Accept": NPY["Content-Type"]})
    assert np.load(io.BytesIO(response.content)).tolist() == [3, 6]


@pytest.mark.parametrize(
    ("arrays", "cause"),
    [
        ([np.ones(3)], "two arrays"),
        ([np.ones(3)] * 3, "two arrays"),
        ([np.ones(3), np.ones(3, "c8")], "b is complex64"),
        ([np.ones(3, np.longdouble), np.ones(3)], "double precision"),
        ([np.ones((2, 3)), np.ones((3, 3))], "do not broadcast"),
        ([np.ones(()), np.ones(3)], "need an axis"),
    ],
)
def test_bad_arrays_are_rejected_with_the_cause(http, arrays, cause):
    response = http.post("/v1/convolve", content=b"".join(map(npy, arrays)), headers=NPY)
    assert_problem(response, 422, cause)


def test_bad_json_and_options_are_rejected_with_the_cause(http):
    assert_problem(http.post("/v1/convolve", json={"a": [1], "b": [1, "x"]}), 422, "b[1]")
    assert_problem(http.post("/v1/convolve?mode=circular", json={"a": [1], "b": [1]}), 422, "mode")


def test_a_result_that_cannot_fit_is_rejected_before_the_work(client):
    with pytest.raises(TooLarge, match="its response"):
        client.convolve(np.ones((200_000, 1, 2)), np.ones((1, 200_000, 2)))


def test_a_cancelled_convolution_stops_and_frees_its_memory(device):
    x = noise((1, 300_000), "f4")
    call = resolve_convolution(*[ArraySpec(x.shape, x.dtype)] * 2)
    reserved, cancelled = device.load[1], threading.Event()
    cancelled.set()
    token = cancel_event.set(cancelled)
    try:
        with pytest.raises(Cancelled):
            convolve_into(np.empty(call.result.shape, x.dtype), device.fft, call, x, x)
    finally:
        cancel_event.reset(token)
    assert device.load[1] == reserved
