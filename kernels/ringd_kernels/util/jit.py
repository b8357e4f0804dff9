"""Numba as this package uses it: without the GIL, and cached on disk."""

from collections.abc import Callable
from typing import Any, TypeVar

import numba
import numba.extending

from .cache import cache_directory, sources_digest

F = TypeVar("F", bound=Callable[..., Any])

# Numba notices a change only to a function's own file, and would go on running code built for an older layout.
numba.config.CACHE_DIR = str(cache_directory() / "cpu" / sources_digest(".py")[:16])


def compiled_with(**options: Any) -> Callable[[F], F]:
    # A division by zero cannot happen here, and checking for one would keep loops from being vectorised.
    decorator: Callable[[F], F] = numba.njit(nogil=True, cache=True, error_model="numpy", **options)
    return decorator


def compiled(function: F) -> F:
    return compiled_with()(function)


def intrinsic(definition: Callable[..., Any]) -> Callable[..., Any]:
    """A function for compiled code, defined by the LLVM instructions that it stands for."""
    function: Callable[..., Any] = numba.extending.intrinsic(definition)
    return function


def compile_now(function: Any, *argument_types: Any) -> None:
    """Compile, or load from the cache, ahead of the first call."""
    function.compile(argument_types)
