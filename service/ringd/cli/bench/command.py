"""The flags and output of `ringd bench`."""

import json
from enum import StrEnum
from typing import Annotated

import typer

from ..output import console, print_table


class Part(StrEnum):
    FDTD = "fdtd"
    FFT = "fft"
    HASH = "hash"


def bench(
    only: Annotated[list[Part] | None, typer.Option(help="Measure just this part; it repeats.")] = None,
    side: Annotated[
        list[int] | None, typer.Option(min=4, help="A cube's side in cells, in place of the usual ones; it repeats.")
    ] = None,
    device: Annotated[int, typer.Option(min=0, help="The GPU to measure.")] = 0,
    as_json: Annotated[bool, typer.Option("--json", help="Print the rows as JSON.")] = False,
) -> None:
    """Measure each kernel's speed on this machine's GPU, as a ratio to a baseline on the same GPU.

    It takes about a minute, starts a daemon of its own, and needs the GPU to itself. Without a GPU it gives the CPU
    backend's FDTD speed.
    """
    from ringd.devices import Devices
    from ringd.settings import Settings
    from ringd_kernels.diagnosis import gpu_present

    from . import rows

    gpu, parts, notes = device if gpu_present() else None, only or list(Part), console(stderr=True)
    devices = Devices(Settings(backend="cpu" if gpu is None else "cuda", devices=(device,)))  # raises if it is unusable
    name = devices.choose(None).backend.description.name
    devices.close()
    if gpu is None:
        notes.print("There is no NVIDIA GPU, so there are no ratios, and no rows for FFTs and hashes.")
    measured: list[rows.Row] = []
    with notes.status(f"Measuring {name}"):
        if Part.FDTD in parts:
            measured += rows.fdtd(gpu, side or ())
        if Part.FFT in parts and gpu is not None:
            measured += rows.fft(gpu)
        if Part.HASH in parts and gpu is not None:
            measured += rows.nodes(gpu)
    if as_json:
        print(json.dumps({"device": name, "items": [row._asdict() | {"ratio": row.ratio} for row in measured]}))
        return
    console().print(name)
    header = "WHAT", "KERNEL", "µs", "RATE", "BASELINE", "µs", "RATIO"
    table = [
        (row.what, row.kernel, f"{row.seconds * 1e6:,.2f}", row.rate)
        + ((row.baseline, f"{row.baseline_seconds * 1e6:,.2f}", f"{row.ratio:.2f}×") if row.baseline_seconds else ())
        for row in measured
    ]
    print_table(header[: 4 if gpu is None else None], table)
