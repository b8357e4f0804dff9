"""The daemon itself: its devices, its limits and its errors."""

from typing import Generic, TypeVar

from ._base import Reply

__all__ = ["DeviceInfo", "Health", "Info", "Items", "Problem"]

T = TypeVar("T")


class Items(Reply, Generic[T]):
    """A list of resources."""

    items: list[T]


class DeviceInfo(Reply):
    """A GPU, or a share of the CPU. The fields from `sm_count` on are null except on a GPU."""

    id: str
    backend: str
    name: str
    memory_total: int
    memory_free: int
    kernels: list[str]
    sm_count: int | None = None
    compute_capability: str | None = None
    max_cluster_size: int | None = None
    distributed_shared_memory: bool | None = None
    shared_memory_per_block: int | None = None
    registers_per_block: int | None = None
    blocks_per_sm: int | None = None


class Info(Reply):
    """The daemon's release and the limits that it holds requests to."""

    version: str
    limits: dict[str, int]


class Health(Reply):
    """The answer of a health route that finds nothing wrong."""

    status: str


class Problem(Reply):
    """An error, after RFC 9457. `code` is stable; `detail` is for people."""

    type: str = "about:blank"
    title: str
    status: int
    code: str
    detail: str
