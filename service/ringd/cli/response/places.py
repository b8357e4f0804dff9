"""Parses the flags that give sources and receivers: their names, positions, types and directions."""

import itertools
import re
from pathlib import Path

import typer

from ringd.tables.aims import FIELDS, Aim, Type, read_aim
from ringd.tables.positions import Place, Position, read_places

from ..output import warn
from .aiming import Role
from .inputs import numbers_in, read_file

_FIELD = re.compile(rf",\s*({'|'.join(FIELDS)})=")
_ANY_FIELD = re.compile(r",\s*([\w-]+)=")


def places(
    role: Role, texts: list[str], type: str | None, facing: str | None, hrtf: Path | None, encoding: str | None
) -> tuple[dict[str, Position], dict[tuple[Role, str], Aim]]:
    """Return the positions by name, and the aims of the directional ones. `type`, `facing` and `hrtf` are defaults."""
    flag, defaults = f"--{role}", _aim({"type": type or "", "facing": facing or ""}, f"--{role}-type")
    named = _named([place for text in texts for place in _places(text, flag, encoding)], role)
    aims = {(role, name): place.aim.over(defaults) for name, place in named.items()}
    aims = {key: aim for key, aim in aims.items() if aim.type and aim.type.name != "omni"}
    if not aims and (facing or any(place.aim.facing for place in named.values())):
        warn([f"a facing changes nothing, since every {role} is omnidirectional; see --{role}-type"])
    if hrtf:
        if not (heads := [key for key, aim in aims.items() if aim.type == Type("binaural")]):
            raise typer.BadParameter("no receiver needs it; add --receiver-type binaural", param_hint="'--hrtf'")
        aims |= {key: aims[key]._replace(type=Type("binaural", file=hrtf)) for key in heads}
    for (_, name), aim in aims.items():
        if aim.type and aim.type.file and not aim.type.file.is_file():
            raise typer.BadParameter(f"{name!r:.80}: there is no file {aim.type.file}", param_hint=f"'{flag}'")
    return {name: place.position for name, place in named.items()}, aims


def _named(given: list[Place], role: Role) -> dict[str, Place]:
    """Key the places by name. One that has no name gets S or R, and a number."""
    taken = {place.name for place in given}
    spare = (name for number in itertools.count(1) if (name := f"{role[0].upper()}{number}") not in taken)
    named: dict[str, Place] = {}
    for place in given:
        if place.name in named:
            problem = f"{place.name!r:.80} is given twice; each needs a name of its own"
            raise typer.BadParameter(problem, param_hint=f"'--{role}'")
        named[place.name or next(spare)] = place
    return named


def _places(text: str, flag: str, encoding: str | None) -> list[Place]:
    """Parse `[NAME=]X,Y,Z` or a file's name. Either may be followed by fields, as in `,type=cardioid,facing=0,1,0`."""
    where, *rest = _FIELD.split(text)
    fields = dict(zip(rest[::2], rest[1::2], strict=True))
    if unknown := _unknown_field(where, fields):
        raise typer.BadParameter(f"there is no field {unknown!r:.80}; use {', '.join(FIELDS)}", param_hint=f"'{flag}'")
    aim = _aim(fields, flag)
    for field, type in ("order", "ambisonic"), ("radius", "piston"):
        if field in fields and not (aim.type and aim.type.name == type):
            raise typer.BadParameter(f"{field}= goes with type={type}; got {text!r}", param_hint=f"'{flag}'")
    name, _, coordinates = where.rpartition("=")
    if len(numbers := numbers_in(coordinates)) == 3:
        return [Place(name, (numbers[0], numbers[1], numbers[2]), aim)]
    if "," in where and not Path(where).exists():
        forms = "4,3,1.5 or NAME=4,3,1.5 or a file, and then perhaps ,type=binaural,facing=1,0,0"
        raise typer.BadParameter(f"expected {forms}; got {text!r}", param_hint=f"'{flag}'")
    return [place._replace(aim=place.aim.over(aim)) for place in read_file(read_places, Path(where), flag, encoding)]


def _unknown_field(where: str, fields: dict[str, str]) -> str | None:
    """Find a misspelt field, which would otherwise pass for a part of a name or of a value."""
    if match := _ANY_FIELD.search(where):
        before = where[: match.start()]
        if len(numbers_in(before.rpartition("=")[2])) == 3 or Path(before).is_file():
            return match[1]
    return next((match[1] for value in fields.values() if (match := _ANY_FIELD.search(value))), None)


def _aim(fields: dict[str, str], flag: str) -> Aim:
    try:
        return read_aim(fields, Path())
    except ValueError as error:
        raise typer.BadParameter(str(error), param_hint=f"'{flag}'") from None
