"""Checks that the manual's links resolve, that its lists are complete, and that its snippets work as printed."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path
from typing import get_args

import numpy as np
import pytest
from PIL import Image
from scipy.io import wavfile

from ringd.cli.example import example
from ringd_client import models
from tests.paths import ROOT, importable
from tests.surface.describe import surface

PATHS = ROOT / "README.md", *sorted(ROOT.glob("docs/**/*.md"))
PAGES = {page.name: page for page in PATHS}
FENCED = re.compile(r"^```(\w*)\n(.*?)^```", re.DOTALL | re.MULTILINE)
# Snippets with these words are skipped, because they install, never end, take hours or need other machines.
CANNOT_RUN = "make demo", "ringd serve", "docker compose", "-m benchmarks", "tcp://HEAD"


def prose(page):
    return FENCED.sub("", page.read_text("utf-8"))


def anchors(page):
    headings = re.findall(r"^#+ (.*)", prose(page), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def snippets(name, language):
    blocks = FENCED.findall(PAGES[name].read_text("utf-8"))
    return [code for kind, code in blocks if kind == language and not any(words in code for words in CANNOT_RUN)]


def pages_with(language, tested_apart):
    return [name for name in PAGES if snippets(name, language) and name not in tested_apart]


def decimals(text):
    return [float(number) for number in re.findall(r"-?\d+\.\d+", text)]


def test_no_two_pages_share_a_name():
    assert len(PAGES) == len(PATHS)


@pytest.mark.parametrize("name", PAGES)
def test_links_lead_somewhere(name):
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", prose(PAGES[name])):
        target = PAGES[name].parent / (path or name)
        assert target.exists(), f"{path} does not exist"
        assert not anchor or anchor in anchors(target), f"{target.name} has no #{anchor}"


def test_the_readme_leads_to_every_page():
    assert set(re.findall(r"\(docs/(?:\w+/)?([\w-]+\.md)", prose(PAGES["README.md"]))) == PAGES.keys() - {"README.md"}


def test_the_source_files_that_are_named_exist():
    folders = "benchmarks", "clients", "examples", "kernels", "service", "tests"
    files = [path.as_posix() for folder in folders for path in (ROOT / folder).rglob("*.*")]
    named = {path for page in PAGES.values() for path in re.findall(r"`([\w/]+\.(?:py|cuh?))`", prose(page))}
    assert named and not [path for path in named if not any(file.endswith(f"/{path}") for file in files)]


def test_every_route_and_command_is_listed():
    public, api, cli = surface(), prose(PAGES["api.md"]), prose(PAGES["cli.md"])
    routes = {(method.upper(), path) for path, methods in public["openapi"]["paths"].items() for method in methods}
    index = api.partition("## Routes")[2].partition("##")[0].replace("…", "/v1/simulations/{id}")
    listed = {
        (method, path) for methods, path in re.findall(r"`([A-Z ]+) (/\S+)`", index) for method in methods.split()
    }
    assert listed == routes | {("WS", "/v1/simulations/{id}/ws")}
    for command in get_args(get_args(models.Command)[0]):
        assert f"`{command.model_fields['type'].default}`" in api.partition("## Commands")[2].partition("##")[0]
    for command in public["cli"]:
        assert re.search(rf"`{command.removeprefix('ringd sim ')}\b", cli), command


@pytest.fixture
def workdir(daemon, tmp_path, monkeypatch):
    """A reader's directory, with the files that the snippets name, and `ringd` on the path."""
    monkeypatch.setenv("PYTHONPATH", importable()["PYTHONPATH"])
    monkeypatch.setenv("PATH", str(tmp_path), prepend=os.pathsep)
    monkeypatch.setenv("RINGD_URL", daemon.url)
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    monkeypatch.chdir(tmp_path)
    Path("ringd").write_text(f'#!/bin/sh\nexec "{sys.executable}" -P -m ringd "$@"\n')
    Path("ringd").chmod(0o700)
    example()
    np.save("rows.npy", np.ones((3, 100)))
    for name in "one.bin", "film.mkv", "names.txt", "txids.txt":
        Path(name).write_text("".join(f"{number:064x}\n" for number in range(5)))


