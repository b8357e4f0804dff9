"""Named parts that share one allocation on a device."""

from collections.abc import Mapping
from typing import Any

from numpy.typing import NDArray

from ringd_kernels.util.intmath import round_up

from .device import Device

Parts = Mapping[str, NDArray[Any] | int]

_ALIGNMENT = 256


def arena_bytes(sizes: Mapping[str, int]) -> int:
    return sum(map(_spaced, sizes.values()))


def _spaced(size: int) -> int:
    """The gap keeps fields of a power-of-two size from falling on the same cache sets."""
    return round_up(size, _ALIGNMENT) + 5 * _ALIGNMENT


class Arena(dict[str, int]):
    """Each part's address. A part is given as an array to upload, or as a number of bytes that start as zero."""

    def __init__(self, device: Device, purpose: str, parts: Parts) -> None:
        sizes = {name: part if isinstance(part, int) else part.nbytes for name, part in parts.items()}
        self._device = device
        self._base = address = device.allocate(arena_bytes(sizes), purpose)
        for name, part in parts.items():
            self[name], address = address, address + _spaced(sizes[name])
            if not isinstance(part, int):
                device.backend.upload(self[name], part)

    def free(self) -> None:
        self._device.free(self._base)
