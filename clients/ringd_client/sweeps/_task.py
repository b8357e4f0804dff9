"""What a worker does for one case, with the daemon that its environment names."""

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

_RESTART_SECONDS = 15  # for which a daemon is waited for, before its case goes to another
_POLL_SECONDS = 0.2


@dataclass(frozen=True)
class Refused:
    """No daemon would take this case."""

    cause: str


@dataclass(frozen=True)
class Lost:
    """This worker's daemon is of no use now. Had it `begun`, the case may be to blame."""

    cause: str
    begun: bool


def run_case(case: Case, mesh: bytes | None, sample_rate: int) -> dict[str, bytes] | Refused | Lost:
    """Its files, by name."""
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
    if mesh is None or case.file is None:
        return client.create_response(**case.fields)
    format: Any = case.file.suffix[1:].lower()
    uploaded = client.upload_mesh(mesh, format=format, unit=case.unit, names=case.names)
    try:
        return client.create_response(**case.fields, mesh=uploaded.id)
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
