"""The hash primitives that a backend provides."""

from typing import Protocol

from ringd_kernels.buffers.array import Operand
from ringd_kernels.util.arrays import Bytes

from .batches import Messages, Nodes, Twigs
from .plan import Plan

HOST = "host"  # the name of `hashlib` among the kernels
MOST_WANTED = 2**18  # more nodes than an answer in JSON has room for


class Hasher(Protocol):
    """Each method fills in its results, and returns the name of what ran.

    `wish` names a kernel, and is ignored where it does not apply. A call returns when the work is done, so it
    belongs neither on the event loop nor on the device's thread.
    """

    kernels: tuple[str, ...]

    def messages(self, messages: Messages, digests: Operand, wish: str | None) -> str: ...

    def nodes(self, nodes: Nodes, digests: Operand, wish: str | None) -> str: ...

    def twigs(self, twigs: Twigs, wish: str | None) -> str: ...

    def tree(self, plan: Plan, wanted: list[int], found: Bytes, wish: str | None) -> str:
        """Carry out a plan, and copy the `wanted` slots, of which there are at most `MOST_WANTED`."""
