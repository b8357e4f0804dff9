"""The directory in which compiled kernels are cached, and the digest of the sources that keys them."""

import hashlib
import os
from functools import cache
from pathlib import Path

PACKAGE = Path(__file__).parents[1]  # all of `ringd_kernels`


def cache_directory() -> Path:
    if chosen := os.environ.get("RINGD_CACHE_DIR"):
        return Path(chosen)
    return Path(os.environ.get("XDG_CACHE_HOME") or Path("~/.cache").expanduser()) / "ringd"


@cache
def sources_digest(*suffixes: str) -> str:
    """Return a hash of every file in `ringd_kernels` that has one of these suffixes."""
    files = sorted(path for path in PACKAGE.rglob("*") if path.suffix in suffixes)
    return hashlib.sha256(b"".join(path.read_bytes() for path in files)).hexdigest()
