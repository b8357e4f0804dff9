"""The types of arguments. Wherever a number or a vector goes, NumPy's will do."""

from collections.abc import Mapping, Sequence
from typing import Any, Literal, TypeAlias, TypedDict

import numpy as np
from numpy.typing import NDArray

from .models import (
    Absorption,
    Admittance,
    Air,
    Faces,
    Impedance,
    Map,
    Material,
    Options,
    ParameterMap,
    Piston,
    Porous,
    Receiver,
    RoomObject,
    SofaDirectivity,
    Source,
)
from .models.grids import GridName
from .models.simulations import Method

Integer: TypeAlias = int | np.integer[Any]
Number: TypeAlias = float | np.floating[Any] | np.integer[Any]
Cells: TypeAlias = Sequence[Integer] | NDArray[np.integer[Any]]
Metres: TypeAlias = Sequence[Number] | NDArray[Any]
Json: TypeAlias = Mapping[str, Any]
AnyDirectivity: TypeAlias = str | Piston | SofaDirectivity | Json
AnyWall: TypeAlias = str | Admittance | Absorption | Material | Porous | Impedance | Json


class SimulationFields(TypedDict, total=False):
    """The fields of `models.SimulationSpec`, which describes them, as keyword arguments."""

    name: str
    shape: Cells
    size: Metres
    mesh: str
    cell_size: Number
    max_frequency: Number
    fit_grid: bool | None
    grid: GridName
    points_per_wavelength: Number
    sound_speed: Number
    courant: Number
    walls: AnyWall | Faces
    materials: Mapping[str, AnyWall]
    objects: Sequence[RoomObject | Json]
    damping: Number
    receivers: Sequence[Receiver | Json]
    history: Number
    progress_interval: Integer
    device: str
    options: Options | Json
    method: Method
    bandwidth: Number
    rays: Integer
    image_order: Integer
    seed: Integer
    air: Air | Json | Literal[False]


class _MeasurementFields(SimulationFields, total=False):
    maps: Sequence[Map | ParameterMap | Json]
    keep_field: bool


class EstimateFields(_MeasurementFields, total=False):
    source: Metres | Source | Json
    duration: Number


class ResponseFields(_MeasurementFields):
    """The fields of `models.ResponseSpec`."""

    source: Metres | Source | Json
    duration: Number
