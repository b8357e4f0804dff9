"""Parses positions, materials and planes from the command's arguments and the files that they name."""

import itertools
import math
from collections.abc import Callable
from pathlib import Path
from typing import Any, Literal, TypeVar, cast

import typer

from ringd.tables.materials import read_materials
from ringd.tables.positions import Named, Position, read_positions
from ringd.tables.rows import TableError, Warn
from ringd.text import check_encoding

from ..output import warn
from .run import Plane

T = TypeVar("T")


def encoding(name: str | None) -> str | None:
    try:
        if name:
            check_encoding(name)
    except UnicodeError as error:
        raise typer.BadParameter(str(error), param_hint="'--encoding'") from None
    return name


def materials(path: Path, encoding: str | None) -> dict[str, Any]:
    return _read(read_materials, path, "--materials", encoding)


def places(texts: list[str], flag: str, prefix: str, encoding: str | None) -> dict[str, Position]:
    """Parse a flag's positions. A position without a name is named with `prefix` and a number."""
    given = [named for text in texts for named in _places(text, flag, encoding)]
    taken = {name for name, _ in given}
    spare = (name for number in itertools.count(1) if (name := f"{prefix}{number}") not in taken)
    named: dict[str, Position] = {}
    for name, position in given:
        if name in named:
            raise typer.BadParameter(
                f"{name!r:.80} is given twice; each needs a name of its own", param_hint=f"'{flag}'"
            )
        named[name or next(spare)] = position
    return named


def plane(text: str) -> Plane:
    axis, _, metres = text.lower().partition("=")
    numbers = _numbers(metres)
    if axis not in ("x", "y", "z") or len(numbers) != 1:
        raise typer.BadParameter(f"expected an axis and metres, like z=1.2; got {text!r}", param_hint="'--map'")
    return Plane(cast(Literal["x", "y", "z"], axis), numbers[0])


def _places(text: str, flag: str, encoding: str | None) -> list[Named]:
    name, _, coordinates = text.rpartition("=")
    if len(numbers := _numbers(coordinates)) == 3:
        return [(name, (numbers[0], numbers[1], numbers[2]))]
    if "," in text and not Path(text).exists():
        raise typer.BadParameter(f"expected 4,3,1.5 or NAME=4,3,1.5 or a file; got {text!r}", param_hint=f"'{flag}'")
    return _read(read_positions, Path(text), flag, encoding)


def _numbers(text: str) -> list[float]:
    """Parse a list of finite numbers. The list is empty if any part is something else."""
    try:
        numbers = [float(part) for part in text.strip("[]() ").split("," if "," in text else None)]
    except ValueError:
        return []
    return numbers if all(map(math.isfinite, numbers)) else []


def _read(read: Callable[[Path, str | None, Warn], T], path: Path, flag: str, encoding: str | None) -> T:
    warnings: list[str] = []
    try:
        table = read(path, encoding, warnings.append)
    except OSError as error:
        raise typer.BadParameter(f"cannot read {path}: {error.strerror}", param_hint=f"'{flag}'") from None
    except TableError as error:
        raise typer.BadParameter(f"{path}: {error}", param_hint=f"'{flag}'") from None
    warn(f"{path}: {warning}" for warning in dict.fromkeys(warnings))
    return table
