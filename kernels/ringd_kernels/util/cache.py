"""Where compiled kernels are kept between runs, and what tells one release's from another's."""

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
    """Changes with any of this package's files of those kinds."""
    files = sorted(path for path in PACKAGE.rglob("*") if path.suffix in suffixes)
    return hashlib.sha256(b"".join(path.read_bytes() for path in files)).hexdigest()
