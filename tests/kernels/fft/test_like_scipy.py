"""The daemon beside `scipy.fft`: the same results, and an error wherever SciPy raises."""

import numpy as np
import pytest
import scipy.fft
from hypothesis import example, given, settings
from hypothesis import strategies as st

from ringd_client import InvalidRequest
from tests.kernels.fft.signals import assert_close, noise, planes

KINDS = "fft", "ifft", "rfft", "irfft"
DTYPES = "?", "u1", "<i2", ">i4", "<i8", "<f2", "<f4", ">f4", "<f8", ">f8", "<c8", ">c8", "<c16", ">c16"

norms = st.sampled_from([None, "backward", "ortho", "forward"])
sizes = st.sampled_from([3, 8, 6, 1, 2, 5, 4, 0])


@st.composite
def arrays(draw, most_dimensions):
    shape = draw(st.lists(sizes, max_size=most_dimensions))
    x = noise(shape, draw(st.sampled_from(DTYPES)), draw(st.integers(0, 9)))
    return x.copy(order=draw(st.sampled_from("CF")))


@st.composite
def arrays_with_axes(draw):
    """An array, some of its axes in any order, and perhaps a length for each."""
    x = draw(arrays(most_dimensions=5))
    axes = draw(st.permutations(range(x.ndim)))[draw(st.integers(0, x.ndim)) :]
    lengths = draw(st.none() | st.tuples(*(sizes | st.just(-1) for _ in axes)))
    return x, lengths, draw(st.sampled_from([axes, [axis - x.ndim for axis in axes], None]))


def assert_agrees(client, function, x, *arguments, norm):
    try:
        expected = getattr(scipy.fft, function)(x, *arguments, norm=norm)
    except (ValueError, TypeError, IndexError):
        with pytest.raises(InvalidRequest):
            getattr(client, function)(x, *arguments, norm=norm)
    else:
        assert_close(getattr(client, function)(x, *arguments, norm=norm), expected)


@pytest.mark.parametrize("function", KINDS)
@given(x=arrays(most_dimensions=3), n=st.none() | sizes | st.just(-1), axis=st.integers(-3, 2), norm=norms)
@example(x=noise(3, "f8"), n=0, axis=0, norm=None)
def test_one_axis(client, function, x, n, axis, norm):
    assert_agrees(client, function, x, n, axis, norm=norm)


@pytest.mark.parametrize("function", KINDS)
@settings(max_examples=60)
@given(call=arrays_with_axes(), norm=norms)
@example(call=(noise((3, 1), "f8"), None, None), norm="ortho")
@example(call=(noise((2, 3, 4, 5, 6), "f4"), None, (4, 0, 2, 1)), norm=None)
@example(call=(noise((2, 3, 2, 2, 3, 2, 4), "f8"), None, None), norm="forward")
def test_many_axes(client, function, call, norm):
    assert_agrees(client, f"{function}n", *call, norm=norm)


@given(
    s=st.none() | st.lists(st.integers(-2, 4), max_size=3),
    axes=st.none() | st.lists(st.integers(-3, 2), max_size=3),
)
def test_lengths_and_axes_that_may_not_match(client, s, axes):
    assert_agrees(client, "fftn", noise((3, 4), "c8"), s, axes, norm=None)


@pytest.mark.parametrize("function", KINDS)
@pytest.mark.parametrize("n", [8, 15, 1000, 4099, 48000])
def test_lengths_with_any_factors(client, function, n):
    assert_agrees(client, function, noise((3, n), "f4" if function == "rfft" else "c8"), n, norm="ortho")


@pytest.mark.parametrize(("function", "norm"), [("fft", "backward"), ("ifft", "forward"), ("irfftn", "forward")])
def test_unscaled_scales_neither_direction(client, function, norm):
    x = noise((3, 8), "c16")
    assert_close(getattr(client, function)(x, norm="unscaled"), getattr(scipy.fft, function)(x, norm=norm))


@pytest.mark.parametrize("function", KINDS)
@pytest.mark.parametrize(("suffix", "arguments"), [("", (8,)), ("", (15,)), ("", (6,)), ("", (8, 0)), ("n", ())])
def test_planar_rows_stand_for_complex_ones(client, function, suffix, arguments):
    x = noise((3, 10), "f4" if function == "rfft" else "c8")
    expected = getattr(scipy.fft, function + suffix)(x, *arguments)
    got = getattr(client, function + suffix)(x if function == "rfft" else planes(x), *arguments, layout="planar")
    assert_close(got, expected if function == "irfft" else planes(expected))


def test_an_empty_batch_may_have_rows_of_any_length(client):
    assert_agrees(client, "fft", noise((0, 4), "c8"), 2**40, norm=None)


@pytest.mark.parametrize("n", [8, 6])
def test_more_rows_than_65535(client, n):
    assert_agrees(client, "fft", noise((150_001, n), "c8"), norm=None)


@pytest.mark.parametrize("function", KINDS)
@pytest.mark.parametrize("n", [8, 6, 15, 4099])
def test_a_nan_stays_in_its_row(client, function, n):
    x = noise((5, n), "f4")
    expected = getattr(scipy.fft, function)(x, n)
    x[2, 1] = np.nan
    got = getattr(client, function)(x, n)
    assert np.isnan(got[2]).any()
    assert_close(np.delete(got, 2, axis=0), np.delete(expected, 2, axis=0))


@pytest.mark.parametrize("n", [8, 6, 15])
def test_irfft_ignores_the_imaginary_parts_that_a_real_row_cannot_have(client, n):
    x = noise((2, n // 2 + 1), "c8")
    expected = scipy.fft.irfft(x, n)
    x.imag[:, [0] if n % 2 else [0, -1]] = np.inf
    assert_close(client.irfft(x, n), expected)


def test_subnormal_numbers_are_kept(client):
    impulse = np.zeros(8, np.complex64)
    impulse[0] = 1e-42
    assert np.array_equal(client.fft(impulse), np.full(8, impulse[0]))
