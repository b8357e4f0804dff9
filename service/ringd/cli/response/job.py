"""What the command was asked to simulate."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal, NamedTuple

import typer
from pydantic import ValidationError

from ringd.tables.aims import Aim
from ringd.tables.positions import Position
from ringd_client import models
from ringd_client._errors import describe_first_error
from ringd_client.models.simulations import DEFAULT_BANDWIDTH, Method

from .aiming import Aiming, Role
from .parameter_maps import Mapped
from .room import Box, Materials, MeshFile, Objects, Plane


class Speech(NamedTuple):
    """The conditions that STI is computed for. Without a `level`, only the room counts."""

    level: float | None = None  # dB(A) at 1 m
    noise: Sequence[float] | None = None  # dB in the seven octaves from 125 Hz

    def __str__(self) -> str:
        if self.level is None:
            return "the room alone, with no background noise"
        noise = self.noise and f"noise of {', '.join(f'{level:z.0f}' for level in self.noise)} dB from 125 to 8000 Hz"
        return f"speech of {self.level:g} dB(A) at 1 m, and {noise or 'no background noise'}"


class DrySound(NamedTuple):
    """A WAV file to play in the room."""

    path: Path
    file: bytes
    seconds: float


@dataclass(frozen=True)
class ResponseJob:
    """What to simulate. A `duration`, `planes` or `map_frequencies` that is left empty is chosen to suit the room."""

    room: MeshFile | Box
    sources: dict[str, Position]
    receivers: dict[str, Position]
    variants: dict[str, Materials]  # by name, which may be empty if there is only one
    method: Method = "hybrid"
    fields: dict[str, Any] = field(default_factory=dict)  # more of `ResponseSpec`; None leaves one to the daemon
    duration: float | None = None
    planes: Sequence[Plane] = ()
    map_frequencies: Sequence[float] = ()
    bands: Literal["octave", "third"] = "octave"
    speech: Speech = field(default_factory=Speech)
    sound: DrySound | None = None
    aims: dict[tuple[Role, str], Aim] = field(default_factory=dict)  # of the places that are directional
    objects: dict[str, Objects] = field(default_factory=dict)  # by variant
    mapped: Mapped = field(default_factory=Mapped)

    @property
    def bandwidth(self) -> float:
        """The top of the result, in hertz."""
        return self.fields.get("max_frequency" if self.method == "wave" else "bandwidth") or DEFAULT_BANDWIDTH

    @property
    def aiming(self) -> Aiming:
        return Aiming({"source": self.sources, "receiver": self.receivers}, self.aims)

    def body(self, variant: str, mesh: str) -> dict[str, Any]:
        """Return a variant's request, without its source and duration. Its receivers are not aimed yet."""
        receivers = [{"name": name, "position": position} for name, position in self.receivers.items()]
        given = {name: value for name, value in self.fields.items() if value is not None}
        if objects := self.objects.get(variant):
            given["objects"] = [it | {"mesh": "mesh"} if isinstance(it.get("mesh"), MeshFile) else it for it in objects]
        return given | self.room.fields(self.variants[variant], mesh) | {"method": self.method, "receivers": receivers}

    def check(self) -> None:
        """Reject the errors that can be found without reading the mesh, before a daemon is started."""
        if self.method == "wave" and self.fields.get("max_frequency") is None:
            raise typer.BadParameter("say how high the waves should go, such as 355", param_hint="'--max-frequency'")
        if self.method == "geometric" and (self.map_frequencies or (self.planes and not self.mapped.parameters)):
            problem = "rays give no map of tones; use --method hybrid, or --map-parameter"
            raise typer.BadParameter(problem, param_hint="'--map'")
        for source in self.sources:
            self.aiming.fields(source)
        for variant in self.variants:
            body = self.body(variant, "mesh") | {"duration": self.duration}
            try:
                models.EstimateSpec.model_validate(body)
            except ValidationError as error:
                raise typer.BadParameter(about(variant, describe_first_error(error, body))) from None


def about(variant: str, message: str) -> str:
    """Put a variant's name, if it has one, in front of a message."""
    return f"{variant}: {message}" if variant else message
