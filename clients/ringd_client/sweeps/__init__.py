"""Computes many impulse responses on a Dask cluster whose workers each have a daemon. It needs the `sweeps` extra."""

from ._case import Case, Outcome
from ._dispatch import sweep

__all__ = ["Case", "Outcome", "sweep"]
