"""The type and the direction of a source or a receiver, as a flag, a table's row or a JSON object gives them."""

import re
import unicodedata
from collections.abc import Mapping
from pathlib import Path
from typing import Any, NamedTuple

from .cells import as_number

Vector = tuple[float, float, float]

FIELDS = "type", "directivity", "hrtf", "order", "radius", "facing", "up", "azimuth", "elevation"
TYPES = "omni, cardioid, figure8, ambisonic[:ORDER], binaural, talker, piston:RADIUS or FILE.sofa"

_SPELLINGS = {
    "omni": r"omni(.?directional)?",
    "cardioid": r"cardioid",
    "figure8": r"fig(ure|\.)?.?(of.)?(8|eight)|bi.?directional",
    "ambisonic": r"ambisonics?|ambix",
    "binaural": r"binaural",
    "talker": r"talker",
    "piston": r"piston",
}
_SIZES = {"ambisonic": "order", "piston": "radius"}
_AXIS = re.compile(r"([-+−]?)([xyz])")


class Type(NamedTuple):
    name: str  # a key of `_SPELLINGS`, or "sofa" for a file that may be a head or a directivity
    size: float | None = None  # an Ambisonic order, or a piston's radius in metres
    file: Path | None = None


class Angles(NamedTuple):
    azimuth: float  # degrees anticlockwise from +x, as seen from above
    elevation: float


class Aim(NamedTuple):
    """A place's type and direction, with only the fields that the user gave.

    A direction that cannot be read stays text. It may be the name of another place, and it does not matter to a place
    that turns out to be omnidirectional.
    """

    type: Type | None = None
    facing: Vector | Angles | str | None = None
    up: Vector | str | None = None
    unread: str = ""  # the title of a column that seems to give a direction, in a form that is not known

    def over(self, defaults: "Aim") -> "Aim":
        """Fill in what is missing."""
        return Aim(self.type or defaults.type, self.facing or defaults.facing, self.up or defaults.up, self.unread)


def read_aim(fields: Mapping[str, str], folder: Path) -> Aim:
    """Read some of `FIELDS`, whose files are relative to a folder. Raises `ValueError`."""
    facing: Vector | Angles | str | None = _direction(fields.get("facing", ""))
    if fields.get("azimuth") or fields.get("elevation"):
        if facing:
            raise ValueError("it has both a facing and an azimuth; give one of them")
        facing = _angles(fields.get("azimuth") or "0", fields.get("elevation") or "0")
    return Aim(_type(fields, folder), facing, _direction(fields.get("up", "")))


def as_type(text: str) -> Type | None:
    """Read a word such as `cardioid`, `ambisonic:3`, `piston 0.1` or `kemar.sofa`."""
    if text.lower().endswith(".sofa"):
        return Type("sofa", file=Path(text))
    word = unicodedata.normalize("NFKC", text).strip().lower()
    for name, spelling in _SPELLINGS.items():
        if match := re.fullmatch(rf"(?:{spelling})[\s:=(]*(?P<size>[\d.,]*)\)?", word):
            size = as_number(match["size"])
            return Type(name, size) if not match["size"] or (name in _SIZES and size is not None) else None
    return None


def json_fields(entry: Mapping[str, Any]) -> dict[str, str]:
    """Write the fields of one of the API's receivers or sources as a table would."""

    def text(value: Any) -> str:
        match value:
            case {"piston": radius}:
                return f"piston:{radius}"
            case {"sofa": file}:
                return str(file)
            case list():
                return " ".join(map(str, value))
        return str(value)

    return {field: text(entry[field]) for field in FIELDS if entry.get(field) is not None}


def _type(fields: Mapping[str, str], folder: Path) -> Type | None:
    types = {}
    for text in filter(None, (fields.get("type"), fields.get("directivity"))):
        if not (found := as_type(text)):
            raise ValueError(f"the type {text!r:.80} should be {TYPES}")
        types[found] = text
    if len(types) > 1:
        raise ValueError(f"it has two types, {' and '.join(types.values()):.160}")
    type = next(iter(types), None)
    if head := fields.get("hrtf"):
        if type and type.name != "binaural":
            raise ValueError(f"an hrtf is for the type binaural, and this is {types[type]!r:.80}")
        type = Type("binaural", file=Path(head))
    if type and (field := _SIZES.get(type.name)) and (given := fields.get(field)):
        if (size := as_number(given)) is None or type.size not in (None, size):
            raise ValueError(f"the {field} {given!r:.80} should be a number, and be given once")
        type = type._replace(size=size)
    return type._replace(file=folder / type.file) if type and type.file else type


def _direction(text: str) -> Vector | str | None:
    """Read `1,0,0`, `(1, 0, 0)`, `0,7; 0,7; 0` or `-y`. Other text is returned as it is."""
    if match := _AXIS.fullmatch(text.lower()):
        sign = 1.0 if match[1] in "+" else -1.0
        x, y, z = (sign if axis == match[2] else 0.0 for axis in "xyz")
        return x, y, z
    for separator in r"[,;]?\s+|;", r"\s*,\s*":
        match [as_number(part) for part in re.split(separator, text.strip("()[] "))]:
            case [float(x), float(y), float(z)]:
                return x, y, z
    return text or None


def _angles(azimuth: str, elevation: str) -> Angles | str:
    match [as_number(text.removesuffix("°")) for text in (azimuth, elevation)]:
        case [float(around), float(above)] if abs(around) <= 720 and abs(above) <= 90:
            return Angles(around, above)
    return f"azimuth {azimuth}, elevation {elevation}"
