"""How a daemon is configured."""

import os
from dataclasses import dataclass
from pathlib import Path
from typing import Literal


@dataclass(frozen=True)
class Settings:
    host: str = "127.0.0.1"
    port: int = 8470  # 0 picks a free one
    backend: Literal["auto", "cuda", "cpu"] = "auto"
    data_dir: Path | None = None
    devices: tuple[int, ...] | None = None  # every card, or one CPU device
    allow_hosts: tuple[str, ...] = ()
    allow_origins: tuple[str, ...] = ()

    @property
    def data_directory(self) -> Path:
        state = Path(os.environ.get("XDG_STATE_HOME") or Path("~/.local/state").expanduser())
        return self.data_dir or state / "ringd"
