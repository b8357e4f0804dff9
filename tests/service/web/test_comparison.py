"""Treating a room, and comparing it with the bare one."""

import csv
import io

import numpy as np
import pytest
from scipy.io import wavfile
from scipy.signal import fftconvolve

from tests.service.geometry.shapes import box, obj
from tests.service.web.user import (
    button,
    choose_file,
    compute,
    drag,
    drop,
    enter,
    pixel,
    position,
    shell,
    until,
    view_of,
)
from tests.wire import ok

expect = pytest.importorskip("playwright.sync_api").expect

pytestmark = pytest.mark.slow

HEAD = {"name": "=desk", "position": [3, 2, 1.2], "type": "binaural", "facing": [0, 1, 0]}
BARE = {
    "name": 'Büro, "east"',
    "method": "geometric",
    "size": [4.2, 3, 2.5],
    "walls": {"absorption": 0.2},
    "source": [1, 1, 1.3],
    "receivers": [HEAD],
    "maps": [{"axis": "z", "position": 1.2, "parameters": ["sti", "t30"], "spacing": 1}],
    "duration": 0.5,
    "rays": 2000,
    "seed": 7,
}
# Keeps each source that reaches the loudspeakers, with the gains on its way.
VOICES = """
const connect = AudioNode.prototype.connect;
window.voices = [];
AudioNode.prototype.connect = function (target) {
    this.next = target;
    if (this.buffer && this.context instanceof AudioContext) voices.push(this);
    return connect.call(this, target);
};
window.heard = () => voices.map(({buffer, next}) =>
    [next.gain.value, next.next.gain.value, [0, 1].map((ear) => [...buffer.getChannelData(ear)])]);
"""


def array(http, path, **params):
    return np.load(io.BytesIO(http.get(path, params=params).content))


def assert_map_reads(page, point, sti, plan=0):
    assert 0 < sti <= 1
    expect(page.get_by_role("group", name="Colour scale")).to_contain_text(".")  # so the map has been painted
    page.mouse.move(*pixel(page, *point, plan))
    expect(page.locator(".position").nth(plan)).to_contain_text(f"STI {sti:.2f}")


