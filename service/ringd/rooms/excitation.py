"""What a simulation plays and records to give an impulse response."""

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from ringd_client.models import EstimateSpec, ResponseSpec
from ringd_kernels.scene import Scene
from ringd_kernels.surveys import Survey


@dataclass(frozen=True, eq=False)
class Excitation:
    values: NDArray[np.float32]  # the source's signal, one value a step from step 0
    steps: int
    surveys: tuple[Survey, ...]  # one for each of the `maps`


def excite(spec: ResponseSpec | EstimateSpec, scene: Scene, warnings: list[str]) -> Excitation:
    """For a spec that has a `duration`."""
    assert spec.duration
    return Excitation(np.array([1, -2, 1], np.float32), math.ceil(spec.duration / scene.dt), ())
