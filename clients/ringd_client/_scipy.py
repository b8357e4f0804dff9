"""A backend for `scipy.fft`, which sends existing code's transforms to the daemon."""

import inspect
import operator
import sys
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, Unpack

import numpy as np
from numpy.typing import NDArray

from ._batch import Placement
from ._client import AsyncClient, Client
from ._errors import InvalidRequest

_FUNCTIONS = {kind + rank for kind in ("fft", "ifft", "rfft", "irfft", "hfft", "ihfft") for rank in ("", "2", "n")}
_OPPOSITE_NORMS = {None: "forward", "backward": "forward", "forward": "backward"}


class ScipyBackend:
    """A `scipy.fft` backend. Within `scipy.fft.set_backend(ScipyBackend(client))`, FFTs run on the daemon.

    SciPy still computes what the daemon lacks: cosine, sine and Hankel transforms, and extended precision. It also
    keeps the work for which a request would take longer: arrays of fewer than `min_bytes`, and the frames that
    `ShortTimeFFT` and `welch` transform one at a time. It can be pickled, and the pickle contains its client's token.
    """

    __ua_domain__ = "numpy.scipy.fft"

    def __init__(self, client: Client, *, min_bytes: float = 0, **placement: Unpack[Placement]) -> None:
        if isinstance(client, AsyncClient):
            raise InvalidRequest("client: should be a Client, since SciPy awaits nothing; got an AsyncClient")
        if not (isinstance(min_bytes, int | float | np.integer | np.floating) and min_bytes >= 0):
            raise InvalidRequest(f"min_bytes: should be a number, at least 0; got {min_bytes!r:.80}")
        self._client, self._min_bytes, self._placement = client, min_bytes, placement

    def __ua_function__(self, method: Callable[..., Any], args: Sequence[Any], kwargs: Mapping[str, Any]) -> Any:
        if not self._takes(method, args, kwargs) or _is_one_frame():
            return _in_scipy(method, args, kwargs)
        call = inspect.signature(method).bind(*args, **kwargs)
        call.apply_defaults()
        given, lengths, axes, norm = call.args[:4]
        function = method.__name__.replace("2", "n")
        try:
            _check_workers(call.arguments["workers"])
            if function.endswith("n"):
                lengths, axes = _integers(lengths), _integers(axes)
            else:
                lengths, axes = None if lengths is None else operator.index(lengths), operator.index(axes)
            return self._send(function, np.asarray(given), lengths, axes, norm)
        except (TypeError, InvalidRequest) as error:
            failure = error
        _in_scipy(method, args, kwargs)  # raises the error that the caller's code expects, if the arguments are wrong
        raise failure

    def _takes(self, method: Callable[..., Any], args: Sequence[Any], kwargs: Mapping[str, Any]) -> bool:
        if method.__name__ not in _FUNCTIONS or kwargs.get("plan") is not None:
            return False
        x = np.asarray(args[0] if args else kwargs.get("x"))
        return x.dtype.kind in "biufc" and x.dtype.char not in "gG" and x.nbytes >= self._min_bytes

    def _send(self, function: str, x: NDArray[Any], lengths: Any, axes: Any, norm: Any) -> NDArray[Any]:
        if "hfft" not in function:
            return np.asarray(getattr(self._client, function)(x, lengths, axes, norm=norm, **self._placement))
        # A Hermitian transform is the real one of the opposite direction, with the spectrum conjugated.
        norm = _OPPOSITE_NORMS.get(norm, norm)
        if function.startswith("i"):
            return self._send(function.replace("ih", "r"), x, lengths, axes, norm).conj()
        return self._send(function.replace("h", "ir"), x.conj(), lengths, axes, norm)


def _in_scipy(method: Callable[..., Any], args: Sequence[Any], kwargs: Mapping[str, Any]) -> Any:
    """Have SciPy compute a call. Declining it is not enough, since a global backend takes the place of SciPy's own."""
    import scipy.fft  # here, so that importing the client stays quick

    with scipy.fft.set_backend("scipy", only=True):
        return method(*args, **kwargs)


def _is_one_frame() -> bool:
    """Whether the backend was called by `ShortTimeFFT`, which needs each frame's result before it gives the next."""
    caller = sys._getframe(1).f_back
    return caller is not None and caller.f_code.co_qualname.startswith("ShortTimeFFT.")


def _check_workers(workers: Any) -> None:
    """Raise SciPy's error for a bad number of workers, although the daemon has no use for a good one."""
    import scipy.fft

    if workers is not None:
        with scipy.fft.set_workers(workers):
            pass


def _integers(value: Any) -> list[int] | None:
    """Convert `s` or `axes` to a list, from any form that SciPy takes."""
    return None if value is None else list(map(operator.index, value if isinstance(value, Iterable) else [value]))
