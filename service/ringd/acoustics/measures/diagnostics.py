"""The warnings that say why some figures of a response are missing."""

from collections.abc import Collection, Sequence

from ..bands import Band, Method
from .iso3382 import TIMES, BandDecay

_NAMED = 5  # receivers in one warning


class Diagnostics:
    """Looks at each receiver's decays in turn, and then writes the warnings."""

    def __init__(self, duration: float, bands: dict[Band, Method]) -> None:
        self._duration, self._bands = duration, bands
        self._late: dict[str, float] = {}
        self._silent: list[str] = []
        self._unreached: list[str] = []
        self._unfinished: set[int] = set()
        self._filtered: set[int] = set()
        self._abrupt: set[int] = set()

    def examine(self, name: str, arrival: float, decays: Sequence[BandDecay]) -> None:
        if arrival >= self._duration:
            self._late[name] = arrival
        elif decays and not any(decay.energy for decay in decays):
            self._silent.append(name)
        elif not all(decay.energy for decay in decays):
            self._unreached.append(name)
        for (band, method), decay in zip(self._bands.items(), decays, strict=True):
            if decay.energy and not decay.spans("t30"):
                self._unfinished.add(band.nominal)
            if any(decay.spans(time) and decay.times[time] is None for time in TIMES):
                (self._abrupt if method == "geometric" else self._filtered).add(band.nominal)

    def warnings(self) -> list[str]:
        warnings = []
        if self._late:
            warnings.append(
                f"duration: {self._duration:g} s is too short for sound to reach {_some(list(self._late))}, "
                f"which takes at least {max(self._late.values()):.3g} s; simulate for longer"
            )
        if self._silent:
            warnings.append(
                f"receivers: no sound reached {_some(self._silent)} within the duration of {self._duration:g} s; "
                "look for a wall that shuts the source off or a pattern that faces away, or raise `duration` if the "
                "way round is long"
            )
        if self._unreached:
            warnings.append(
                f"receivers: no ray or image source reached {_some(self._unreached)} in some bands; "
                "unless the walls absorb those bands wholly, raise `rays` or `duration`"
            )
        if self._unfinished:
            warnings.append(
                f"duration: in {self._duration:g} s the sound at {_hertz(self._unfinished)} does not fall by the 45 dB "
                "that T30 needs at every receiver (T20 needs 35, and EDT 20); simulate for longer"
            )
        if self._filtered:
            kind = "an octave" if next(iter(self._bands)).fraction == 1 else "a third-octave"
            warnings.append(
                f"the decay at {_hertz(self._filtered)} is in places too short to tell from {kind} filter's own"
            )
        if self._abrupt:
            warnings.append(
                f"the decay at {_hertz(self._abrupt)} is in places too abrupt to have a rate, "
                "because nearly all the sound comes by a few paths"
            )
        return warnings


def _some(names: Sequence[str]) -> str:
    others = f" and {len(names) - _NAMED} more" if len(names) > _NAMED else ""
    return ", ".join(map(repr, names[:_NAMED])) + others


def _hertz(bands: Collection[int]) -> str:
    return f"{', '.join(map(str, sorted(bands)))} Hz"
