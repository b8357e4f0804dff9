"""Atomic operations on 64-bit counters, for Numba code and for Python.

Plain loads and stores are not enough: a compiled spin loop never rereads memory, and ARM cores reorder both. A counter
is given by its address or, in compiled code, as a `COUNTER` record.
"""

import platform
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numpy.typing import NDArray

from .jit import compile_now, compiled, intrinsic


def _word(builder: Any, counter: Any) -> Any:
    cast = builder.inttoptr if isinstance(counter.type, ir.IntType) else builder.bitcast
    return cast(counter, ir.IntType(64).as_pointer())


@intrinsic
def acquire(typing: Any, counter: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.load_atomic(_word(builder, arguments[0]), "acquire", 8)

    return types.int64(counter), generate


@intrinsic
def release(typing: Any, counter: Any, value: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        builder.store_atomic(arguments[1], _word(builder, arguments[0]), "release", 8)

    return types.void(counter, types.int64), generate


@intrinsic
def exchange(typing: Any, counter: Any, expected: Any, value: Any) -> Any:
    """Compare and swap: store `value` if the counter equals `expected`, and return whether it did."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        outcome = builder.cmpxchg(_word(builder, arguments[0]), arguments[1], arguments[2], "seq_cst")
        return builder.extract_value(outcome, 1)

    return types.boolean(counter, types.int64, types.int64), generate


@intrinsic
def add(typing: Any, counter: Any, amount: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        builder.atomic_rmw("add", _word(builder, arguments[0]), arguments[1], "seq_cst")

    return types.void(counter, types.int64), generate


@compiled
def _load(address: int) -> int:
    return int(acquire(address))


@compiled
def _store(address: int, value: int) -> None:
    release(address, value)


class AtomicWords:
    """A view of memory as 64-bit words, with acquire loads and release stores."""

    def __init__(self, memory: NDArray[np.uint8]) -> None:
        self._memory, self._base = memory, memory.ctypes.data
        compile_now(_load, types.int64)
        compile_now(_store, types.int64, types.int64)

    def __getitem__(self, index: int) -> int:
        return _load(self._base + 8 * index)

    def __setitem__(self, index: int, value: int) -> None:
        _store(self._base + 8 * index, value)


def ordered_words(memory: NDArray[np.uint8]) -> "AtomicWords | memoryview[int]":
    """Return a view of memory as 64-bit words, with acquire loads and release stores.

    On x86 every aligned access has that ordering already, and a plain `memoryview` is four times as fast.
    """
    return memory.data.cast("q") if platform.machine() == "x86_64" else AtomicWords(memory)
