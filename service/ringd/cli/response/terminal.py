"""What the command prints: the parameters, the verdicts and the estimates."""

import itertools
from collections.abc import Sequence

from rich.filesize import decimal

from ringd.export.figures import PARAMETERS, parameters_of
from ringd_client import models

from ..output import print_fields, print_table, printable
from .files import Folder
from .job import ResponseJob, about
from .requirements import Verdict
from .results import METHOD_NAMES, Results, Run, mid_frequency, sti_rating, sti_text
from .run import solvers

_BY_FIELD = {parameter.field: parameter for parameter in PARAMETERS}
_AT_EACH_RECEIVER = [_BY_FIELD[field] for field in ("t30", "edt", "c50", "g", "lf", "iacc")]
_BANDS_ACROSS = 9  # so that a table fits in 80 columns


def print_results(job: ResponseJob, results: Results, verdicts: Sequence[Verdict], folder: Folder) -> None:
    if areas := [[name, f"{each.area:.1f}", f"{each.drawn_area:.1f}"] for name, each in results.areas().items()]:
        print_table(["Surface", "m² simulated", "m² drawn"], areas)
        print()
    if job.method == "wave":
        _print_rows(results, named=any(job.variants))
    else:
        for run in results.runs:
            print_summary(run)
        print(f"STI is for {job.speech}.")
    print(f"{results.coverage}\n")
    for requirement, its in itertools.groupby(verdicts, lambda verdict: verdict.requirement):
        print(f"Required: {requirement}")
        print_table(None, ([verdict.word, verdict.run.label, verdict.evidence] for verdict in its))
        print()
    files: dict[str, object] = {"Report": folder.report, "Table": folder.table}
    for title, names in ("Sounds", folder.sounds.responses), ("Listen", folder.sounds.heard):
        if names:
            first, *others = names.values()
            files[title] = f"{folder.path / first} and {len(others)} more" if others else folder.path / first
    print_fields(files)


def print_summary(run: Run) -> None:
    _print_means(run)
    _print_receivers(run)


def print_estimates(job: ResponseJob, estimates: dict[str, tuple[float, models.Estimate]]) -> None:
    for variant, (duration, estimate) in estimates.items():
        print(printable(about(variant, f"{duration:g} s {solvers(estimate)}")))
    _, first = next(iter(estimates.values()))
    waves = f"waves up to {first.max_frequency:g} Hz" if first.shape else ""
    rays = f"rays up to {first.bandwidth:g} Hz" if first.rays else ""
    seconds = len(job.sources) * sum(estimate.seconds or 0 for _, estimate in estimates.values())
    runs = len(job.sources) * len(estimates)
    print_fields(
        {
            "Method": f"{job.method}, with {' and '.join(filter(None, [waves, rays]))}",
            "Memory": decimal(max(estimate.memory_bytes for _, estimate in estimates.values())),
            "Time": f"about {float(f'{seconds:.2g}'):g} s in the solvers, for {runs} run{'s' * (runs > 1)}",
        }
    )


def _print_rows(results: Results, named: bool) -> None:
    """Print a row for each receiver and band."""
    parameters = parameters_of(results.runs[0].acoustics)
    rows = (
        [run.source, item.receiver, band, *(each.show(each.of(item)[index]) for each in parameters)]
        + [run.variant] * named
        for run in results.runs
        for item in run.acoustics.items
        for index, band in enumerate(run.acoustics.bands)
    )
    print_table(["Source", "Receiver", "Hz", *(each.heading for each in parameters), *["Variant"] * named], rows)
    print()


def _print_means(run: Run) -> None:
    acoustics, seconds = run.acoustics, _BY_FIELD["t30"].show
    rows = {
        "Hz": list(map(str, acoustics.bands)),
        "Method": [METHOD_NAMES[method] for method in acoustics.methods],
        **{each.heading: list(map(each.show, each.means(acoustics))) for each in parameters_of(acoustics)},
        "Sabine, s": list(map(seconds, acoustics.sabine)),
        "Eyring, s": list(map(seconds, acoustics.eyring)),
    }
    print(printable(f"{run.label}: the mean of the receivers"))
    for start in range(0, len(acoustics.bands), _BANDS_ACROSS):
        header, *body = ([title, *cells[start : start + _BANDS_ACROSS]] for title, cells in rows.items())
        print_table(header, body)
        print()


def _print_receivers(run: Run) -> None:
    bands = run.acoustics.bands
    parameters = [each for each in _AT_EACH_RECEIVER if each in parameters_of(run.acoustics)]
    rows = (
        [item.receiver, f"{sti_text(item.sti)} {sti_rating(item.sti)}"]
        + [each.show(mid_frequency(bands, each.of(item))) for each in parameters]
        for item in run.acoustics.items
    )
    print(printable(f"{run.label}: STI, and the mean of 500 and 1000 Hz"))
    print_table(["Receiver", "STI", *(each.heading for each in parameters)], rows)
    print()
