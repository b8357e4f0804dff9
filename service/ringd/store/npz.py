"""Arrays and their metadata in one `.npz` file. The file appears whole or not at all, and checksums show any damage."""

import asyncio
import errno
import json
import os
import struct
import threading
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.lib import format as npy
from numpy.typing import NDArray

from ringd.errors import Unavailable
from ringd_client._npy import read_header
from ringd_kernels.fdtd.snapshot import Arrays
from ringd_kernels.util.cancellation import Cancelled

from .disk import Corrupt, Disk, sync

_METADATA = "facts.json"
_PIECE = 4 << 20
_UNSYNCED = 64 << 20  # bytes. Every sync on the disk, the journal's too, may have to wait for them.
_OVERHEAD = 512  # bytes for each member
_SHORTAGES = errno.EMFILE, errno.ENFILE, errno.ENOMEM  # errors of the host, which do not mean that a file is damaged
_LOCAL_HEADER = struct.Struct("<26xHH")  # of a ZIP member; it ends with the lengths of the two fields that follow it


class Archive(NamedTuple):
    metadata: dict[str, Any]
    arrays: Arrays


async def write(disk: Disk, path: Path, archive: Archive, what: str) -> None:
    """Write an archive to `path`, on a thread that stops if this is cancelled. Raises `StorageFull`."""
    draft, cancelled = path.with_suffix(".draft"), threading.Event()
    metadata = json.dumps(archive.metadata)
    size = len(metadata) + sum(array.nbytes + _OVERHEAD for array in archive.arrays.values())
    try:
        with disk.writing(draft, size, what):
            writing = asyncio.create_task(asyncio.to_thread(_write, draft, path, metadata, archive.arrays, cancelled))
            try:
                await asyncio.shield(writing)
            finally:
                cancelled.set()
                await asyncio.gather(writing, return_exceptions=True)
    finally:
        disk.count(path)


def read(path: Path) -> Archive:
    """Read a whole archive. This blocks, and raises `Corrupt`."""
    with _opened(path) as file:
        names = [name for name in file.namelist() if name != _METADATA]
        arrays = {name.removesuffix(".npy"): _read_array(file, name) for name in names}
        return Archive(json.loads(file.read(_METADATA)), arrays)


def check(path: Path) -> None:
    """Test an archive's checksums without keeping its arrays. This blocks, and raises `Corrupt`."""
    with _opened(path) as file:
        if name := file.testzip():
            raise ValueError(f"the checksum of {name} is wrong")


def read_metadata(path: Path) -> dict[str, Any]:
    """Read an archive's metadata alone. This blocks, and raises `Corrupt`."""
    with _opened(path) as file:
        metadata: dict[str, Any] = json.loads(file.read(_METADATA))
        return metadata


class MappedArchive:
    """Reads parts of an archive's arrays, and holds no open file in between.

    An array's checksum is tested at its first use, and again whenever the file has been modified.
    """

    def __init__(self, path: Path) -> None:
        self.path = path
        self._checked: dict[str, int] = {}  # the file's modification time when each array was tested

    def size_of(self, *names: str) -> int:
        """Return the bytes of some arrays together. This blocks, and raises `Corrupt`."""
        with _opened(self.path) as file:
            return sum(file.getinfo(f"{name}.npy").file_size for name in names)

    def read(self, name: str, index: Any = ...) -> NDArray[Any]:
        """Return a copy of `array[index]`. This blocks, and raises `Corrupt`."""
        with _opened(self.path) as file, file.open(f"{name}.npy") as member, self.path.open("rb") as raw:
            shape, dtype, _ = read_header(member)
            npy_header_bytes, modified = member.tell(), os.fstat(raw.fileno()).st_mtime_ns
            if self._checked.get(name) != modified:
                while member.read(_PIECE):  # the checksum is tested at the end
                    pass
                self._checked[name] = modified
            raw.seek(file.getinfo(member.name).header_offset)
            field_bytes = sum(_LOCAL_HEADER.unpack(raw.read(_LOCAL_HEADER.size)))
            return np.array(np.memmap(raw, dtype, "r", raw.tell() + field_bytes + npy_header_bytes, shape)[index])


@contextmanager
def _opened(path: Path) -> Iterator[zipfile.ZipFile]:
    try:
        with zipfile.ZipFile(path) as file:
            yield file
    except MemoryError:
        raise
    except Exception as error:  # zipfile and NumPy raise a dozen kinds between them
        if isinstance(error, OSError) and error.errno in _SHORTAGES:
            raise Unavailable(f"{path} cannot be read now: {error.strerror}", "out_of_memory") from None
        raise Corrupt(path, error) from None


def _read_array(file: zipfile.ZipFile, name: str) -> NDArray[Any]:
    with file.open(name) as member:
        array = np.empty(*read_header(member))
        data = array.reshape(-1).view(np.uint8)
        for start in range(0, len(data), _PIECE):
            piece = data[start : start + _PIECE]
            piece[:] = np.frombuffer(member.read(len(piece)), np.uint8, len(piece))
        if member.read(1):  # the checksum is tested at the end
            raise ValueError(f"{name} is longer than its header says")
        return array


def _write(draft: Path, path: Path, metadata: str, arrays: Arrays, cancelled: threading.Event) -> None:
    """Do what `np.savez` does, without holding the GIL for long, and in a way that can be cancelled."""
    try:
        with draft.open("wb") as raw, zipfile.ZipFile(raw, "w") as file:
            file.writestr(_METADATA, metadata)
            synced = 0
            for name, array in arrays.items():
                with file.open(f"{name}.npy", "w", force_zip64=True) as member:
                    header = {"descr": array.dtype.str, "fortran_order": False, "shape": array.shape}
                    npy.write_array_header_1_0(member, header)
                    for piece in _pieces(np.atleast_1d(array)):
                        if cancelled.is_set():
                            raise Cancelled
                        member.write(piece)
                        if raw.tell() - synced > _UNSYNCED:
                            os.fsync(raw.fileno())
                            synced = raw.tell()
        sync(draft)
        draft.replace(path)
        sync(path.parent)
    finally:
        draft.unlink(missing_ok=True)


def _pieces(array: NDArray[Any]) -> Iterator[memoryview]:
    """Yield an array's bytes in C order, a few MiB at a time."""
    if not array.size:
        return
    rows = _PIECE * len(array) // array.nbytes
    for first in range(0, len(array), max(rows, 1)):
        if rows:
            yield np.ascontiguousarray(array[first : first + rows]).reshape(-1).view(np.uint8).data
        else:
            yield from _pieces(array[first])
