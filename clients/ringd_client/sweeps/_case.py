"""What a sweep takes and gives."""

import json
import os
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal, Unpack

import numpy as np
from numpy.typing import NDArray
from pydantic import TypeAdapter

from .._arguments import ResponseFields
from .._call import Body
from .._errors import InvalidRequest
from ..models import Acoustics, ResponseSpec
from ..models.meshes import Naming, Unit

_SPEC = TypeAdapter(ResponseSpec)


class Case:
    """One impulse response, from the fields of `create_response`. A wrong one raises `InvalidRequest`.

    `file` is a mesh on this machine, with the `unit` and `names` of `upload_mesh`. It stands in place of `mesh`, since
    an id means nothing to another daemon.
    """

    def __init__(
        self,
        name: str,
        /,
        *,
        file: str | os.PathLike[str] | None = None,
        unit: Unit | None = None,
        names: Naming | None = None,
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
        self.fields: dict[str, Any] = json.loads(b"".join(body.parts))
        self.fields.pop("mesh", None)

    def __repr__(self) -> str:
        return f"<Case {self.name!r}>"


@dataclass(frozen=True)
class Outcome:
    """A case is `done`, `skipped` since it was done before, or `failed` with an `error`."""

    name: str
    status: Literal["done", "skipped", "failed"]
    directory: Path
    error: str | None = None

    def response(self) -> NDArray[np.float32]:
        """The impulse responses, a row a receiver."""
        return self._array("response.npy")

    def map(self, number: int = 0) -> NDArray[np.float32]:
        """The levels of one of the case's `maps`."""
        return self._array(f"map-{number}.npy")

    def acoustics(self) -> Acoustics:
        """ISO 3382's parameters in octave bands."""
        return Acoustics.model_validate_json(self._path("acoustics.json").read_bytes())

    def _array(self, name: str) -> NDArray[np.float32]:
        return np.asarray(np.load(self._path(name)), np.float32)

    def _path(self, name: str) -> Path:
        if self.status == "failed":  # what lies there is of an earlier version of the case
            raise FileNotFoundError(f"case {self.name!r} has no results: {self.error}")
        return self.directory / name
