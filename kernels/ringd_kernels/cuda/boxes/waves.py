"""The CUDA backend's `BoxWaves`. Each launch has the GPU for about 20 ms, between an actor's turns."""

from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ringd_kernels.boxes.engine import PURPOSE
from ringd_kernels.boxes.grids import Grids
from ringd_kernels.boxes.waves import Decoder
from ringd_kernels.runtime.arena import Arena
from ringd_kernels.runtime.device import Device
from ringd_kernels.util.cancellation import raise_if_cancelled

from ..backend import CudaBackend
from ..clusters import Geometry, Kernel
from ..compiler import compile_for
from . import wave_program as program
from .wave_program import JOB, LAUNCH, Launch, Schedule


class CudaBoxWaves:
    def __init__(self, backend: CudaBackend, device: Device) -> None:
        self._backend, self._device, self.gpu = backend, device, backend.gpu

    @property
    def most_updates(self) -> float:
        return program.most_updates(self.gpu)

    def transfer(self, grids: Grids, decoder: Decoder) -> NDArray[np.complex64]:
        compile_for(program.build(self.gpu), self.gpu.arch)  # here, so that the device's thread finds it in the cache
        (rooms, receivers), steps, bins = decoder.is_brief.shape, grids.signals.shape[1], len(decoder.decays)
        schedule = Schedule(grids.rooms, self.gpu)
        result, launches = np.empty((rooms, receivers, bins), np.complex64), list(schedule.launches())
        fields = grids._asdict() | decoder._asdict() | {"order": schedule.order, "shares": schedule.shares}
        fields |= {"receiver_count": receivers, "steps": steps, "taps": decoder.crests.shape[1], "bins": bins}
        parts: dict[str, Any] = {
            **{name: np.ascontiguousarray(value) for name, value in fields.items() if isinstance(value, np.ndarray)},
            "recordings": 4 * rooms * receivers * steps,
            "filtered": 8 * rooms * receivers * steps,
            "transfer": result.nbytes,
            "scratch": max(0 if each.is_on_chip else 4 * each.words * each.blocks for each in launches),
        }
        arena = self._device.submit(partial(Arena, self._device, PURPOSE, parts), alone=True).result()
        try:
            job = JOB.filled(fields | arena)
            for launch in launches:
                raise_if_cancelled()
                self._device.submit(partial(self._run, job, launch, arena["scratch"]), alone=True).result()
            self._device.submit(partial(self._backend.download, arena["transfer"], result), alone=True).result()
        finally:  # this waits, but does not raise: a device that has failed has nothing left to free
            self._device.submit(arena.free, alone=not self._backend.description.frees_beside).exception()
        return result

    def _run(self, job: NDArray[np.void], launch: Launch, scratch: int) -> None:
        module, stream = self._backend.module(program.build(self.gpu)), self._backend.stream
        step, decode = map(module.get_function, program.KERNELS)
        arguments = job, LAUNCH.filled(launch._asdict() | {"scratch": 0 if launch.is_on_chip else scratch})
        geometry = Geometry(program.STEP_THREADS, 4 * launch.words * launch.is_on_chip, (launch.team, 1, 1))
        Kernel(step, geometry).launch(stream, launch.blocks, *arguments)
        channels = (launch.stop - launch.first) * int(job["receiver_count"][0])
        decode((channels,), (program.DECODE_THREADS,), arguments, stream=stream)
        stream.synchronize()
