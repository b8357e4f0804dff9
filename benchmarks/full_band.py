"""Times a full-band response of a large hall through the daemon, from the request to its figures and samples.

python -m benchmarks.full_band FOLDER      # the folder holds hall.obj, materials.json and positions.json
"""

import json
import statistics
import sys
import time
from pathlib import Path

from ringd.daemon.launcher import local_daemon
from ringd_client import Client

RUNS = 4  # the first also compiles kernels and measures the mesh, and is reported apart


def main() -> None:
    folder = Path(sys.argv[1])
    positions = json.loads((folder / "positions.json").read_text())
    with local_daemon() as daemon, Client(daemon.url) as client:
        body = {
            "mesh": client.upload_mesh(folder / "hall.obj", unit="m").id,
            "materials": json.loads((folder / "materials.json").read_text()),
            "source": positions["sources"][0],
            "receivers": [{"name": str(number), "position": at} for number, at in enumerate(positions["receivers"])],
            "duration": 3,
        }
        print(client.devices()[0].name)
        for method in ("geometric", "hybrid"):
            runs = []
            for seed in range(RUNS):
                times = [time.perf_counter()]
                with client.create_response(**body, method=method, seed=seed) as response:
                    for step in (response.ping, response.acoustics, response.response):
                        step()
                        times.append(time.perf_counter())
                    rays = response.info().rays
                runs.append([end - times[0] for end in times[1:]])
            started, figures, samples = map(statistics.median, zip(*runs[1:], strict=True))
            print(
                f"{method}, {rays} rays: started after {started:.2f} s, figures after {figures:.2f} s, samples after "
                f"{samples:.2f} s; the first run took {runs[0][-1]:.2f} s"
            )


if __name__ == "__main__":
    main()
