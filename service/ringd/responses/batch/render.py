"""Checks a batch's rooms, and then fills one array with their samples."""

from collections import defaultdict
from functools import partial

from ringd.acoustics.box_plan import Setting
from ringd.acoustics.impulse_response import count_samples
from ringd.acoustics.threads import count_threads, in_order
from ringd.errors import Invalid, TooLarge
from ringd.geometry.walls import face_materials
from ringd.rooms.excitation import MAX_SAMPLES
from ringd_client.models import RoomSpec
from ringd_kernels.boxes.engine import KERNEL
from ringd_kernels.buffers.array import Operand
from ringd_kernels.util.arrays import Float32Array
from ringd_kernels.util.cancellation import raise_if_cancelled
from ringd_kernels.util.intmath import spans

from ..ray_plan import check_box
from .boxes import Box, as_box, render_boxes
from .naming import naming
from .one_room import Solvers

ONE_BY_ONE = "rooms"  # the name of the general path, where a kernel's would stand

_BOXES_AT_ONCE = 1024  # which bounds the memory of their tables
_WORKING_BYTES = 200  # for each sample of each channel that is being made


class Rooms:
    """The rooms of one batch. The constructor rejects all that is wrong at a glance, before any room is computed."""

    def __init__(self, specs: list[RoomSpec], rate: int) -> None:
        self.specs, self._rate = specs, rate
        channels, samples = _channels(specs[0]), count_samples(specs[0].duration, rate)
        if max(channels, 4) * samples > MAX_SAMPLES:
            raise TooLarge(f"duration: {channels} channels of {samples} samples are too much for one room")
        self.shape = len(specs), channels, samples
        self._boxes: defaultdict[Setting, list[Box]] = defaultdict(list)
        for index, spec in enumerate(specs):
            raise_if_cancelled()
            with naming(index):
                if (own := _channels(spec)) != channels:
                    raise Invalid(f"receivers: they have {own} channels, and those of rooms[0] have {channels}")
                faces = list(face_materials(spec.walls, spec.sound_speed).values())
                if spec.size and spec.method != "wave":
                    check_box(spec, spec.size)
            if box := as_box(index, spec, faces, rate):
                self._boxes[box.setting].append(box)

    @property
    def working_bytes(self) -> int:
        """The host's memory that `render` takes beside its result, roughly."""
        _, channels, samples = self.shape
        return self._threads * samples * (_WORKING_BYTES * min(count_threads(samples), channels) + 8 * channels)

    def render(self, solvers: Solvers, target: Operand, hint: str | None) -> str:
        """Fill `target`, and return the names of the kernels that ran."""
        others, ran = set(range(len(self.specs))), []
        if self._boxes and hint != ONE_BY_ONE:
            ran.append(KERNEL)
            for boxes in self._boxes.values():
                others -= {box.index for box in boxes}
                for some in spans(len(boxes), _BOXES_AT_ONCE):
                    render_boxes(solvers.device.boxes, boxes[some], target)
        if others:
            ran.append(ONE_BY_ONE)
            self._render_one_by_one(solvers, sorted(others), target)
        return "+".join(ran)

    def _render_one_by_one(self, solvers: Solvers, indices: list[int], target: Operand) -> None:
        def samples_of(index: int) -> Float32Array:
            with naming(index):
                return solvers.samples(self.specs[index], self._rate)

        jobs = (partial(samples_of, index) for index in indices)
        for index, samples in zip(indices, in_order(jobs, self._threads), strict=True):
            target[index] = samples

    @property
    def _threads(self) -> int:
        rooms, channels, samples = self.shape
        return min(count_threads(channels * samples), rooms)


def _channels(spec: RoomSpec) -> int:
    return sum(len(receiver.channel_names) for receiver in spec.receivers)
