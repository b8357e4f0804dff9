"""The FDTD kernel as each backend provides it, and the hints that a user may give for it."""

from dataclasses import dataclass
from typing import Protocol

import numpy as np
from numpy.typing import NDArray

from .boundaries import BoundaryTables
from .grid import Triple


@dataclass(frozen=True)
class Tuning:
    """A user's wishes for how an actor runs. None changes the field, and `None` asks for the fastest."""

    kernel: str | None = None
    tile: Triple | None = None
    barrier: str | None = None
    atomics: str | None = None
    idle_sleep_ns: int = 0
    track_energy: bool = True


class Program(Protocol):
    """The FDTD kernel, planned for one grid. It serves the rings of `protocol` from `launch` until it parks."""

    kernel: str
    fields: int  # how many arrays of pressure it needs: 2, or 4 if it cannot step in place
    workspace_bytes: int
    burst: int  # steps between two looks at the command ring
    step_seconds: float  # a rough estimate
    warnings: list[str]

    def build(self) -> None:
        """Compile. This needs no device, so any thread may do it."""

    def load(self, setup: NDArray[np.void], workspace: int, lining: BoundaryTables) -> None:
        """Bind to an actor's memory; each launch reads `setup` anew. It may block while another actor is resident."""

    def launch(self) -> None: ...

    def running(self) -> bool: ...

    def wake(self) -> None:
        """Tell the kernel that its mailbox changed, in case it sleeps. Any thread may."""

    def unload(self) -> None: ...
