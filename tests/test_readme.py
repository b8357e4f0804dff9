"""The README's quick start works as printed."""

import os
import re
import shutil
import subprocess
from pathlib import Path

import pytest
from PIL import Image

QUICK_START = (Path(__file__).parents[1] / "README.md").read_text("utf-8").partition("## Quick start")[2]


def snippet(language):
    return re.search(rf"```{language}\n(.*?)```", QUICK_START, re.DOTALL)[1]


@pytest.mark.skipif(not shutil.which("curl"), reason="curl is not installed")
def test_with_curl(daemon, http, tmp_path):
    environment = os.environ | {"RINGD_URL": daemon.url, "no_proxy": "127.0.0.1"}
    output = subprocess.check_output(["sh", "-ec", snippet("sh")], cwd=tmp_path, env=environment, text=True)
    assert '"completed"' in output
    assert len(Image.open(tmp_path / "wave.png").getcolors(10**4)) > 20
    assert http.get("/v1/simulations").json()["items"] == []


def test_from_python(daemon, monkeypatch):
    monkeypatch.setenv("RINGD_URL", daemon.url)
    names = {}
    exec(snippet("python"), names)
    assert names["pressure"].shape == (1, 1200) and abs(names["pressure"]).max() > 0.2
