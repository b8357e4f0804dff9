"""The ranges that a dataset's rooms are drawn from."""

import math
import tomllib
from collections.abc import Mapping
from os import PathLike
from pathlib import Path
from typing import Annotated, Any, Literal, Self, TypeVar

from pydantic import AfterValidator, BeforeValidator, Field, StrictBool, ValidationError, model_validator

from .._call import plain
from .._errors import InvalidRequest, describe_first_error
from ..models._base import Count, Name, NonNegative, Positive, Real, Request
from ..models.rooms import MAX_SAMPLE_RATE, MAX_TARGET_T30, MIN_TARGET_T30
from ..models.simulations import MAX_RECEIVERS

T = TypeVar("T")
Point = tuple[float, float, float]

_DRAWN = "size", "shape", "mesh", "source", "receivers", "walls", "target_t30", "seed", "duration", "sample_rate"


def _rising(ends: tuple[float, float]) -> tuple[float, float]:
    if ends[0] > ends[1]:
        raise ValueError(f"should be a number, or the least and then the most; got {list(ends)}")
    return ends


Range = Annotated[
    tuple[T, T],
    BeforeValidator(lambda value: value if isinstance(value, list | tuple) else (value, value)),
    AfterValidator(_rising),
]
_Share = Annotated[NonNegative, Field(le=1)]
_Names = Annotated[list[Name], Field(min_length=1)]


class Materials(Request):
    """Built-in materials, of which each face draws one."""

    walls: _Names
    floor: _Names
    ceiling: _Names

    @model_validator(mode="before")
    @classmethod
    def _for_all_faces(cls, value: Any) -> Any:
        return dict.fromkeys(cls.model_fields, value) if isinstance(value, list) else value


class Array(Request):
    """The microphones. Lengths are in metres."""

    shape: Literal["linear", "circular", "points"] = "points"
    count: Annotated[Count, Field(le=MAX_RECEIVERS)] | None = None
    spacing: Positive | None = None
    radius: Positive | None = None
    points: Annotated[list[tuple[Real, Real, Real]], Field(min_length=1, max_length=MAX_RECEIVERS)] | None = None
    height: Range[NonNegative] | None = None
    rotate: StrictBool = True

    @model_validator(mode="after")
    def _check_shape(self) -> Self:
        needed = {"linear": ["count", "spacing"], "circular": ["count", "radius"], "points": ["points"]}[self.shape]
        if (given := self._given("count", "spacing", "radius", "points")) != needed:
            raise ValueError(
                f'the shape "{self.shape}" takes {" and ".join(needed)}; got {" and ".join(given) or "none"}'
            )
        return self

    def offsets(self) -> list[Point]:
        """Return each microphone's place relative to the array's centre, before it is turned."""
        numbers = range(self.count or 0)
        if self.spacing:
            return [((number - (len(numbers) - 1) / 2) * self.spacing, 0.0, 0.0) for number in numbers]
        if self.radius:
            angles = [math.tau * number / len(numbers) for number in numbers]
            return [(self.radius * math.cos(angle), self.radius * math.sin(angle), 0.0) for angle in angles]
        return self.points or []


class DatasetSpec(Request):
    """`docs/guides/datasets.md` describes the fields."""

    sample_rate: Annotated[Count, Field(le=MAX_SAMPLE_RATE)] = 16_000
    duration: Positive
    size: tuple[Range[Positive], Range[Positive], Range[Positive]]
    t30: Range[Annotated[Real, Field(ge=MIN_TARGET_T30, le=MAX_TARGET_T30)]] | None = None
    absorption: Range[_Share] | None = None
    materials: Materials | None = None
    scattering: Range[_Share] | None = None
    wall_distance: NonNegative = 0.5
    source_distance: Range[NonNegative] | None = None
    source_height: Range[NonNegative] | None = None
    array: Array = Array(points=[(0, 0, 0)])
    response: dict[str, Any] = Field(default_factory=dict)

    @model_validator(mode="after")
    def _check_walls(self) -> Self:
        if not self._given("t30", "absorption", "materials"):
            raise ValueError("give t30, absorption or materials, or else nothing would absorb")
        if self.absorption and self.materials:
            raise ValueError("give absorption or materials, and not both")
        if drawn := [field for field in (*_DRAWN, "rooms") if field in self.response]:
            raise ValueError(f"response.{drawn[0]}: the dataset sets this itself, so leave it out")
        return self

    @classmethod
    def read(cls, source: str | PathLike[str] | Mapping[str, Any]) -> Self:
        """Check a TOML file, or the same fields as a mapping."""
        try:
            fields = (
                plain(source) if isinstance(source, Mapping) else tomllib.loads(Path(source).read_text("utf-8-sig"))
            )
            return cls.model_validate(fields)
        except ValidationError as error:
            raise InvalidRequest(describe_first_error(error, fields)) from None
        except (tomllib.TOMLDecodeError, UnicodeDecodeError) as error:
            raise InvalidRequest(f"{source} should be TOML in UTF-8: {error}") from None
