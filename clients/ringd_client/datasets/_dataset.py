"""`RoomDataset`, which draws rooms and has a daemon compute their impulse responses."""

import re
import sys
from collections.abc import Iterator, Mapping, Sequence
from os import PathLike
from typing import Any, TypedDict

import numpy as np
from numpy.typing import NDArray

from .._arguments import Integer
from .._client import Client
from .._errors import InvalidRequest
from ..models import SimulationSpec
from ._draw import draw_room
from ._figures import direct_ratios, reverberation_times
from ._spec import DatasetSpec

_ROOMS_A_REQUEST = 128
_MEASURED_AT_ONCE = 1 << 21  # samples


class Example(TypedDict):
    """One room. PyTorch's default `collate_fn` stacks these."""

    index: int
    response: NDArray[np.float32]  # (channels, samples)
    t30: float  # seconds, or NaN if the response is too short for it
    drr: NDArray[np.float64]  # (channels,), in dB


class RoomDataset:
    """`count` random rooms. Room i depends only on the spec, the seed and i.

    `spec` is the path of a TOML file, or the same fields as a mapping. `client` is by default `Client()`.

    It is a sequence and an iterable, and a PyTorch `DataLoader` with any number of workers takes it as it is. Each item
    is a dictionary with the room's `index`, `response`, measured `t30` and `drr`.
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
        draw_room(self._spec, self._seed, 0)  # which rejects a spec that cannot be met

    @property
    def spec(self) -> dict[str, Any]:
        """The spec's fields, with their defaults."""
        return self._spec.model_dump(mode="json", exclude_none=True)

    def room(self, index: Integer) -> dict[str, Any]:
        """Return a room's fields, as `Client.room_responses` takes them. This needs no daemon."""
        return draw_room(self._spec, self._seed, range(self._count)[index])

    def __len__(self) -> int:
        return self._count

    def __getitem__(self, index: Integer) -> Example:
        return self.__getitems__([index])[0]

    def __getitems__(self, indices: Sequence[Integer]) -> list[Example]:
        """Compute some rooms in one request. A `DataLoader` calls this for each of its batches."""
        numbers = [range(self._count)[index] for index in indices]
        return self._compute(numbers)[1] if numbers else []

    def __iter__(self) -> Iterator[Example]:
        """Yield the rooms in order. Within a worker of a `DataLoader`, yield only that worker's share of them."""
        loading = sys.modules.get("torch.utils.data")
        worker = loading and loading.get_worker_info()
        indices = range(worker.id, self._count, worker.num_workers) if worker else range(self._count)
        for start in range(0, len(indices), _ROOMS_A_REQUEST):
            yield from self.__getitems__(indices[start : start + _ROOMS_A_REQUEST])

    def _compute(self, indices: Sequence[int]) -> tuple[list[dict[str, Any]], list[Example]]:
        rooms, rate = [self.room(index) for index in indices], self._spec.sample_rate
        client = self._client = self._client or Client()
        try:
            samples = np.asarray(client.room_responses(rooms, rate, self._spec.duration))
        except InvalidRequest as error:
            detail = re.sub(r"^rooms\[(\d+)\](?:\.|: )", lambda room: f"room {indices[int(room[1])]}: ", error.detail)
            raise InvalidRequest(detail) from None
        places = np.array([[room["source"], *(each["position"] for each in room["receivers"])] for room in rooms])
        speed = self._spec.response.get("sound_speed", SimulationSpec.model_fields["sound_speed"].default)
        arrivals = np.linalg.norm(places[:, 1:] - places[:, :1], axis=2) / speed
        step = max(_MEASURED_AT_ONCE // samples[0].size, 1)
        spans = [slice(start, start + step) for start in range(0, len(rooms), step)]
        times = np.concatenate([reverberation_times(samples[span], rate) for span in spans]).tolist()
        ratios = np.concatenate([direct_ratios(samples[span], rate, arrivals[span]) for span in spans])
        rows = zip(indices, samples, times, ratios, strict=True)
        return rooms, [Example(index=index, response=row, t30=t30, drr=drr) for index, row, t30, drr in rows]
