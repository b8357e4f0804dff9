"""The files in shared memory that a dead server has left. This needs no NumPy, so a supervisor can clear them."""

import contextlib
import fcntl
import os
import tempfile
from pathlib import Path

SHARED_MEMORY = Path("/dev/shm") if Path("/dev/shm").is_dir() else Path(tempfile.gettempdir())
PREFIX = "ringd-buffer-"


def remove_orphans() -> None:
    """A server holds a lock on each of its files for as long as it lives."""
    for path in SHARED_MEMORY.glob(f"{PREFIX}*"):
        with contextlib.suppress(OSError):  # such as that of a live daemon's lock, or of another user's file
            descriptor = os.open(path, os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK)
            try:
                fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
                path.unlink()
            finally:
                os.close(descriptor)
