"""The buffers that a batch names in place of its body and of its answer."""

from dataclasses import dataclass
from typing import Self

from fastapi import Request

from ringd.batches.buffers import Buffer
from ringd.devices import Devices
from ringd.errors import Invalid
from ringd_kernels.buffers.array import BufferArray
from ringd_kernels.fft.spec import Side

from ..codecs.npy import NpyReader


@dataclass(frozen=True)
class BufferArgs:
    inputs: list[Buffer]
    outputs: list[Buffer]

    @property
    def nbytes(self) -> int:
        return sum(buffer.array.nbytes for buffer in self.inputs + self.outputs)

    def device(self, asked: str | None, devices: Devices) -> str | None:
        """The id of the device that the batch must run on, if there is one. Every device reaches a shared buffer."""
        chosen = asked and devices.choose(asked).id
        for buffer in self.inputs + self.outputs:
            if buffer.location == "device":
                if chosen not in (None, buffer.device.id):
                    raise Invalid(
                        f"buffer {buffer.id} is on device {buffer.device.id}, and this batch on {chosen}; "
                        "give buffers that work together the same `device` when you make them"
                    )
                chosen = buffer.device.id
        return chosen

    def targets(self, *forms: Side, in_place: bool = False) -> list[BufferArray]:
        """The outputs, if there are any, once they are known to have the forms of the answer's arrays."""
        if not self.outputs:
            return []
        if len(self.outputs) != len(forms):
            raise Invalid(f"output: this route takes {len(forms) or 'none'}; got {len(self.outputs)}")
        for position, (buffer, form) in enumerate(zip(self.outputs, forms, strict=True)):
            if buffer in self.outputs[:position] or (buffer in self.inputs and not in_place):
                raise Invalid(f"output: buffer {buffer.id} is named twice; here each output needs one of its own")
            buffer.require_form(f"output[{position}]: the answer", form.shape, form.dtype)
        return [buffer.array for buffer in self.outputs]


class BufferInputs:
    """Inputs, read as a `bodies.Binary` is."""

    def __init__(self, arrays: list[BufferArray]) -> None:
        self._arrays = arrays

    @classmethod
    async def of(cls, request: Request, named: BufferArgs) -> Self:
        if not await NpyReader(request).at_end():
            raise Invalid("input stands for the body, so there should be none; give options in the query")
        return cls([buffer.array for buffer in named.inputs])

    @property
    def outline(self) -> BufferArray:
        return self._arrays[0]

    async def arrays(self, *counts: int, expected: str) -> list[BufferArray]:
        if len(self._arrays) not in counts:
            got = ", ".join(f"{array.dtype} {array.shape}" for array in self._arrays[:8])
            raise Invalid(f"input: should be {expected}; got {got}")
        return self._arrays
