"""Reads an uploaded SOFA file, in a child process."""

import math
from collections.abc import Callable

from ringd import isolation
from ringd.errors import Invalid

from ..measured import Measurements

_MAX_SECONDS = 20  # of processor time
_PER_VALUE = 8  # bytes, for a complex one


def read_sofa(
    file: bytes,
    *,
    max_bytes: int = isolation.MAX_BYTES,
    reserve: Callable[[int, str], object] = lambda size, purpose: None,
) -> Measurements:
    """Parse a file. This blocks until the child process ends.

    The child may use `max_bytes`. `reserve` is told the data's bytes before they are allocated, and may raise.
    """
    try:
        parsed = isolation.parse(
            __name__.rpartition(".")[0],
            file,
            {},
            format="SOFA",
            max_seconds=_MAX_SECONDS,
            max_bytes=max_bytes,
            reserve=lambda shapes: reserve(_PER_VALUE * sum(map(math.prod, shapes.values())), "its data"),
        )
    except isolation.Crashed:
        raise Invalid("the file cannot be read as SOFA: it is damaged, and the HDF5 library crashed on it") from None
    return Measurements.join(*parsed)
