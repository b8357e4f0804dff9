"""`RoomDataset`, which draws rooms and has a daemon compute their impulse responses."""

import math
import operator
import re
import sys
import warnings
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from os import PathLike
from typing import Any, NamedTuple, TypedDict

import numpy as np
from numpy.typing import NDArray
from pydantic import ValidationError

from .._arguments import Integer
from .._client import Client
from .._errors import InvalidRequest, NotFound, TooLarge, describe_first_error
from ..models import RoomSpec
from ..models.rooms import kind_of_warning
from ._draw import draw_room
from ._figures import direct_ratios, reverberation_times
from ._spec import DatasetSpec

_ROOMS_PER_REQUEST = 128
_SAMPLES_AT_ONCE = 1 << 26  # in one request, which bounds the memory
_MEASURED_AT_ONCE = 1 << 19  # samples, which fit in the CPU's cache
_JUMP = re.compile(r"rooms\[(\d+)\]\.target_t30: .* its T30 jumps past")
_LENGTHENING, _MOST_LENGTHENINGS = 1.15, 5
_T30_TOLERANCE = 0.1  # of the target


class Example(TypedDict):
    """One room. PyTorch's default `collate_fn` stacks these."""

    index: int
    response: NDArray[np.float32]  # (channels, samples)
    t30: float  # seconds, or NaN if it cannot be measured
    drr: NDArray[np.float64]  # (channels,), in dB


class Computed(NamedTuple):
    requests: list[dict[str, Any]]
    examples: list[Example]
    warnings: list[str]


