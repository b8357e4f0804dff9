import csv
import itertools
import json
import re
from html.parser import HTMLParser

import numpy as np
import pytest
from scipy.io import wavfile

from ringd import example
from ringd.cli.response.sounds import sound_names
from ringd.export.figures import PALETTES, PARAMETERS
from tests.service.geometry.shapes import box, obj

AWKWARD = ["=SUM(1)", '../<b id="x">ü&amp;</b>']
TABLE = example.MESH.with_name("materials.csv")


class Page(HTMLParser):
    def __init__(self, path):
        super().__init__()
        self.tags, self.links, self.texts = set(), [], []
        self.feed(path.read_text("utf-8"))

    def handle_starttag(self, tag, attributes):
        self.tags.add((tag, dict(attributes).get("id")))
        self.links += [value for name, value in attributes if name in ("src", "href")]

    def handle_data(self, text):
        self.texts.append(text)


@pytest.fixture
def respond(ringd, daemon, http, tmp_path):
    """Runs the command on the example room, and checks that it leaves nothing in the daemon."""

    def run(*more, mesh=example.MESH, **changes):
        flags = {"unit": "m", "materials": TABLE, "source": "1.5,3.1,1.4", "receiver": "4,2,1.4", "max_frequency": 100}
        flags |= {"url": daemon.url, "out": tmp_path / "out"} | changes
        given = [f"--{name.replace('_', '-')}={value}" for name, value in flags.items() if value is not None]
        meshes = http.get("/v1/meshes").json()
        result = ringd("response", mesh, *given, *more)
        assert (http.get("/v1/meshes").json(), http.get("/v1/simulations").json()["items"]) == (meshes, [])
        return result

    return run


def test_the_files_hold_what_the_api_gives(respond, client, tmp_path):
    ears = dict(zip(AWKWARD, [(4, 2, 1.4), (7.5, 2, 1.4)], strict=True))
    (tmp_path / "ears.json").write_text(json.dumps(ears))
    result = respond(
        "--source=back=5,1,1", receiver=tmp_path / "ears.json", max_frequency=180, duration=0.7, humidity=30
    )
    assert result.status == 0 and "100%" in result.err, result.err

    mesh = client.upload_mesh(example.MESH, unit="m")
    receivers = [{"name": name, "position": position} for name, position in ears.items()]
    fields = {"max_frequency": 180, "duration": 0.7, "air": {"humidity": 30}, "receivers": receivers}
    with client.create_response(mesh=mesh.id, materials=example.MATERIALS, source=(5, 1, 1), **fields) as direct:
        samples, acoustics = direct.response(), direct.acoustics()
    client.delete_mesh(mesh.id)

    with (tmp_path / "out/acoustics.csv").open(encoding="utf-8") as file:
        rows = list(csv.DictReader(file))
    wanted = itertools.product(["S1", "back"], [f"'{AWKWARD[0]}", AWKWARD[1]], ["63", "125"])
    assert [(row["source"], row["receiver"], row["band"]) for row in rows] == list(wanted)
    assert [float(row["t20"]) for row in rows[-2:]] == pytest.approx(acoustics.items[1].t20, abs=1e-3)
    rate, sound = wavfile.read(tmp_path / "out" / rows[-1]["wav"])
    assert rate == 48_000 and np.array_equal(sound, samples[1])
    assert len(list(tmp_path.rglob("*.wav"))) == len(list((tmp_path / "out").glob("*.wav"))) == 4
    assert re.search(rf"back +{re.escape(AWKWARD[1])} +125 .* {acoustics.items[1].t20[1]:.2f} ", result.out)

    page = Page(tmp_path / "out/report.html")
    assert {*AWKWARD, "Nothing above 180 Hz was simulated.", f"{acoustics.items[1].t20[1]:.2f}"} <= set(page.texts)
    assert {parameter.heading for parameter in PARAMETERS} - set(page.texts) == {"LF", "IACC"}
    assert (
        ",".join(rows[0])
        == "source,receiver,band,level,edt,t20,t30,c50,c80,d50,wav,ts,g,sti,method,sabine,eyring,variant,heard,lf,iacc"
    )
    assert all(colour in "".join(page.texts) for colour in PALETTES.level + PALETTES.series_on_light)
    assert ("b", "x") not in page.tags and ("script", None) not in page.tags
    assert sum(link.startswith("data:image/png") for link in page.links) == 4
    assert all(link.startswith("data:") for link in page.links)


def test_the_duration_that_it_chooses_is_enough_for_t30(respond, tmp_path):
    assert respond().status == 0
    [row] = csv.DictReader((tmp_path / "out/acoustics.csv").read_text().splitlines())
    rate, sound = wavfile.read(tmp_path / "out/S1-R1.wav")
    assert 0.75 < len(sound) / rate / float(row["t30"]) < 2.5


@pytest.mark.parametrize("max_frequency", [50, 100])
def test_a_receiver_that_hears_nothing_is_reported(respond, tmp_path, max_frequency):
    (tmp_path / "closed.csv").write_text("*,0.2\n")
    result = respond(materials=tmp_path / "closed.csv", receiver="booth=7.5,2,1.4", max_frequency=max_frequency)
    assert result.status == 0 and "cannot reach 'booth'" in result.err
    assert any("cannot reach 'booth'" in text for text in Page(tmp_path / "out/report.html").texts)


@pytest.mark.parametrize(
    ("changes", "status", "words"),
    [
        ({"unit": None}, 2, "--unit"),
        ({"unit": "mm"}, 1, "source 'S1' .* outside the mesh.*--unit"),
        ({"source": "1,2"}, 2, "--source.*4,3,1.5"),
        ({"receiver": "absent.csv"}, 2, "cannot read absent.csv"),
        ({"receiver": TABLE}, 2, "materials.csv: line 1"),
        ({"materials": None}, 1, "no wall is given for .*'Floor'"),
        ({"max_frequency": "nan"}, 2, "max_frequency"),
        ({"duration": 0}, 2, "duration"),
        ({"humidity": 120}, 2, "humidity"),
        ({"map": "up=1"}, 2, "--map"),
        ({"map": "z=9"}, 1, "outside the grid"),
        ({"map_frequency": 500}, 1, "at most max_frequency"),
        ({"mesh": TABLE}, 1, "obj, stl, glb, ply"),
    ],
)
def test_bad_input_is_one_line_that_names_the_cause(respond, changes, status, words):
    result = respond(**changes)
    [line] = result.err.strip().splitlines()
    assert result.status == status and re.search(words, line), line


def test_sounds_get_names_of_their_own():
    names = sound_names(["a"], ["x/y", "x y", "X_Y", "..", "é" * 256])
    assert list(names.values()) == ["a-x_y.wav", "a-x_y-2.wav", "a-X_Y-3.wav", "a-_.wav", f"a-{'é' * 50}.wav"]


@pytest.mark.slow
def test_the_grid_is_fitted_and_leaks_are_marked(respond, tmp_path):
    roofless = {name: side for name, side in box((5, 4, 2.6)).items() if name != "ceiling"}
    (tmp_path / "room.obj").write_bytes(obj(roofless))
    (tmp_path / "walls.json").write_text('{"*": "rigid"}')
    respond("--fit-grid", mesh=tmp_path / "room.obj", materials=tmp_path / "walls.json", duration=0.1)
    text = " ".join(Page(tmp_path / "out" / "report.html").texts)
    assert float(re.search(r"Leak 1: (\S+) m²", text)[1]) == pytest.approx(20, rel=0.02) and "rounds" not in text
