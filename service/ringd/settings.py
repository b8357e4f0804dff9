"""How a daemon is configured."""

import os
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Literal

from .limits import Limits


@dataclass(frozen=True)
class Settings:
    host: str = "127.0.0.1"
    port: int = 8470  # 0 picks a free one
    backend: Literal["auto", "cuda", "cpu"] = "auto"
    data_dir: Path | None = None
    devices: tuple[int, ...] | None = None  # every GPU, or one CPU device
    allow_hosts: tuple[str, ...] = ()
    allow_origins: tuple[str, ...] = ()
    token: str | None = field(default=None, repr=False)
    root_path: str = ""  # such as "/ringd"
    tls_cert: Path | None = None
    tls_key: Path | None = None
    log_format: Literal["text", "json"] = "text"
    log_level: Literal["debug", "info", "warning", "error"] = "info"
    limits: Limits = field(default_factory=Limits)

    @property
    def data_directory(self) -> Path:
        """The directory of the daemon's files. By default each port has its own, so that daemons never share one."""
        state = Path(os.environ.get("XDG_STATE_HOME") or Path("~/.local/state").expanduser())
        return self.data_dir or state / "ringd" / str(self.port)


@contextmanager
def with_directory(settings: Settings) -> Iterator[Settings]:
    """Yield the settings, with a temporary data directory if they name neither a directory nor a port.

    No later daemon could find the files of one whose port the system picked, so they are deleted when it stops.
    """
    if settings.data_dir or settings.port:
        yield settings
    else:
        with tempfile.TemporaryDirectory(prefix="ringd-", ignore_cleanup_errors=True) as directory:
            yield replace(settings, data_dir=Path(directory))