class RoomDataset:
    """`count` random rooms. Room i depends only on the spec, the seed and i.

    `spec` is the path of a TOML file, or the same fields as a mapping. `client` is by default `Client()`.

    It is a sequence and an iterable, and a PyTorch `DataLoader` with any number of workers takes it as it is. Each item
    is a dictionary with the room's `index`, `response`, measured `t30` and `drr`. The daemon's warnings become
    Python's, once for each kind.
    """

    def __init__(
        self,
        spec: str | PathLike[str] | Mapping[str, Any],
        count: Integer,
        seed: Integer = 0,
        *,
        client: Client | None = None,
    ) -> None:
        if count < 0:
            raise InvalidRequest(f"count: should be 0 or more; got {count}")
        self._spec, self._count, self._seed, self._client = DatasetSpec.read(spec), int(count), int(seed), client
        self._top = _top_frequency(draw_room(self._spec, self._seed, 0))  # which rejects a spec that cannot be met
        self._warned: set[str] = set()

    @property
    def spec(self) -> dict[str, Any]:
        """The spec's fields, with their defaults."""
        return self._spec.model_dump(mode="json", exclude_none=True)

    def room(self, index: Integer) -> dict[str, Any]:
        """Return a room's fields, as `Client.room_responses` takes them. This needs no daemon."""
        return draw_room(self._spec, self._seed, range(self._count)[operator.index(index)])

    def __len__(self) -> int:
        return self._count

    def __getitem__(self, index: Integer) -> Example:
        return self.__getitems__([index])[0]

    def __getitems__(self, indices: Sequence[Integer]) -> list[Example]:
        """Compute some rooms in one request. A `DataLoader` calls this for each of its batches."""
        numbers = [range(self._count)[operator.index(index)] for index in indices]
        if not numbers:
            return []
        computed = self._compute(numbers)
        for warning in unseen(computed.warnings, self._warned):
            warnings.warn(warning, stacklevel=2)
        return computed.examples

    def __iter__(self) -> Iterator[Example]:
        """Yield the rooms in order. Within a worker of a `DataLoader`, yield only that worker's share of them."""
        loading = sys.modules.get("torch.utils.data")
        worker = loading and loading.get_worker_info()
        indices = range(worker.id, self._count, worker.num_workers) if worker else range(self._count)
        step = min(_ROOMS_PER_REQUEST, self._rooms_at_once)
        for start in range(0, len(indices), step):
            yield from self.__getitems__(indices[start : start + step])

    @property
    def _rooms_at_once(self) -> int:
        """The most rooms whose samples are worth holding at a time."""
        return max(
            _SAMPLES_AT_ONCE // (self._spec.channels * math.ceil(self._spec.duration * self._spec.sample_rate)), 1
        )

    def _compute(self, indices: Sequence[int]) -> Computed:
        spec, rooms, rate = self._spec, [self.room(index) for index in indices], self._spec.sample_rate
        try:
            samples, messages = self._respond(rooms)
        except (InvalidRequest, NotFound, TooLarge) as error:
            raise type(error)(_renumbered(error.detail, indices), error.status, error.code) from None
        sources = [room["source"]["position"] if spec.source_directivity else room["source"] for room in rooms]
        places = np.array([[each["position"] for each in room["receivers"]] for room in rooms])
        distances = np.linalg.norm(places - np.array(sources)[:, None], axis=2)
        arrivals = np.repeat(distances / spec.sound_speed, spec.array.channels_each(), axis=1)
        step = max(_MEASURED_AT_ONCE // samples[0].size, 1)
        spans = [slice(start, start + step) for start in range(0, len(rooms), step)]
        times = np.concatenate([reverberation_times(samples[span], rate, arrivals[span], self._top) for span in spans])
        ratios = np.concatenate([direct_ratios(samples[span], rate, arrivals[span]) for span in spans])
        rows = zip(indices, samples, times.tolist(), ratios, strict=True)
        examples = [Example(index=index, response=row, t30=t30, drr=drr) for index, row, t30, drr in rows]
        messages += _missed_targets(rooms, times.tolist())
        return Computed(rooms, examples, [_renumbered(warning, indices) for warning in messages])

    def _respond(self, rooms: list[dict[str, Any]]) -> tuple[NDArray[np.float32], list[str]]:
        """Return the rooms' samples and warnings. Lengthen any `target_t30` that its room's T30 jumps past.

        That befalls about one long corridor in a hundred, which would otherwise end every run at the same room.
        """
        client = self._client = self._client or Client()
        lengthened = Counter[int]()
        while True:
            try:
                result = client.room_responses(rooms, self._spec.sample_rate, self._spec.duration)
            except InvalidRequest as error:
                jump = _JUMP.match(error.detail)
                if not jump or lengthened[number := int(jump[1])] == _MOST_LENGTHENINGS:
                    raise
                lengthened[number] += 1
                rooms[number]["target_t30"] *= _LENGTHENING
            else:
                changes = [
                    f"rooms[{number}].target_t30: the room's T30 jumps past the time that was drawn, so it gets "
                    f"{rooms[number]['target_t30']:.3g} s instead"
                    for number in sorted(lengthened)
                ]
                return np.asarray(result), [*result.warnings, *changes]


def unseen(messages: Iterable[str], kinds: set[str]) -> Iterator[str]:
    """Yield those of a dataset's warnings whose kind is not yet among `kinds`, and add it."""
    for message in messages:
        if (kind := kind_of_warning(message.partition(": ")[2])) not in kinds:
            kinds.add(kind)
            yield message


def _missed_targets(rooms: Sequence[dict[str, Any]], times: Sequence[float]) -> Iterator[str]:
    """Yield a warning for each room whose samples miss its `target_t30`. The daemon checks only the traced decay."""
    for number, (room, t30) in enumerate(zip(rooms, times, strict=True)):
        if (target := room.get("target_t30")) and abs(t30 / target - 1) > _T30_TOLERANCE:
            yield (
                f"rooms[{number}].t30: the samples decay in {t30:.3g} s, which is over {_T30_TOLERANCE:.0%} from the "
                f"target of {target:.3g} s; label the room with its measured `t30`"
            )


def _top_frequency(room: dict[str, Any]) -> float:
    """Check a room as the daemon will, and return the top of its response in hertz."""
    try:
        spec = RoomSpec.model_validate(room)
    except ValidationError as error:
        raise InvalidRequest(f"response: {describe_first_error(error, room)}") from None
    if spec.method != "wave":
        return spec.top_frequency
    return spec.max_frequency or spec.sound_speed / (spec.points_per_wavelength * (spec.cell_size or math.inf))


def _renumbered(message: str, indices: Sequence[int]) -> str:
    """Name the rooms in a batch's message by their indices in the dataset."""
    message = re.sub(r"^(rooms\[\d+\])\.", r"\1: ", message)
    return re.sub(
        r"(?:^|(?<=likewise )|(?<=\], ))rooms\[(\d+)\]", lambda room: f"room {indices[int(room[1])]}", message
    )
