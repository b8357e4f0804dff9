"""Divides the process's file descriptors among connections, simulations and buffers, and keeps some in reserve.

The reserve is for what is open only briefly: the store's files, the mesh readers' pipes and the device threads' reads.
"""

import resource
from dataclasses import replace

import psutil

from ringd.limits import Limits
from ringd.middleware.connections import SPARE

_PER_SIMULATION = 6  # two files, and two pipes on the CPU backend
_PER_BUFFER = 2  # a shared one's file and its mapping
_LEAST_RESERVE, _FULL_RESERVE = 48, 512
_LEAST_CONNECTIONS = 4


def fit_limits(limits: Limits) -> Limits:
    """Raise the limit on open files to what `limits` need. If the system allows too few, return lower limits."""
    simulations, buffers = _PER_SIMULATION * limits.simulations, _PER_BUFFER * limits.buffers
    _raise_limit(psutil.Process().num_fds() + SPARE + _FULL_RESERVE + limits.connections + simulations + buffers)
    connections, rest = _divide(_available(), limits.connections, simulations + buffers, 1 / 2)
    simulations, buffers = _divide(rest, simulations, buffers, 3 / 4)
    return replace(
        limits,
        connections=min(limits.connections, max(connections, _LEAST_CONNECTIONS)),
        simulations=max(simulations // _PER_SIMULATION, 1),
        buffers=max(buffers // _PER_BUFFER, 1),
    )


def fit_connections(limits: Limits) -> int:
    """Return how many connections fit beside all that is open now, such as the simulations that were restored."""
    return min(limits.connections, max(_available(), _LEAST_CONNECTIONS))


def _available() -> int:
    allowed, _ = resource.getrlimit(resource.RLIMIT_NOFILE)
    reserve = min(max(allowed // 8, _LEAST_RESERVE), _FULL_RESERVE)
    return max(allowed - psutil.Process().num_fds() - SPARE - reserve, 0)


def _divide(total: int, first: int, second: int, share: float) -> tuple[int, int]:
    """Divide `total` between two needs. The first is sure of its `share`, and each gets what the other leaves."""
    granted = min(first, max(int(total * share), total - second))
    return granted, min(second, total - granted)


def _raise_limit(needed: int) -> None:
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    if soft < needed:
        resource.setrlimit(resource.RLIMIT_NOFILE, (needed if hard < 0 else min(hard, needed), hard))
