"""The demo's steps, and the summary that it prints."""

import math
from pathlib import Path
from typing import Annotated

import typer

from ..connect import OwnBackend, any_daemon
from ..output import by

_SAMPLE_RATE = 48_000


def demo(
    out: Annotated[Path, typer.Option(file_okay=False, metavar="DIR", help="The folder to write to.")] = Path(
        "ringd-demo"
    ),
    url: Annotated[str | None, typer.Option("--url", metavar="URL", help="Use this daemon and start none.")] = None,
    backend: OwnBackend = "auto",
) -> None:
    """Simulate the example room, and write a report, a picture and WAV files.

    It starts a daemon of its own, and stops it afterwards.
    """
    from ringd.export.wav import audible_wav
    from ringd_client import Simulation

    from ..response.files import Folder, print_fields
    from ..response.run import run_job
    from . import picture, room

    folder = Folder(out, room.JOB, _SAMPLE_RATE)

    def add_sounds(source: str, simulation: Simulation) -> None:
        folder.add_sounds(source, simulation)
        stereo = simulation.response(_SAMPLE_RATE, receivers=["left", "right"])
        (out / "room.wav").write_bytes(audible_wav(stereo, _SAMPLE_RATE))

    with any_daemon(url, backend) as client:
        job, frames = room.prepare(client)
        results = run_job(client, job, add_sounds)
    folder.finish(job, results)
    picture.draw(results, frames).save(out / "room.png")

    [result], device = results.by_source, results.device
    info = result.info
    size = by(round(metres, 1) for metres in results.mesh.bounds[1])
    rate = math.prod(info.shape) * info.step / result.seconds
    print_fields(
        {
            "Room": f"{size} m in {by(info.shape)} cells, up to {info.max_frequency:.0f} Hz",
            "Device": f"{device.name} ({device.backend}), kernel {info.kernel}",
            "Speed": f"{info.step:,} steps in {result.seconds:.1f} s, {rate / 1e9:.3g} billion cells a second",
            "Picture": out / "room.png",
            "Sound": out / "room.wav",
            "Report": folder.report,
        }
    )
