"""The command's arguments, and the order of its steps."""

from pathlib import Path
from typing import Annotated, Any, Literal

import typer

from ..connect import OwnBackend, any_daemon

_ROOM, _SIMULATION, _RESULTS, _DAEMON = "The room", "The simulation", "The results", "The daemon"
_PLACE = "[NAME=]X,Y,Z|FILE"


def _option(panel: str, help: str, *names: str, **more: Any) -> Any:
    return typer.Option(*names, help=help, rich_help_panel=panel, **more)


def response(
    mesh: Annotated[Path, typer.Argument(exists=True, dir_okay=False, help="An OBJ, STL, GLB, PLY or DXF file.")],
    *,
    unit: Annotated[
        Literal["m", "cm", "mm", "in", "ft"] | None, _option(_ROOM, "The mesh's unit. Only GLB needs none.")
    ] = None,
    names: Annotated[
        Literal["material", "group", "object"] | None, _option(_ROOM, "Where the surfaces' names come from.")
    ] = None,
    encoding: Annotated[
        str | None,
        _option(_ROOM, "The mesh's encoding, such as gbk, and that of tables not in UTF-8.", metavar="CODEC"),
    ] = None,
    materials: Annotated[
        Path | None, _option(_ROOM, "CSV, XLSX or JSON: each surface's absorption by band.", metavar="FILE")
    ] = None,
    source: Annotated[
        list[str],
        _option(_ROOM, "In metres, or a CSV, XLSX or JSON file. Repeatable.", "--source", "--sources", metavar=_PLACE),
    ],
    receiver: Annotated[
        list[str], _option(_ROOM, "In the same forms as --source.", "--receiver", "--receivers", metavar=_PLACE)
    ],
    max_frequency: Annotated[
        float,
        _option(_SIMULATION, "Nothing above it is simulated. Twice as high takes 16 times as long.", metavar="HZ"),
    ],
    fit_grid: Annotated[
        bool, _option(_SIMULATION, "Take smaller cells, so that the main walls lie where they are drawn.", "--fit-grid")
    ] = False,
    duration: Annotated[
        float | None,
        _option(
            _SIMULATION, "The length of each impulse response.", metavar="SECONDS", show_default="by Sabine's formula"
        ),
    ] = None,
    points_per_wavelength: Annotated[
        float, _option(_SIMULATION, "Cells per wavelength at --max-frequency.", metavar="N")
    ] = 10.5,
    sound_speed: Annotated[float, _option(_SIMULATION, "In metres per second.", metavar="C")] = 343,
    temperature: Annotated[float | None, _option(_SIMULATION, "Turns on air absorption.", metavar="CELSIUS")] = None,
    humidity: Annotated[float | None, _option(_SIMULATION, "Turns on air absorption.", metavar="PERCENT")] = None,
    out: Annotated[
        Path, _option(_RESULTS, "The folder to write to.", "--out", "-o", file_okay=False, metavar="DIR")
    ] = Path("ringd-response"),
    sample_rate: Annotated[
        int, _option(_RESULTS, "The WAV files' sample rate.", min=1, max=1_000_000, metavar="HZ")
    ] = 48_000,
    plane: Annotated[
        list[str] | None,
        _option(
            _RESULTS, "A plane to map. Repeatable.", "--map", metavar="AXIS=METRES", show_default="at the receivers"
        ),
    ] = None,
    map_frequency: Annotated[
        list[float] | None,
        _option(_RESULTS, "A frequency to map. Repeatable.", metavar="HZ", show_default="each octave band"),
    ] = None,
    url: Annotated[
        str | None, _option(_DAEMON, "Use this daemon and start none.", "--url", envvar="RINGD_URL", metavar="URL")
    ] = None,
    backend: OwnBackend = "auto",
) -> None:
    """Simulate a room's impulse responses, and write WAV files, a table and a report.

    It starts a daemon of its own unless one is given.
    """
    from . import inputs
    from .files import Folder
    from .run import ResponseJob, run_job

    air = {name: value for name, value in (("temperature", temperature), ("humidity", humidity)) if value is not None}
    job = ResponseJob(
        mesh=mesh,
        unit=unit,
        names=names,
        encoding=inputs.encoding(encoding),
        sources=inputs.places(source, "--source", "S", encoding),
        receivers=inputs.places(receiver, "--receiver", "R", encoding),
        fields={
            "materials": inputs.materials(materials, encoding) if materials else {},
            "max_frequency": max_frequency,
            "fit_grid": fit_grid or None,
            "points_per_wavelength": points_per_wavelength,
            "sound_speed": sound_speed,
            "air": air or None,
        },
        duration=duration,
        planes=[inputs.plane(text) for text in plane or ()],
        map_frequencies=map_frequency or [],
    )
    job.check()
    folder = Folder(out, job, sample_rate)
    with any_daemon(url, backend) as client:
        results = run_job(client, job, folder.add_sounds)
    folder.finish(job, results)
    folder.print_summary(results)
