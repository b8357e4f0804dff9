"""Many rooms in one request."""

import re
from typing import Annotated, Any, Self

from pydantic import BaseModel, ConfigDict, Field, model_validator

from ._base import MAX_INTEGER, Positive, Real
from .responses import ResponseSpec

__all__ = ["RoomBatch", "RoomSpec"]

MAX_ROOMS = 100_000
MAX_SAMPLE_RATE = 1_000_000
MIN_TARGET_T30, MAX_TARGET_T30 = 0.01, 30.0
_EVEN_WALL = {"absorption": 0.2}  # where the search for a `target_t30` starts
_PROGRESS_INTERVAL = ResponseSpec.model_fields["progress_interval"].default
_TELLING_WORDS = 6


def kind_of_warning(warning: str) -> str:
    """Return the first words of a warning, without its field, names and numbers. Like warnings share them."""
    return " ".join(
        re.findall(r"[a-z]{2,}", re.sub(r"\B(['\"]).*?\1\B", "", warning.partition(": ")[2]))[:_TELLING_WORDS]
    )


class RoomSpec(ResponseSpec):
    """One room of a batch, with the batch's defaults filled in."""

    target_t30: Annotated[Real, Field(ge=MIN_TARGET_T30, le=MAX_TARGET_T30)] | None = Field(
        None, description="Seconds. The absorption is scaled until the mean T30 of 500 and 1,000 Hz is within 10%."
    )

    @model_validator(mode="before")
    @classmethod
    def _absorb_evenly(cls, value: Any) -> Any:
        if not isinstance(value, dict) or value.get("target_t30") is None:
            return value
        return ({"materials": {"*": _EVEN_WALL}} if value.get("mesh") else {"walls": _EVEN_WALL}) | value

    @model_validator(mode="after")
    def _check_samples_only(self) -> Self:
        if self.maps:
            raise ValueError("maps: a batch gives only samples; POST /v1/responses gives maps")
        if self.keep_field and "keep_field" in self.model_fields_set:
            raise ValueError("keep_field: a batch stores nothing; POST /v1/responses keeps a field")
        if self.progress_interval != _PROGRESS_INTERVAL:
            raise ValueError("progress_interval: a batch sends no events, so leave this out")
        if not self.receivers:
            raise ValueError("receivers: a room of a batch needs at least one")
        return self


class RoomBatch(BaseModel):
    """The body of `POST /v1/responses/batch`. Any other field of a room may stand here, as the rooms' default."""

    model_config = ConfigDict(extra="allow")

    rooms: Annotated[list[dict[str, Any]], Field(min_length=1, max_length=MAX_ROOMS, fail_fast=True)] = Field(
        description="Bodies of `POST /v1/responses`, each of which may also have a `target_t30`."
    )
    sample_rate: Annotated[int, Field(strict=True, ge=1, le=MAX_SAMPLE_RATE)] = Field(description="Hertz.")
    duration: Positive = Field(description="Seconds.")
    seed: Annotated[int, Field(strict=True, ge=-MAX_INTEGER, le=MAX_INTEGER)] = Field(
        0, description="A room's own `seed` is by default this plus its index."
    )
