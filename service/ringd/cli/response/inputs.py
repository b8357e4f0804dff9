"""Parses the command's arguments, and reads the files that they name."""

import math
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import Literal, TypeVar, cast

import typer

from ringd.acoustics.bands import BY_WIDTH
from ringd.errors import ApiError
from ringd.export.wav_reader import read_wav
from ringd.tables.materials import read_materials
from ringd.tables.positions import Position
from ringd.tables.rows import TableError, Warn
from ringd.text import check_encoding
from ringd_client.models.meshes import Naming, Unit

from ..output import warn
from .job import DrySound, ResponseJob, Speech
from .requirements import Intelligibility, Requirement, ReverberationTime
from .room import Box, Materials, MeshFile, Plane, Up

T = TypeVar("T")

_NORMAL_VOICE = 60.0  # dB(A) at 1 m
_A_WEIGHTS = -16.1, -8.6, -3.2, 0.0, 1.2, 1.0, -1.1  # dB, in the octaves from 125 Hz
_NOISE_SLOPE = -5.0  # dB an octave, as in the room criteria curves for ventilation
_LEVELS = -50, 150  # dB
_JUDGED_BANDS = "500:2000"


def room(
    mesh: Path | None,
    size: Position | None,
    unit: Unit | None,
    names: Naming | None,
    encoding: str | None,
    up: Up | None,
) -> MeshFile | Box:
    if mesh and not size:
        return replace(mesh_file(mesh, unit, names, encoding), given_up=up)
    if mesh or not size:
        raise typer.BadParameter("give either a mesh file, or --size for a box")
    if unit not in (None, "m") or names:
        raise typer.BadParameter("a box is in metres, and --unit and --names are for a mesh", param_hint="'--size'")
    if up == "y":
        raise typer.BadParameter("a box has z up", param_hint="'--up'")
    _check_encoding(encoding)
    return Box(size)


def mesh_file(path: Path, unit: Unit | None, names: Naming | None, encoding: str | None) -> MeshFile:
    _check_encoding(encoding)
    if not unit and path.suffix.lower() != ".glb":
        raise typer.BadParameter("say which unit the mesh is in: m, cm, mm, in or ft", param_hint="'--unit'")
    return MeshFile(path, unit, names, encoding)


def variants(texts: list[str], encoding: str | None) -> dict[str, Materials]:
    """Read each `[NAME=]FILE`. Among several, a table without a name is named after its file."""
    named: dict[str, Materials] = {}
    for text in texts:
        name, file = named_file(text)
        name = name or (file.stem if len(texts) > 1 else "")
        if name in named:
            problem = f"two variants are called {name!r:.80}; name them, as in before=a.csv"
            raise typer.BadParameter(problem, param_hint="'--materials'")
        named[name] = read_file(read_materials, file, "--materials", encoding)
    return named or {"": {}}


def named_file(text: str) -> tuple[str, Path]:
    """Split `[NAME=]FILE`, unless all of it names a file."""
    name, _, file = text.partition("=") if "=" in text and not Path(text).exists() else ("", "", text)
    return name, Path(file)


def air(temperature: float | None, humidity: float | None, lossless: bool) -> dict[str, float] | Literal[False] | None:
    given = {name: value for name, value in (("temperature", temperature), ("humidity", humidity)) if value is not None}
    if given and lossless:
        raise typer.BadParameter("lossless air has no --temperature or --humidity", param_hint="'--lossless-air'")
    return False if lossless else given or None


def speech(level: float | None, noise: str | None) -> Speech:
    """Parse the conditions for STI. A single level of noise is in dB(A), and is spread over the octaves."""
    low, high = _LEVELS
    if level is not None and not low <= level <= high:
        raise typer.BadParameter(f"expected dB(A) from {low} to {high}; got {level:g}", param_hint="'--speech'")
    if noise is None:
        return Speech(level)
    levels = numbers_in(noise)
    if len(levels) not in (1, len(_A_WEIGHTS)) or not all(low <= each <= high for each in levels):
        wanted = f"one level in dB(A), or seven in dB for the octaves from 125 to 8000 Hz, each from {low} to {high}"
        raise typer.BadParameter(f"expected {wanted}; got {noise!r}", param_hint="'--noise'")
    if len(levels) == 1:
        shape = [_NOISE_SLOPE * octave for octave in range(len(_A_WEIGHTS))]
        total = 10 * math.log10(sum(10 ** (sum(pair) / 10) for pair in zip(shape, _A_WEIGHTS, strict=True)))
        levels = [levels[0] + each - total for each in shape]
    return Speech(_NORMAL_VOICE if level is None else level, levels)


