"""The command's arguments, and its course."""

from pathlib import Path
from typing import Annotated, Any, Literal

import typer

from ..connect import OwnBackend, any_daemon

_ROOM, _SIMULATION, _RESULTS, _DAEMON = "The room", "The simulation", "The results", "The daemon"
_PLACE = "[NAME=]X,Y,Z|FILE"


def _option(panel: str, help: str, *names: str, **more: Any) -> Any:
    return typer.Option(*names, help=help, rich_help_panel=panel, **more)


def response(
    mesh: Annotated[Path, typer.Argument(exists=True, dir_okay=False, help="An OBJ, STL, GLB or PLY file.")],
    *,
    unit: Annotated[
        Literal["m", "cm", "mm", "in", "ft"] | None, _option(_ROOM, "The mesh's unit. Only GLB needs none.")
    ] = None,
    names: Annotated[
        Literal["material", "group", "object"] | None, _option(_ROOM, "What the mesh's surfaces are named for.")
    ] = None,
    materials: Annotated[
        Path | None, _option(_ROOM, "CSV or JSON: each surface's absorption by octave band.", metavar="FILE")
    ] = None,
    source: Annotated[
        list[str], _option(_ROOM, "In metres, or a CSV or JSON file. Repeats.", "--source", "--sources", metavar=_PLACE)
    ],
    receiver: Annotated[list[str], _option(_ROOM, "As --source.", "--receiver", "--receivers", metavar=_PLACE)],
    max_frequency: Annotated[
        float,
        _option(_SIMULATION, "Nothing above it is simulated. Twice as high takes 16 times as long.", metavar="HZ"),
    ],
    duration: Annotated[
        float | None, _option(_SIMULATION, "Of the responses.", metavar="SECONDS", show_default="by Sabine's formula")
    ] = None,
    points_per_wavelength: Annotated[float, _option(_SIMULATION, "At --max-frequency.", metavar="N")] = 10.5,
    sound_speed: Annotated[float, _option(_SIMULATION, "Metres a second.", metavar="C")] = 343,
    temperature: Annotated[float | None, _option(_SIMULATION, "Makes the air absorb.", metavar="CELSIUS")] = None,
    humidity: Annotated[float | None, _option(_SIMULATION, "Makes the air absorb.", metavar="PERCENT")] = None,
    out: Annotated[
        Path, _option(_RESULTS, "Where to leave them.", "--out", "-o", file_okay=False, metavar="DIR")
    ] = Path("ringd-response"),
    sample_rate: Annotated[int, _option(_RESULTS, "Of the WAV files.", min=1, max=1_000_000, metavar="HZ")] = 48_000,
    plane: Annotated[
        list[str] | None,
        _option(_RESULTS, "A plane to map. Repeats.", "--map", metavar="AXIS=METRES", show_default="at the receivers"),
    ] = None,
    map_frequency: Annotated[
        list[float] | None, _option(_RESULTS, "A tone to map. Repeats.", metavar="HZ", show_default="each octave's")
    ] = None,
    url: Annotated[
        str | None, _option(_DAEMON, "Use this daemon and start none.", "--url", envvar="RINGD_URL", metavar="URL")
    ] = None,
    backend: OwnBackend = "auto",
) -> None:
    """Simulate a room's impulse responses, and leave WAV files, a table and a report.

    It starts a daemon of its own unless one is given.
    """
    from . import inputs
    from .files import Folder
    from .run import ResponseJob, conduct

    air = {name: value for name, value in (("temperature", temperature), ("humidity", humidity)) if value is not None}
    study = ResponseJob(
        mesh=mesh,
        unit=unit,
        names=names,
        sources=inputs.places(source, "--source", "S"),
        receivers=inputs.places(receiver, "--receiver", "R"),
        fields={
            "materials": inputs.materials(materials) if materials else {},
            "max_frequency": max_frequency,
            "points_per_wavelength": points_per_wavelength,
            "sound_speed": sound_speed,
            "air": air or None,
        },
        duration=duration,
        planes=[inputs.plane(text) for text in plane or ()],
        tones=map_frequency or [],
    )
    study.check()
    folder = Folder(out, study, sample_rate)
    with any_daemon(url, backend) as client:
        findings = conduct(client, study, folder.add_sounds)
    folder.finish(study, findings)
    folder.announce(findings)
