"""Draws a dataset's rooms. Only `Random.random` is used, whose numbers are the same in every version of Python."""

import math
from collections import Counter
from collections.abc import Sequence
from random import Random
from statistics import fmean
from typing import Any

from .._call import plain
from .._errors import InvalidRequest
from ._spec import DatasetSpec, Point

_FACES = {"x0": "walls", "x1": "walls", "y0": "walls", "y1": "walls", "z0": "floor", "z1": "ceiling"}
_BANDS = "125", "250", "500", "1000", "2000", "4000"
_SIZES = 200  # the most sizes that are tried for one room
_PLACINGS = 100  # the most placements that are tried in each size
_NEAREST = 0.01  # metres from the source to any microphone
_NEAREST_AIMED = 0.3  # the same if either has a direction, unless the spec gives its `source_distance`
_CROSSINGS = 8  # a room can reach a T30 in which sound crosses its longest side so many times; the limit is about 5
_EVEN_ABSORPTION = 0.2  # which the daemon then scales


class _Misfit(Exception):
    """One draw has broken a rule of the spec, which the message states."""


def draw_room(spec: DatasetSpec, seed: int, index: int) -> dict[str, Any]:
    """Return a room's request, which depends only on the arguments."""
    random = Random(f"{seed}:{index}")
    room = {"method": "geometric", **spec.response, "duration": spec.duration, **_geometry(spec, random, index)}
    room["seed"], share, angle, choice = int(random.random() * 2**53), random.random(), random.random(), random.random()
    if spec.t30:
        low, high = spec.t30
        low = min(max(low, _briefest_t30(spec, room["size"])), high)
        room["target_t30"] = low + share * (high - low)
    if spec.source_directivity:
        room["source"] = _aimed_source(spec, room, angle, choice)
    return room | {"walls": _walls(spec, random)}


def _geometry(spec: DatasetSpec, random: Random, index: int) -> dict[str, Any]:
    """Draw a size and the places in it. This comes first, so that walls and directivities do not change it."""
    longest_t30 = spec.t30[1] if spec.t30 else math.inf
    if _briefest_t30(spec, [low for low, _ in spec.size]) > longest_t30:
        longest_t30 = math.inf  # since no size is sure to reach it, the daemon decides
    misfits, offsets = Counter[str](), spec.array.offsets()
    for _ in range(_SIZES):
        size = [_within(random, *side) for side in spec.size]
        if _briefest_t30(spec, size) > longest_t30:
            misfits["`t30` is shorter than a room of its `size` can ring"] += _PLACINGS
            continue
        for _ in range(_PLACINGS):
            try:
                return {"size": size} | _place(spec, random, size, offsets)
            except _Misfit as misfit:
                misfits[str(misfit)] += 1
    [(reason, _)] = misfits.most_common(1)
    raise InvalidRequest(f"the spec cannot be met: in {misfits.total():,} draws of room {index}, {reason}")


def _briefest_t30(spec: DatasetSpec, size: list[float]) -> float:
    return _CROSSINGS * max(size) / spec.sound_speed


def _aimed_source(spec: DatasetSpec, room: dict[str, Any], angle: float, choice: float) -> dict[str, Any]:
    """Give a room's source a directivity, and turn it away from the microphones. The two draws are from 0 to 1."""
    assert spec.source_directivity
    (low, high), source = spec.source_angle or (-180, 180), room["source"]
    middle = [fmean(axis) for axis in zip(*(each["position"] for each in room["receivers"]), strict=True)]
    return {
        "position": source,
        "facing": _level_facing(source, middle, math.radians(low + angle * (high - low))),
        "directivity": plain(spec.source_directivity[int(choice * len(spec.source_directivity))]),
    }


def _level_facing(start: Sequence[float], end: Sequence[float], turn: float = 0) -> list[float]:
    """Return the horizontal direction from one point towards another, turned left by some radians."""
    azimuth = math.atan2(end[1] - start[1], end[0] - start[0]) + turn
    return [math.cos(azimuth), math.sin(azimuth), 0.0]


