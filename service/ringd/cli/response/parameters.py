"""The room parameters, as tables show them."""

import statistics
from typing import NamedTuple

from ringd_client.models import Acoustics, ReceiverAcoustics


class Parameter(NamedTuple):
    field: str
    name: str
    unit: str
    decimals: int
    meaning: str

    @property
    def heading(self) -> str:
        return f"{self.name}, {self.unit}" if self.unit else self.name

    def of(self, item: ReceiverAcoustics) -> list[float | None]:
        values: list[float | None] = getattr(item, self.field)
        return values

    def means(self, acoustics: Acoustics) -> list[float | None]:
        """In each band, over the receivers that have a value."""
        bands = zip(*map(self.of, acoustics.items), strict=True)
        known = ([value for value in band if value is not None] for band in bands)
        return [statistics.fmean(values) if values else None for values in known]

    def show(self, value: float | None) -> str:
        return "-" if value is None else f"{value:z.{self.decimals}f}"


PARAMETERS = (
    Parameter("level", "Level", "dB", 1, "over the free field at 1 m"),
    Parameter("edt", "EDT", "s", 2, "early decay time, from 0 to −10 dB"),
    Parameter("t20", "T20", "s", 2, "reverberation time, from −5 to −25 dB"),
    Parameter("t30", "T30", "s", 2, "reverberation time, from −5 to −35 dB"),
    Parameter("c50", "C50", "dB", 1, "clarity of speech"),
    Parameter("c80", "C80", "dB", 1, "clarity of music"),
    Parameter("d50", "D50", "", 2, "the first 50 ms, as a share of the energy"),
)
