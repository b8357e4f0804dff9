import pickle
from functools import partial

import numpy as np
import pytest
import scipy.fft
import scipy.signal

from ringd_client import AsyncClient, NotFound, ScipyBackend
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


@pytest.fixture
def make_global():
    yield scipy.fft.set_global_backend
    scipy.fft.set_global_backend("scipy", try_last=True)  # as SciPy sets itself up


def test_the_global_backend_still_leaves_to_scipy_what_it_lacks(client, make_global):
    x = noise(8, "f8")
    calls = partial(scipy.fft.dstn, x), partial(scipy.fft.fht, x, 0.1, 0), partial(scipy.fft.fft, x.astype("g"))
    expected = [scipy.fft.dct(x), *(call() for call in calls)]
    make_global(ScipyBackend(client, device="nowhere"))
    np.testing.assert_equal([scipy.fft.dct(x), *(call() for call in calls)], expected)
    with pytest.raises(NotFound):
        scipy.fft.fft(x)


def test_scipy_keeps_arrays_below_min_bytes_even_after_pickling(client, make_global):
    make_global(pickle.loads(pickle.dumps(ScipyBackend(client, min_bytes=64, device="nowhere"))))
    assert_close(scipy.fft.fft(x=np.ones(7)), np.fft.fft(np.ones(7)))
    with pytest.raises(NotFound):
        scipy.fft.fft(np.ones(8))


@pytest.mark.parametrize("min_bytes", [-1, None, "1 MiB", np.nan])
def test_min_bytes_must_be_a_size(client, min_bytes):
    with pytest.raises(ValueError, match="min_bytes"):
        ScipyBackend(client, min_bytes=min_bytes)


async def test_an_async_client_is_rejected(daemon):
    async with AsyncClient(daemon.url) as client:
        with pytest.raises(ValueError, match="AsyncClient"):
            ScipyBackend(client)


def test_short_time_transforms_send_no_request_for_each_frame(client):
    x, short_time = noise(5000, "f8"), scipy.signal.ShortTimeFFT(np.hanning(64), 16, 1)
    expected = scipy.signal.welch(x)
    with scipy.fft.set_backend(ScipyBackend(client, device="nowhere")):
        assert_close(short_time.istft(short_time.stft(x), k1=len(x)), x)
        np.testing.assert_equal(scipy.signal.welch(x), expected)


@pytest.mark.parametrize(("workers", "error"), [(0, ValueError), (-100_000, ValueError), (1.5, TypeError)])
def test_workers_are_checked_as_in_scipy(client, workers, error):
    with pytest.raises(error):
        scipy.fft.fft([1, 2], workers=workers)
    with scipy.fft.set_backend(ScipyBackend(client)), pytest.raises(error):
        scipy.fft.fft([1, 2], workers=workers)
