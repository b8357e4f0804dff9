"""The impulse responses of many rooms at once."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from ._arguments import Integer, Json, Number
from ._batch import batch, batch_call
from ._call import Body, Call, plain
from ._fft import Transformed, as_transformed
from .models import ResponseSpec


class RoomsOperations:
    @batch
    def room_responses(
        self,
        rooms: Sequence[Json | ResponseSpec],
        sample_rate: Integer,
        duration: Number,
        *,
        kernel: str | None = None,
        device: str | None = None,
        shard: Integer | None = None,
        **defaults: Any,
    ) -> Call[Transformed]:
        """Compute the impulse responses of many rooms, as float32 `(rooms, channels, samples)`. Nothing is stored.

        A room has the fields of `create_response`, and may have a `target_t30`. `defaults` holds those that the rooms
        share. A room's `seed` is by default the batch's plus its index.
        """
        body = Body.json({"rooms": list(rooms), "sample_rate": sample_rate, "duration": duration, **defaults})
        placement = plain({"kernel": kernel, "device": device, "shard": shard})
        return replace(batch_call("/v1/responses/batch", [], as_transformed, placement), body=body)
