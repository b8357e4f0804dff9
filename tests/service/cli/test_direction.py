"""`ringd response` with directional sources and receivers."""

import base64
import io
import re
from pathlib import Path

import numpy as np
import pytest
from scipy.io import wavfile
from scipy.signal import fftconvolve

from ringd.cli.response.aiming import Aiming
from ringd.cli.response.places import places
from tests.service.cli.box_runs import DRY, RATE, table
from tests.service.cli.test_response import Page
from tests.service.direction.sofa_files import SMALL_HEAD, ear_gains, loudspeaker, loudspeaker_gains
from tests.service.geometry.shapes import box, obj

QUICK = {"duration": 0.15, "sample_rate": RATE, "bandwidth": 3000}


def fields(receiver, source="0,0,0", up="z", type=None, facing=None):
    sources, source_aims = places("source", [source], None, None, None, None)
    receivers, receiver_aims = places("receiver", [receiver], type, facing, None, None)
    return Aiming({"source": sources, "receiver": receivers}, source_aims | receiver_aims, up).fields("S1")


def samples(name):
    return wavfile.read(f"out/{name}.wav")[1].T


@pytest.mark.parametrize(
    ("text", "more", "wanted"),
    [
        ("row 1, seat=1,2,3", {}, {"name": "row 1, seat"}),
        ("type=1,2,3", {}, {"name": "type"}),
        ("1,2,3,type=omni", {"type": "binaural", "facing": "+y"}, {}),
        ("1,2,3", {"type": "figure8", "facing": "source"}, {"type": "figure8", "facing": (-1, -2, -3)}),
        ("1,2,3,facing=0,-2,0", {"type": "ambisonic:3"}, {"type": "ambisonic", "order": 3, "facing": (0, -2, 0)}),
        ("1,2,3,type=cardioid,azimuth=90", {}, {"type": "cardioid", "facing": (0, 1, 0)}),
        ("1,2,3,type=cardioid,azimuth=90", {"up": "y"}, {"type": "cardioid", "facing": (0, 0, -1), "up": (0, 1, 0)}),
        ("1,2,3,type=cardioid,elevation=90", {"up": "y"}, {"type": "cardioid", "facing": (0, 1, 0)}),
        ("1,2,3,up=-y,type=binaural", {}, {"type": "binaural", "facing": (1, 0, 0), "up": (0, -1, 0)}),
    ],
)
def test_a_flag_becomes_the_apis_receiver(text, more, wanted):
    assert fields(text, **more) == {"source": (0, 0, 0), "receivers": [{"name": "R1", "position": (1, 2, 3)} | wanted]}


def test_a_source_faces_a_receiver_by_its_name():
    source = fields("seat=1,2,3", "1,1,1,type=piston,radius=0.1,facing=seat")["source"]
    assert source == {"position": (1, 1, 1), "directivity": {"piston": 0.1}, "facing": (0, 1, 2)}


@pytest.mark.parametrize(
    ("changes", "words"),
    [
        ({"receiver": "4,2,1,type=cardiod"}, "'cardiod' should be omni, cardioid"),
        ({"receiver": "4,2,1,facng=1,0,0"}, "no field 'facng'"),
        ({"receiver": "4,2,1,facing=+y,typ=cardioid"}, "no field 'typ'"),
        ({"receiver": "4,2,1,order=3"}, "order= goes with type=ambisonic"),
        ({"receiver": "4,2,1,type=binaural,facing=0,0,0"}, "'R1': facing.* is zero"),
        ({"receiver": "4,2,1,type=binaural,facing=+z,up=0,0,2"}, "'R1': .*lies along facing"),
        ({"receiver": "4,2,1,type=binaural,facing=stage"}, "the facing 'stage' should be"),
        ({"receiver": "4,2,1,type=binaural,azimuth=north"}, "azimuth north"),
        ({"receiver": "angles.csv", "receiver_type": "binaural"}, "the column 'angle' is not understood"),
        ({"receiver_type": "ambisonic:8"}, "order.*7"),
        ({"receiver_type": "talker"}, "a receiver cannot be talker"),
        ({"source_type": "binaural"}, "a source cannot be binaural"),
        ({"source_type": "piston"}, "needs its radius"),
        ({"receiver_type": "absent.sofa"}, "no file absent.sofa"),
        ({"hrtf": "live.csv"}, "--receiver-type binaural"),
        ({"up": "y"}, "a box has z up"),
    ],
)
def test_bad_usage_is_reported_before_any_work(respond, changes, words):
    Path("angles.csv").write_text("name,x,y,z,angle\nseat,4,2,1,90\n")
    result = respond(**changes)
    [line] = result.err.strip().splitlines()
    assert result.status == 2 and re.search(words, line) and not Path("out").exists(), line


@pytest.mark.parametrize(
    ("file", "words"), [(b"text", "a.sofa: .*not an HDF5"), (loudspeaker(), "a head has two")], ids=["text", "mono"]
)
def test_a_file_that_is_no_head_is_named(respond, file, words):
    Path("a.sofa").write_bytes(file)
    result = respond(receiver_type="a.sofa")
    assert result.status == 1 and re.search(words, result.err), result.err


