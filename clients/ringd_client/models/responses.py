"""Impulse responses: how one is asked for, and what is read from it."""

from pydantic import Field

from ._base import Positive, Real
from .simulations import SimulationSpec

__all__ = ["EstimateSpec", "ResponseSpec"]


class EstimateSpec(SimulationSpec):
    """The body of `POST /v1/simulations/estimate`: a simulation's, or a response's."""

    source: tuple[Real, Real, Real] | None = None
    duration: Positive | None = Field(None, description="Simulated seconds to estimate the run time of.")


class ResponseSpec(SimulationSpec):
    """The body of `POST /v1/responses`."""

    source: tuple[Real, Real, Real]
    duration: Positive = Field(description="Seconds.")
