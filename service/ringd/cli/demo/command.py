"""The demo's steps, and the summary that it prints."""

from pathlib import Path
from typing import Annotated

import typer

from ..connect import OwnBackend, any_daemon
from ..output import by, print_fields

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

    from ..response.files import Folder
    from ..response.run import run_job, solvers
    from ..response.terminal import print_summary
    from . import music, picture, room, walk

    job = room.job(out / "music.wav")
    assert job.sound

    def add_sounds(variant: str, source: str, simulation: Simulation) -> None:
        folder.add_sounds(variant, source, simulation)
        stereo = simulation.response(_SAMPLE_RATE, receivers=["left", "right"])
        (out / "room.wav").write_bytes(audible_wav(stereo, _SAMPLE_RATE))

    with Folder(out, job, _SAMPLE_RATE) as folder:
        job.sound.path.write_bytes(job.sound.file)
        with any_daemon(url, backend) as client:
            frames = room.frames(client)
            results = run_job(client, job, add_sounds)
            (out / "walk.wav").write_bytes(audible_wav(walk.record(client), music.RATE))
        folder.finish(results)
    picture.draw(results, frames).save(out / "room.png")

    [run], device = results.runs, results.device
    info = run.info
    size = by(round(metres, 1) for metres in results.mesh.bounds[1])
    print_summary(run)
    print_fields(
        {
            "Room": f"{size} m, with waves up to {info.max_frequency:g} Hz and rays up to {info.bandwidth:g} Hz",
            "Device": f"{device.name} ({device.backend}), kernel {info.kernel}",
            "Speed": f"{info.step:,} steps {solvers(info)} took {run.seconds:.1f} s",
            "Picture": out / "room.png",
            "Sound": out / "room.wav",
            "Listen": f"{job.sound.path}, and then {out / folder.sounds.heard['', run.source, 'sofa']}",
            "Walk": f"{out / 'walk.wav'}, on headphones",
            "Report": folder.report,
        }
    )
