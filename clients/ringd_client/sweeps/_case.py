"""A sweep's input, `Case`, and its output, `Outcome`."""

import json
import os
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal, Unpack

import numpy as np
from numpy.typing import NDArray
from pydantic import TypeAdapter

from .. import _npy
from .._arguments import ResponseFields
from .._call import Body
from .._errors import InvalidRequest
from ..models import Acoustics, ResponseSpec
from ..models.meshes import Naming, Unit

_SPEC = TypeAdapter(ResponseSpec)


class Case:
    """One impulse response to compute, given by the fields of `create_response`. A bad field raises `InvalidRequest`.

    `file` is a mesh on this machine, with the `unit`, `names` and `encoding` of `upload_mesh`. It replaces `mesh`,
    since a mesh's id means nothing to another daemon.
    """

    def __init__(
        self,
        name: str,
        /,
        *,
        file: str | os.PathLike[str] | None = None,
        unit: Unit | None = None,
        names: Naming | None = None,
        encoding: str | None = None,
        **fields: Unpack[ResponseFields],
    ) -> None:
        if not (isinstance(name, str) and name):
            raise InvalidRequest(f"name: should be some text; got {name!r:.80}")
        if "mesh" in fields:
            raise InvalidRequest(f"case {name!r:.80}: mesh: give the mesh's `file` instead, for each daemon to get")
        try:
            body = Body.json({**fields, "mesh": "file"} if file else fields, _SPEC)
        except InvalidRequest as error:
            raise InvalidRequest(f"case {name!r:.80}: {error}") from None
        self.name, self.file, self.unit, self.names = name, Path(file) if file else None, unit, names
        self.encoding = encoding
        self.fields: dict[str, Any] = json.loads(b"".join(body.parts))
        self.fields.pop("mesh", None)

    def __repr__(self) -> str:
        return f"<Case {self.name!r}>"


@dataclass(frozen=True)
class Outcome:
    """The result of a case: `done`, `skipped` because it was done before, or `failed` with an `error`."""

    name: str
    status: Literal["done", "skipped", "failed"]
    directory: Path
    error: str | None = None

    def response(self) -> NDArray[np.float32]:
        """Load the impulse responses, one row per receiver."""
        return self._array("response.npy")

    def map(self, number: int = 0) -> NDArray[np.float32]:
        """Load one of the case's `maps`."""
        return self._array(f"map-{number}.npy")

    def acoustics(self) -> Acoustics:
        """Load the ISO 3382 parameters in octave bands."""
        return Acoustics.model_validate_json(self._path("acoustics.json").read_bytes())

    def _array(self, name: str) -> NDArray[np.float32]:
        [array] = _npy.decode(bytearray(self._path(name).read_bytes()))
        return array

    def _path(self, name: str) -> Path:
        if self.status == "failed":  # any files there are from an earlier version of the case
            raise FileNotFoundError(f"case {self.name!r} has no results: {self.error}")
        return self.directory / name
