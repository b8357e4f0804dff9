"""Fits passive boundaries to surface impedances, in phase as well as in size.

Most walls are fitted with the branches that a room's walls share (`branch_fit`), which are the quickest to step. One
that those cannot follow gets a network of its own (`network_fit`).
"""

import math
from collections.abc import Collection
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from ringd.geometry.impedance import SurfaceImpedance, reflection
from ringd_kernels.fdtd.limits import MAX_BRANCHES, MAX_RESONATORS, MAX_WEIGHTS
from ringd_kernels.fdtd.scene import Boundary, Branch

from .branch_fit import FAIR, tune, weigh
from .network_fit import fit_network
from .sampling import LOWEST, Sampling, spread

_JUDGED_AT = 1024  # frequencies in equal ratios, and as many again in equal steps
_TUNED_FOR = 12  # walls at most
_LEAST_LOSS = 1e-5  # admittance, which outweighs any gain from rounding the kernel's coefficients
_WORTH_A_NETWORK = 0.05  # the error in reflection beyond which a wall tries one
_REAL_GAIN = 0.75  # the share of that error that a network may leave
_MAX_NETWORKS = 5
_NETWORK_SIZE = (MAX_RESONATORS - MAX_BRANCHES) // _MAX_NETWORKS


class Misfit(NamedTuple):
    error: float  # in the complex reflection coefficient
    frequency: float


class Circuits(NamedTuple):
    """What the walls of one room are made of."""

    branches: tuple[Branch, ...] = ()  # which they share
    apart: frozenset[SurfaceImpedance] = frozenset()  # those that have a network instead


def circuits_for(impedances: Collection[SurfaceImpedance], fixed: tuple[Branch, ...], sampling: Sampling) -> Circuits:
    """Tune branches besides the `fixed` ones. Walls that those cannot fit get networks, the worst first."""
    sharing, apart, tried = sorted(impedances, key=repr), set[SurfaceImpedance](), set[SurfaceImpedance]()
    while True:
        branches = _tuned_bank(tuple(sharing), fixed, min(MAX_BRANCHES, MAX_WEIGHTS - len(apart)), sampling)
        if len(apart) == min(_MAX_NETWORKS, MAX_WEIGHTS - len(fixed)) or len(tried) == 2 * _MAX_NETWORKS:
            break
        errors = {each: _error_with(each, branches, sampling) for each in sharing if each not in tried}
        worst = max(errors, key=errors.__getitem__, default=None)
        if worst is None or errors[worst] <= _WORTH_A_NETWORK:
            break
        tried.add(worst)
        if misfit(worst, _with_network(worst, sampling), (), sampling).error < _REAL_GAIN * errors[worst]:
            sharing.remove(worst)
            apart.add(worst)
    return Circuits(branches, frozenset(apart))


def fit(impedance: SurfaceImpedance, circuits: Circuits, sampling: Sampling) -> Boundary:
    """Find the boundary that reflects most like an impedance."""
    if impedance in circuits.apart:
        return _with_network(impedance, sampling)
    return _with_branches(impedance, circuits.branches, sampling)


@lru_cache(maxsize=1024)
def misfit(impedance: SurfaceImpedance, wall: Boundary, branches: tuple[Branch, ...], sampling: Sampling) -> Misfit:
    """Find where a fitted wall is furthest from its impedance, among the frequencies at which that is known."""
    low, high = np.minimum(np.clip([LOWEST, sampling.top], *impedance.span), sampling.top)
    frequencies = spread(low, high, _JUDGED_AT)
    actual, wanted = sampling.impedance_of(wall, branches, frequencies), impedance.at(frequencies)
    errors = np.abs(reflection(actual) - reflection(wanted))
    return Misfit(float(errors.max()), float(frequencies[errors.argmax()]))


@lru_cache(maxsize=256)
def _tuned_bank(
    impedances: tuple[SurfaceImpedance, ...], fixed: tuple[Branch, ...], most: int, sampling: Sampling
) -> tuple[Branch, ...]:
    """Return the `fixed` branches, followed by those that the impedances need besides."""
    if not impedances:
        return fixed
    chosen = impedances[:: math.ceil(len(impedances) / _TUNED_FOR)]

    def worst(branches: tuple[Branch, ...]) -> float:
        return max(_error_with(each, branches, sampling) for each in chosen)

    first = tune(chosen, fixed, most, sampling, eagerly=False)
    # A hard fit has many local minima, and a second way in often finds a better one.
    return first if worst(first) <= FAIR else min(first, tune(chosen, fixed, most, sampling, eagerly=True), key=worst)


def _error_with(impedance: SurfaceImpedance, branches: tuple[Branch, ...], sampling: Sampling) -> float:
    return misfit(impedance, _with_branches(impedance, branches, sampling), branches, sampling).error


@lru_cache(maxsize=1024)
def _with_branches(impedance: SurfaceImpedance, branches: tuple[Branch, ...], sampling: Sampling) -> Boundary:
    constant, *weights = weigh(impedance, branches, sampling)
    return Boundary(max(constant, _LEAST_LOSS), weights=tuple(weights))


@lru_cache(maxsize=256)
def _with_network(impedance: SurfaceImpedance, sampling: Sampling) -> Boundary:
    return Boundary(_LEAST_LOSS, network=fit_network(impedance, _NETWORK_SIZE, sampling))
