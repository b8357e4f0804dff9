"""The CPU backend through the daemon, beside Devito on the same cores.

python3 -m venv /tmp/devito && /tmp/devito/bin/pip install devito      # which needs a C compiler
python -m benchmarks.cpu /tmp/devito/bin/python [SIDE]
"""

import os
import subprocess
import sys
from pathlib import Path

from ringd.cli.bench.boxes import lossy_room, step_seconds
from ringd.daemon.launcher import local_daemon
from ringd_client import Client
from ringd_kernels.util import host


def main() -> None:
    python, side = sys.argv[1], int(sys.argv[2]) if sys.argv[2:] else 256
    peer = [python, "-I", Path(__file__).with_name("devito_box.py"), f"{side}", "200"]
    threads = {"OMP_NUM_THREADS": f"{host.cores()}", "OMP_PROC_BIND": "true"}
    devito = float(subprocess.check_output(peer, env=os.environ | threads))
    with local_daemon("--backend", "cpu") as daemon, Client(daemon.url) as client:
        name = client.devices()[0].name
        with lossy_room(client, (side, side, side)) as room:
            ringd = step_seconds(room)
    print(f"{name}, {side}³: {ringd * 1e3:.2f} ms a step, and Devito {devito * 1e3:.2f} ms: {devito / ringd:.2f}×")


if __name__ == "__main__":
    main()
