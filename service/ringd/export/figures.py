"""The parameters, ranges and palettes of ringd's figures, as `web/figures.json` defines them.

The page imports that same file, so the page, the report, the demo and the PNG routes cannot drift apart.
"""

import json
import statistics
from importlib.resources import files
from typing import NamedTuple

from ringd_client.models import Acoustics, ReceiverAcoustics

Palette = list[str]  # CSS colours


class Parameter(NamedTuple):
    """A room parameter, and how tables show it."""

    field: str  # of `ReceiverAcoustics`
    name: str
    unit: str
    decimals: int
    meaning: str

    @property
    def heading(self) -> str:
        return f"{self.name}, {self.unit}" if self.unit else self.name

    def of(self, item: ReceiverAcoustics) -> list[float | None]:
        return getattr(item, self.field) if self.applies_to(item) else [None] * len(item.level)

    def applies_to(self, item: ReceiverAcoustics) -> bool:
        """Whether a receiver is of a type that measures it."""
        return getattr(item, self.field) is not None

    def means(self, acoustics: Acoustics) -> list[float | None]:
        """Average the parameter in each band, over the receivers that have a value."""
        bands = zip(*map(self.of, acoustics.items), strict=True)
        known = ([value for value in band if value is not None] for band in bands)
        return [statistics.fmean(values) if values else None for values in known]

    def show(self, value: float | None) -> str:
        return "-" if value is None else f"{value:z.{self.decimals}f}"


class DecayScale(NamedTuple):
    range_db: int


class SpectrumScale(NamedTuple):
    range_db: int
    top_step_db: int  # the top of the scale is a multiple of this
    lowest_hz: float


class MapScale(NamedTuple):
    range_db: int
    top_step_db: int
    top_percentile: float  # of the levels; the few louder cells around the source do not stretch the scale


class Palettes(NamedTuple):
    level: Palette  # from quiet to loud, and steadily lighter, so that it also reads in grey
    pressure_on_dark: Palette  # from the lowest pressure through silence to the highest
    pressure_on_light: Palette
    series_on_dark: Palette  # a colour for each curve of a chart
    series_on_light: Palette  # the same hues in the same order


_FIGURES = json.loads((files("ringd") / "web/figures.json").read_bytes())

PARAMETERS = tuple(Parameter(**row) for row in _FIGURES["parameters"])
DECAY = DecayScale(**_FIGURES["decay"])
SPECTRUM = SpectrumScale(**_FIGURES["spectrum"])
MAP = MapScale(**_FIGURES["map"])
PALETTES = Palettes(**_FIGURES["palettes"])


def parameters_of(acoustics: Acoustics) -> list[Parameter]:
    """Return the parameters that any of a response's receivers measures."""
    return [parameter for parameter in PARAMETERS if any(map(parameter.applies_to, acoustics.items))]
