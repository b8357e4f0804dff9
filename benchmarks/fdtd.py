"""FDTD speed and memory through the daemon, beside the plain kernel on the same card.

python -m benchmarks.fdtd [--plot docs/reference/fdtd.png] [SHAPE ...]      # such as 128 or 97x203x51
"""

import argparse
import math
from collections.abc import Iterator
from typing import NamedTuple

from ringd.cli.bench.boxes import ADMITTANCE, lossy_room, step_seconds
from ringd.daemon.launcher import local_daemon
from ringd_client import Client
from ringd_kernels.cuda.bench.plain import plain_step_seconds

SHAPES = "32", "64", "100", "97x203x51", "128", "256", "512", "960"


class Rates(NamedTuple):
    """In billions of cells a second."""

    grid: str
    ours: float
    plain: float


def measure(client: Client, names: list[str]) -> Iterator[Rates]:
    print("| Grid | Kernel | µs a step | Plain, µs | Ratio | Gcell/s | Bytes a cell |\n" + "|---" * 7 + "|")
    for name in names:
        x, y, z = ([int(side) for side in name.split("x")] * 3)[:3]
        plain, cells = plain_step_seconds((x, y, z), ADMITTANCE), math.prod((x, y, z))
        client.create_simulation(shape=(1, 1, 1)).delete()  # which has the daemon look at its memory
        free = client.devices()[0].memory_free
        with lossy_room(client, (x, y, z)) as room:
            taken = free - client.devices()[0].memory_free
            seconds, kernel = step_seconds(room), room.info().kernel
        rates = Rates(f"{x}³" if x == y == z else f"{x}×{y}×{z}", cells / seconds / 1e9, cells / plain / 1e9)
        memory = f"{taken / cells:.2f}" if cells > 1e8 else ""
        print(
            f"| {rates.grid} | `{kernel}` | {seconds * 1e6:,.2f} | {plain * 1e6:,.2f} "
            f"| {plain / seconds:.2f} | {rates.ours:.0f} | {memory} |",
            flush=True,
        )
        yield rates


def plot(rows: list[Rates], title: str, path: str) -> None:
    from matplotlib.figure import Figure

    panel = Figure((8, 3.6), layout="constrained").subplots()
    places = range(len(rows))
    panel.bar(places, [row.plain for row in rows], -0.38, align="edge", color="silver", label="plain kernel")
    bars = panel.bar(places, [row.ours for row in rows], 0.38, align="edge", label="ringd, through the daemon")
    panel.bar_label(bars, [f"{row.ours / row.plain:.2f}×" for row in rows])
    panel.set_xticks(places, [row.grid for row in rows])
    panel.set(title=title, ylabel="billion cells a second")
    panel.spines[["top", "right"]].set_visible(False)
    panel.legend(loc="upper left", frameon=False)
    panel.figure.savefig(path, dpi=100)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("shapes", nargs="*", default=SHAPES)
    parser.add_argument("--plot", metavar="FILE", help="draw the rates to this image")
    arguments = parser.parse_args()
    with local_daemon("--backend", "cuda", "--devices", "0") as daemon, Client(daemon.url) as client:
        print(card := client.devices()[0].name)
        rows = list(measure(client, arguments.shapes))
    if arguments.plot:
        plot(rows, card, arguments.plot)


if __name__ == "__main__":
    main()
