import numpy as np
import pytest
import scipy.fft
import scipy.signal

from ringd_client import NotFound, ScipyBackend
from tests.kernels.fft.signals import assert_close, noise


@pytest.mark.parametrize("kind", ["fft", "ifft", "rfft", "irfft", "hfft", "ihfft"])
@pytest.mark.parametrize("rank", ["", "2", "n"])
@pytest.mark.parametrize("norm", [None, "ortho", "forward"])
def test_every_fourier_transform_goes_to_the_daemon(client, kind, rank, norm):
    function, x = (
        getattr(scipy.fft, kind + rank),
        noise((3, 4, 8), "f4" if kind in ("rfft", "ihfft") else "c8"),
    )
    expected = function(x, norm=norm)
    with scipy.fft.set_backend(ScipyBackend(client), only=True):
        got = function(x, norm=norm)
    assert type(got) is np.ndarray
    assert_close(got, expected)


def test_arguments_pass_by_position_or_name(client):
    x = [[1, 2, 3], [4, 5, 6]]
    calls = (
        lambda: scipy.fft.fft(x, np.int64(8), 0, "ortho", True, 2),
        lambda: scipy.fft.rfft(x=x, axis=0, workers=-1),
        lambda: scipy.fft.fftn(x, s=4, axes=0),
        lambda: scipy.fft.ifftn(x, s=np.array([2, 4]), axes=range(2)),
        lambda: scipy.fft.fftn(x, axes={0}),
    )
    for call in calls:
        expected = call()
        with scipy.fft.set_backend(ScipyBackend(client), only=True):
            assert_close(call(), expected)


def test_existing_code_runs_unchanged(client):
    signal, response = noise(1000, "f8"), noise(25, "f8", seed=1)
    with scipy.fft.set_backend(ScipyBackend(client), only=True):
        got = scipy.signal.fftconvolve(signal, response)
    assert_close(got, np.convolve(signal, response))


def test_what_the_daemon_lacks_stays_with_scipy(client):
    x = noise(8, np.longdouble)
    expected = scipy.fft.dct(x), scipy.fft.fft(x)
    with scipy.fft.set_backend(ScipyBackend(client)):
        np.testing.assert_equal((scipy.fft.dct(x), scipy.fft.fft(x)), expected)


def test_a_bad_call_raises_what_scipy_would(client):
    with scipy.fft.set_backend(ScipyBackend(client)), pytest.raises(TypeError, match="real sequence"):
        scipy.fft.rfft([1j, 2])


@pytest.mark.parametrize(
    ("function", "arguments", "error"),
    [
        (scipy.fft.fft, {"axis": (0, 1)}, TypeError),
        (scipy.fft.fft, {"axis": None}, TypeError),
        (scipy.fft.fft, {"n": 4.0}, TypeError),
        (scipy.fft.fftn, {"s": [2.0, 2]}, ValueError),
    ],
)
def test_lengths_and_axes_must_be_integers(client, function, arguments, error):
    with scipy.fft.set_backend(ScipyBackend(client)), pytest.raises(error):
        function(np.ones((2, 4)), **arguments)


@pytest.mark.parametrize(("placement", "error"), [({"device": "nowhere"}, NotFound), ({"shard": -1}, ValueError)])
def test_an_error_never_falls_back_in_silence(client, placement, error):
    with (
        scipy.fft.set_backend(ScipyBackend(client, **placement)),
        pytest.raises(error, match=next(iter(placement))),
    ):
        scipy.fft.fft([1, 2])
