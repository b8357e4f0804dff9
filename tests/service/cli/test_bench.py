"""`ringd bench` prints a row for each measurement. The speeds themselves are not tested."""

import json
import subprocess
import sys

import pytest

from ringd.daemon.launcher import environment
from ringd_kernels.diagnosis import gpu_present


def bench(*flags):
    command = [sys.executable, "-m", "ringd", "bench", *flags]
    return subprocess.run(command, capture_output=True, text=True, env=environment(), check=True)


@pytest.mark.slow
def test_a_cube_gets_a_row_and_on_a_gpu_a_ratio():
    run = bench("--only", "fdtd", "--side", "8")
    _, header, row = run.stdout.splitlines()
    assert row.startswith("FDTD 8³") and "Gcell/s" in row
    assert ("RATIO" in header) == row.rstrip().endswith("×") == ("no NVIDIA GPU" not in run.stderr) == gpu_present()


@pytest.mark.gpu
def test_a_ratio_is_the_baselines_time_over_ours():
    (row,) = json.loads(bench("--only", "hash", "--json").stdout)["items"]
    assert row["kernel"] == "nodes_aos" and row["ratio"] == row["baseline_seconds"] / row["seconds"] > 0
