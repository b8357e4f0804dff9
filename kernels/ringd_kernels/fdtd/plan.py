"""All that can be known about an actor before any memory is taken: its program, its tables and their sizes."""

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
from .program import Tuning
from .scene import GridPoint, Scene
from .structs import GROUP, LINK_MASKS, MAX_STOPS, MAX_VOICES, PICKUP, RULE, TONE, WALL_CELL, WIRING

LEASE = 2.0  # seconds that a kernel stays without word from its device's thread
WATCHDOG_LEASE = 1.0
FLOAT = 4
_MAX_BURST = 1 << 10
_MAX_TAPS = 1 << 19  # quads that a burst may record
_SAMPLE_RING_FLOATS = 1 << 20
_MIN_SAMPLE_SLOTS, _MAX_SAMPLE_SLOTS = 1 << 8, 1 << 16


class FdtdPlan:
    def __init__(
        self,
        engine: FdtdEngine,
        scene: Scene,
        receivers: Sequence[GridPoint],
        tuning: Tuning,
        progress_interval: int,
        monitors: Sequence[DftMonitor] = (),
    ) -> None:
        self.scene = scene
        self.receivers = receivers
        self.tuning = tuning
        self.progress_interval = progress_interval
        self.monitors = monitors
        self.lease = WATCHDOG_LEASE if engine.description.watchdog else LEASE
        slots = 1 << ((_SAMPLE_RING_FLOATS // max(len(receivers), 1)).bit_length() - 1)
        self.sample_slots = min(max(slots, _MIN_SAMPLE_SLOTS), _MAX_SAMPLE_SLOTS)
        self._engine = engine
        listed = scene.listed_at_most if scene.listed_at_most or monitors or scene.reach is not None else None
        self.program = engine.program(scene.grid, tuning, listed)
        if self.program.fields > 2 and self.memory_bytes > engine.description.capacity:
            self.program = engine.program(scene.grid, replace(tuning, kernel="plain", tile=None))
            self.program.warnings.append("the grid fits only the plain kernel, which is slower but smaller")

    def with_scene(self, scene: Scene) -> "FdtdPlan":
        """For the same grid with other walls. It keeps its kernel if that can step them, and needs no more fields."""
        tuning = replace(self.tuning, kernel=self.program.kernel)
        return FdtdPlan(self._engine, scene, self.receivers, tuning, self.progress_interval, self.monitors)

    def build(self) -> None:
        """Do the slow work that needs no device. Any thread may."""
        self.program.build()
        _ = self.lining

    @cached_property
    def lining(self) -> BoundaryTables:
        return BoundaryTables(self.scene)

    @property
    def memory_bytes(self) -> int:
        """On the device, near enough; this does not wait for the `lining`."""
        listed = round_up(self.scene.listed_at_most, GROUP)
        cells = (cell for point in self.receivers for cell, _ in point.cells())
        heard = len({self.scene.grid.index(cell) // QUAD for cell in cells})
        changing = {
            "walls": listed * (WALL_CELL.size + 2 * len(self.scene.live_branches) * FLOAT),
            "workspace": self.program.workspace_bytes,
            "pickups": len(self.receivers) * MAX_STOPS * PICKUP.size,
            "taps": self.burst(heard) * heard * QUAD * FLOAT,
        }
        return arena_bytes(self.lasting_parts() | changing)

    def lasting_parts(self) -> dict[str, int]:
        """The bytes of each part that stays where it is for the actor's whole life."""
        grid = self.scene.grid
        return {
            **{f"field {number}": grid.cells * FLOAT for number in range(self.program.fields)},
            **{
                f"map {number}": math.prod(survey.shape(grid)) * SUM_BYTES
                for number, survey in enumerate(self.monitors)
            },
            "codes": grid.cells,
            "rules": LINK_MASKS * RULE.size,
            "wiring": WIRING.size,
            "levels": MAX_VOICES * _MAX_BURST * FLOAT,
            "tones": self._tone_count * TONE.size,
        }

    def burst(self, heard: int) -> int:
        """The most steps between two looks at the mailbox, when so many quads are heard."""
        return min(self.program.burst, _MAX_BURST, self.sample_slots // 4, _MAX_TAPS // max(heard, 1))

    def constants(self) -> dict[str, Any]:
        """Those fields of `protocol.SETUP` that never change."""
        return dict(zip(("planes", "rows", "quads"), self.scene.grid.extent, strict=True)) | {
            "receivers": len(self.receivers),
            "sample_slots": self.sample_slots,
            "tone_count": self._tone_count,
            "track_energy": self.tuning.track_energy,
            "progress_interval": self.progress_interval,
            "idle_sleep_ns": self.tuning.idle_sleep_ns,
            "lease_ns": int(self.lease * 1e9),
            "courant_squared": self.scene.courant_squared,
        }

    @property
    def _tone_count(self) -> int:
        return sum(len(survey.frequencies) for survey in self.monitors)
