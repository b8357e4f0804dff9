from fractions import Fraction

import numpy as np
import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from ringd_client import InvalidRequest
from tests.kernels.fft.signals import noise

floats = st.floats(-(2.0**60), 2.0**60, width=32)


@given(x=floats, scale=floats, bias=floats)
@example(x=1 + 2**-12, scale=1 + 2**-12, bias=-1)  # the product alone would be rounded
@example(x=1 + 2**-12, scale=1 + 2**-12, bias=2**-80)  # and so would the sum, in double precision
@example(x=2**-140, scale=0.5, bias=2**-149)
def test_it_is_rounded_once(client, x, scale, bias):
    (got,) = client.transform(np.float32([x]), scale, bias)
    exact = Fraction(x) * Fraction(scale) + Fraction(bias)
    neighbours = np.nextafter(got, np.float32([-np.inf, np.inf]))
    assert all(abs(Fraction(float(got)) - exact) <= abs(Fraction(float(other)) - exact) for other in neighbours)


@pytest.mark.parametrize("shape", [(), 0, 1, 3, 5, 1023, 8193, (7, 0), (33, 5, 7), 2_500_003])
def test_any_shape(client, shape):
    x = noise(shape, "f4")
    np.testing.assert_array_equal(client.transform(x, -2, 0.25), np.asarray(-2 * x + 0.25), strict=True)


def test_any_byte_and_memory_order(client):
    x = noise((5, 7), ">f4").T
    np.testing.assert_array_equal(client.transform(x, 2), 2 * x, strict=True)


def test_the_data_may_hold_any_value(client):
    got = client.transform(np.float32([np.nan, np.inf, -np.inf, 3e38, 1]), 2, 1)
    np.testing.assert_array_equal(got, [np.nan, np.inf, -np.inf, np.inf, 3])


@pytest.mark.parametrize("dtype", ["f8", "f2", "i4", "c8"])
def test_another_dtype_is_rejected(client, dtype):
    with pytest.raises(InvalidRequest, match=f"float32; got {np.dtype(dtype).name}"):
        client.transform(np.ones(3, dtype))


@pytest.mark.parametrize("option", ["scale", "bias"])
@pytest.mark.parametrize("value", [np.nan, np.inf, 1e39])
def test_an_option_beyond_float32_is_rejected(client, option, value):
    with pytest.raises(InvalidRequest, match=option):
        client.transform(np.ones(3, np.float32), **{option: value})
