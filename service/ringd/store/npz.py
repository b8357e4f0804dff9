"""Facts and arrays in one `.npz` file, which appears whole or not at all, and whose checksums show any damage."""

import asyncio
import json
import os
import threading
import zipfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.lib import format as npy
from numpy.typing import NDArray

from ringd_kernels.fdtd.snapshot import Arrays
from ringd_kernels.util.cancellation import Cancelled

from .disk import Corrupt, Disk, sync

_FACTS = "facts.json"
_PIECE = 4 << 20
_UNSYNCED = 64 << 20  # bytes. Every sync on the disk, the journal's too, may have to wait for them.
_OVERHEAD = 512  # bytes for each member


class Archive(NamedTuple):
    metadata: dict[str, Any]
    arrays: Arrays


async def write(disk: Disk, path: Path, archive: Archive, what: str) -> None:
    """Replace `path`, on a thread that stops if this is cancelled. Raises `StorageFull`."""
    draft, abandoned = path.with_suffix(".draft"), threading.Event()
    metadata = json.dumps(archive.metadata)
    size = len(metadata) + sum(array.nbytes + _OVERHEAD for array in archive.arrays.values())
    try:
        with disk.writing(draft, size, what):
            writing = asyncio.create_task(asyncio.to_thread(_write, draft, path, metadata, archive.arrays, abandoned))
            try:
                await asyncio.shield(writing)
            finally:
                abandoned.set()
                await asyncio.gather(writing, return_exceptions=True)
    finally:
        disk.count(path)


def read(path: Path) -> Archive:
    """This belongs on a thread. Raises `Corrupt`."""
    try:
        with zipfile.ZipFile(path) as file:
            names = [name for name in file.namelist() if name != _FACTS]
            arrays = {name.removesuffix(".npy"): _read_array(file, name) for name in names}
            return Archive(json.loads(file.read(_FACTS)), arrays)
    except MemoryError:
        raise
    except Exception as error:  # zipfile and NumPy raise a dozen kinds between them
        raise Corrupt(path, error) from None


def _read_array(file: zipfile.ZipFile, name: str) -> NDArray[Any]:
    with file.open(name) as member:
        array = npy.read_array(member)
        if member.read(1):  # the checksum is tested at the end
            raise ValueError(f"{name} is longer than its header says")
        return array


def _write(draft: Path, path: Path, metadata: str, arrays: Arrays, abandoned: threading.Event) -> None:
    """`np.savez` would do, but that it holds the GIL for long, and cannot be stopped."""
    try:
        with draft.open("wb") as raw, zipfile.ZipFile(raw, "w") as file:
            file.writestr(_FACTS, metadata)
            synced = 0
            for name, array in arrays.items():
                with file.open(f"{name}.npy", "w", force_zip64=True) as member:
                    header = {"descr": array.dtype.str, "fortran_order": False, "shape": array.shape}
                    npy.write_array_header_1_0(member, header)
                    for piece in _pieces(array):
                        if abandoned.is_set():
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
    """Its bytes in C order."""
    if not array.size:
        return
    rows = _PIECE * len(array) // array.nbytes
    for first in range(0, len(array), max(rows, 1)):
        if rows:
            yield np.ascontiguousarray(array[first : first + rows]).reshape(-1).view(np.uint8).data
        else:
            yield from _pieces(array[first])
