"""The interface through which a backend provides hashing."""

from typing import Protocol

from ringd_kernels.buffers.array import Operand
from ringd_kernels.util.arrays import Bytes

from .batches import Messages, Nodes, Twigs
from .plan import Plan

HOST = "host"  # the kernel name for `hashlib`
MAX_WANTED = 2**18  # more nodes than fit in a JSON response


class Hasher(Protocol):
    """Hashes batches on one device.

    Each method fills its output arrays and returns the name of the kernel that ran. That is `hint`, if it applies. The
    methods block, so do not call them on the event loop or on the device's thread.
    """

    kernels: tuple[str, ...]

    def messages(self, messages: Messages, digests: Operand, hint: str | None) -> str: ...

    def nodes(self, nodes: Nodes, digests: Operand, hint: str | None) -> str: ...

    def twigs(self, twigs: Twigs, hint: str | None) -> str: ...

    def tree(self, plan: Plan, wanted: list[int], found: Bytes, hint: str | None) -> str:
        """Execute a plan, and copy the `wanted` slots into `found`. There may be up to `MAX_WANTED` of them."""
