"""Checks a batch's rooms, and then fills one array with their samples."""

from functools import partial

from ringd.acoustics.impulse_response import count_samples
from ringd.acoustics.threads import count_threads, in_order
from ringd.errors import Invalid, TooLarge
from ringd.geometry.walls import face_materials
from ringd.rooms.excitation import MAX_SAMPLES
from ringd_client.models import RoomSpec
from ringd_kernels.buffers.array import Operand
from ringd_kernels.util.arrays import Float32Array
from ringd_kernels.util.cancellation import raise_if_cancelled

from ..ray_plan import check_box
from .naming import naming
from .one_room import Solvers

ONE_BY_ONE = "rooms"  # the name of the general path, where a kernel's would stand

_WORKING_BYTES = 200  # for each sample of each channel that is being made


class Rooms:
    """The rooms of one batch. The constructor rejects all that is wrong at a glance, before any room is computed."""

    def __init__(self, specs: list[RoomSpec], rate: int) -> None:
        self.specs, self._rate = specs, rate
        channels, samples = _channels(specs[0]), count_samples(specs[0].duration, rate)
        if max(channels, 4) * samples > MAX_SAMPLES:
            raise TooLarge(f"duration: {channels} channels of {samples} samples are too much for one room")
        self.shape = len(specs), channels, samples
        for index, spec in enumerate(specs):
            raise_if_cancelled()
            with naming(index):
                if (own := _channels(spec)) != channels:
                    raise Invalid(f"receivers: they have {own} channels, and those of rooms[0] have {channels}")
                face_materials(spec.walls, spec.sound_speed)
                if spec.size and spec.method != "wave":
                    check_box(spec, spec.size)

    @property
    def working_bytes(self) -> int:
        """The host's memory that `render` takes beside its result, roughly."""
        _, channels, samples = self.shape
        return self._threads * samples * (_WORKING_BYTES * min(count_threads(samples), channels) + 8 * channels)

    def render(self, solvers: Solvers, target: Operand, hint: str | None) -> str:
        """Fill `target`, and return the names of the kernels that ran."""

        def samples_of(index: int) -> Float32Array:
            with naming(index):
                return solvers.samples(self.specs[index], self._rate)

        indices = range(len(self.specs))
        jobs = (partial(samples_of, index) for index in indices)
        for index, samples in zip(indices, in_order(jobs, self._threads), strict=True):
            target[index] = samples
        return ONE_BY_ONE

    @property
    def _threads(self) -> int:
        rooms, channels, samples = self.shape
        return min(count_threads(channels * samples), rooms)


def _channels(spec: RoomSpec) -> int:
    return sum(len(receiver.channel_names) for receiver in spec.receivers)
