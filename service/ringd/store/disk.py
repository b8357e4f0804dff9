"""The data directory's files, and whether there is room for more."""

import asyncio
import os
import shutil
from collections.abc import Collection, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from ringd import limits
from ringd.errors import StorageFull
from ringd_kernels.errors import in_bytes

_SMALL_DISK = 1 << 30  # on one below this, no more than a sixteenth is kept free


class Corrupt(Exception):
    """A file is not what was written."""

    def __init__(self, path: Path, cause: object) -> None:
        super().__init__(f"{path} is damaged: {getattr(cause, 'strerror', None) or cause}")


class Disk:
    """Counts the bytes under a directory. Only the event loop uses it."""

    def __init__(self, root: Path) -> None:
        self.root = root
        self.used = 0
        self._sizes: dict[Path, int] = {}

    def require(self, size: int, what: str) -> None:
        """Refuse `size` more bytes if they would pass either limit."""
        self.require_allowance(size, what)
        with storing(what):
            total, _, free = shutil.disk_usage(self.root)
        reserve = limits.current.free_disk_bytes
        if total < _SMALL_DISK:
            reserve = min(reserve, total // 16)
        if size > free - reserve:
            kept = f"{in_bytes(reserve)} is kept free (--min-free-disk-bytes)"
            raise no_room(what, f"that takes {in_bytes(size)}, the disk has {in_bytes(free)}, and {kept}")

    def require_allowance(self, size: int, what: str) -> None:
        """The half of `require` that asks nothing of the system."""
        if self.used + size > limits.current.disk_bytes:
            most = f"{in_bytes(limits.current.disk_bytes)} (--max-disk-bytes)"
            raise no_room(what, f"the data directory holds {in_bytes(self.used)}, and would pass {most}")

    @contextmanager
    def writing(self, path: Path, size: int, what: str) -> Iterator[None]:
        """Count a file as having that size while it is written. Raises `StorageFull`, also for an `OSError`."""
        if (growth := size - self._sizes.get(path, 0)) > 0:
            self.require(growth, what)
            self._set(path, size)
        try:
            with storing(what):
                yield
        finally:
            self.count(path)

    def count(self, path: Path) -> None:
        """Look at a file that may have come, gone or changed."""
        try:
            self._set(path, path.stat().st_size)
        except OSError:
            self._set(path, 0)

    async def remove(self, path: Path) -> None:
        """A file, or a directory of files. What will not go now goes at the next start."""
        await asyncio.to_thread(_remove, path)
        for known in [known for known in self._sizes if known == path or known.parent == path]:
            self.count(known)

    async def keep_only(self, directory: Path, kept: Collection[Path]) -> None:
        """Remove what a crash left half made or half deleted."""
        for path in await asyncio.to_thread(lambda: list(directory.glob("*"))):
            if path not in kept:
                await self.remove(path)

    def _set(self, path: Path, size: int) -> None:
        self.used += size - self._sizes.pop(path, 0)
        if size:
            self._sizes[path] = size


def no_room(what: str, cause: object) -> StorageFull:
    return StorageFull(f"{what} cannot be stored: {cause}; make room, then try again")


@contextmanager
def storing(what: str) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise no_room(what, error.strerror) from None


def write_at(descriptor: int, data: bytes | bytearray, offset: int) -> None:
    """All of it, or else raise."""
    while (count := os.pwrite(descriptor, data, offset)) < len(data):
        data, offset = data[count:], offset + count


def sync(*paths: Path) -> None:
    """Have files, or the names in directories, outlast a power cut. This waits for the disk."""
    for path in paths:
        descriptor = os.open(path, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)


def _remove(path: Path) -> None:
    if path.is_dir():
        shutil.rmtree(path, ignore_errors=True)
    with suppress(OSError):
        path.unlink()
