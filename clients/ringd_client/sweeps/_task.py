"""The task that a Dask worker runs for one case, on the daemon that its environment names."""

import io
import time
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .._client import Client
from .._errors import InvalidRequest, RingdError, TooLarge
from .._simulation import Simulation
from ._case import Case

_RESTART_SECONDS = 15  # how long to wait for a daemon, before its case goes to another worker
_POLL_SECONDS = 0.2


@dataclass(frozen=True)
class Refused:
    """The case is invalid, so no daemon would accept it."""

    cause: str


@dataclass(frozen=True)
class Lost:
    """This worker's daemon is unusable. If the case had `begun`, it may be the cause."""

    cause: str
    begun: bool


def run_case(case: Case, mesh: bytes | None, sample_rate: int) -> dict[str, bytes] | Refused | Lost:
    """Compute one case, and return its files by name, or else the reason that it failed."""
    begun = False
    try:
        with Client(retry_for=_RESTART_SECONDS) as client:
            client.health()
            begun = True
            with _start(client, case, mesh) as simulation:
                while simulation.info().state in ("running", "paused"):  # unlike a wait, this notices a hung daemon
                    time.sleep(_POLL_SECONDS)
                return _files(simulation, len(case.fields.get("maps", ())), sample_rate)
    except RingdError as error:
        if begun and isinstance(error, InvalidRequest | TooLarge):
            return Refused(str(error))
        return Lost(str(error), begun)


def _start(client: Client, case: Case, mesh: bytes | None) -> Simulation:
    fields: dict[str, Any] = case.fields | {"keep_field": False}  # a sweep never reads it
    if mesh is None or case.file is None:
        return client.create_response(**fields)
    format: Any = case.file.suffix[1:].lower()
    uploaded = client.upload_mesh(mesh, format=format, unit=case.unit, names=case.names, encoding=case.encoding)
    try:
        return client.create_response(**fields, mesh=uploaded.id)
    finally:
        with suppress(RingdError):
            client.delete_mesh(uploaded.id)


def _files(simulation: Simulation, maps: int, sample_rate: int) -> dict[str, bytes]:
    return {
        "acoustics.json": simulation.acoustics().model_dump_json().encode(),
        "response.npy": _npy(simulation.response(sample_rate)),
        **{f"map-{number}.npy": _npy(simulation.map(number)) for number in range(maps)},
        "simulation.json": simulation.info().model_dump_json().encode(),
    }


def _npy(array: NDArray[np.float32]) -> bytes:
    file = io.BytesIO()
    np.save(file, array)
    return file.getvalue()