def test_the_report_has_lf_and_iacc_and_plays_both_ears(respond, client):
    Path("seats.csv").write_text("name,x,y,z,type\nplain,4,2,1,\nhead,4,2,1,binaural\nball,4,2,1,ambisonic\n")
    result = respond(
        receiver="seats.csv,facing=source", source="1,1,1,type=talker,facing=head", play="dry.wav", **QUICK
    )
    assert result.status == 0 and "warning: a " not in result.err, result.err

    ears = [
        {"name": type, "type": type, "position": (4, 2, 1), "facing": (-3, -1, 0)} for type in ("binaural", "ambisonic")
    ]
    source = {"position": (1, 1, 1), "directivity": "talker", "facing": (3, 1, 0)}
    room = {"size": (5, 4, 3), "walls": {"absorption": 0.2}, "duration": 0.15, "bandwidth": 3000, "rays": 3000}
    receivers = [{"name": "plain", "position": (4, 2, 1)}, *ears]
    with client.create_response(**room, method="geometric", source=source, receivers=receivers) as direct:
        wanted, (_, head, ball) = direct.response(RATE), direct.acoustics().items
    assert np.array_equal(np.vstack([samples(f"S1-{name}") for name in ("plain", "head", "ball")]), wanted)
    plain, *rows = (row for row in table() if row["band"] == "1000")
    assert plain["lf"] == plain["iacc"] == rows[0]["lf"] == rows[1]["iacc"] == ""
    assert [float(rows[0]["iacc"]), float(rows[1]["lf"])] == pytest.approx([head.iacc[4], ball.lf[4]], abs=1e-3)

    heard, convolved = samples("dry-S1-head").astype(float), fftconvolve(DRY[None], wanted[1:3])
    assert heard == pytest.approx(convolved * abs(heard).max() / abs(convolved).max(), abs=2)
    page = Page(Path("out/report.html"))
    sounds = [wavfile.read(io.BytesIO(base64.b64decode(link[22:])))[1] for link in page.links if "audio/wav" in link]
    assert [sound.ndim for sound in sounds] == 2 * [1, 2, 1] and np.array_equal(sounds[1].T, heard)
    assert {"LF", "IACC", f"{head.iacc[4]:.2f}", f"{ball.lf[4]:.2f}", "ambisonic, order 1"} <= set(page.texts)
    assert re.search("^IACC ", result.out, re.MULTILINE)


@pytest.mark.slow
def test_sofa_files_are_named_in_a_table_and_in_a_flag(respond):
    Path("site").mkdir()
    Path("site/head.sofa").write_bytes(SMALL_HEAD)
    Path("site/seats.csv").write_text("name,x,y,z,hrtf,facing\nhead,3,1,1.5,head.sofa,+y\nplain,3,1,1.5,,\n")
    Path("box.sofa").write_bytes(loudspeaker())
    Path("open.csv").write_text("*,anechoic\n")
    flags = {"receiver": "site/seats.csv", "source_type": "box.sofa", "source_facing": "-x", "materials": "open.csv"}
    result = respond("--lossless-air", **flags, **QUICK)
    assert result.status == 0, result.err

    gains = abs(np.fft.rfft(np.vstack([samples("S1-head"), samples("S1-plain")]))[:, 150])  # at 1 kHz
    behind, from_the_left = loudspeaker_gains(np.array([-1, 0, 0])), ear_gains(np.array([0, 1, 0]))
    assert gains == pytest.approx(behind * np.append(from_the_left, 1) / 2, rel=0.03)


@pytest.mark.slow
def test_a_head_stands_upright_in_a_mesh_whose_y_is_up(respond):
    Path("room.obj").write_bytes(obj(box((5, 3, 4))))
    result = respond("room.obj", size=None, unit="m", source="2,1.5,1", receiver="2,1.5,2,type=binaural", **QUICK)
    assert result.status == 0 and "y is taken as up" in result.err and "faces +x" in result.err, result.err
    left, right = abs(samples("S1-R1")).max(axis=1)
    assert left > 1.3 * right


@pytest.mark.slow
@pytest.mark.parametrize("changes", [{"method": "wave", "rays": None}, {"method": "hybrid", "bandwidth": 3000}])
def test_waves_have_a_direction_too(respond, changes):
    Path("head.sofa").write_bytes(SMALL_HEAD)
    more = "--receiver=ball=4,2.5,1.2,type=ambisonic", "--receiver-facing=source", "--source-type=cardioid"
    flags = {"receiver_type": "head.sofa", "max_frequency": 180, "duration": 0.2, "play": "dry.wav"}
    result = respond(*more, **flags, **changes)
    assert result.status == 0, result.err
    assert [len(samples(f"dry-S1-{name}")) for name in ("R1", "ball")] == [2, 4]
    head, ball = (row for row in table() if row["band"] == "63")
    assert 0.5 < float(head["iacc"]) <= 1 and float(ball["lf"]) > 0  # which may pass 1 near a mode's node
    assert 'class="pointer"' in Path("out/report.html").read_text("utf-8")
