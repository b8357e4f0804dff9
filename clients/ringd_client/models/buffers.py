"""Arrays that the daemon keeps, for batches to read and write."""

from typing import Annotated, Literal

from pydantic import Field, StrictBool

from ._base import MAX_INTEGER, Index, Name, Real, Reply, Request

__all__ = ["BufferInfo", "BufferSpec"]

Dtype = Literal[
    "bool", "int8", "int16", "int32", "int64", "uint8", "uint16", "uint32", "uint64",
    "float16", "float32", "float64", "complex64", "complex128",
]  # fmt: skip
Location = Literal["device", "shared"]


class BufferSpec(Request):
    """The body of `POST /v1/buffers`."""

    shape: Annotated[list[Index], Field(max_length=32, fail_fast=True)]
    dtype: Dtype
    location: Location = Field("device", description="In the device's memory, or in a file that clients can map.")
    device: Name | None = Field(None, description="The least busy by default.")
    fill: Annotated[int, Field(strict=True, ge=-MAX_INTEGER, le=MAX_INTEGER)] | Real | StrictBool = 0


class BufferInfo(Reply):
    id: str
    shape: list[int]
    dtype: str
    location: str
    device: str
    bytes: int
    path: str | None = Field(None, description="Of a `shared` buffer: a file that holds the array in C order.")
