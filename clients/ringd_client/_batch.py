"""What the calls of all batch routes share."""

from collections.abc import Callable, Mapping
from typing import TypedDict, TypeVar

from ._arguments import Integer
from ._call import Answer, Body, Call
from ._errors import ProtocolError

T = TypeVar("T")


class Placement(TypedDict, total=False):
    """Where a batch runs. Each may be left to the daemon."""

    kernel: str | None  # a hint: where it does not apply, another runs
    device: str | None
    shard: Integer | None  # the k-th device, modulo their count


def batch_call(path: str, body: Body, parse: Callable[[Answer], T], options: Mapping[str, object]) -> Call[T]:
    """A batch, answered in its own media type. It may have to wait for a turn, or for a kernel to compile."""
    return Call("POST", path, parse, options, body, accept=body.media_type, waits=True)


def kernel_of(answer: Answer) -> str:
    if "Ringd-Kernel" not in answer.headers:
        raise ProtocolError("the answer has no Ringd-Kernel header")
    return answer.headers["Ringd-Kernel"]
