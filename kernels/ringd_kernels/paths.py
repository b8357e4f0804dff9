"""Where compiled kernels are kept between runs."""

import os
from pathlib import Path


def cache_directory() -> Path:
    if chosen := os.environ.get("RINGD_CACHE_DIR"):
        return Path(chosen)
    return Path(os.environ.get("XDG_CACHE_HOME") or Path("~/.cache").expanduser()) / "ringd"
