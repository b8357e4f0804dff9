"""Turns the types and directions that were given into the fields of the API's sources and receivers."""

import math
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal

import numpy as np
import typer
from pydantic import ValidationError

from ringd.tables.aims import Aim, Angles, Vector
from ringd.tables.positions import Position
from ringd_client import Client, RingdError, models
from ringd_client._errors import describe_first_error
from ringd_client.models.direction import DEFAULT_FACING, are_parallel

from .room import Up

Role = Literal["source", "receiver"]

_TYPES = {
    "source": "omni, cardioid, talker, piston:RADIUS or FILE.sofa",
    "receiver": "omni, cardioid, figure8, ambisonic[:ORDER], binaural or FILE.sofa",
}
_NAMES = {"source": ("cardioid", "talker", "piston"), "receiver": ("cardioid", "figure8", "ambisonic", "binaural")}
_CHANNELS = {"source": (1, "a source's directivity has one"), "receiver": (2, "a head has two")}


@dataclass(frozen=True)
class Aiming:
    """A job's sources and receivers, in a room whose top is known."""

    positions: Mapping[Role, Mapping[str, Position]]
    aims: Mapping[tuple[Role, str], Aim]  # of those that are directional
    up: Up = "z"
    sofas: Mapping[Path, str] = field(default_factory=dict)  # the ids of the files, once they are uploaded

    def fields(self, source: str) -> dict[str, Any]:
        """Return a request's `source` and `receivers`. Raises `BadParameter`."""
        emitter = self._place("source", source, source)
        return {
            "source": emitter if len(emitter) > 1 else emitter["position"],
            "receivers": [self._place("receiver", name, source) for name in self.positions["receiver"]],
        }

    def facing(self, role: Role, name: str, source: str) -> Vector | None:
        """Return where a place faces while `source` plays, or `None` if it is omnidirectional."""
        if not (aim := self.aims.get((role, name))):
            return None
        match aim.facing:
            case None if aim.unread:
                raise ValueError(f"the column {aim.unread!r:.80} is not understood; title it facing, or azimuth")
            case None:
                return DEFAULT_FACING
            case Angles(azimuth, elevation):
                level, rise = math.cos(math.radians(elevation)), math.sin(math.radians(elevation))
                ahead, left = level * math.cos(math.radians(azimuth)), level * math.sin(math.radians(azimuth))
                return _rounded((ahead, left, rise) if self.up == "z" else (ahead, rise, -left))
            case str(target):
                return _rounded(np.subtract(self._target(role, target, source), self.positions[role][name]))
            case vector:
                return vector

    def _target(self, role: Role, name: str, source: str) -> Position:
        """Find the place that another faces. A source looks among the receivers first, and a receiver the other way."""
        other: Role = "receiver" if role == "source" else "source"
        if position := self.positions[other].get(name) or self.positions[role].get(name):
            return position
        if name.lower() == "source":
            return self.positions["source"][source]
        forms = "like 1,0,0 or -y, or a place's name, or `source`, or an azimuth and an elevation in degrees"
        raise ValueError(f"the facing {name!r:.80} should be {forms}")

    def _place(self, role: Role, name: str, source: str) -> dict[str, Any]:
        place: dict[str, Any] = {"name": name} if role == "receiver" else {}
        place["position"] = self.positions[role][name]
        if not (aim := self.aims.get((role, name))):
            return place
        try:
            facing = self.facing(role, name, source)
            place |= self._type(role, aim) | {"facing": facing} | self._top(aim, facing)
            (models.Source if role == "source" else models.Receiver).model_validate(place)
        except ValueError as error:
            cause = describe_first_error(error, place) if isinstance(error, ValidationError) else error
            raise typer.BadParameter(f"{name!r:.80}: {cause}", param_hint=f"'--{role}'") from None
        return place

    def _top(self, aim: Aim, facing: Vector | None) -> dict[str, Any]:
        if isinstance(aim.up, str):
            raise ValueError(f"up: {aim.up!r:.80} should be like 0,0,1 or +y")
        if aim.up or (self.up == "y" and facing and any(facing) and not are_parallel(facing, (0, 1, 0))):
            return {"up": aim.up or (0, 1, 0)}
        return {}

    def _type(self, role: Role, aim: Aim) -> dict[str, Any]:
        assert aim.type
        name, size, file = aim.type
        if name not in (*_NAMES[role], "sofa"):
            raise ValueError(f"a {role} cannot be {name}; its type should be {_TYPES[role]}")
        if file:
            id = self.sofas.get(file, "id")
            return {"directivity": {"sofa": id}} if role == "source" else {"type": "binaural", "hrtf": id}
        if name == "piston" and size is None:
            raise ValueError("a piston needs its radius in metres, as in piston:0.08")
        if role == "source":
            return {"directivity": {"piston": size} if name == "piston" else name}
        return {"type": name} | ({} if size is None else {"order": int(size) if size.is_integer() else size})


@contextmanager
def uploaded_sofas(client: Client, aims: Mapping[tuple[Role, str], Aim]) -> Iterator[dict[Path, str]]:
    """Upload each file once, and give their ids. They are deleted afterwards."""

    def delete(id: str) -> None:
        with suppress(RingdError):
            client.delete_sofa(id)

    infos: dict[Path, models.SofaInfo] = {}
    with ExitStack() as uploads:
        for (role, name), aim in aims.items():
            if not (file := aim.type and aim.type.file):
                continue
            if file not in infos:
                try:
                    infos[file] = client.upload_sofa(file)
                except RingdError as error:
                    raise RingdError(f"{file}: {error}") from None
                uploads.callback(delete, infos[file].id)
            channels, rule = _CHANNELS[role]
            if infos[file].channels != channels:
                raise RingdError(f"{role} {name!r:.80}: {file} has {infos[file].channels} channels, and {rule}")
        yield {file: info.id for file, info in infos.items()}


def type_text(aim: Aim | None) -> str:
    """Describe a type for the report."""
    match aim and aim.type:
        case (_, _, Path() as file):
            return file.name
        case ("ambisonic", order, _):
            return f"ambisonic, order {order or 1:g}"
        case ("piston", radius, _):
            return f"piston of radius {radius:g} m"
        case (str(name), _, _):
            return name
    return "omni"


def _rounded(vector: Any) -> Vector:
    x, y, z = (round(float(part), 9) + 0.0 for part in vector)
    return x, y, z
