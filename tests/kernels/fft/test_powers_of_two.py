"""Every length that has a kernel of its own. On the CPU backend, the same calls reach SciPy."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import scipy.fft

from tests.kernels.fft.signals import assert_close, noise, planes


def each(check, cases):
    """At once, so that the daemon compiles their kernels side by side."""
    with ThreadPoolExecutor(8) as pool:
        return list(pool.map(check, cases))


def rows(bits, dtype):
    """So many that they fill no whole number of blocks."""
    return noise((max((4096 >> bits) + 1, 3 if bits < 19 else 1), 1 << bits), dtype)


def finer(x):
    return x.astype(np.result_type(x, np.float64))


@pytest.mark.slow
@pytest.mark.parametrize("dtype", ["c8", "c16"])
def test_forward_and_inverse(client, dtype):
    def check(bits):
        x = rows(bits, dtype)
        assert_close(client.fft(x), scipy.fft.fft(finer(x)).astype(dtype))
        assert_close(client.ifft(x), scipy.fft.ifft(finer(x)).astype(dtype))

    each(check, range(25 if client.devices()[0].backend == "cuda" else 24))


@pytest.mark.parametrize("dtype", ["f4", "f8"])
def test_real_rows(client, dtype):
    def check(bits):
        x = rows(bits, dtype)
        spectrum = scipy.fft.rfft(x, norm="ortho")
        assert_close(client.rfft(x, norm="ortho"), spectrum)
        assert_close(client.irfft(spectrum, 1 << bits, norm="ortho"), x)

    each(check, [0, 1, 2, 5, 9, 12, 14, 16, 19])


def test_planar_rows(client):
    def check(bits):
        x = rows(bits, "c8")
        assert_close(client.ifft(planes(x), layout="planar"), planes(scipy.fft.ifft(x)))
        assert_close(client.rfft(x.real, layout="planar"), planes(scipy.fft.rfft(x.real)))
        assert_close(client.irfft(planes(x), 1 << bits, layout="planar"), scipy.fft.irfft(x, 1 << bits))

    each(check, [5, 12, 16, 19])


def test_a_tone_lands_in_its_bin(client):
    n, frequency = 1 << 16, 12345
    spectrum = client.fft(np.exp(2j * np.pi * (frequency * np.arange(n) % n) / n), norm="forward")
    assert np.abs(spectrum - (np.arange(n) == frequency)).max() < 1e-15


@pytest.mark.parametrize("shape", [(700, 4096), (3, 1 << 20), (2, 1_000_000)])
def test_a_batch_of_many_pieces(client, shape):
    x = noise(shape, "c8")
    assert_close(client.fft(x), scipy.fft.fft(x))
