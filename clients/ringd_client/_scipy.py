"""A backend for `scipy.fft`, which sends existing code's transforms to the daemon."""

import inspect
import operator
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, Unpack

import numpy as np
from numpy.typing import NDArray

from ._batch import Placement
from ._client import Client
from ._errors import InvalidRequest

_FUNCTIONS = {kind + rank for kind in ("fft", "ifft", "rfft", "irfft", "hfft", "ihfft") for rank in ("", "2", "n")}
_OPPOSITE_NORMS = {None: "forward", "backward": "forward", "forward": "backward"}


class ScipyBackend:
    """A `scipy.fft` backend. Within `scipy.fft.set_backend(ScipyBackend(client))`, FFTs run on the daemon.

    SciPy still computes what the daemon lacks: cosine, sine and Hankel transforms, and extended precision.
    It can be pickled, and the pickle contains its client's token.
    """

    __ua_domain__ = "numpy.scipy.fft"

    def __init__(self, client: Client, **placement: Unpack[Placement]) -> None:
        self._client, self._placement = client, placement

    def __ua_function__(self, method: Callable[..., Any], args: Sequence[Any], kwargs: Mapping[str, Any]) -> Any:
        if method.__name__ not in _FUNCTIONS:
            return NotImplemented
        call = inspect.signature(method).bind(*args, **kwargs)
        call.apply_defaults()
        given, lengths, axes, norm = call.args[:4]
        x = np.asarray(given)
        if x.dtype.kind not in "biufc" or x.dtype.char in "gG" or call.arguments["plan"] is not None:
            return NotImplemented
        function = method.__name__.replace("2", "n")
        try:
            if function.endswith("n"):
                lengths, axes = _integers(lengths), _integers(axes)
            else:
                lengths, axes = None if lengths is None else operator.index(lengths), operator.index(axes)
            return self._send(function, x, lengths, axes, norm)
        except (TypeError, InvalidRequest) as error:
            failure = error
        import scipy.fft  # here, so that importing the client stays quick

        with scipy.fft.set_backend("scipy", only=True):
            method(*args, **kwargs)  # raises the error that the caller's code expects, if the arguments are wrong
        raise failure

    def _send(self, function: str, x: NDArray[Any], lengths: Any, axes: Any, norm: Any) -> NDArray[Any]:
        if "hfft" not in function:
            return np.asarray(getattr(self._client, function)(x, lengths, axes, norm=norm, **self._placement))
        # A Hermitian transform is the real one of the opposite direction, with the spectrum conjugated.
        norm = _OPPOSITE_NORMS.get(norm, norm)
        if function.startswith("i"):
            return self._send(function.replace("ih", "r"), x, lengths, axes, norm).conj()
        return self._send(function.replace("h", "ir"), x.conj(), lengths, axes, norm)


def _integers(value: Any) -> list[int] | None:
    """Convert `s` or `axes` to a list, from any form that SciPy takes."""
    return None if value is None else list(map(operator.index, value if isinstance(value, Iterable) else [value]))
