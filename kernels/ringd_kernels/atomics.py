"""Atomic access to 64-bit counters, for Numba and through it for Python.

Plain loads and stores will not do: a compiled spin never rereads memory, and ARM cores reorder both. A counter is
named by its address or, in compiled code, by its `protocol.COUNTER` record.
"""

from typing import Any

from llvmlite import ir
from numba import njit, types
from numba.extending import intrinsic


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
    """Store `value` if the counter still reads `expected`, and say whether it did."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        outcome = builder.cmpxchg(_word(builder, arguments[0]), arguments[1], arguments[2], "seq_cst")
        return builder.extract_value(outcome, 1)

    return types.boolean(counter, types.int64, types.int64), generate


@intrinsic
def add(typing: Any, counter: Any, amount: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        builder.atomic_rmw("add", _word(builder, arguments[0]), arguments[1], "seq_cst")

    return types.void(counter, types.int64), generate


@njit("int64(int64)", cache=True)
def load(address: int) -> int:
    value: int = acquire(address)
    return value


@njit("void(int64, int64)", cache=True)
def store(address: int, value: int) -> None:
    release(address, value)
