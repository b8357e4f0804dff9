"""The kinds of hash batch, and their validation. Each is a view of the caller's arrays or buffers."""

import hashlib
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from ringd_kernels.buffers.array import Operand
from ringd_kernels.errors import BadInput
from ringd_kernels.util.arrays import Bytes
from ringd_kernels.util.intmath import spans

DIGEST = 32
NODE = 1 + 2 * DIGEST
_MESSAGE_OVERHEAD = DIGEST + 4  # its digest and its offset


def require_bytes(name: str, array: Operand, *shape: int | str) -> None:
    """Raise `BadInput` unless `array` is uint8 of this `shape`. A string in `shape` matches any size."""
    fits = array.ndim == len(shape) and all(
        isinstance(wanted, str) or size == wanted for size, wanted in zip(array.shape, shape, strict=True)
    )
    if not fits or array.dtype != np.uint8:
        wanted = str(shape).replace("'", "")
        raise BadInput(f"{name}: should be uint8 of shape {wanted}; got {array.dtype} of shape {array.shape}")


def new_digests(*shape: int) -> Bytes:
    return np.empty((*shape, DIGEST), np.uint8)


class Rule(NamedTuple):
    """How a message is hashed: after an optional prefix, and once or twice."""

    prefix: bytes = b""
    twice: bool = False

    def digest(self, message: bytes | memoryview) -> bytes:
        state = hashlib.sha256(self.prefix)
        state.update(message)
        return hashlib.sha256(state.digest()).digest() if self.twice else state.digest()


PLAIN = Rule()


@dataclass(frozen=True)
class Fixed:
    """Messages of equal length, one in each row."""

    data: Operand

    @classmethod
    def checked(cls, rows: Operand) -> Self:
        require_bytes("messages", rows, "n", "length")
        return cls(rows)

    def __len__(self) -> int:
        return len(self.data)

    def __getitem__(self, span: slice) -> "Fixed":
        return Fixed(self.data[span])

    @property
    def offsets(self) -> NDArray[np.int64]:
        return np.arange(len(self) + 1, dtype=np.int64) * int(self.data.shape[1])

    @property
    def lengths(self) -> NDArray[np.int64]:
        return np.broadcast_to(self.data.shape[1], len(self))

    def spans(self, size: int) -> Iterator[slice]:
        """Split the batch into slices of at most `size` bytes, digests included, but at least one message."""
        return spans(len(self), max(size // (self.data.shape[1] + _MESSAGE_OVERHEAD), 1))


@dataclass(frozen=True)
class Ragged:
    """Messages stored end to end. Message i is `data[offsets[i]:offsets[i + 1]]`, and they cover all of `data`."""

    data: Operand
    offsets: NDArray[np.int64]

    @classmethod
    def checked(cls, data: Operand, offsets: Operand) -> "Ragged":
        """Validate a user's arrays. Offsets may have any integer type, and may leave out either end of `data`."""
        require_bytes("data", data, "bytes")
        if offsets.dtype.kind not in "iu" or offsets.ndim != 1 or not offsets.size:
            got = f"{offsets.dtype} of shape {offsets.shape}"
            raise BadInput(f"offsets: should be n + 1 integers for n messages; got {got}")
        offsets = np.asarray(offsets)
        if (outside := (offsets < 0) | (offsets > len(data))).any():
            i = outside.argmax()
            raise BadInput(f"offsets[{i}]: should be within the data, 0 to {len(data)}; got {offsets[i]}")
        if (falls := offsets[1:] < offsets[:-1]).any():
            i = falls.argmax() + 1
            raise BadInput(f"offsets[{i}]: should not fall below {offsets[i - 1]}; got {offsets[i]}")
        return cls._between(data, offsets.astype(np.int64, copy=False))

    @classmethod
    def of(cls, messages: list[bytes]) -> "Ragged":
        return cls(np.frombuffer(b"".join(messages), np.uint8), np.cumsum([0, *map(len, messages)]))

    @classmethod
    def _between(cls, data: Operand, offsets: NDArray[np.int64]) -> "Ragged":
        return cls(data[offsets[0] : offsets[-1]], offsets - offsets[0] if offsets[0] else offsets)

    def __len__(self) -> int:
        return len(self.offsets) - 1

    def __getitem__(self, span: slice) -> "Ragged":
        return self._between(self.data, self.offsets[span.start : span.stop + 1])

    @property
    def lengths(self) -> NDArray[np.int64]:
        return np.diff(self.offsets)

    def spans(self, size: int) -> Iterator[slice]:
        """Split the batch as `Fixed.spans` does, with at most half of `size` for the data."""
        start = 0
        while start < len(self):
            ahead = self.offsets[start : start + size // 2 // _MESSAGE_OVERHEAD + 1]
            count = max(int(ahead.searchsorted(ahead[0] + size // 2, "right")) - 1, 1)
            yield slice(start, start + count)
            start += count


Messages = Fixed | Ragged


def message_views(messages: Messages) -> list[memoryview]:
    data = np.ravel(messages.data).data
    return [data[start:stop] for start, stop in pairwise(messages.offsets.tolist())]


@dataclass(frozen=True)
class Nodes:
    """Messages of the form level ‖ left ‖ right: one array of rows, or an array of each part."""

    arrays: tuple[Operand, ...]

    @classmethod
    def checked(cls, *arrays: Operand) -> Self:
        if len(arrays) == 1:
            require_bytes("nodes", arrays[0], "n", NODE)
        else:
            levels, left, right = arrays
            require_bytes("levels", levels, "n")
            require_bytes("left", left, len(levels), DIGEST)
            require_bytes("right", right, len(levels), DIGEST)
        return cls(arrays)

    def __len__(self) -> int:
        return len(self.arrays[0])

    def __getitem__(self, span: slice) -> "Nodes":
        return Nodes(tuple(array[span] for array in self.arrays))

    @property
    def in_rows(self) -> bool:
        return len(self.arrays) == 1

    def rows(self) -> Operand:
        return self.arrays[0] if self.in_rows else np.column_stack([np.asarray(part) for part in self.arrays])

    def parts(self) -> tuple[Operand, ...]:
        return tuple(np.hsplit(np.asarray(self.arrays[0]), [1, 1 + DIGEST])) if self.in_rows else self.arrays


class Twigs(NamedTuple):
    """The top levels of QMDB twigs. `l1` and `left_roots` are inputs, and the other arrays are outputs."""

    l1: Operand
    left_roots: Operand
    l2: Operand
    l3: Operand
    roots: Operand

    @staticmethod
    def count_of(l1: Operand, left_roots: Operand) -> int:
        require_bytes("l1", l1, "n", 4, DIGEST)
        require_bytes("left_roots", left_roots, len(l1), DIGEST)
        return len(l1)

    def cut(self, span: slice) -> "Twigs":
        return Twigs(*(array[span] for array in self))
