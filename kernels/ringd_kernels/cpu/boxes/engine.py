"""The CPU backend's `BoxEngine`."""

import threading

import numpy as np
from numpy.typing import NDArray

from ringd_kernels.boxes.rooms import Boxes
from ringd_kernels.boxes.synthesis import SynthesisPlan
from ringd_kernels.buffers.array import Operand
from ringd_kernels.util import host
from ringd_kernels.util.arrays import Float32Array
from ringd_kernels.util.cancellation import on_threads, raise_if_cancelled
from ringd_kernels.util.intmath import ceil_div, spans

from .lanes import LANES
from .rays import trace_box
from .synthesis import Synthesis


class CpuBoxEngine:
    def trace(self, boxes: Boxes, bins: int) -> Float32Array:
        return np.array(on_threads(lambda number: trace_box(boxes, number, bins, 0), range(len(boxes.rooms))))

    def render(self, boxes: Boxes, plan: SynthesisPlan, target: Operand, rows: NDArray[np.intp]) -> None:
        receivers, of_thread = boxes.microphones.shape[1], threading.local()

        def render_rooms(rooms: slice) -> None:
            if not hasattr(of_thread, "synthesis"):
                of_thread.synthesis = Synthesis(plan)
            numbers = range(rooms.start, rooms.stop)
            energy = np.concatenate([trace_box(boxes, number, plan.bins, plan.image_order) for number in numbers])
            channels = rooms.start * receivers + np.arange(len(energy))
            samples = np.empty((len(energy), plan.samples), np.float32)
            for some in spans(len(energy), LANES):
                raise_if_cancelled()
                samples[some] = of_thread.synthesis.samples(boxes, channels[some], energy[some])
            for row, own in zip(rows[rooms].tolist(), np.split(samples, len(numbers)), strict=True):
                target[row] = own

        together = min(ceil_div(len(rows), host.cores()), max(LANES // receivers, 1))
        on_threads(render_rooms, spans(len(rows), together))
