"""The files that the command writes."""

import csv
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Self

from ringd.export.figures import PARAMETERS
from ringd.export.wav import wav_bytes
from ringd.tables.cells import as_text
from ringd_client import Simulation

from .job import ResponseJob
from .report import EXCERPT_SECONDS, Sounds, render
from .requirements import Verdict
from .results import PLOTTED, Results
from .sounds import HeardSounds, playable, sound_names

# New columns go at the end, so that no released column moves.
_COLUMNS = (
    *("source", "receiver", "band", "level", "edt", "t20", "t30", "c50", "c80", "d50", "wav"),
    *("ts", "g", "sti", "method", "sabine", "eyring", "variant", "heard", "lf", "iacc"),
)


class Folder:
    """The folder that receives the WAV files, the table and the report."""

    def __init__(self, path: Path, job: ResponseJob, sample_rate: int) -> None:
        """Create the folder. If it is not writable, raise `OSError` now and not after the simulation."""
        path.mkdir(parents=True, exist_ok=True)
        try:
            self._heard = HeardSounds(path)
        except OSError as error:
            raise OSError(f"cannot write in {path}: {error.strerror}") from None
        self.path, self.report, self.table = path, path / "report.html", path / "acoustics.csv"
        self._job, self._sample_rate = job, sample_rate

        parts, dry = (job.variants, job.sources, job.receivers), [job.sound.path] if job.sound else []
        kept = [file.name for file in dry if file.parent.resolve() == path.resolve()]
        responses = sound_names(*parts, taken=kept)
        heard = sound_names([file.stem for file in dry], *parts, taken=[*kept, *responses.values()])
        self.sounds = Sounds(responses, {key[1:]: name for key, name in heard.items()}, {})

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._heard.close()

    def add_sounds(self, variant: str, source: str, simulation: Simulation) -> None:
        for receiver in self._job.receivers:
            key = variant, source, receiver
            wav = simulation.response_wav(self._sample_rate, receivers=receiver)
            (self.path / self.sounds.responses[key]).write_bytes(wav)
            if self._job.sound:
                self._heard.add(key, simulation.auralize(self._job.sound.file, receiver))

    def finish(self, results: Results, verdicts: Sequence[Verdict] = ()) -> None:
        plotted = list(self._job.receivers)[:PLOTTED]
        for key, samples, rate in self._heard.scaled():
            (self.path / self.sounds.heard[key]).write_bytes(wav_bytes(samples, rate))
            if key[-1] in plotted:
                self.sounds.excerpts[key] = wav_bytes(playable(samples)[:, : EXCERPT_SECONDS * rate], rate)
        with self.table.open("w", encoding="utf-8", newline="") as file:
            table = csv.writer(file)
            table.writerow(_COLUMNS)
            table.writerows([_cell(row[column]) for column in _COLUMNS] for row in self._rows(results))
        self.report.write_text(render(self._job, results, verdicts, self.sounds), "utf-8")

    def _rows(self, results: Results) -> Iterator[dict[str, object]]:
        for run in results.runs:
            acoustics = run.acoustics
            for item in acoustics.items:
                key = run.variant, run.source, item.receiver
                for index, band in enumerate(acoustics.bands):
                    yield {parameter.field: parameter.of(item)[index] for parameter in PARAMETERS} | {
                        "variant": run.variant,
                        "source": run.source,
                        "receiver": item.receiver,
                        "band": band,
                        "sti": item.sti,
                        "method": acoustics.methods[index],
                        "sabine": acoustics.sabine[index],
                        "eyring": acoustics.eyring[index],
                        "wav": self.sounds.responses[key],
                        "heard": self.sounds.heard.get(key),
                    }


def _cell(value: object) -> object:
    return as_text(value) if isinstance(value, str) else round(value, 3) if isinstance(value, float) else value
