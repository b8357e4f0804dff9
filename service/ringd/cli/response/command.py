"""The command's arguments, and the order of its steps."""

from pathlib import Path
from typing import Annotated, Any, Literal

import typer

from ..connect import OwnBackend, any_daemon
from ..options import triple
from ..token import is_flag
from .options import (
    DIRECTION,
    MESH_HELP,
    RAYS,
    REQUIREMENTS,
    RESULTS,
    ROOM,
    SIMULATION,
    SPEECH,
    WAVES,
    Encoding,
    Names,
    OwnUrl,
    Unit,
    option,
)

_PLACE = "[NAME=]X,Y,Z|FILE"
_NOT_MET = 3  # the exit status if a requirement fails


def response(
    context: typer.Context,
    mesh: Annotated[Path | None, typer.Argument(exists=True, dir_okay=False, help=MESH_HELP)] = None,
    *,
    size: Annotated[Any, option(ROOM, "A box in metres, in place of a mesh.", parser=triple, metavar="X,Y,Z")] = None,
    unit: Unit = None,
    names: Names = None,
    encoding: Encoding = None,
    up: Annotated[
        Literal["y", "z"] | None, option(ROOM, "The mesh's vertical axis.", show_default="the shorter; y for GLB")
    ] = None,
    materials: Annotated[
        list[str] | None,
        option(
            ROOM, "CSV, XLSX or JSON: each surface's absorption. Repeat it to compare variants.", metavar="[NAME=]FILE"
        ),
    ] = None,
    objects: Annotated[
        list[str] | None,
        option(ROOM, "JSON: blocks, sheets and meshes to add. A NAME makes them a variant.", metavar="[NAME=]FILE"),
    ] = None,
    source: Annotated[
        list[str],
        option(ROOM, "In metres, or a CSV, XLSX or JSON file. Repeatable.", "--source", "--sources", metavar=_PLACE),
    ],
    receiver: Annotated[
        list[str], option(ROOM, "In the same forms as --source.", "--receiver", "--receivers", metavar=_PLACE)
    ],
    source_type: Annotated[
        str | None,
        option(DIRECTION, "omni, cardioid, talker, piston:RADIUS or FILE.sofa.", metavar="TYPE", show_default="omni"),
    ] = None,
    source_facing: Annotated[
        str | None,
        option(DIRECTION, "A vector, an axis such as -y, or a receiver's name.", metavar="X,Y,Z", show_default="+x"),
    ] = None,
    receiver_type: Annotated[
        str | None,
        option(
            DIRECTION,
            "omni, cardioid, figure8, ambisonic:ORDER (gives LF), or binaural (gives IACC). "
            "One place takes its own as in seat=4,3,1.2,type=binaural,facing=0,1,0, or from a table's columns.",
            metavar="TYPE",
            show_default="omni",
        ),
    ] = None,
    receiver_facing: Annotated[
        str | None,
        option(DIRECTION, "A vector, an axis, a place's name, or 'source'.", metavar="X,Y,Z", show_default="+x"),
    ] = None,
    hrtf: Annotated[
        Path | None,
        option(DIRECTION, "A SOFA file of a head, for binaural receivers.", metavar="FILE", show_default="a sphere"),
    ] = None,
    method: Annotated[
        Literal["wave", "geometric", "hybrid"] | None,
        option(SIMULATION, "Waves, rays, or waves joined to rays.", show_default="hybrid; wave with --max-frequency"),
    ] = None,
    duration: Annotated[
        float | None,
        option(SIMULATION, "The length of each impulse response.", metavar="SECONDS", show_default="to suit the room"),
    ] = None,
    sound_speed: Annotated[float, option(SIMULATION, "In metres per second.", metavar="C")] = 343,
    temperature: Annotated[float | None, option(SIMULATION, "For the air's absorption.", metavar="CELSIUS")] = None,
    humidity: Annotated[float | None, option(SIMULATION, "For the air's absorption.", metavar="PERCENT")] = None,
    lossless_air: Annotated[bool, option(SIMULATION, "Leave out the air's absorption.", "--lossless-air")] = False,
    estimate: Annotated[
        bool, option(SIMULATION, "Only print the time and memory that it needs.", "--estimate")
    ] = False,
    max_frequency: Annotated[
        float | None,
        option(
            WAVES,
            "Where waves end; with no --method, nothing above it is simulated. Twice as high takes 16 times as long.",
            metavar="HZ",
        ),
    ] = None,
    fit_grid: Annotated[
        bool, option(WAVES, "Take smaller cells, so that the main walls lie where they are drawn.", "--fit-grid")
    ] = False,
    grid: Annotated[
        Literal["cubic", "fcc"] | None,
        option(WAVES, "The face-centred grid, fcc, is faster.", show_default="fcc for hybrid, else cubic"),
    ] = None,
    points_per_wavelength: Annotated[
        float, option(WAVES, "Points per wavelength at --max-frequency.", metavar="N", show_default="10.5; 7.7 on fcc")
    ] = 10.5,
    bandwidth: Annotated[
        float | None, option(RAYS, "The top of the result.", metavar="HZ", show_default="20000")
    ] = None,
    rays: Annotated[
        int | None, option(RAYS, "Rays for each band.", metavar="N", show_default="to suit the room")
    ] = None,
    image_order: Annotated[
        int | None, option(RAYS, "Specular reflections that are found exactly.", metavar="N", show_default="3")
    ] = None,
    seed: Annotated[int | None, option(RAYS, "The seed of the rays.", metavar="N", show_default="0")] = None,
    play: Annotated[
        Path | None, option(SPEECH, "A dry sound, to write as each receiver hears it.", metavar="WAV")
    ] = None,
    speech: Annotated[
        float | None,
        option(SPEECH, "For STI: the talker's dB(A) at 1 m.", metavar="DB", show_default="60 with --noise"),
    ] = None,
    noise: Annotated[
        str | None,
        option(
            SPEECH, "For STI: the background in dB(A), or in dB in the seven octaves from 125 Hz.", metavar="DB,..."
        ),
    ] = None,
    require_t30: Annotated[
        str | None, option(REQUIREMENTS, "Seconds, for the receivers' mean T30 in each band.", metavar="LOW:HIGH")
    ] = None,
    require_bands: Annotated[
        str | None,
        option(
            REQUIREMENTS, "The bands that --require-t30 judges, in Hz.", metavar="LOW:HIGH", show_default="500:2000"
        ),
    ] = None,
    require_sti: Annotated[
        float | None, option(REQUIREMENTS, "The least STI at every receiver.", metavar="STI")
    ] = None,
    out: Annotated[
        Path, option(RESULTS, "The folder to write to.", "--out", "-o", file_okay=False, metavar="DIR")
    ] = Path("ringd-response"),
    bands: Annotated[Literal["octave", "third"], option(RESULTS, "Octaves or third octaves.")] = "octave",
    sample_rate: Annotated[
        int, option(RESULTS, "The impulse responses' sample rate.", min=1, max=1_000_000, metavar="HZ")
    ] = 48_000,
    plane: Annotated[
        list[str] | None,
        option(RESULTS, "A plane to map. Repeatable.", "--map", metavar="AXIS=METRES", show_default="at the receivers"),
    ] = None,
    map_frequency: Annotated[
        list[float] | None,
        option(RESULTS, "A frequency to map. Repeatable.", metavar="HZ", show_default="each octave of the waves"),
    ] = None,
    map_parameter: Annotated[
        list[str] | None, option(RESULTS, "Also map sti, t30, edt, c50, c80, d50 or g. Repeatable.", metavar="NAME")
    ] = None,
    map_spacing: Annotated[
        float | None, option(RESULTS, "Between those maps' points.", metavar="METRES", show_default="to suit the room")
    ] = None,
    url: OwnUrl = None,
    backend: OwnBackend = "auto",
) -> None:
    """Simulate a room's impulse responses, and write WAV files, a table and a report.

    It starts a daemon of its own unless one is given. The exit status is 3 if a requirement fails.
    """
    from . import inputs, terminal
    from .files import Folder
    from .job import ResponseJob
    from .parameter_maps import mapped
    from .places import places
    from .requirements import judge
    from .run import estimate_job, run_job
    from .treatment import treat

    room = inputs.room(mesh, size, unit, names, encoding, up)
    sources, source_aims = places("source", source, source_type, source_facing, None, encoding)
    receivers, receiver_aims = places("receiver", receiver, receiver_type, receiver_facing, hrtf, encoding)
    variants, treatments = treat(inputs.variants(materials or [], encoding), objects or [], encoding)
    method = method or ("hybrid" if max_frequency is None else "wave")
    job = ResponseJob(
        room=room,
        sources=sources,
        receivers=receivers,
        aims=source_aims | receiver_aims,
        variants=variants,
        objects=treatments,
        method=method,
        fields={
            "max_frequency": max_frequency,
            "fit_grid": fit_grid or None,
            "grid": grid,
            "points_per_wavelength": points_per_wavelength if is_flag(context, "points_per_wavelength") else None,
            "sound_speed": sound_speed,
            "air": inputs.air(temperature, humidity, lossless_air),
            "bandwidth": bandwidth,
            "rays": rays,
            "image_order": image_order,
            "seed": seed,
        },
        duration=duration,
        planes=[inputs.plane(text) for text in plane or ()],
        map_frequencies=map_frequency or [],
        mapped=mapped(map_parameter or [], map_spacing, method),
        bands=bands,
        speech=inputs.speech(speech, noise),
        sound=inputs.sound(play) if play else None,
    )
    job.check()
    requirements = inputs.requirements(require_t30, require_bands, require_sti, job)
    if estimate:
        with any_daemon(url, backend) as client:
            terminal.print_estimates(job, estimate_job(client, job))
        return
    with Folder(out, job, sample_rate) as folder:
        with any_daemon(url, backend) as client:
            results = run_job(client, job, folder.add_sounds)
        verdicts = judge(requirements, results)
        folder.finish(results, verdicts)
    terminal.print_results(job, results, verdicts, folder)
    if not all(verdict.passed for verdict in verdicts):
        raise typer.Exit(_NOT_MET)
