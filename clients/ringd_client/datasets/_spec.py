"""The ranges that a dataset's rooms are drawn from."""

import math
import tomllib
from collections.abc import Callable, Mapping
from os import PathLike
from pathlib import Path
from typing import Annotated, Any, Literal, Self, TypeVar

from pydantic import (
    AfterValidator,
    BeforeValidator,
    Field,
    StrictBool,
    ValidationError,
    field_validator,
    model_validator,
)

from .._call import plain
from .._errors import InvalidRequest, describe_first_error
from ..models import Directivity, Receiver, SimulationSpec
from ..models._base import Count, Name, NonNegative, Positive, Real, Request
from ..models.direction import Direction, ReceiverType
from ..models.rooms import MAX_SAMPLE_RATE, MAX_TARGET_T30, MIN_TARGET_T30
from ..models.simulations import MAX_RECEIVERS

T = TypeVar("T")
Point = tuple[float, float, float]

_DRAWN = "size", "shape", "mesh", "source", "receivers", "walls", "target_t30", "seed", "duration", "sample_rate"


def _as_pair(value: Any) -> Any:
    if not isinstance(value, list | tuple):
        return value, value
    if len(value) != 2:
        raise ValueError(f"should be a number, or the least and then the most; got {len(value)} values")
    return value


def _rising(ends: tuple[float, float]) -> tuple[float, float]:
    if ends[0] > ends[1]:
        raise ValueError(f"should be a number, or the least and then the most; got {list(ends)}")
    return ends


Range = Annotated[tuple[T, T], BeforeValidator(_as_pair), AfterValidator(_rising)]
_Share = Annotated[NonNegative, Field(le=1)]
_Choices = Annotated[
    list[T], Field(min_length=1), BeforeValidator(lambda value: value if isinstance(value, list) else [value])
]
_Names = _Choices[Name]


class Materials(Request):
    """Built-in materials, of which each face draws one."""

    walls: _Names
    floor: _Names
    ceiling: _Names

    @model_validator(mode="before")
    @classmethod
    def _for_all_faces(cls, value: Any) -> Any:
        return dict.fromkeys(cls.model_fields, value) if isinstance(value, list | str) else value


class Array(Request):
    """The microphones. Lengths are in metres."""

    shape: Literal["linear", "circular", "points"] = "points"
    count: Annotated[Count, Field(le=MAX_RECEIVERS)] | None = None
    spacing: Positive | None = None
    radius: Positive | None = None
    points: Annotated[list[tuple[Real, Real, Real]], Field(min_length=1, max_length=MAX_RECEIVERS)] | None = None
    height: Range[NonNegative] | None = None
    rotate: StrictBool = True
    type: ReceiverType = "omni"
    order: Count | None = None
    hrtf: Name | None = None
    facing: Direction | Literal["outward", "source"] | None = None

    @model_validator(mode="before")
    @classmethod
    def _default_to_one(cls, value: Any) -> Any:
        is_bare = isinstance(value, dict) and value.keys().isdisjoint({"shape", "count", "spacing", "radius", "points"})
        return value | {"points": [(0, 0, 0)]} if is_bare else value

    @field_validator("facing", mode="wrap")
    @classmethod
    def _explain_facing(cls, value: Any, validate: Callable[[Any], Any]) -> Any:
        try:
            return validate(value)
        except ValidationError:
            raise ValueError('should be "outward", "source" or a direction such as [0, 1, 0]') from None

    @model_validator(mode="after")
    def _check_type(self) -> Self:
        if self.facing and self.type == "omni":
            raise ValueError('facing: an "omni" microphone faces nowhere; give a `type` too')
        if self.facing == "outward" and self.points and not all(map(any, self.points)):
            raise ValueError('facing: a microphone at the centre cannot face "outward"')
        if self.facing == "outward" and self.shape == "linear":
            raise ValueError('facing: "outward" is not for a line, which lies along x; [0, 1, 0] is its broadside')
        self.channels_each()  # which checks `order` and `hrtf`
        return self

    @model_validator(mode="after")
    def _check_shape(self) -> Self:
        if "shape" not in self.model_fields_set and not self.points:
            raise ValueError('shape: give "linear" with count and spacing, or "circular" with count and radius')
        needed = {"linear": ["count", "spacing"], "circular": ["count", "radius"], "points": ["points"]}[self.shape]
        if (given := self._given("count", "spacing", "radius", "points")) != needed:
            raise ValueError(
                f'the shape "{self.shape}" takes {" and ".join(needed)}; got {" and ".join(given) or "none"}'
            )
        return self

    def receiver_fields(self) -> dict[str, Any]:
        """Return the fields that all its receivers share."""
        return self.model_dump(include={"type", "order", "hrtf"}, exclude_defaults=True)

    def channels_each(self) -> int:
        return len(Receiver(name="0", position=(0, 0, 0), **self.receiver_fields()).channel_names)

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
    source_directivity: _Choices[Directivity] | None = None
    source_angle: Range[Annotated[Real, Field(ge=-360, le=360)]] | None = None
    array: Array = Array()
    response: dict[str, Any] = Field(default_factory=dict)

    @field_validator("response")
    @classmethod
    def _check_sound_speed(cls, response: dict[str, Any]) -> dict[str, Any]:
        """Check the one field that drawing a room needs. The others are checked in a whole room."""
        if not (isinstance(speed := response.get("sound_speed", 1), int | float) and speed > 0):
            raise ValueError(f"sound_speed: should be a number above 0; got {speed!r}")
        return response

    @model_validator(mode="after")
    def _check_walls(self) -> Self:
        if not self._given("t30", "absorption", "materials"):
            raise ValueError("give t30, absorption or materials, or else nothing would absorb")
        if self.absorption and self.materials:
            raise ValueError("give absorption or materials, and not both")
        if self.source_angle and not self.source_directivity:
            raise ValueError("source_angle: the source sounds the same from all sides; give a source_directivity too")
        if drawn := [field for field in (*_DRAWN, "rooms") if field in self.response]:
            raise ValueError(f"response.{drawn[0]}: the dataset sets this itself, so leave it out")
        return self

    @model_validator(mode="before")
    @classmethod
    def _explain_size(cls, value: Any) -> Any:
        if isinstance(value, dict) and isinstance(value.get("size"), list) and len(value["size"]) != 3:
            raise ValueError("size: should be a length or a range for each of x, y and z, as in [[4, 8], [3, 6], 2.5]")
        return value

    @property
    def channels(self) -> int:
        return len(self.array.offsets()) * self.array.channels_each()

    @property
    def sound_speed(self) -> float:
        return float(self.response.get("sound_speed", SimulationSpec.model_fields["sound_speed"].default))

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
