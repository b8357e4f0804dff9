"""Checks a batch's rooms, and then fills one array with their samples."""

from collections import defaultdict
from functools import partial
from itertools import chain

from ringd.acoustics.box_plan import Setting
from ringd.acoustics.threads import count_threads, in_order
from ringd.acoustics.waves.impulse_response import count_samples
from ringd.errors import Invalid, TooLarge
from ringd.geometry.walls import face_materials
from ringd.rooms.excitation import MAX_SAMPLES
from ringd_client.models import RoomSpec
from ringd_kernels.boxes.engine import KERNEL
from ringd_kernels.buffers.array import Operand
from ringd_kernels.util.arrays import Float32Array
from ringd_kernels.util.cancellation import raise_if_cancelled
from ringd_kernels.util.intmath import spans

from ..rays.checks import check_box
from .boxes import Box, as_box, render_boxes
from .hybrid import render_hybrids
from .naming import naming
from .one_room import Solvers
from .room_warnings import RoomWarnings, box_warnings

ONE_BY_ONE = "rooms"  # the name of the general path, where a kernel's would stand

# With several threads, one part is planned while the device computes another.
_BOXES_AT_ONCE, _BOX_THREADS = 512, 2
_HYBRIDS_AT_ONCE, _HYBRID_THREADS = 256, 3
_WORKING_BYTES = 200  # for each sample of each channel that is being made


class Rooms:
    """The rooms of one batch. The constructor rejects all that is wrong at a glance, before any room is computed."""

    def __init__(self, specs: list[RoomSpec], rate: int) -> None:
        self.specs, self._rate, self.warnings = specs, rate, RoomWarnings()
        channels, samples = _channels(specs[0]), count_samples(specs[0].duration, rate)
        if max(channels, 4) * samples > MAX_SAMPLES:
            raise TooLarge(f"duration: {channels} channels of {samples} samples are too much for one room")
        self.shape = len(specs), channels, samples
        self._boxes: defaultdict[Setting, list[Box]] = defaultdict(list)
        self._hybrids: defaultdict[Setting, list[Box]] = defaultdict(list)
        for index, spec in enumerate(specs):
            raise_if_cancelled()
            with naming(index):
                if (own := _channels(spec)) != channels:
                    raise Invalid(f"receivers: they have {own} channels, and those of rooms[0] have {channels}")
                faces = list(face_materials(spec.walls, spec.sound_speed).values())
                if spec.size and spec.method != "wave":
                    check_box(spec, spec.size)
            if box := as_box(index, spec, faces, rate):
                (self._hybrids if spec.method == "hybrid" else self._boxes)[box.setting].append(box)

    @property
    def working_bytes(self) -> int:
        """The host's memory that `render` takes beside its result, roughly."""
        _, channels, samples = self.shape
        return self._threads * samples * (_WORKING_BYTES * min(count_threads(samples), channels) + 8 * channels)

    def render(self, solvers: Solvers, target: Operand, hint: str | None) -> str:
        """Fill `target` and `warnings`, and return the names of the kernels that ran."""
        others, ran = set(range(len(self.specs))), []
        if (self._boxes or self._hybrids) and hint != ONE_BY_ONE:
            ran.append(KERNEL)
            for boxes in self._boxes.values():
                others -= {box.index for box in boxes}
                parts = (boxes[some] for some in spans(len(boxes), _BOXES_AT_ONCE))
                renders = (partial(render_boxes, solvers.device.boxes, part, target) for part in parts)
                list(in_order(renders, _BOX_THREADS))
            for boxes in self._hybrids.values():
                others -= {box.index for box in boxes}
                parts = (boxes[some] for some in spans(len(boxes), _HYBRIDS_AT_ONCE))
                jobs = (partial(render_hybrids, solvers.device, part, target, self.warnings) for part in parts)
                others.update(*in_order(jobs, _HYBRID_THREADS))
            for box in chain(*self._boxes.values(), *self._hybrids.values()):
                if box.index not in others:
                    self.warnings.add(box.index, box_warnings(box))
        if others:
            ran.append(ONE_BY_ONE)
            self._render_one_by_one(solvers, sorted(others), target)
        return "+".join(ran)

    def _render_one_by_one(self, solvers: Solvers, indices: list[int], target: Operand) -> None:
        def samples_of(index: int) -> tuple[Float32Array, list[str]]:
            warnings: list[str] = []
            with naming(index):
                return solvers.samples(self.specs[index], self._rate, warnings), warnings

        jobs = (partial(samples_of, index) for index in indices)
        for index, (samples, warnings) in zip(indices, in_order(jobs, self._threads), strict=True):
            target[index] = samples
            self.warnings.add(index, warnings)

    @property
    def _threads(self) -> int:
        rooms, channels, samples = self.shape
        return min(count_threads(channels * samples), rooms)


def _channels(spec: RoomSpec) -> int:
    return sum(len(receiver.channel_names) for receiver in spec.receivers)
