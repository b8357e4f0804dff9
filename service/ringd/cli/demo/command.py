"""The demo's course, and what it tells the user."""

import math
import signal
import sys
from contextlib import ExitStack
from pathlib import Path
from typing import Annotated, Literal

import typer

from ..options import connect
from ..output import by, console, printable, progress_bar


def demo(
    out: Annotated[
        Path, typer.Option(file_okay=False, metavar="DIR", help="Where to leave room.png and room.wav.")
    ] = Path("ringd-demo"),
    url: Annotated[str | None, typer.Option("--url", metavar="URL", help="Use this daemon and start none.")] = None,
    backend: Annotated[
        Literal["auto", "cuda", "cpu"],
        typer.Option(envvar="RINGD_BACKEND", help="The backend of the daemon that the demo starts."),
    ] = "auto",
) -> None:
    """Simulate a pulse in a room, and leave a picture and a WAV file.

    It starts a daemon of its own, and stops it afterwards.
    """
    from ...local import local_daemon
    from . import picture, room, sound

    for number in (signal.SIGTERM, signal.SIGHUP):  # unwind, as Ctrl-C does, so that the daemon is stopped
        if signal.getsignal(number) != signal.SIG_IGN:
            signal.signal(number, lambda number, _: sys.exit(128 + number))
    out.mkdir(parents=True, exist_ok=True)

    with ExitStack() as stack:
        if url is None:
            with console(stderr=True).status("Starting a daemon (the first start compiles kernels)"):
                url = stack.enter_context(local_daemon("--backend", backend)).url
        client = stack.enter_context(connect(url))
        bar = stack.enter_context(progress_bar())
        task = bar.add_task(f"Simulating {room.SECONDS} s of sound", total=1)
        result = room.simulate(client, lambda done: bar.update(task, completed=done))

    picture.draw(result).save(out / "room.png")
    sound.write_wav(out / "room.wav", result.samples, result.info.dt)

    info, device = result.info, result.device
    rate = math.prod(info.shape) * info.step / result.seconds
    summary = {
        "Room": f"{by(info.size)} m in {by(info.shape)} cells, up to {info.max_frequency:.0f} Hz",
        "Device": f"{device.name} ({device.backend}), kernel {info.kernel}",
        "Speed": f"{info.step:,} steps in {result.seconds:.1f} s, {rate / 1e9:.3g} billion cells a second",
        "Picture": out / "room.png",
        "Sound": out / "room.wav",
    }
    for name, value in summary.items():
        print(f"{name:9}{printable(str(value))}")
