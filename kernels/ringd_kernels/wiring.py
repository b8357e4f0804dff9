"""Sources and receivers, as the tables that a kernel reads in its step loop."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from .grid import QUAD, Grid
from .protocol import PICKUP, Wave
from .scene import Scene, Spot


@dataclass(frozen=True)
class Waveform:
    """A signal in units of steps; `protocol.Wave` gives the formulas."""

    wave: Wave
    rate: float = 0.0
    delay: float = 0.0
    table: int = 0  # an address on the device
    length: int = 0


class Source:
    def __init__(self, scene: Scene, spot: Spot, waveform: Waveform, amplitude: float) -> None:
        self.waveform = waveform
        self.start = 0  # the kernel decides, and says so in its acknowledgement
        self.gains: dict[int, list[float]] = defaultdict(lambda: [0.0] * QUAD)
        for cell, weight in spot.cells():
            quad, lane = divmod(scene.grid.index(cell), QUAD)
            self.gains[quad][lane] = amplitude * weight * scene.source_gain(cell)


def write_wiring(wiring: np.void, sources: Sequence[Source]) -> None:
    """Fill a `protocol.WIRING` record."""
    drives = sorted(
        (quad, number, gains) for number, source in enumerate(sources) for quad, gains in source.gains.items()
    )
    wiring["source_count"], wiring["drive_count"] = len(sources), len(drives)
    for number, source in enumerate(sources):
        form = source.waveform
        wiring["sources"][number] = form.wave, source.start, form.rate, form.delay, form.table, form.length
    with np.errstate(over="ignore"):  # an infinite gain overflows the field, and that is reported
        for index, (quad, number, gains) in enumerate(drives):
            last = index + 1 == len(drives) or drives[index + 1][0] != quad
            wiring["drives"][index] = gains, quad, number, last


def wire_receivers(grid: Grid, spots: Sequence[Spot]) -> tuple[NDArray[np.uint32], NDArray[np.void]]:
    """The quads that are heard, in order, and a `protocol.PICKUP` for each receiver."""
    cells = [[divmod(grid.index(cell), QUAD) for cell, _ in spot.cells()] for spot in spots]
    heard = sorted({quad for receiver in cells for quad, _ in receiver})
    slots = {quad: slot for slot, quad in enumerate(heard)}
    pickups = np.zeros(len(spots), PICKUP.dtype)
    for pickup, spot, receiver in zip(pickups, spots, cells, strict=True):
        pickup["count"] = len(receiver)
        pickup["cells"][: len(receiver)] = [slots[quad] * QUAD + lane for quad, lane in receiver]
        pickup["weights"][: len(receiver)] = list(spot.weights.values())
    return np.array(heard, np.uint32), pickups
