"""`ringd response` with rays: variants, listening, requirements and boxes."""

import json
import re
from pathlib import Path

import numpy as np
import pytest
from scipy.io import wavfile
from scipy.signal import fftconvolve

from ringd import example
from ringd.cli.demo import music
from ringd.cli.response import inputs
from ringd.cli.response.results import smoothed_spectra
from ringd.cli.response.sounds import sound_names
from tests.service.cli.box_runs import DRY, RATE, table
from tests.service.cli.test_response import AWKWARD, Page

OCTAVES = [63, 125, 250, 500, 1000, 2000, 4000, 8000]


def test_variants_are_judged_and_heard_at_one_gain(respond):
    flags = {"play": "dry.wav", "sample_rate": RATE, "require_t30": ":0.35", "require_sti": 0.5}
    result = respond(f"--materials={AWKWARD[1].replace('=', '')}=dead.csv", **flags)
    assert result.status == 3 and re.findall("PASS|FAIL", result.out) == ["FAIL", "PASS", "PASS", "PASS"]

    rows, gains, peaks = table(), [], []
    assert [int(row["band"]) for row in rows] == 2 * OCTAVES and rows[0]["variant"] == "live"
    for row, absorption in (rows[3], 0.2), (rows[11], 0.4):
        assert float(row["sabine"]) == pytest.approx(0.161 * 60 / (94 * absorption), rel=0.02)
        wanted = fftconvolve(DRY, wavfile.read(f"out/{row['wav']}")[1])
        heard = wavfile.read(f"out/{row['heard']}")[1].astype(float)
        gains.append(heard @ wanted / (wanted @ wanted))
        peaks.append(np.abs(heard).max())
        assert heard == pytest.approx(gains[-1] * wanted, abs=1)
    assert gains[0] == pytest.approx(gains[1], rel=1e-3) and 28_000 < max(peaks) < 32_000

    page = Page(Path("out/report.html"))
    assert {"PASS", "FAIL", "rays", "Sabine, s", rows[-1]["variant"]} <= set(page.texts)
    assert "<b id" not in Path("out/report.html").read_text("utf-8")


@pytest.mark.slow
def test_the_default_is_hybrid_with_every_octave_and_sti(respond, client):
    result = respond(method=None, duration=0.7, seed=5, noise="50,50,50,50,50,50,50", require_sti=0.3)
    assert result.status == 0, result.err
    room = {"size": (5, 4, 3), "walls": {"absorption": 0.2}, "source": (1, 1, 1.5), "duration": 0.7}
    ears = [{"name": "R1", "position": (4, 2.5, 1.2)}]
    with client.create_response(**room, method="hybrid", rays=3000, seed=5, receivers=ears) as direct:
        [item] = direct.acoustics(speech=60, noise=[50] * 7).items
    rows = table()
    assert (rows[0]["method"], rows[-1]["method"]) == ("wave", "geometric")
    assert [float(row["t30"]) for row in rows] == pytest.approx(item.t30, abs=1e-3)
    assert float(rows[0]["sti"]) == pytest.approx(item.sti, abs=1e-3) and f"{item.sti:.2f}" in result.out


@pytest.mark.slow
def test_a_room_that_rings_longer_than_sabine_keeps_its_t30(respond):
    walls = {"ceiling": {"absorption": 0.9, "scattering": 0}, "*": {"absorption": 0.05, "scattering": 0.01}}
    Path("uneven.json").write_text(json.dumps(walls))
    result = respond(materials="uneven.json", bandwidth=1500, bands="third")
    assert "rings for longer" in result.err and "warning: duration" not in result.err
    rows = table()
    assert rows[1]["band"] == "63" and all(float(row["t30"]) > 2 * float(row["sabine"]) for row in rows)


@pytest.mark.slow
def test_a_missing_figure_never_passes(respond):
    result = respond(duration=0.1, bandwidth=1500, require_t30="0:100", require_sti=0)
    assert result.status == 3 and "PASS" not in result.out and "warning: duration" in result.err
    assert "no value at 500 Hz" in result.out and "no value at R1" in result.out


def test_an_estimate_writes_nothing(respond):
    result = respond("--estimate", "--source=2,2,2", duration=0.5)
    assert result.status == 0 and not Path("out").exists()
    assert "0.5 s with 3,000 rays" in result.out and "for 2 runs" in result.out


