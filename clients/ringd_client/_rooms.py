"""The impulse responses of many rooms at once."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from pydantic_core import to_json

from ._arguments import Integer, Json, Number
from ._batch import batch, batch_call
from ._call import Body, Call, plain
from ._errors import InvalidRequest
from ._fft import Transformed, as_transformed


class RoomsOperations:
    @batch
    def room_responses(
        self,
        /,
        rooms: Sequence[Json],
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
        share. A room's `seed` is by default the batch's plus its index. The array's `warnings` name the rooms whose
        samples may mislead.
        """
        fields = {"rooms": list(rooms), "sample_rate": sample_rate, "duration": duration, **defaults}
        try:  # `Body.json` would first walk through every room, which takes as long as computing it
            body = Body("application/json", [memoryview(to_json(fields, fallback=plain))])
        except ValueError as error:
            raise InvalidRequest(f"rooms: should hold only what JSON can: {error}") from None
        placement = plain({"kernel": kernel, "device": device, "shard": shard})
        return replace(batch_call("/v1/responses/batch", [], as_transformed, placement), body=body)
