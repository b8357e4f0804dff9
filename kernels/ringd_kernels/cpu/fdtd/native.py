"""Primitives for compiled code: raw pointers, fused multiply-add, a clock, and sleeping on a pipe.

Nothing here takes the GIL, so an actor's threads never compete with the event loop for it.
"""

import select
import time
from typing import Any

import numpy as np
from llvmlite import ir
from numba import carray, types
from numba.core import cgutils

from ringd_kernels.util.jit import internal, intrinsic

MAX_WAKEUPS = 1024  # bytes read from or written to a pipe in one call
_MONOTONIC = time.CLOCK_MONOTONIC
_READABLE = select.POLLIN
_clock_gettime = types.ExternalFunction("clock_gettime", types.intc(types.intc, types.intp))
_poll = types.ExternalFunction("poll", types.intc(types.intp, types.intp, types.intc))
_read = types.ExternalFunction("read", types.intp(types.intc, types.intp, types.intp))
_write = types.ExternalFunction("write", types.intp(types.intc, types.intp, types.intp))
yield_core = types.ExternalFunction("sched_yield", types.intc())


@intrinsic
def pointer(typing: Any, address: Any, dtype: Any) -> Any:
    """Cast an address to a pointer to a NumPy scalar type. Indexing it is not bounds-checked."""
    result = types.CPointer(dtype.dtype)

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.inttoptr(arguments[0], context.get_value_type(result))

    return result(address, dtype), generate


@intrinsic
def _untyped(typing: Any, address: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.inttoptr(arguments[0], cgutils.voidptr_t)

    return types.voidptr(address), generate


@internal()
def array_at(address: int, count: int, dtype: Any) -> Any:
    return carray(_untyped(address), np.int64(count), dtype)


@intrinsic
def call(typing: Any, address: Any, *arguments: Any) -> Any:
    """Call the C function at an address. It must take arguments of exactly these types, and return a boolean."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        given = cgutils.unpack_tuple(builder, values[1])
        kind = ir.FunctionType(context.get_value_type(types.boolean), [value.type for value in given])
        return builder.call(builder.inttoptr(values[0], kind.as_pointer()), given)

    return types.boolean(address, types.StarArgTuple(arguments)), generate


@intrinsic
def fma(typing: Any, a: Any, b: Any, c: Any) -> Any:
    """Return a·b + c in float32, rounded once, as on the GPU."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.fma(*arguments)

    return types.float32(types.float32, types.float32, types.float32), generate


@intrinsic
def _scratch(typing: Any) -> Any:
    """Return the address of `MAX_WAKEUPS` bytes on the caller's stack."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        word = context.get_value_type(types.int64)
        return builder.ptrtoint(cgutils.alloca_once(builder, word, size=MAX_WAKEUPS // 8), word)

    return types.int64(), generate


@internal()
def nanoseconds() -> int:
    timespec = _scratch()
    _clock_gettime(_MONOTONIC, timespec)
    return int(pointer(timespec, np.int64)[0] * 1_000_000_000 + pointer(timespec, np.int64)[1])


@internal()
def await_wakeup(pipe: int, milliseconds: int, count: int) -> None:
    """Sleep until a non-blocking pipe is readable or the time is up, and then read up to `count` bytes."""
    pollfd = _scratch()
    pointer(pollfd, np.int32)[0], pointer(pollfd, np.int32)[1] = pipe, _READABLE
    if _poll(pollfd, 1, milliseconds) > 0:
        _read(pipe, _scratch(), min(count, MAX_WAKEUPS))


@internal()
def send_wakeups(pipe: int, count: int) -> None:
    _write(pipe, _scratch(), min(count, MAX_WAKEUPS))
