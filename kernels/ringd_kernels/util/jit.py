"""Numba decorators that release the GIL and cache compiled code on disk."""

from collections.abc import Callable
from typing import Any, TypeVar

import numba
import numba.extending

from .cache import cache_directory, sources_digest

F = TypeVar("F", bound=Callable[..., Any])

# Numba invalidates a function only when its own file changes, so the cache is keyed by all of the package's sources.
numba.config.CACHE_DIR = str(cache_directory() / "cpu" / sources_digest(".py")[:16])


def compiled_with(**options: Any) -> Callable[[F], F]:
    # A division by zero cannot happen here, and checking for one would keep loops from being vectorised.
    decorator: Callable[[F], F] = numba.njit(
        nogil=True, cache=True, error_model="numpy", no_cfunc_wrapper=True, **options
    )
    return decorator


def compiled(function: F) -> F:
    return compiled_with()(function)


def loop(function: F) -> F:
    """Compile a function that allocates nothing. It counts no references to arrays, which threads would contend for."""
    return compiled_with(_nrt=False)(function)


def internal(**options: Any) -> Callable[[F], F]:
    """Compile a function only for compiled callers, whose cache then holds it. Python runs it uncompiled."""
    decorator: Callable[[F], F] = numba.extending.register_jitable(error_model="numpy", **options)
    return decorator


def c_function(function: Callable[..., Any], signature: Any) -> Any:
    """Compile a function now, for compiled code to call by its `address`."""
    return numba.cfunc(signature, cache=True, error_model="numpy")(function)


def intrinsic(definition: Callable[..., Any]) -> Callable[..., Any]:
    """Define a function for compiled code by the LLVM instructions that it emits."""
    function: Callable[..., Any] = numba.extending.intrinsic(definition)
    return function


def compile_now(function: Any, *argument_types: Any) -> None:
    """Compile a function, or load it from the cache, before its first call."""
    function.compile(argument_types)
