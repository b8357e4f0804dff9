"""The plan of an actor: its program, its tables and their sizes, known before any device memory is allocated."""

import math
from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any

from ringd_kernels.runtime.arena import arena_bytes
from ringd_kernels.util.intmath import round_up

from .boundaries import BoundaryTables
from .dft_monitors import SUM_BYTES, DftMonitor
from .engine import FdtdEngine
from .grid import QUAD
from .program import Tuning, Walls
from .receivers import compile_moves
from .scene import GridPoint, Scene
from .structs import (
    DFT_BIN,
    GROUP,
    LINK_MASKS,
    MAX_EMITTERS,
    MAX_WAYPOINTS,
    RECEIVER_TAP,
    RULE,
    SOURCE_TABLE,
    TERM,
    WALL_CELL,
)

LEASE = 2.0  # seconds that a kernel stays resident unless its device's thread renews the lease
WATCHDOG_LEASE = 1.0
FLOAT = 4
_MAX_BURST = 1 << 10
_MAX_RECORDINGS = 1 << 19  # quads that a burst may record
_SAMPLE_RING_FLOATS = 1 << 20
_MIN_SAMPLE_SLOTS = 1 << 8


class FdtdPlan:
    def __init__(
        self,
        engine: FdtdEngine,
        scene: Scene,
        receivers: Sequence[GridPoint],
        tuning: Tuning,
        progress_interval: int,
        monitors: Sequence[DftMonitor] = (),
        max_fields: int = 4,
    ) -> None:
        self.scene = scene
        self.receivers = receivers
        self.rows = sum(point.rows for point in receivers)  # of their samples
        self.tuning = tuning
        self.progress_interval = progress_interval
        self.monitors = monitors
        self.lease = WATCHDOG_LEASE if engine.description.watchdog else LEASE
        slots = 1 << ((_SAMPLE_RING_FLOATS // max(self.rows, 1)).bit_length() - 1)
        self.sample_slots = max(min(slots, tuning.sample_slots), _MIN_SAMPLE_SLOTS)
        self._engine = engine
        bare_box = not scene.max_boundary_cells and not monitors and scene.reach is None
        walls = None if bare_box else Walls(scene.max_boundary_cells, bool(monitors), bool(scene.networks))
        self.program = engine.program(scene.grid, tuning, walls)
        too_large = self.program.fields > 2 and self.memory_bytes > engine.description.capacity
        if too_large or self.program.fields > max_fields:
            self.program = engine.program(scene.grid, replace(tuning, kernel="plain", tile=None), walls)
        if too_large:
            self.program.warnings.append("the grid fits only the plain kernel, which is slower but smaller")

    def with_scene(self, scene: Scene) -> "FdtdPlan":
        """Return a plan for the same grid with other walls. It never needs more fields."""
        unchanged = self.receivers, self.tuning, self.progress_interval, self.monitors
        return FdtdPlan(self._engine, scene, *unchanged, max_fields=self.program.fields)

    def build(self) -> None:
        """Compile the program and build the boundary tables. This needs no device, so any thread may call it."""
        self.program.build()
        self.program.lay_out(self.boundaries)
        if self.receivers:
            compile_moves()

    @cached_property
    def boundaries(self) -> BoundaryTables:
        return BoundaryTables(self.scene)

    @property
    def memory_bytes(self) -> int:
        """The device memory that the actor needs. It is an estimate, which does not build the boundary tables."""
        boundary_cells = round_up(self.scene.max_boundary_cells, GROUP)
        rows = [row.cells for point in self.receivers for row in point.terms(self.scene.grid)]
        recorded = len({cell // QUAD for cells in rows for cell in cells})
        changing = {
            "walls": boundary_cells * (WALL_CELL.size + 2 * self.scene.resonators * FLOAT),
            "workspace": self.program.workspace_bytes,
            "taps": self.rows * MAX_WAYPOINTS * RECEIVER_TAP.size,
            "terms": sum(map(len, rows)) * TERM.size,
            "recordings": self.burst(recorded) * recorded * QUAD * FLOAT,
        }
        return arena_bytes(self.lasting_parts() | changing)

    def lasting_parts(self) -> dict[str, int]:
        """Return the size in bytes of each allocation that lasts for the actor's whole life."""
        grid = self.scene.grid
        return {
            **{f"field {number}": grid.cells * FLOAT for number in range(self.program.fields)},
            **{
                f"map {number}": math.prod(monitor.shape(grid)) * SUM_BYTES
                for number, monitor in enumerate(self.monitors)
            },
            "codes": grid.cells,
            "rules": LINK_MASKS * RULE.size,
            "source_table": SOURCE_TABLE.size,
            "levels": MAX_EMITTERS * _MAX_BURST * FLOAT,
            "dft_bins": self._dft_bin_count * DFT_BIN.size,
        }

    def burst(self, recorded: int) -> int:
        """Return the most steps between two reads of the mailbox, given the number of recorded quads."""
        return min(self.program.burst, _MAX_BURST, self.sample_slots // 4, _MAX_RECORDINGS // max(recorded, 1))

    def constants(self) -> dict[str, Any]:
        """Return the fields of `structs.SETUP` that never change."""
        return dict(zip(("planes", "rows", "quads"), self.scene.grid.extent, strict=True)) | {
            "is_cubic": self.scene.grid.is_cubic,
            "receivers": self.rows,
            "sample_slots": self.sample_slots,
            "dft_bin_count": self._dft_bin_count,
            "track_energy": self.tuning.track_energy,
            "progress_interval": self.progress_interval,
            "idle_sleep_ns": self.tuning.idle_sleep_ns,
            "lease_ns": int(self.lease * 1e9),
            "courant_squared": self.scene.courant_squared,
        }

    @property
    def _dft_bin_count(self) -> int:
        return sum(monitor.shape(self.scene.grid)[0] for monitor in self.monitors)
