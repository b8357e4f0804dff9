"""The `input` and `output` buffers that a batch may use in place of its request body and response body."""

from dataclasses import dataclass
from typing import Self

from fastapi import Request

from ringd.batches.buffers import BufferLock, BufferRange
from ringd.devices import Devices
from ringd.errors import Invalid
from ringd_kernels.buffers.array import BufferArray
from ringd_kernels.fft.spec import ArraySpec

from ..codecs.npy import NpyReader


@dataclass(frozen=True)
class BufferArgs:
    inputs: list[BufferRange]
    outputs: list[BufferRange]

    @property
    def nbytes(self) -> int:
        return sum(one.array.nbytes for one in self.inputs + self.outputs)

    def lock(self) -> BufferLock:
        """Join the queue of each buffer. A range locks all of its buffer."""
        return BufferLock([one.buffer for one in self.inputs], [one.buffer for one in self.outputs])

    def device(self, requested: str | None, devices: Devices) -> str | None:
        """Return the id of the device that the batch must run on, or `None` if any will do.

        A device buffer ties the batch to its device, and a shared buffer does not.
        """
        chosen = requested and devices.choose(requested).id
        for buffer in (one.buffer for one in self.inputs + self.outputs):
            if buffer.location == "device":
                if chosen not in (None, buffer.device.id):
                    raise Invalid(
                        f"buffer {buffer.id} is on device {buffer.device.id}, and this batch on {chosen}; "
                        "give buffers that work together the same `device` when you make them"
                    )
                chosen = buffer.device.id
        return chosen

    def targets(self, *specs: ArraySpec, in_place: bool = False) -> list[BufferArray]:
        """Check the output buffers against the result's arrays, and return them. There may be none."""
        if not self.outputs:
            return []
        if len(self.outputs) != len(specs):
            raise Invalid(f"output: this route takes {len(specs) or 'none'}; got {len(self.outputs)}")
        for position, (output, spec) in enumerate(zip(self.outputs, specs, strict=True)):
            for other in self.inputs + self.outputs[:position]:
                _require_apart(output, other, or_same=in_place)
            output.require_like(f"output[{position}]: the result", spec.shape, spec.dtype)
        return [output.array for output in self.outputs]


def _require_apart(output: BufferRange, other: BufferRange, *, or_same: bool) -> None:
    if not output.overlaps(other):
        return
    if output.array != other.array:
        remedy = "name the same rows, or none of them" if or_same else "here each output needs rows of its own"
        raise Invalid(f"output: {output.name} partly overlaps {other.name}; {remedy}")
    if not or_same:
        raise Invalid(f"output: buffer {output.name} is named twice; here each output needs one of its own")


class BufferInputs:
    """Input buffers, behind the same interface as a binary request body."""

    def __init__(self, arrays: list[BufferArray]) -> None:
        self._arrays = arrays

    @classmethod
    async def of(cls, request: Request, buffers: BufferArgs) -> Self:
        if not await NpyReader(request).at_end():
            raise Invalid("input stands for the body, so there should be none; give options in the query")
        return cls([one.array for one in buffers.inputs])

    @property
    def outline(self) -> BufferArray:
        return self._arrays[0]

    async def arrays(self, *counts: int, expected: str) -> list[BufferArray]:
        if len(self._arrays) not in counts:
            got = ", ".join(f"{array.dtype} {array.shape}" for array in self._arrays[:8])
            raise Invalid(f"input: should be {expected}; got {got}")
        return self._arrays
