"""Several named arrays in one device allocation."""

from collections.abc import Mapping
from typing import Any

from numpy.typing import NDArray

from ringd_kernels.util.intmath import round_up

from .device import Device

Parts = Mapping[str, NDArray[Any] | int]

_ALIGNMENT = 256


def part_bytes(part: NDArray[Any] | int) -> int:
    return part if isinstance(part, int) else part.nbytes


def arena_bytes(sizes: Mapping[str, int]) -> int:
    """Return the size of the allocation that holds parts of these sizes."""
    return sum(map(_spaced, sizes.values()))


def _spaced(size: int) -> int:
    """Align a size and add a gap, so that fields of a power-of-two size do not share cache sets."""
    return round_up(size, _ALIGNMENT) + 5 * _ALIGNMENT


class Arena(dict[str, int]):
    """One allocation, as a mapping from each part's name to its device address.

    A part is given either as an array to upload or as a number of bytes to fill with zeros.
    """

    def __init__(self, device: Device, purpose: str, parts: Parts) -> None:
        sizes = {name: part_bytes(part) for name, part in parts.items()}
        self._device = device
        self._base = address = device.allocate(arena_bytes(sizes), purpose)
        for name, part in parts.items():
            self[name], address = address, address + _spaced(sizes[name])
            if not isinstance(part, int):
                device.backend.upload(self[name], part)

    def free(self) -> None:
        self._device.free(self._base)
