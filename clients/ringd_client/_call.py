"""Describes a request and how to parse its response. Nothing here does any I/O."""

import json
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Generic, Literal, TypeVar
from urllib.parse import quote

import httpx
import numpy as np
from numpy.typing import ArrayLike, NDArray
from pydantic import BaseModel, TypeAdapter, ValidationError
from pydantic_core import PydanticSerializationError, to_json

from . import _npy
from ._arguments import Integer
from ._errors import InvalidRequest, ProtocolError, describe_first_error
from .models import Items

T = TypeVar("T")
Model = TypeVar("Model", bound=BaseModel)

PIECE_BYTES = 1 << 20  # httpx sends pieces of this size ten times as fast as one large object


@dataclass(frozen=True)
class Body:
    """A request's body, as views of the caller's memory."""

    media_type: str
    parts: Sequence[memoryview]

    @classmethod
    def json(cls, value: object, schema: TypeAdapter[Any] | None = None) -> "Body":
        """Encode `value` as JSON, after validating it against `schema`. Omitted fields get the daemon's defaults."""
        value = plain(value)
        try:
            if schema is not None:
                schema.validate_python(value)
            return cls("application/json", [memoryview(to_json(value))])
        except ValidationError as error:
            raise InvalidRequest(describe_first_error(error, value)) from None
        except PydanticSerializationError as error:
            raise InvalidRequest(str(error)) from None

    @classmethod
    def arrays(cls, *arrays: ArrayLike) -> "Body":
        return cls(_npy.MEDIA_TYPE, [part for array in arrays for part in _npy.encode(array)])

    @property
    def size(self) -> int:
        return sum(map(len, self.parts))

    def pieces(self) -> Iterator[memoryview]:
        for part in self.parts:
            for start in range(0, len(part), PIECE_BYTES):
                yield part[start : start + PIECE_BYTES]


class Written(str):
    """The name of the kernel that wrote a batch's result in place. `warnings` has those of `room_responses`."""

    warnings: Sequence[str] = ()


@dataclass(frozen=True)
class HttpResponse:
    """A successful HTTP response, with its whole body."""

    headers: httpx.Headers
    body: bytearray | memoryview

    @property
    def kernel(self) -> str:
        """The name of the kernel that ran the batch."""
        if "Ringd-Kernel" not in self.headers:
            raise ProtocolError("the response has no Ringd-Kernel header")
        return self.headers["Ringd-Kernel"]

    @property
    def warnings(self) -> list[str]:
        try:
            return list(json.loads(self.headers.get("Ringd-Warnings", "[]")))
        except (ValueError, TypeError):
            raise ProtocolError("the response's Ringd-Warnings header is not a JSON list") from None

    def written(self) -> Written:
        kernel = Written(self.kernel)
        kernel.warnings = self.warnings
        return kernel

    def model(self, kind: type[Model]) -> Model:
        try:
            return kind.model_validate_json(bytes(self.body))
        except ValidationError as error:
            raise ProtocolError(f"the response is not a valid {kind.__name__}: {describe_first_error(error)}") from None

    def array(self) -> NDArray[Any]:
        return self.arrays(1)[0]

    def arrays(self, count: int) -> list[NDArray[Any]]:
        arrays = _npy.decode(self.body)
        if len(arrays) != count:
            wanted = "one array" if count == 1 else f"{count} arrays"
            raise ProtocolError(f"the response should be {wanted}; got {len(arrays)}")
        return arrays


@dataclass(frozen=True)
class Call(Generic[T]):
    """One request to the daemon, and the parser of its response. Parameters that are `None` are left out.

    `repeat` says how it is retried after a failure. With `keyed`, a POST gets an idempotency key and takes effect once.
    `freely` is for a call that is harmless to run twice. `unless_begun` retries only if the daemon cannot have started
    the work. `never` does not retry.
    """

    method: str
    path: str
    parse: Callable[[HttpResponse], T]
    params: Mapping[str, object] = field(default_factory=dict)
    body: Body | None = None
    accept: str = "application/json"
    waits: bool = False  # the response takes as long as the work does, so no timeout applies to it
    headers: Mapping[str, str] = field(default_factory=dict)
    repeat: Literal["keyed", "freely", "unless_begun", "never"] = "keyed"


def as_model(kind: type[Model]) -> Callable[[HttpResponse], Model]:
    return lambda response: response.model(kind)


def listing(path: str, item: type[Model], limit: Integer | None, after: str | None, **params: Any) -> Call[list[Model]]:
    """Build the call that reads one page of a list."""
    page: Any = Items.__class_getitem__(item)
    return Call("GET", path, lambda response: response.model(page).items, {"limit": limit, "after": after, **params})


def as_nothing(response: HttpResponse) -> None:
    """Parse a response that has no content."""


def segment(identifier: str) -> str:
    """Escape an id as one segment of a URL's path."""
    if not isinstance(identifier, str) or not identifier:
        raise InvalidRequest(f"id: should be a string that is not empty; got {identifier!r:.80}")
    return quote(identifier, safe="", errors="replace").replace(".", "%2E")


def plain(value: object) -> Any:
    """Convert the NumPy values, tuples and models in `value` to JSON's own types."""
    match value:
        case np.ndarray() | np.generic():
            return value.tolist()
        case BaseModel():
            return value.model_dump()
        case str() | bytes() | int() | float():
            return value
        case Mapping():
            return {key: plain(item) for key, item in value.items()}
        case Sequence():
            return [plain(item) for item in value]
    return value
