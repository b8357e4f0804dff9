"""Every FDTD variant under compute-sanitizer, where the toolkit has it and the host lets it run."""

import shutil
import subprocess
import sys
from pathlib import Path

import pytest

pytestmark = [pytest.mark.gpu, pytest.mark.skipif(not shutil.which("compute-sanitizer"), reason="it is not installed")]


@pytest.mark.parametrize("tool", ["memcheck", "racecheck", "synccheck"])
def test_the_kernels_are_clean(tool):
    tests = [
        sys.executable,
        "-m",
        "pytest",
        "-q",
        Path(__file__).with_name("test_variants.py"),
        Path(__file__).with_name("test_walls.py"),
        Path(__file__).with_name("test_box_waves.py"),
        "-k",
        "(any_tile and (tile2 or tile4)) or (everywhere and tile2) or (fourier_sum and 1-1) or (any_team and few)",
    ]
    run = subprocess.run(
        ["compute-sanitizer", "--tool", tool, "--error-exitcode", "9", *tests], capture_output=True, text=True
    )
    if "Device not supported" in run.stdout:
        pytest.skip("compute-sanitizer cannot run on this host")
    assert run.returncode == 0 and "10 passed" in run.stdout, run.stdout[-4000:]
