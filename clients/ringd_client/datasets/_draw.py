"""Draws a dataset's rooms. Only `Random.random` is used, whose numbers are the same in every version of Python."""

import math
from collections import Counter
from random import Random
from typing import Any

from .._errors import InvalidRequest
from ._spec import DatasetSpec, Point

_FACES = {"x0": "walls", "x1": "walls", "y0": "walls", "y1": "walls", "z0": "floor", "z1": "ceiling"}
_BANDS = "125", "250", "500", "1000", "2000", "4000"
_SIZES, _PLACINGS = 200, 100  # that are tried for one room, and in each of its sizes
_NEAREST = 0.01  # metres from the source to any microphone
_EVEN_ABSORPTION = 0.2  # which the daemon then scales


class _Misfit(Exception):
    """One draw has broken a rule of the spec, which the message states."""


def draw_room(spec: DatasetSpec, seed: int, index: int) -> dict[str, Any]:
    """Return a room's request, which depends only on the arguments."""
    random = Random(f"{seed}:{index}")
    room: dict[str, Any] = {"method": "geometric", **spec.response, "walls": _walls(spec, random)}
    if room["method"] != "wave":
        room["seed"] = int(random.random() * 2**53)
    if spec.t30:
        room["target_t30"] = _within(random, *spec.t30)
    misfits, offsets = Counter[str](), spec.array.offsets()
    for _ in range(_SIZES):
        size = [_within(random, *side) for side in spec.size]
        for _ in range(_PLACINGS):
            try:
                return room | {"size": size, "duration": spec.duration} | _place(spec, random, size, offsets)
            except _Misfit as misfit:
                misfits[str(misfit)] += 1
    [(reason, _)] = misfits.most_common(1)
    raise InvalidRequest(f"the spec cannot be met: in {misfits.total():,} draws of room {index}, {reason}")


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
    turned = [(x * cosine - y * sine, x * sine + y * cosine, z) for x, y, z in offsets]
    spans = _spans(spec, size, turned, spec.array.height, "the `array`")
    cx, cy, cz = centre = [_within(random, *span) for span in spans]
    microphones = [[cx + x, cy + y, cz + z] for x, y, z in turned]
    source = _source(spec, random, size, centre)
    if min(math.dist(source, microphone) for microphone in microphones) < _NEAREST:
        raise _Misfit("the source is on a microphone; raise `source_distance`")
    receivers = [{"name": str(number), "position": place} for number, place in enumerate(microphones)]
    return {"source": source, "receivers": receivers}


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
