"""What all wire models share: requests are strict, replies are tolerant."""

from collections.abc import Collection
from typing import Annotated, Any, Self

from pydantic import AfterValidator, BaseModel, ConfigDict, Field, ValidationError, model_validator
from pydantic_core import InitErrorDetails, PydanticCustomError

FLOAT32_MAX = 3.4028235e38
FLOAT32_TINY = 1.1754943e-38
MAX_INTEGER = 2**53 - 1
MAX_LABEL_LENGTH = 200
_UNKNOWN = "is not a known field; the known ones are {known}"


def _normal(value: float) -> float:
    if value < FLOAT32_TINY:
        raise ValueError(f"should be at least {FLOAT32_TINY:.3g}, the smallest normal float32")
    return value


Real = Annotated[float, Field(strict=True, allow_inf_nan=False, ge=-FLOAT32_MAX, le=FLOAT32_MAX)]
NonNegative = Annotated[float, Field(strict=True, allow_inf_nan=False, ge=0, le=FLOAT32_MAX)]
Positive = Annotated[float, Field(strict=True, allow_inf_nan=False, gt=0, le=FLOAT32_MAX), AfterValidator(_normal)]
Fraction = Annotated[float, Field(strict=True, allow_inf_nan=False, gt=0, le=1), AfterValidator(_normal)]
Index = Annotated[int, Field(strict=True, ge=0, le=MAX_INTEGER)]
Count = Annotated[int, Field(strict=True, ge=1, le=MAX_INTEGER)]
Name = Annotated[str, Field(strict=True, min_length=1, max_length=256)]
Label = Annotated[str, Field(strict=True, max_length=MAX_LABEL_LENGTH)]
Timestamp = Annotated[str, Field(json_schema_extra={"format": "date-time"})]  # RFC 3339, in UTC


class Request(BaseModel):
    """Sent to the daemon, which rejects a field that it does not know."""

    model_config = ConfigDict(extra="forbid")

    @model_validator(mode="before")
    @classmethod
    def _check_fields(cls, value: Any) -> Any:
        """Report only the first unknown field. Pydantic would report each, which for a million takes seconds."""
        known = cls.__pydantic_fields__
        if isinstance(value, dict) and not value.keys() <= known.keys():
            name = next(name for name in value if name not in known)
            fault = PydanticCustomError("extra_forbidden", _UNKNOWN, {"known": ", ".join(known)})
            raise cls._error_at(str(name), value[name], fault)
        return value

    @classmethod
    def _error_at(cls, field: str, value: Any, fault: PydanticCustomError) -> ValidationError:
        """Return the error with which a validator of the whole model blames one field."""
        details = InitErrorDetails(type=fault, loc=(field,), input=value)
        return ValidationError.from_exception_data(cls.__name__, [details])

    def _given(self, *fields: str) -> list[str]:
        return [field for field in fields if getattr(self, field) is not None]

    def _require_one_of(self, *fields: str) -> None:
        given = self._given(*fields)
        if len(given) != 1:
            raise ValueError(f"give exactly one of {' or '.join(fields)}; got {' and '.join(given) or 'none'}")


class Reply(BaseModel):
    """Sent by the daemon. A field that a later release adds is ignored."""


class Placed(Request):
    """Something at one point of the grid: a `cell`, or a `position` in metres."""

    cell: tuple[Index, Index, Index] | None = None
    position: tuple[Real, Real, Real] | None = None

    def _needs_place(self) -> bool:
        return True

    @model_validator(mode="after")
    def _check_place(self) -> Self:
        if (self.cell is None) == (self.position is None) and self._needs_place():
            self._require_one_of("cell", "position")
        return self


def first_key(value: Any, known: Collection[str]) -> str | None:
    """Return the first of the `known` keys that an object has, parsed or not. This tells a union's members apart."""
    if not isinstance(value, dict):
        value = type(value).model_fields if isinstance(value, BaseModel) else ()
    for key in known:
        if key in value:
            return key
    return None