def _walls(spec: DatasetSpec, random: Random) -> dict[str, Any]:
    def wall(part: str) -> dict[str, Any]:
        scattering = {"scattering": round(_within(random, *spec.scattering), 4)} if spec.scattering else {}
        if spec.materials:
            names = getattr(spec.materials, part)
            return {"material": names[int(random.random() * len(names))], **scattering}
        if spec.absorption:
            return {"absorption": {band: round(_within(random, *spec.absorption), 4) for band in _BANDS}, **scattering}
        return {"absorption": _EVEN_ABSORPTION, **scattering}

    return {face: wall(part) for face, part in _FACES.items()} if spec.materials or spec.absorption else wall("walls")


def _place(spec: DatasetSpec, random: Random, size: list[float], offsets: list[Point]) -> dict[str, Any]:
    """Try once to place the array and the source."""
    if 2 * spec.wall_distance > min(size):
        raise _Misfit("`wall_distance` leaves no space within its `size`")
    angle = math.tau * random.random() * spec.array.rotate
    cosine, sine = math.cos(angle), math.sin(angle)
    turned = [_turned(offset, cosine, sine) for offset in offsets]
    spans = _spans(spec, size, turned, spec.array.height, "the `array`")
    cx, cy, cz = centre = [_within(random, *span) for span in spans]
    microphones = [[cx + x, cy + y, cz + z] for x, y, z in turned]
    source = _source(spec, random, size, centre)
    is_aimed = spec.source_directivity or spec.array.type != "omni"
    nearest = _NEAREST_AIMED if is_aimed and not spec.source_distance else _NEAREST
    if min(math.dist(source, microphone) for microphone in microphones) < nearest:
        raise _Misfit("the source is on a microphone; raise `source_distance`")
    receivers = [{"name": str(number), "position": place} for number, place in enumerate(microphones)]
    if spec.array.type != "omni":
        shared, facing = spec.array.receiver_fields(), spec.array.facing or (1, 0, 0)
        for receiver, place, offset in zip(receivers, microphones, turned, strict=True):
            if isinstance(facing, str):
                direction = list(offset) if facing == "outward" else _level_facing(place, source)
            else:
                direction = list(_turned(facing, cosine, sine))
            receiver |= {**shared, "facing": direction}
    return {"source": source, "receivers": receivers}


def _turned(vector: Point, cosine: float, sine: float) -> Point:
    x, y, z = vector
    return x * cosine - y * sine, x * sine + y * cosine, z


def _source(spec: DatasetSpec, random: Random, size: list[float], centre: list[float]) -> list[float]:
    spans = _spans(spec, size, [(0, 0, 0)], spec.source_height, "the source")
    if not spec.source_distance:
        return [_within(random, *span) for span in spans]
    distance, angle = _within(random, *spec.source_distance), math.tau * random.random()
    rise = _within(random, max(spans[2][0] - centre[2], -distance), min(spans[2][1] - centre[2], distance))
    across = math.sqrt(max(distance**2 - rise**2, 0))
    source = [centre[0] + across * math.cos(angle), centre[1] + across * math.sin(angle), centre[2] + rise]
    if abs(rise) > distance or any(not a - 1e-9 <= at <= b + 1e-9 for at, (a, b) in zip(source, spans, strict=True)):
        raise _Misfit(
            "`source_distance` is more than its `size` and `wall_distance` allow, or less than its heights do"
        )
    return source


def _spans(
    spec: DatasetSpec, size: list[float], offsets: list[Point], height: tuple[float, float] | None, what: str
) -> list[tuple[float, float]]:
    """Return the coordinates that a centre may have along each axis, so that its points keep clear of the walls."""
    margin, axes = spec.wall_distance, zip(*offsets, strict=True)
    spans = [(margin - min(along), side - margin - max(along)) for side, along in zip(size, axes, strict=True)]
    if any(low > high for low, high in spans):
        raise _Misfit(f"{what} does not fit into its `size`, at `wall_distance` from the walls")
    if height:
        spans[2] = max(spans[2][0], height[0]), min(spans[2][1], height[1])
        if spans[2][0] > spans[2][1]:
            raise _Misfit(f"the height of {what} is not within its `size`, at `wall_distance` from floor and ceiling")
    return spans


def _within(random: Random, low: float, high: float) -> float:
    return low + (high - low) * random.random()