@pytest.mark.parametrize(
    ("flags", "words"),
    [
        ({}, "in 31x24x18 cells"),
        ({"grid": "fcc"}, "on 22x18x13 fcc points"),
        ({"grid": "fcc", "points_per_wavelength": 10.5}, "on 31x24x18 fcc points"),
        ({"method": "hybrid"}, "fcc points"),
        ({"method": "hybrid", "grid": "cubic"}, "cells"),
    ],
)
def test_the_grid_and_its_points_can_be_chosen(respond, flags, words):
    result = respond("--estimate", **{"method": None, "rays": None, "max_frequency": 200, "duration": 0.5} | flags)
    assert words in result.out, result.err


@pytest.mark.parametrize(
    ("changes", "words"),
    [
        ({"play": "live.csv"}, "--play.*not a WAV"),
        ({"play": "absent.wav"}, "cannot read absent.wav"),
        ({"size": None}, "mesh file, or --size"),
        ({"size": "5,0,3"}, "size"),
        ({"unit": "ft"}, "a box is in metres"),
        ({"materials": None}, "no wall is given for x0"),
        ({"materials": example.MESH.with_name("materials.csv")}, "no face 'Absorbers'"),
        ({"method": "wave"}, "--max-frequency"),
        ({"max_frequency": 200}, "has no grid"),
        ({"map": "z=1"}, "no map of tones"),
        ({"noise": "30,30"}, "--noise.*seven"),
        ({"speech": "nan"}, "--speech"),
        ({"require_t30": "0.6"}, "LOW:HIGH"),
        ({"require_t30": "0.6:0.4"}, "LOW:HIGH"),
        ({"require_t30": "0:1", "require_bands": "600:700"}, "no band"),
        ({"require_sti": 60}, "from 0 to 1"),
    ],
)
def test_bad_usage_is_reported_before_any_work(respond, changes, words):
    result = respond(**changes)
    [line] = result.err.strip().splitlines()
    assert result.status == 2 and re.search(words, line) and not Path("out").exists(), line


def test_a_fault_in_the_last_variant_is_found_before_the_first_runs(respond):
    Path("typo.csv").write_text("*,plastre\n")
    result = respond("--materials=typo.csv")
    assert result.status == 1 and re.fullmatch("error: typo: .*plastre.*\n", result.err.lstrip())


def test_a_file_name_may_hold_an_equals_sign(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("a=0.2.csv").write_text("*,0.2\n")
    assert list(inputs.variants(["a=0.2.csv"], None)) == [""]
    assert list(inputs.variants(["a=0.2.csv", "b=a=0.2.csv"], None)) == ["a=0.2", "b"]


def test_one_level_of_noise_is_a_weighted():
    level, noise = inputs.speech(None, "35")
    squares = (1000 * 2.0 ** np.arange(-3, 4)) ** 2
    poles = (squares + 20.6**2) * np.sqrt((squares + 107.7**2) * (squares + 737.9**2)) * (squares + 12194**2)
    weights = 20 * np.log10(12194**2 * squares**2 / poles) + 2
    assert level == 60 and 10 * np.log10((10 ** ((noise + weights) / 10)).sum()) == pytest.approx(35, abs=0.1)


def test_the_smoothed_spectrum_of_an_impulse_is_flat():
    samples = np.zeros((2, 100), np.float32)
    samples[0, 7] = 0.1
    frequencies, (impulse, silence) = smoothed_spectra(samples, 48_000, 20_000)
    assert impulse == pytest.approx([-20] * len(frequencies), abs=1e-3) and set(silence) == {None}


def test_long_names_fit_a_file_system_and_spare_the_dry_sound():
    [name] = sound_names(*[["é" * 200]] * 4).values()
    assert len(name.encode()) < 255
    assert list(sound_names([""], ["a"], ["b"], taken=["A-b.wav"]).values()) == ["a-b-2.wav"]


def test_materials_and_surfaces_are_listed(ringd, daemon, http):
    assert json.loads(ringd("materials", "--json").out)["items"] == http.get("/v1/materials").json()["items"]
    assert re.search(r"^carpet( +0\.\d\d){6} ", ringd("materials").out, re.MULTILINE)
    command = "surfaces", example.MESH.with_name("classroom") / "class.obj", "--unit=m", "--url", daemon.url
    listed = ringd(*command).out
    assert re.search("Floor +66.6", listed) and "x 0 to 9, y 0 to 7.4, z 0 to 3.1" in listed
    assert "Ceiling,,,,,,\n" in ringd(*command, "--csv").out


def test_the_demos_sound_passes_the_checks_of_play(tmp_path):
    (tmp_path / "music.wav").write_bytes(music.wav())
    assert inputs.sound(tmp_path / "music.wav").seconds == pytest.approx(music.SECONDS, abs=0.5)
