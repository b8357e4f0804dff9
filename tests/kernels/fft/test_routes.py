"""The wire: JSON, media types, kernel names and errors."""

import io

import numpy as np
import pytest
import scipy.fft

from ringd_client import AsyncClient
from tests.kernels.fft.signals import assert_close, noise
from tests.wire import assert_problem, npy

NPY = "application/x-npy"


def post_npy(http, route, x, **headers):
    return http.post(f"/v1/{route}", content=npy(x), headers={"Content-Type": NPY, **headers})


@pytest.mark.parametrize(
    ("route", "body", "result"),
    [
        ("fft/fft", {"real": [1, 2, 3, 4]}, {"real": [10, -2, -2, -2], "imag": [0, 2, 0, -2]}),
        ("fft/fft?n=2", {"real": [1, 2, 3], "imag": [0, 1, 0]}, {"real": [3, -1], "imag": [1, -1]}),
        ("fft/irfft", {"real": [4, 0, 0], "norm": "unscaled"}, {"real": [4, 4, 4, 4]}),
        ("fft/fft", {"real": [[1, 2], [0, 1]], "layout": "planar"}, {"real": [[3, -1], [1, -1]]}),
        ("fft/rfftn", {"real": [[1], [2]], "s": [2], "axes": [0]}, {"real": [[3], [-1]], "imag": [[0], [0]]}),
        ("fft/irfftn", {"real": [4, 0], "s": 2, "axes": 0}, {"real": [2, 2]}),
        ("fft/fftn", {"real": [1, 2], "axes": []}, {"real": [1, 2]}),
        ("fft/fft", {"real": [], "n": 1}, {"real": [0], "imag": [0]}),
        (
            "transform?scale=2",
            {"real": [[0.1, 1e300, None]], "bias": 0},
            {"real": [[float(np.float32(0.2)), None, None]]},
        ),
    ],
)
def test_json(http, route, body, result):
    assert http.post(f"/v1/{route}", json=body).json() == result


def test_json_data_may_hold_nan(http):
    response = http.post("/v1/fft/irfft", content='{"real": [[NaN, 1], [1, 1]]}')
    assert response.json() == {"real": [[None, None], [1, 0]]}


@pytest.mark.parametrize("shape", [(40_000,), (2, 20_000), (5000, 4)])
def test_large_json_is_in_double_precision(http, shape):
    x = noise(shape, "c16")
    result = http.post("/v1/fft/fft", json={"real": x.real.tolist(), "imag": x.imag.tolist()}).json()
    assert_close(np.array(result["real"]) + 1j * np.array(result["imag"]), scipy.fft.fft(x))


@pytest.mark.parametrize("tail", [b"", b'"\xff"]}', b"[" * 100_000], ids=["cut", "not UTF-8", "deep"])
def test_large_malformed_json_is_rejected(http, tail):
    assert_problem(http.post("/v1/fft/fft", content=b'{"real": [' + b"0," * 100_000 + tail), 400, "not JSON")


def test_accept_chooses_the_media_type(http):
    as_npy = http.post("/v1/fft/rfft", json={"real": [1, 2]}, headers={"Accept": NPY})
    assert_close(np.load(io.BytesIO(as_npy.content)), np.array([3, -1], complex))
    assert post_npy(http, "fft/irfft", np.float32([3, -1]), Accept="application/json").json() == {"real": [1, 2]}


def test_the_kernel_that_ran_is_one_of_the_devices(client):
    x, kernels = noise(8, "f4"), client.devices()[0].kernels
    assert client.fft(x).kernel in kernels
    assert client.transform(x).kernel in kernels
    assert client.fft(x, kernel="unheard_of").kernel == client.fft(x).kernel


def test_arithmetic_on_a_result_gives_plain_arrays(client):
    y = client.fft(noise(8, "c8"))
    assert (type(abs(y)), type(y.sum())) == (np.ndarray, np.complex64)


async def test_the_async_client(daemon):
    async with AsyncClient(daemon.url) as client:
        x = noise((2, 8), "f8")
        assert_close(await client.irfft(await client.rfft(x, shard=3)), x)


@pytest.mark.parametrize(
    ("route", "body", "words"),
    [
        ("fft/fft", {}, "real is required"),
        ("fft/fft", {"real": [1], "s": [1]}, "s is not a known field"),
        ("fft/fft", {"real": [1], "n": 1.5}, "n: "),
        ("fft/fft", {"real": [1], "norm": "both"}, "unscaled"),
        ("fft/fft", {"real": 1}, "axis: -1 is out of range"),
        ("fft/fft", {"real": []}, "axis 0 has size 0"),
        ("fft/fft", {"real": [[1, 2], [3]]}, "real[1] should be a list of 2"),
        ("fft/fft", {"real": [[1, 2], [3, "4"]]}, "real[1][1] should be a number"),
        ("fft/fft", {"real": [1, [2]]}, "real[1] should be a number"),
        ("fft/fft", {"real": [True]}, "real[0] should be a number"),
        ("fft/fft", {"real": "1"}, "real should be a number"),
        ("fft/fft", {"real": [10**400]}, "double precision"),
        ("fft/fft", {"real": np.ones([1] * 33).tolist()}, "at most 32 levels"),
        ("fft/fft", {"real": [1, 2], "imag": [1]}, "imag should have the shape of real"),
        ("fft/rfft", {"real": [1], "imag": [1]}, "rfft takes a real array"),
        ("transform", {"real": [1], "imag": [1]}, "should be real"),
    ],
)
def test_bad_json_is_rejected(http, route, body, words):
    assert_problem(http.post(f"/v1/{route}", json=body), 422, words)


@pytest.mark.parametrize(
    ("route", "status", "words"),
    [
        ("fft/dct", 404, "/v1/fft/dct"),
        ("fft/fft?n=0", 422, "n is 0"),
        ("fft/fft?axes=0", 422, "'axes' is not a query parameter"),
        ("fft/fft?axis=2", 422, "use -2 to 1"),
        ("fft/fft?layout=planar", 422, "(..., 2, N)"),
        ("fft/fftn?axes=0&axes=-2", 422, "at most once"),
        ("fft/fftn?axes=0&s=2&s=2", 422, "one length for each axis"),
        ("fft/fftn?s=x", 422, "s: "),
        ("fft/rfftn?axes=", 422, "at least one axis"),
        ("fft/fft?device=nowhere", 404, "nowhere"),
        (f"fft/fft?n={2**45}", 413, "memory"),
        (f"fft/fftn?s={2**50}&s={2**50}", 413, "more than a device holds"),
    ],
)
def test_bad_options_are_rejected(http, route, status, words):
    assert_problem(post_npy(http, route, np.ones((3, 4))), status, words)


@pytest.mark.skipif(np.dtype(np.longdouble).itemsize == 8, reason="there is no extended precision here")
def test_extended_precision_is_rejected(http):
    assert_problem(post_npy(http, "fft/fft", np.ones(4, np.longdouble)), 422, "double precision")


@pytest.mark.parametrize(("route", "shape"), [(f"fft/fft?n={2**23}", (1,)), ("fft/fft", (10**9, 0, 1))])
def test_a_result_too_long_for_json_is_rejected(http, route, shape):
    assert_problem(post_npy(http, route, np.ones(shape), Accept="application/json"), 413, "JSON")
