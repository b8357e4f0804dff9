"""The demo's room, simulated through the client as any user's program would."""

import time
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from ringd_client import Client, EventStream, RingdError
from ringd_client.models import Cancelled, Completed, DeviceInfo, Progress, Ricker, SimulationInfo

SIZE = (6.0, 4.5, 3.0)
SOURCE = (1.7, 1.5, 1.5)
MICROPHONES = {"left": (4.5, 2.9, 1.5), "right": (4.5, 3.3, 1.5)}
WALLS = {face: {"absorption": 0.15} for face in ("x0", "x1", "y0", "y1", "z1")} | {"z0": {"absorption": 0.3}}
SECONDS = 0.6
FRAME_TIMES = (0.003, 0.007, 0.012)  # seconds after the pulse's peak

_CELL_SIZES = {"cuda": (0.015, 0.02, 0.03, 0.05), "cpu": (0.06,)}  # each divides the room evenly
_PATIENCE_SECONDS = 5


@dataclass(frozen=True)
class Result:
    info: SimulationInfo
    device: DeviceInfo
    frequency: float  # of the pulse's peak
    frames: list[NDArray[np.float32]]  # the plane at the source's height, at each of `FRAME_TIMES`
    samples: NDArray[np.float32]  # a row for each of `MICROPHONES`
    energy: dict[int, float]  # by step
    seconds: float  # spent stepping


def simulate(client: Client, report: Callable[[float], None]) -> Result:
    """Run the room, telling `report` what fraction is done."""
    device = client.devices()[0]
    cell_size = _finest_cell_size(client, device)
    total = round(SECONDS / client.estimate(size=SIZE, cell_size=cell_size).dt)
    frames, energy, seconds = [], {}, 0.0

    with (
        client.create_simulation(
            size=SIZE,
            cell_size=cell_size,
            walls=WALLS,
            receivers=[{"name": name, "position": position} for name, position in MICROPHONES.items()],
            progress_interval=total // 100,
            device=device.id,
        ) as room,
        room.events() as events,
    ):
        frequency = 0.6 * room.info().max_frequency
        delay = 1.5 / frequency
        room.set_source("pulse", Ricker(frequency=frequency, delay=delay), position=SOURCE)

        step = 0
        for stop in (*(round((delay + moment) / room.dt) for moment in FRAME_TIMES), total):
            started = time.perf_counter()
            room.submit(stop - step)
            while step < stop:
                measured = _next_measure(events)
                step = measured.step
                energy[step] = measured.energy or 0.0
                report(step / total)
            seconds += time.perf_counter() - started
            if stop < total:
                frames.append(room.slice("z", int(SOURCE[2] / cell_size)))
        return Result(room.info(), device, frequency, frames, room.receivers(), energy, seconds)


def _finest_cell_size(client: Client, device: DeviceInfo) -> float:
    """The finest grid that the device can hold and get through in a few seconds."""
    *finer, coarsest = _CELL_SIZES[device.backend]
    for cell_size in finer:
        estimate = client.estimate(size=SIZE, cell_size=cell_size, device=device.id, duration=SECONDS)
        if estimate.memory_bytes < device.memory_free / 2 and (estimate.seconds or 0) < _PATIENCE_SECONDS:
            return cell_size
    return coarsest


def _next_measure(events: EventStream) -> Progress | Completed:
    for event in events:
        if isinstance(event, Progress | Completed):
            return event
        if isinstance(event, Cancelled):
            raise RingdError(f"the run was ended at step {event.step}: {event.reason}")
    raise RingdError("the daemon ended the simulation before its run was done")
