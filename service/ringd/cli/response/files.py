"""What the command leaves: its files, and its table on the terminal."""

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


class Folder:
    def __init__(self, path: Path, study: ResponseJob, sample_rate: int) -> None:
        """Raises `OSError` now if it cannot be written, and not after the simulation."""
        path.mkdir(parents=True, exist_ok=True)
        try:
            tempfile.TemporaryFile(dir=path).close()
        except OSError as error:
            raise OSError(f"cannot write in {path}: {error.strerror}") from None
        self.report, self.table = path / "report.html", path / "acoustics.csv"
        self._path, self._receivers, self._sample_rate = path, list(study.receivers), sample_rate
        self._sounds = sound_names(list(study.sources), self._receivers)

    def add_sounds(self, source: str, simulation: Simulation) -> None:
        for receiver in self._receivers:
            wav = simulation.response_wav(self._sample_rate, receivers=receiver)
            (self._path / self._sounds[source, receiver]).write_bytes(wav)

    def finish(self, study: ResponseJob, findings: Results) -> None:
        with self.table.open("w", encoding="utf-8", newline="") as file:
            table = csv.writer(file)
            table.writerow(["source", "receiver", "band", *(parameter.field for parameter in PARAMETERS), "wav"])
            for source, receiver, band, values in _rows(findings):
                rounded = (None if value is None else round(value, 3) for value in values)
                table.writerow([as_text(source), as_text(receiver), band, *rounded, self._sounds[source, receiver]])
        self.report.write_text(render(study, findings, self._sounds), "utf-8")

    def announce(self, findings: Results) -> None:
        rows = [
            [source, receiver, band, *(each.show(value) for each, value in zip(PARAMETERS, values, strict=True))]
            for source, receiver, band, values in _rows(findings)
        ]
        print_table(["Source", "Receiver", "Hz", *(parameter.heading for parameter in PARAMETERS)], rows)
        first, *others = self._sounds.values()
        sounds = f"{self._path / first} and {len(others)} more" if others else self._path / first
        print(f"\nNothing above {findings.hearings[0].info.max_frequency:g} Hz was simulated.\n")
        print_facts({"Report": self.report, "Table": self.table, "Sounds": sounds})


def print_facts(metadata: dict[str, object]) -> None:
    for name, value in metadata.items():
        print(f"{name:9}{printable(str(value))}")


def sound_names(sources: list[str], receivers: list[str]) -> dict[tuple[str, str], str]:
    """For each source and receiver, a name that any file system takes, and tells from the others."""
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


def _rows(findings: Results) -> Iterator[tuple[str, str, int, list[float | None]]]:
    for hearing in findings.hearings:
        for item in hearing.acoustics.items:
            for index, band in enumerate(hearing.acoustics.bands):
                yield hearing.source, item.receiver, band, [parameter.of(item)[index] for parameter in PARAMETERS]
