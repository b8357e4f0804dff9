"""Times directional responses against omnidirectional ones through the daemon, from the request to the samples.

python -m benchmarks.direction FOLDER      # the folder holds hall.obj, materials.json and positions.json
"""

import argparse
import json
import statistics
import time
from pathlib import Path

from ringd.daemon.launcher import local_daemon
from ringd_client import Client

RECEIVERS = {"omni": {}, "order 3": {"type": "ambisonic", "order": 3}, "binaural": {"type": "binaural"}}
CLASSROOM = {"size": (8, 6, 3), "walls": {"absorption": 0.2, "scattering": 0.3}, "source": (1, 3, 1.5), "duration": 1}
WAVES_TO = 1000, 250  # hertz, in the classroom and in the hall


def seconds(client, body, positions, kind, seed):
    receivers = [{"name": str(number), "position": at} | RECEIVERS[kind] for number, at in enumerate(positions)]
    began = time.perf_counter()
    with client.create_response(**body, receivers=receivers, seed=seed) as response:
        response.response()
        return time.perf_counter() - began


def compare(client, label, body, positions, runs):
    """Take turns between the kinds of receiver. The first round warms the caches, and does not count."""
    rounds = [[seconds(client, body, positions, kind, seed) for kind in RECEIVERS] for seed in range(runs + 1)]
    medians = dict(zip(RECEIVERS, map(statistics.median, zip(*rounds[1:], strict=True)), strict=True))
    times = ", ".join(f"{kind} {time:.3f} s ({time / medians['omni']:.2f})" for kind, time in medians.items())
    print(f"{label}, {body['method']}: {times}", flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("folder", type=Path)
    parser.add_argument("--methods", nargs="+", default=["geometric", "hybrid"])
    parser.add_argument("--runs", type=int, default=3)
    arguments = parser.parse_args()
    positions = json.loads((arguments.folder / "positions.json").read_text())
    with local_daemon() as daemon, Client(daemon.url) as client:
        hall = {
            "mesh": client.upload_mesh(arguments.folder / "hall.obj", unit="m").id,
            "materials": json.loads((arguments.folder / "materials.json").read_text()),
            "source": positions["sources"][0],
            "duration": 3,
        }
        print(client.devices()[0].name)
        for label, room, seats in [
            ("a classroom, 1 receiver", CLASSROOM, [(6, 2.5, 1.2)]),
            ("a classroom, 4 receivers", CLASSROOM, [(x, 2.5, 1.2) for x in (3, 4, 5, 6)]),
            ("the hall, 1 receiver", hall, positions["receivers"][:1]),
            ("the hall, all its receivers", hall, positions["receivers"]),
        ]:
            for method in arguments.methods:
                top = {"max_frequency": WAVES_TO["mesh" in room]} if method == "wave" else {}
                compare(client, label, room | top | {"method": method}, seats, arguments.runs)


if __name__ == "__main__":
    main()