def sound(path: Path) -> DrySound:
    """Read a WAV file as the daemon will, so that a broken one is reported before the computation."""
    try:
        file = path.read_bytes()
        samples, rate = read_wav(file)
    except OSError as error:
        raise typer.BadParameter(f"cannot read {path}: {error.strerror}", param_hint="'--play'") from None
    except ApiError as error:
        raise typer.BadParameter(f"{path}: {error}", param_hint="'--play'") from None
    if not samples.any():
        raise typer.BadParameter(f"{path} is silent, or its channels cancel when they are mixed", param_hint="'--play'")
    return DrySound(path, file, len(samples) / rate)


def requirements(t30: str | None, bands: str | None, sti: float | None, job: ResponseJob) -> list[Requirement]:
    found: list[Requirement] = []
    if t30 is not None:
        lowest, highest = _range(bands or _JUDGED_BANDS, "--require-bands", _JUDGED_BANDS)
        judged = [band.nominal for band in BY_WIDTH[job.bands] if lowest <= band.nominal <= highest]
        if not judged:
            raise typer.BadParameter(f"no band has its centre within {bands}", param_hint="'--require-bands'")
        found.append(ReverberationTime(*_range(t30, "--require-t30", "0.4:0.6"), judged))
    elif bands is not None:
        raise typer.BadParameter(
            "it chooses the bands of --require-t30, so give that too", param_hint="'--require-bands'"
        )
    if sti is not None:
        if not 0 <= sti <= 1:
            raise typer.BadParameter(f"expected an STI from 0 to 1; got {sti:g}", param_hint="'--require-sti'")
        found.append(Intelligibility(sti))
    return found


def plane(text: str) -> Plane:
    axis, _, metres = text.lower().partition("=")
    numbers = numbers_in(metres)
    if axis not in ("x", "y", "z") or len(numbers) != 1:
        raise typer.BadParameter(f"expected an axis and metres, like z=1.2; got {text!r}", param_hint="'--map'")
    return Plane(cast(Literal["x", "y", "z"], axis), numbers[0])


def _check_encoding(name: str | None) -> None:
    try:
        if name:
            check_encoding(name)
    except UnicodeError as error:
        raise typer.BadParameter(str(error), param_hint="'--encoding'") from None


def _range(text: str, flag: str, example: str) -> tuple[float, float]:
    """Parse `LOW:HIGH`, in which `LOW` may be left out."""
    low, colon, high = text.partition(":")
    ends = [numbers_in(low or "0"), numbers_in(high)]
    if not (colon and all(len(end) == 1 for end in ends) and 0 <= ends[0][0] <= ends[1][0]):
        raise typer.BadParameter(f"expected LOW:HIGH, like {example}; got {text!r}", param_hint=f"'{flag}'")
    return ends[0][0], ends[1][0]


def numbers_in(text: str) -> list[float]:
    """Parse a list of finite numbers. The list is empty if any part is something else."""
    try:
        numbers = [float(part) for part in text.strip("[]() ").split("," if "," in text else None)]
    except ValueError:
        return []
    return numbers if all(map(math.isfinite, numbers)) else []


def read_file(read: Callable[[Path, str | None, Warn], T], path: Path, flag: str, encoding: str | None) -> T:
    warnings: list[str] = []
    try:
        table = read(path, encoding, warnings.append)
    except OSError as error:
        raise typer.BadParameter(f"cannot read {path}: {error.strerror}", param_hint=f"'{flag}'") from None
    except TableError as error:
        raise typer.BadParameter(f"{path}: {error}", param_hint=f"'{flag}'") from None
    warn(f"{path}: {warning}" for warning in dict.fromkeys(warnings))
    return table
