"""Gathers the warnings of a batch's rooms into a list that is short enough for a header."""

import json
import math
import threading
from collections.abc import Iterable, Iterator, Sequence

from ringd.geometry.walls import unit_warnings
from ringd.rooms.ray_scene import absorption_given, coefficients_at
from ringd_client.models import RoomSpec
from ringd_client.models.rooms import kind_of_warning

from ..rays.near_surfaces import NEAR, near_warnings
from ..rays.ray_warnings import FEW_RAYS, silence_warning
from .boxes import Box
from .naming import in_room
from .ray_counts import box_rays

_MAX_BYTES = 3000  # as JSON, since a proxy may take only 4 KiB of headers
_MAX_LENGTH = 500  # of one warning
_OTHERS_NAMED = 5


class RoomWarnings:
    """Keeps, of each kind of warning, the text of the first room and the indices of all. Threads may `add` at once."""

    def __init__(self) -> None:
        self._first: dict[str, tuple[int, str]] = {}
        self._rooms: dict[str, set[int]] = {}
        self._lock = threading.Lock()

    def add(self, index: int, warnings: Iterable[str]) -> None:
        for warning in warnings:
            kind = kind_of_warning(warning)
            with self._lock:
                self._first[kind] = min(self._first.get(kind, (index, warning)), (index, warning))
                self._rooms.setdefault(kind, set()).add(index)

    def summary(self) -> list[str]:
        kinds = sorted(self._first, key=self._first.__getitem__)
        lines: list[str] = []
        for line in map(self._line, kinds):
            if len(json.dumps([*lines, line])) <= _MAX_BYTES:
                lines.append(line)
        if left_out := len(kinds) - len(lines):
            lines.append(f"rooms: there are {left_out} more kinds of warning; send fewer rooms to see them")
        return lines

    def _line(self, kind: str) -> str:
        (first, warning), (_, *others) = self._first[kind], sorted(self._rooms[kind])
        line = in_room(first, warning if len(warning) <= _MAX_LENGTH else f"{warning[:_MAX_LENGTH]}...")
        named = ", ".join(f"rooms[{index}]" for index in others[:_OTHERS_NAMED])
        more = f" and {len(others) - _OTHERS_NAMED} more" if len(others) > _OTHERS_NAMED else ""
        return f"{line} (likewise {named}{more})" if others else line


def box_warnings(box: Box) -> Iterator[str]:
    """Yield what the rays of a single response would warn of, without building the box's geometry."""
    spec, source = box.spec, box.spec.source_position
    assert spec.size
    length, width, height = spec.size

    def is_near(point: Sequence[float]) -> bool:
        x, y, z = point
        distances = x, length - x, y, width - y, z, height - z
        return min(distances) < NEAR and any(
            distance < NEAR and min(coefficients_at(absorption_given(face), box.setting.frequencies)) < 1
            for distance, face in zip(distances, box.faces, strict=True)
        )

    yield from near_warnings(spec, is_near)
    yield from unit_warnings(box.faces)
    yield from few_rays_warnings(spec)
    reach = spec.duration * spec.sound_speed
    if silent := [each.name for each in spec.receivers if math.dist(source, each.position or ()) > reach]:
        yield silence_warning(silent)


def few_rays_warnings(spec: RoomSpec) -> Iterator[str]:
    """Warn if an empty box asks for far fewer rays than a batch would give it."""
    if spec.rays and spec.size and spec.rays < FEW_RAYS * (enough := box_rays(spec.size)):
        yield f"rays: {spec.rays} are too few for this room, so the `seed` sways its figures; it needs {enough}"
