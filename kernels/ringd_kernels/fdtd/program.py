"""The FDTD kernel as each backend provides it, and the hints that a user may give for it."""

from dataclasses import dataclass
from typing import NamedTuple, Protocol

import numpy as np
from numpy.typing import NDArray

from .boundaries import BoundaryTables
from .grid import Triple


@dataclass(frozen=True)
class Tuning:
    """A user's hints for how the kernel runs. They never change the field, and `None` asks for the fastest choice."""

    kernel: str | None = None
    tile: Triple | None = None
    barrier: str | None = None
    atomics: str | None = None
    idle_sleep_ns: int = 0
    track_energy: bool = True
    sample_slots: int = 1 << 16  # the most steps of samples that the host wants at once; a power of two


class Walls(NamedTuple):
    """What a kernel must handle in a room, beyond the flat faces of a bare box on the cubic grid."""

    boundary_cells: int  # an estimate
    has_monitors: bool
    has_networks: bool = False


class Program(Protocol):
    """The FDTD kernel, planned for one grid. It serves the mailbox from `launch` until it parks."""

    kernel: str
    fields: int  # how many arrays of pressure it needs: 2, or 4 if it cannot step in place
    workspace_bytes: int  # `lay_out` may raise it
    burst: int  # steps between two reads of the command ring
    step_seconds: float  # a rough estimate
    warnings: list[str]

    def build(self) -> None:
        """Compile. This needs no device, so any thread may do it."""

    def lay_out(self, boundaries: BoundaryTables) -> None:
        """Make the kernel's own tables for these walls. Any thread may do this too."""

    def load(self, setup: NDArray[np.void], workspace: int) -> None:
        """Bind the kernel to an actor's memory. Each launch reads `setup` again.

        This may block while another actor is resident.
        """

    def launch(self) -> None: ...

    def running(self) -> bool: ...

    def wake(self) -> None:
        """Wake the kernel, if it sleeps, because its mailbox has changed. Any thread may call this."""

    def unload(self) -> None: ...
