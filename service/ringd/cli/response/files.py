"""The command's output: its files, and its table on the terminal."""

import csv
import itertools
import re
import tempfile
import unicodedata
from collections.abc import Iterator
from pathlib import Path

from ringd.export.figures import PARAMETERS
from ringd.tables.cells import as_text
from ringd_client import Simulation

from ..output import print_table, printable
from .report import render
from .run import ResponseJob, Results

_NAME_BYTES = 100
_BEFORE_WAV = 7  # parameters; later ones follow the `wav` column, so that no released column moves


class Folder:
    """The folder that receives the WAV files, the table and the report."""

    def __init__(self, path: Path, job: ResponseJob, sample_rate: int) -> None:
        """Create the folder. If it is not writable, raise `OSError` now and not after the simulation."""
        path.mkdir(parents=True, exist_ok=True)
        try:
            tempfile.TemporaryFile(dir=path).close()
        except OSError as error:
            raise OSError(f"cannot write in {path}: {error.strerror}") from None
        self.report, self.table = path / "report.html", path / "acoustics.csv"
        self._path, self._receivers, self._sample_rate = path, list(job.receivers), sample_rate
        self._sounds = sound_names(list(job.sources), self._receivers)

    def add_sounds(self, source: str, simulation: Simulation) -> None:
        for receiver in self._receivers:
            wav = simulation.response_wav(self._sample_rate, receivers=receiver)
            (self._path / self._sounds[source, receiver]).write_bytes(wav)

    def finish(self, job: ResponseJob, results: Results) -> None:
        with self.table.open("w", encoding="utf-8", newline="") as file:
            table = csv.writer(file)
            fields = [parameter.field for parameter in PARAMETERS]
            table.writerow(["source", "receiver", "band", *fields[:_BEFORE_WAV], "wav", *fields[_BEFORE_WAV:]])
            for source, receiver, band, values in _rows(results):
                cells: list[object] = [None if value is None else round(value, 3) for value in values]
                cells.insert(_BEFORE_WAV, self._sounds[source, receiver])
                table.writerow([as_text(source), as_text(receiver), band, *cells])
        self.report.write_text(render(job, results, self._sounds), "utf-8")

    def print_summary(self, results: Results) -> None:
        rows = [
            [source, receiver, band, *(each.show(value) for each, value in zip(PARAMETERS, values, strict=True))]
            for source, receiver, band, values in _rows(results)
        ]
        if areas := [[name, f"{each.area:.1f}", f"{each.drawn_area:.1f}"] for name, each in results.areas.items()]:
            print_table(["Surface", "m² simulated", "m² drawn"], areas)
            print()
        print_table(["Source", "Receiver", "Hz", *(parameter.heading for parameter in PARAMETERS)], rows)
        first, *others = self._sounds.values()
        sounds = f"{self._path / first} and {len(others)} more" if others else self._path / first
        print(f"\nNothing above {results.by_source[0].info.max_frequency:g} Hz was simulated.\n")
        print_fields({"Report": self.report, "Table": self.table, "Sounds": sounds})


def print_fields(fields: dict[str, object]) -> None:
    for name, value in fields.items():
        print(f"{name:9}{printable(str(value))}")


def sound_names(sources: list[str], receivers: list[str]) -> dict[tuple[str, str], str]:
    """Choose a WAV file name for each source and receiver that is valid and distinct on any file system."""
    names, taken = {}, set()
    for source, receiver in itertools.product(sources, receivers):
        stem = f"{_plain(source)}-{_plain(receiver)}"
        tries = itertools.chain([stem], (f"{stem}-{number}" for number in itertools.count(2)))
        free = next(name for name in tries if name.casefold() not in taken)
        taken.add(free.casefold())
        names[source, receiver] = f"{free}.wav"
    return names


def _plain(name: str) -> str:
    plain = re.sub(r"[^\w-]+", "_", unicodedata.normalize("NFC", name)).strip("_-")
    return plain.encode()[:_NAME_BYTES].decode(errors="ignore") or "_"


def _rows(results: Results) -> Iterator[tuple[str, str, int, list[float | None]]]:
    for result in results.by_source:
        for item in result.acoustics.items:
            for index, band in enumerate(result.acoustics.bands):
                yield result.source, item.receiver, band, [parameter.of(item)[index] for parameter in PARAMETERS]
