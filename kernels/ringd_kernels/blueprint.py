"""All that can be known about an actor before any memory is taken: its program, its tables and their sizes."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from .backend import Backend, Tuning
from .counting import round_up
from .grid import QUAD
from .protocol import MAX_SOURCES, SETUP, WIRING
from .scene import Scene, Spot
from .wiring import wire_receivers

LEASE = 2.0  # seconds that a kernel stays without word from its device's thread
WATCHDOG_LEASE = 1.0
_FLOAT = 4
_MAX_TAPS = 1 << 19  # quads that a burst may record
_SAMPLE_RING_FLOATS = 1 << 20
_MIN_SAMPLE_SLOTS, _MAX_SAMPLE_SLOTS = 1 << 8, 1 << 16
_ALIGNMENT = 256


class Blueprint:
    def __init__(
        self,
        backend: Backend,
        scene: Scene,
        receivers: Sequence[Spot],
        tuning: Tuning,
        progress_interval: int,
    ) -> None:
        self.scene = scene
        self.tuning = tuning
        self.progress_interval = progress_interval
        self.lease = WATCHDOG_LEASE if backend.description.watchdog else LEASE
        self.heard, self.pickups = wire_receivers(scene.grid, receivers)
        slots = 1 << ((_SAMPLE_RING_FLOATS // max(len(receivers), 1)).bit_length() - 1)
        self.sample_slots = min(max(slots, _MIN_SAMPLE_SLOTS), _MAX_SAMPLE_SLOTS)
        self.program = backend.program(scene.grid, tuning)
        if self.program.fields > 2 and self.memory_bytes > backend.description.capacity:
            self.program = backend.program(scene.grid, replace(tuning, kernel="plain", tile=None))
            self.program.warnings.append("the grid fits only the plain kernel, which is slower but smaller")

    @property
    def burst(self) -> int:
        return min(self.program.burst, self.sample_slots // 4, _MAX_TAPS // max(len(self.heard), 1))

    @property
    def memory_bytes(self) -> int:
        return sum(self._sizes().values())

    def addresses(self, base: int) -> dict[str, int]:
        """Where each part lies in one block of `memory_bytes` at `base`."""
        addresses = {}
        for part, size in self._sizes().items():
            addresses[part], base = base, base + size
        return addresses

    def setup(self, base: int, mailbox: int, samples: int) -> NDArray[np.void]:
        """The kernel's `protocol.SETUP`."""
        setup = np.zeros(1, SETUP.dtype)
        addresses = self.addresses(base)
        fields = [addresses.pop(f"field {number}", 0) for number in range(4)]
        planes, rows, quads = self.scene.grid.extent
        values = addresses | {
            "air": self.scene.rules[0],
            "planes": planes,
            "rows": rows,
            "quads": quads,
            "burst": self.burst,
            "fields": fields,
            "mailbox": mailbox,
            "samples": samples,
            "heard_count": len(self.heard),
            "receivers": len(self.pickups),
            "sample_slots": self.sample_slots,
            "track_energy": self.tuning.track_energy,
            "progress_interval": self.progress_interval,
            "idle_sleep_ns": self.tuning.idle_sleep_ns,
            "lease_ns": int(self.lease * 1e9),
            "courant_squared": self.scene.courant_squared,
        }
        for name, value in values.items():
            setup[name] = value
        return setup

    def _sizes(self) -> dict[str, int]:
        cells = self.scene.grid.cells
        sizes = {f"field {number}": cells * _FLOAT for number in range(self.program.fields)} | {
            "codes": cells,
            "rules": self.scene.rules.nbytes,
            "wiring": WIRING.size,
            "levels": MAX_SOURCES * self.burst * _FLOAT,
            "heard": self.heard.nbytes,
            "taps": self.burst * len(self.heard) * QUAD * _FLOAT,
            "pickups": self.pickups.nbytes,
            "workspace": self.program.workspace_bytes,
        }
        # The gap keeps fields of a power-of-two size from falling on the same cache sets.
        return {part: round_up(size, _ALIGNMENT) + 5 * _ALIGNMENT for part, size in sizes.items()}