def test_a_response_is_opened_treated_and_compared_in_figures_maps_and_sound(visit, daemon, http):
    bare = ok(http.post("/v1/responses", json=BARE), 201)["id"]
    page = visit(view_of(daemon, bare), script=VOICES)
    expect(page.get_by_role("heading", level=1)).to_have_text(BARE["name"])
    button(page, "Open as a draft").click()
    button(page, "+ Ceiling absorber").click()
    button(page, "+ Corner traps").click()
    drag(page, "Ceiling absorber 1", 2.4, 1.5)
    enter(page, "Thickness of Ceiling absorber 1", 50)
    assert position(page, "Ceiling absorber 1") == pytest.approx([2.4, 1.5, 2.3], abs=0.03)
    paths = [f"/v1/simulations/{bare}", compute(page, "Rays only", None)]

    request = ok(http.get(paths[1]))["request"]
    assert all(request[field] == BARE[field] for field in ("size", "source", "duration", "rays", "seed"))
    assert request["receivers"] == [HEAD | {"up": [0, 0, 1]}]
    sheet, *traps = request["objects"]
    assert sheet["wall"]["porous"]["thickness"] == 0.05 and {z for _, _, z in sheet["polygon"]} == {2.3}
    assert len(traps) == 4 and traps[0]["box"] == [[0, 0, 0], [0.5, 0.5, 2.5]]

    page.get_by_label("Compare with").select_option(bare)
    before, after = (ok(http.get(f"{path}/acoustics?wait=true"))["items"][0] for path in paths)
    assert after["sti"] > before["sti"] + 0.03
    expect(page.get_by_role("region", name="Summary")).to_contain_text(f"{before['sti']:.2f} → {after['sti']:.2f}")
    row = page.get_by_role("region", name="Parameters").get_by_role("row", name="IACC")
    expect(row.get_by_role("cell").nth(4)).to_contain_text(f"{before['iacc'][4]:.2f} → {after['iacc'][4]:.2f}")
    expect(page.get_by_role("region", name="Materials")).to_contain_text("Porous, 50 mm of 10 kPa·s/m²")
    for chart in "Decay curves", "Spectrum", "Impulse response", "A parameter by octave":
        expect(page.get_by_role("img", name=chart).locator(".series")).to_have_count(2)
    for plan, path in enumerate(paths):
        assert_map_reads(page, (2.2, 0.8), array(http, f"{path}/maps/0")[0, 2, 0], plan)

    with page.expect_download() as download:
        button(page, "Parameters csv").click()
    rows = list(csv.DictReader(io.StringIO(download.value.path().read_text("utf-8-sig"))))
    assert [row["Response"] for row in rows] == 8 * [BARE["name"]] + 8 * [f"{BARE['name']}, treated"]
    assert [float(row["C80 (dB)"]) for row in rows] == before["c80"] + after["c80"]
    assert rows[0]["Receiver"] == "'=desk"

    dry, file = np.random.default_rng(0).uniform(-1, 1, 2400).astype(np.float32), io.BytesIO()
    wavfile.write(file, 48_000, dry)
    choose_file(page, "dry.wav", file.getvalue())
    until(lambda: page.evaluate("voices.length") == 2)
    gates, gains, sounds = zip(*page.evaluate("heard()"), strict=True)
    assert gates == (0, 1) and gains[0] == gains[1] == pytest.approx(0.7 / np.abs(sounds).max())
    for sound, path in zip(sounds, paths, strict=True):
        expected = fftconvolve(dry[None] / abs(dry).max(), array(http, f"{path}/response"), axes=-1)
        assert np.abs(sound - expected).max() < 1e-3 * abs(expected).max()
    page.get_by_label("A", exact=True).check()
    until(lambda: page.evaluate("voices.map(({next}) => Math.round(next.gain.value))") == [1, 0])

    button(page, "Open as a draft").click()
    assert ok(http.get(compute(page, "Rays only", None)))["request"] == request


def test_treatment_goes_into_the_part_of_a_mesh_that_has_the_source(page):
    attic, annex = box((7, 3, 4))["ceiling"], np.add(shell(3, 3, 2.5), [4, 0, 0])
    drop(page, "flat.obj", obj({"room": shell(4, 3, 2.5), "annex": annex, "roof": attic}))
    page.get_by_label("roof", exact=True).wait_for()
    page.get_by_label("Axis that points up").select_option("z")
    for treatment in "Ceiling absorber", "Corner traps":
        button(page, f"+ {treatment}").click()
    assert position(page, "Ceiling absorber 1") == [2, 1.5, 2.3]
    assert position(page, "Trap 4")[:2] == [3.75, 2.75]


def test_a_meshs_response_opens_as_a_draft_in_a_browser_that_never_had_its_file(visit, daemon, http):
    page = visit(daemon.url)
    drop(page, "flat.obj", obj({"room": np.add(shell(4, 2.5, 3), [10, 0, -3])}))  # y is up
    page.get_by_label("room", exact=True).select_option(label="Mineral wool")
    page.get_by_role("radio", name="Impulse response").check()
    for label, value in ("Rays", 2000), ("Duration", 0.4), ("Spacing of the map", 1):
        enter(page, label, value)
    path = compute(page, "Rays only", None)
    assert_map_reads(page, (11.4, -0.4), array(http, f"{path}/maps/0", wait=True)[0, 1, 2])
    page.reload()

    other, request = visit(page.url), ok(http.get(path))["request"]
    button(other, "Open as a draft").click()
    expect(other.get_by_label("Axis that points up")).to_have_value("y")
    assert ok(http.get(compute(other, "Rays only", None)))["request"] == request
    assert http.delete(f"/v1/meshes/{request['mesh']}").status_code == 204
