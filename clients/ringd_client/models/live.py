"""Streams of samples, slices and changes from a live room, which only a WebSocket carries."""

from typing import Annotated, Any, Literal, Self

import numpy as np
from numpy.typing import NDArray
from pydantic import Field, StrictBool, model_validator

from ._base import Index, Positive, Request
from .commands import _Command
from .events import Event

__all__ = ["Change", "ReceiverStream", "SamplesEvent", "SliceEvent", "SliceStream", "Subscribe"]


class ReceiverStream(Request):
    """What the receivers hear, without gaps."""

    sample_rate: Annotated[Positive, Field(ge=25)] | None = Field(None, description="Hertz; one a step by default.")
    start: Index | None = Field(None, description="The step of sample 0; that of subscribing by default.")
    offset: Index = Field(0, description="Samples to leave out, which a reader that comes back has already.")


class SliceStream(Request):
    """A plane of the field, whenever it has changed."""

    axis: Literal["x", "y", "z"] = "z"
    index: Index | None = Field(None, description="The middle plane by default.")
    rate: Positive = Field(30.0, description="Slices a second of wall time, at most.")


class Subscribe(_Command):
    """Starts or replaces each stream that it names, and ends one that is null. One left out goes on."""

    type: Literal["subscribe"] = "subscribe"
    receivers: ReceiverStream | None = None
    slice: SliceStream | None = None
    changes: StrictBool | None = Field(None, description="Whether to get a `change` event for what anyone changes.")

    @model_validator(mode="after")
    def _check_parts(self) -> Self:
        if not self.model_fields_set & {"receivers", "slice", "changes"}:
            raise ValueError("give receivers, slice or changes; null ends a stream")
        return self


class Change(Event):
    """A `set_source`, `move_source`, `move_receiver` or `set_wall`, from any client, took effect at `step`."""

    type: Literal["change"] = "change"
    step: int
    command: dict[str, Any] = Field(description="As it was sent, without a signal's `values`.")


class _WithArray(Event):
    _array: NDArray[np.float32]

    @property
    def array(self) -> NDArray[np.float32]:
        """The binary frame that followed it."""
        return self._array


class SamplesEvent(_WithArray):
    """Announces a binary frame of `(channels, n)` samples."""

    type: Literal["samples"] = "samples"
    step: int = Field(description="The step that the frame's first sample lies in.")
    start: int = Field(description="The step of the stream's sample 0.")
    offset: int = Field(description="The number of the frame's first sample in the stream.")
    sample_rate: float


class SliceEvent(_WithArray):
    """Announces a binary frame with a plane of the field."""

    type: Literal["slice"] = "slice"
    step: int
    axis: Literal["x", "y", "z"]
    index: int