@pytest.fixture
def shell(daemon, workdir):
    """Runs a page's snippets against the tests' daemon, and returns their output. An HTTP error fails the test."""
    if not shutil.which("curl"):
        pytest.skip("curl is not installed")

    def run(name, **variables):
        script = re.sub(r"(http://)?(localhost|127\.0\.0\.1):8470", daemon.url, "".join(snippets(name, "sh")))
        if name == "responses.md":  # the demo's test runs this room with all its rays, which takes a CPU a minute
            script = script.replace("receivers.csv\n", "receivers.csv --rays 20000\n")
        strict = 'curl() { command curl --fail-with-body "$@"; }\n'
        return subprocess.check_output(["sh", "-ec", strict + script], env=os.environ | variables, text=True)

    return run


def run_python(name):
    names = {}
    for snippet in snippets(name, "python"):
        exec(snippet, names)
    return names


@pytest.mark.slow
def test_the_quick_start_in_the_shell(shell, client):
    assert '"completed"' in shell("README.md")
    assert "T30" in Path("ringd-response/report.html").read_text("utf-8")
    assert len(Image.open("wave.png").getcolors(10**4)) > 20
    assert client.simulations() == []


@pytest.mark.slow
def test_the_tutorial_prints_its_verdicts_and_dries_the_sound(shell):
    printed, [verdicts] = shell("tutorial.md"), snippets("tutorial.md", "")

    assert re.findall("PASS|FAIL", printed) == re.findall("PASS|FAIL", verdicts) and "exit status 3" in printed
    for ours, shown in zip(*(re.findall("(?:PASS|FAIL).*", text) for text in (printed, verdicts)), strict=True):
        assert np.mean(decimals(ours)) == pytest.approx(np.mean(decimals(shown)), abs=0.04)
    compared = Path("ringd-example/classroom/compared")
    sounds = (wavfile.read(compared / f"music-{name}-teacher-middle.wav") for name in ("before", "after"))
    before, after = (samples[4 * rate : 9 * rate // 2].std() for rate, samples in sounds)  # after the last clap
    assert 0 < after < before / 4


EXPECTED_OUTPUT = {
    "treatment.md": "bare-S1-R1.wav and 1 more",
    "datasets.md": "20 rooms computed",
    "listening.md": '{"real":[',
    "cli.md": "step=2000",
    "fft.md": '{"real":[10.0,-2.0,-2.0,-2.0],"imag":[0.0,2.0,0.0,-2.0]}',
    "hashing.md": '{"digests":["ba7816bf8f01cfea414140de5dae2223b00361a396177a9cb410ff61f20015ad"]}',
    "responses.md": "T30",
    "restarts.md": '"completed"',
}


@pytest.mark.slow
@pytest.mark.parametrize("name", pages_with("sh", tested_apart={"README.md", "tutorial.md"}))
def test_shell_snippets_run(shell, client, name):
    assert EXPECTED_OUTPUT[name] in shell(name, ID=client.create_simulation(shape=(8, 8, 8)).id)


def test_the_quick_start_from_python(workdir):
    pressure = run_python("README.md")["pressure"]
    assert pressure.shape == (1, 1200) and abs(pressure).max() > 0.2


@pytest.mark.slow
def test_the_room_is_made_as_printed(workdir):
    names = run_python("rooms.md")
    with names["client"] as client:
        assert names["room"].info().materials["Absorbers"].fit_error < 0.05
        client.delete_mesh(names["mesh"].id)


@pytest.mark.slow
def test_the_response_rings_as_a_studio_does(workdir):
    names = run_python("responses.md")
    assert names["samples"].shape == (1, 38_400) and all(0.2 < seconds < 0.8 for seconds in names["t30"])


@pytest.mark.parametrize(
    "name", pages_with("python", tested_apart={"README.md", "tutorial.md", "rooms.md", "responses.md"})
)
@pytest.mark.slow
def test_python_snippets_run_and_leave_nothing_behind(workdir, client, name):
    run_python(name)
    assert client.simulations() == client.buffers() == client.jobs() == []
