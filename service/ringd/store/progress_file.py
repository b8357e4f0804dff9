"""A small file that records how far a simulation has come. It is written in place, and so works on a full disk.

It is a row of slots, each two numbers and their checksum. A slot that was never written, or was torn, is empty.
"""

import struct
import zlib
from enum import IntEnum
from pathlib import Path

from .disk import Corrupt, write_at

_NUMBERS, _SLOT = struct.Struct("<QQ"), struct.Struct("<16sI")
BLOCK = 4096


class Slot(IntEnum):
    POSITION = 0  # the id of the last command that got a reply, and the step that was reached
    FAULTS = 1  # how often in a row it has crashed the server, and the time of the last
    RESTORES = 2  # how many were begun since one last ended, and whether one is under way
    RECEIPTS = 3  # and on from here: a command's id, and the step at which it took effect


class ProgressFile:
    def __init__(self, path: Path) -> None:
        """Open and read the file. Raises `Corrupt`."""
        self.path = path
        try:
            data = path.read_bytes()
            self.size = len(data)
            slots = _SLOT.iter_unpack(data[: self.size - self.size % _SLOT.size])
            self.found: dict[int, tuple[int, int]] = {
                slot: _NUMBERS.unpack(numbers)
                for slot, (numbers, checksum) in enumerate(slots)
                if zlib.crc32(numbers) == checksum
            }
            if Slot.POSITION not in self.found or self.size < BLOCK:
                raise Corrupt(path, "it does not say which step was reached")
            self._file = path.open("r+b", buffering=0)
        except OSError as error:
            raise Corrupt(path, error) from None

    @staticmethod
    def create(path: Path) -> None:
        path.write_bytes(_packed(0, 0).ljust(BLOCK, b"\0"))

    @property
    def slots(self) -> int:
        return self.size // _SLOT.size

    def grow(self) -> None:
        write_at(self._file.fileno(), bytes(BLOCK), self.size)
        self.size += BLOCK

    def write(self, slot: int, first: int, second: int = 0) -> None:
        """Write one slot. This is thread-safe."""
        write_at(self._file.fileno(), _packed(first, second), slot * _SLOT.size)

    def close(self) -> None:
        self._file.close()


def _packed(first: int, second: int) -> bytes:
    numbers = _NUMBERS.pack(first, second)
    return _SLOT.pack(numbers, zlib.crc32(numbers))
