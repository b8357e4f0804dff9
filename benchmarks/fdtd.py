"""FDTD speed and memory through the daemon, beside the plain kernel on the same card.

python -m benchmarks.fdtd [SHAPE ...]      # such as 128 or 97x203x51
"""

import sys

from ringd.cli.bench.boxes import ADMITTANCE, lossy_room, step_seconds
from ringd.local import local_daemon
from ringd_client import Client
from ringd_kernels.cuda.bench.plain import plain_step_seconds

SHAPES = "32", "64", "100", "97x203x51", "128", "256", "512", "960"


def main() -> None:
    with local_daemon("--backend", "cuda", "--devices", "0") as daemon, Client(daemon.url) as client:
        print(client.devices()[0].name)
        print("| Grid | Kernel | µs a step | Plain, µs | Ratio | Gcell/s | Bytes a cell |\n" + "|---" * 7 + "|")
        for name in sys.argv[1:] or SHAPES:
            x, y, z = ([int(side) for side in name.split("x")] * 3)[:3]
            plain = plain_step_seconds((x, y, z), ADMITTANCE)
            client.create_simulation(shape=(1, 1, 1)).delete()  # which has the daemon look at its memory
            free = client.devices()[0].memory_free
            with lossy_room(client, (x, y, z)) as room:
                taken = free - client.devices()[0].memory_free
                seconds, cells = step_seconds(room), x * y * z
                memory = f"{taken / cells:.2f}" if cells > 1e8 else ""
                print(
                    f"| {x}×{y}×{z} | {room.info().kernel} | {seconds * 1e6:.2f} | {plain * 1e6:.2f} "
                    f"| {plain / seconds:.2f} | {cells / seconds / 1e9:.0f} | {memory} |",
                    flush=True,
                )


if __name__ == "__main__":
    main()
