"""`scale`, on every route and on each kind of plan, against SciPy's result times that factor."""

import numpy as np
import pytest
import scipy.fft

from ringd_client import InvalidRequest
from tests.kernels.fft.signals import assert_close, noise, planes


@pytest.mark.parametrize("function", ["fft", "ifft", "rfft", "irfft"])
@pytest.mark.parametrize("length", [1, 12, 15, 512, 1 << 16, 1 << 19])
def test_one_axis(client, function, length):
    x = noise((2, length), "f4" if function == "rfft" else "c8")
    assert_close(getattr(client, function)(x, length, scale=-2.5), -2.5 * getattr(scipy.fft, function)(x, length))


@pytest.mark.parametrize("function", ["fftn", "ifftn", "rfftn", "irfftn"])
@pytest.mark.parametrize("shape", [(4, 6), (2, 3, 2, 4)])
def test_many_axes_with_a_norm(client, function, shape):
    x = noise(shape, "f8" if function == "rfftn" else "c16")
    expected = 0.1 * getattr(scipy.fft, function)(x, norm="ortho")
    assert_close(getattr(client, function)(x, norm="ortho", scale=0.1), expected)


@pytest.mark.parametrize("length", [12, 512])
def test_planar_rows(client, length):
    x = noise((3, length), "c8")
    assert_close(client.fft(planes(x), layout="planar", scale=3), planes(3 * scipy.fft.fft(x)))


def test_a_scale_may_cancel_the_norm_or_be_zero(client):
    x = noise(12, "c16")
    assert_close(client.ifft(x, scale=12), scipy.fft.ifft(x, norm="forward"))
    assert not client.fft(x, scale=0).any()


@pytest.mark.parametrize(("dtype", "result"), [("i2", "f8"), ("f4", "f4"), ("c8", "c8")])
def test_a_transform_over_no_axes_is_scaled_too(client, dtype, result):
    x = noise((2, 3), dtype)
    assert_close(client.fftn(x, axes=[], scale=0.5), x.astype(result) / 2)


def test_in_json(http):
    assert http.post("/v1/fft/rfft", json={"real": [1, 2], "scale": 2}).json() == {"real": [6, -2], "imag": [0, 0]}


@pytest.mark.parametrize("scale", [np.nan, np.inf, 1e39, "twice"])
def test_a_scale_must_be_a_finite_number(client, scale):
    with pytest.raises(InvalidRequest, match="scale"):
        client.fft([1, 2], scale=scale)
