"""One reader's stream of a plane of the field.

Reading a plane parks the kernel. So it is read only when it has changed and the reader has taken the last, and all
who watch one plane share each reading.
"""

import asyncio
import math
import time
from collections.abc import AsyncIterator
from weakref import WeakValueDictionary

from ringd.errors import Invalid
from ringd_client.models import SliceEvent, SliceStream
from ringd_kernels.util.arrays import Float32Array

from ..handle import SimulationHandle

_MAX_RATE = 240  # slices a second; any more are skipped


def slices(simulation: SimulationHandle, asked: SliceStream) -> AsyncIterator[tuple[SliceEvent, Float32Array]]:
    """Stream a plane as it is now, and then whenever it changes. A plane outside the grid is rejected at once."""
    try:
        index = simulation.lattice.plane("xyz".index(asked.axis), asked.index)
    except Invalid as error:
        raise Invalid(f"slice.{error.detail}", error.code) from None
    plane = _planes.setdefault((simulation.id, asked.axis, index), _Plane(simulation, asked.axis, index))
    return plane.watch(1 / min(asked.rate, _MAX_RATE))


class _Plane:
    def __init__(self, simulation: SimulationHandle, axis: str, index: int) -> None:
        self._simulation, self._axis, self._index = simulation, axis, index
        self._latest: tuple[SliceEvent, Float32Array] | None = None
        self._shows: tuple[int, int] | None = None  # the simulation's step and edits
        self._read_at = -math.inf
        self._reading = asyncio.Lock()

    async def watch(self, period: float) -> AsyncIterator[tuple[SliceEvent, Float32Array]]:
        shown, due = None, time.monotonic()
        since = due
        while True:
            latest = await self._read(since)
            since = time.monotonic()
            if latest is not shown:
                yield (shown := latest)
            due = max(due + period, time.monotonic())
            await asyncio.sleep(due - time.monotonic())
            since = max(since, time.monotonic() - period)

    async def _read(self, since: float) -> tuple[SliceEvent, Float32Array]:
        """Read the plane. The last reading is reused if it was begun `since` that time, or if nothing has changed."""
        async with self._reading:
            edits = self._simulation.edits
            if self._latest and (self._read_at >= since or self._shows == (self._simulation.step, edits)):
                return self._latest
            began = time.monotonic()
            step, plane = await self._simulation.read_slice("xyz".index(self._axis), self._index)
            self._latest = SliceEvent(step=step, axis=self._axis, index=self._index), plane
            self._shows, self._read_at = (step, edits), began
            return self._latest


_planes: WeakValueDictionary[tuple[str, str, int], _Plane] = WeakValueDictionary()
