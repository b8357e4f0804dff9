"""Removes the shared-memory files that a dead server left. The supervisor imports this, so it avoids NumPy."""

import contextlib
import fcntl
import logging
import os
import tempfile
from pathlib import Path

log = logging.getLogger("ringd.store")

SHARED_MEMORY = Path("/dev/shm") if Path("/dev/shm").is_dir() else Path(tempfile.gettempdir())
PREFIX = "ringd-buffer-"


def remove_orphans() -> None:
    """Delete every buffer file that is not locked. A live server holds a lock on each of its files."""
    for path in SHARED_MEMORY.glob(f"{PREFIX}*"):
        with contextlib.suppress(OSError):  # a live daemon has locked it, or another user owns it
            descriptor = os.open(path, os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK)
            try:
                fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
                path.unlink()
                log.info("removed %s, the shared buffer of a server that has ended", path)
            finally:
                os.close(descriptor)
