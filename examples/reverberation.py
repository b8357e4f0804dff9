"""Run one room with three kinds of wall at once, and read each reverberation time off its energy events.

Start a daemon with `ringd serve`, then run this file.
"""

import asyncio

import numpy as np

from ringd_client import AsyncClient
from ringd_client.models import Absorption, Completed, Progress, Ricker

ABSORPTIONS = (0.1, 0.2, 0.4)
SECONDS = 0.2
PULSE_SECONDS = 0.03  # after which the source is silent


async def reverberation_time(client: AsyncClient, absorption: float) -> float:
    """Return the seconds that the energy would take to fall by 60 dB."""
    walls = Absorption(absorption=absorption)
    times, levels = [], []
    async with (
        await client.create_simulation(size=(5, 4, 3), cell_size=0.1, walls=walls) as room,
        await room.events() as events,
    ):
        await room.set_source("pulse", Ricker(frequency=150), position=(1.2, 1.1, 1.4))
        await room.submit(round(SECONDS / room.dt))
        async for event in events:
            if isinstance(event, Progress | Completed) and event.energy and event.step * room.dt > PULSE_SECONDS:
                times.append(event.step * room.dt)
                levels.append(10 * np.log10(event.energy))
            if isinstance(event, Completed):
                break
    slope, _ = np.polyfit(times, levels, 1)
    return float(-60 / slope)


async def main() -> None:
    async with AsyncClient() as client:
        times = await asyncio.gather(*(reverberation_time(client, absorption) for absorption in ABSORPTIONS))
    for absorption, time in zip(ABSORPTIONS, times, strict=True):
        print(f"absorption {absorption}: {time:.2f} s")


if __name__ == "__main__":
    asyncio.run(main())
