"""The data directory's files, and whether there is space for more."""

import asyncio
import logging
import os
import shutil
import uuid
from collections.abc import Collection, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from ringd.errors import StorageFull
from ringd.limits import Limits
from ringd_kernels.errors import in_bytes

log = logging.getLogger("ringd.store")

ID_PATTERN = "[0-9a-f]" * 16  # a glob for what `new_id` gives

_SMALL_DISK = 1 << 30  # of a smaller disk, no more than a sixteenth is kept free


class Corrupt(Exception):
    """A file is not what was written."""

    def __init__(self, path: Path, cause: object) -> None:
        super().__init__(f"{path} is damaged: {getattr(cause, 'strerror', None) or cause}")


class Disk:
    """Counts the bytes under a directory. Only the event loop uses it."""

    def __init__(self, root: Path, limits: Limits) -> None:
        self.root = root
        self.limits = limits
        self.used = 0
        self._sizes: dict[Path, int] = {}

    def require(self, size: int, what: str) -> None:
        """Raise `StorageFull` if `size` more bytes would pass either limit."""
        self.require_allowance(size, what)
        with storing(what):
            total, _, free = shutil.disk_usage(self.root)
        reserve = self.limits.free_disk_bytes
        if total < _SMALL_DISK:
            reserve = min(reserve, total // 16)
        if size > free - reserve:
            kept = f"{in_bytes(reserve)} is kept free (--min-free-disk-bytes)"
            raise no_space(what, f"that takes {in_bytes(size)}, the disk has {in_bytes(free)}, and {kept}")

    def require_allowance(self, size: int, what: str) -> None:
        """Check only `--max-disk-bytes`, which needs no system call."""
        if self.used + size > self.limits.disk_bytes:
            most = f"{in_bytes(self.limits.disk_bytes)} (--max-disk-bytes)"
            raise no_space(what, f"the data directory holds {in_bytes(self.used)}, and would pass {most}")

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
        """Update the count for a file that may have been created, removed or changed."""
        try:
            self._set(path, path.stat().st_size)
        except OSError:
            self._set(path, 0)

    def size(self, path: Path) -> int:
        """Return the bytes that are counted for a file."""
        return self._sizes.get(path, 0)

    def stop_watching(self, path: Path) -> None:
        """Forget a file that will never change, but leave its bytes in `used`. Whoever removes it subtracts them."""
        self._sizes.pop(path, None)

    async def remove(self, path: Path) -> None:
        """Remove a file, or a directory of files. The next start removes whatever cannot be removed now."""
        await asyncio.to_thread(_remove, path)
        for known in [known for known in self._sizes if known == path or known.parent == path]:
            self.count(known)

    async def sweep(self, path: Path) -> None:
        """Remove a file or a directory that a crash left behind, and log that."""
        log_leftover(path)
        await self.remove(path)

    async def keep_only(self, directory: Path, kept: Collection[Path]) -> None:
        """Sweep every other file of a directory."""
        for path in await asyncio.to_thread(lambda: list(directory.glob("*"))):
            if path not in kept:
                await self.sweep(path)

    def _set(self, path: Path, size: int) -> None:
        self.used += size - self._sizes.pop(path, 0)
        if size:
            self._sizes[path] = size


def new_id() -> str:
    """Return a random id, which also names a file or a directory."""
    return uuid.uuid4().hex[:16]


def log_leftover(path: Path) -> None:
    log.warning("removing %s, which was left half written or half deleted", path)


def no_space(what: str, cause: object) -> StorageFull:
    return StorageFull(f"{what} cannot be stored: {cause}; make room, then try again")


@contextmanager
def storing(what: str) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise no_space(what, error.strerror) from None


def write_at(descriptor: int, data: bytes | bytearray, offset: int) -> None:
    """Write all of the data, or raise `OSError`."""
    while (count := os.pwrite(descriptor, data, offset)) < len(data):
        data, offset = data[count:], offset + count


def sync(*paths: Path) -> None:
    """Wait until files, or the names in directories, would survive a power cut."""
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
