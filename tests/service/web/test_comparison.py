"""Treating a room, and comparing it with the bare one."""

import csv
import io
import json

import numpy as np
import pytest
from scipy.io import wavfile
from scipy.signal import fftconvolve

from tests.service.geometry.shapes import box, obj
from tests.service.web.user import (
    button,
    compute,
    design,
    drag,
    drop,
    enter,
    estimate,
    fault,
    pixel,
    position,
    shell,
    until,
    view_of,
)
from tests.wire import ok

expect = pytest.importorskip("playwright.sync_api").expect

pytestmark = pytest.mark.slow

HEAD = {"name": "=desk", "position": [3, 2, 1.2], "type": "binaural", "facing": [0.6, 0.8, 0]}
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
window.heard = () => JSON.stringify(voices.map(({buffer, next}) =>
    [next.gain.value, next.next.gain.value, [0, 1].map((ear) => [...buffer.getChannelData(ear)])]));
"""


def array(http, path, **params):
    return np.load(io.BytesIO(http.get(path, params=params).content))


def assert_map_reads(page, point, sti, plan=0):
    assert 0 < sti <= 1
    expect(page.get_by_role("group", name="Colour scale")).to_contain_text(".")  # so the map has been painted
    readout = page.locator(".position").nth(plan)
    until(lambda: page.mouse.move(*pixel(page, *point, plan)) or f"STI {sti:.2f}" in readout.text_content())


def test_a_response_is_opened_treated_and_compared_in_figures_maps_and_sound(visit, daemon, http):
    bare = ok(http.post("/v1/responses", json=BARE), 201)["id"]
    page = visit(view_of(daemon, bare), script=VOICES)
    expect(page.get_by_role("heading", level=1)).to_have_text(BARE["name"])
    button(page, "Open as a draft").click()
    button(page, "+ Ceiling absorber").click()
    button(page, "+ Corner traps").dblclick()
    drag(page, "Ceiling absorber 1", 2.4, 1.5)
    enter(page, "Thickness of Ceiling absorber 1", 50)
    assert position(page, "Ceiling absorber 1") == pytest.approx([2.4, 1.5, 2.3], abs=0.03)
    page.get_by_label("x", exact=True).check()  # a look from the side does not turn the maps
    paths = [f"/v1/simulations/{bare}", compute(page, "Rays only", None)]

    request = ok(http.get(paths[1]))["request"]
    assert all(request[field] == BARE[field] for field in ("size", "source", "duration", "rays", "seed"))
    assert request["receivers"] == [HEAD | {"up": [0, 0, 1], "facing": pytest.approx(HEAD["facing"], abs=1e-4)}]
    assert [(each["axis"], each["position"]) for each in request["maps"]] == [("z", 1.2)]
    sheet, *traps = request["objects"]
    assert sheet["wall"]["porous"]["thickness"] == 0.05 and {z for _, _, z in sheet["polygon"]} == {2.3}
    assert len(traps) == 4 and traps[0]["box"] == [[0, 0, 0], [0.5, 0.5, 2.5]]

    page.get_by_label("Compare with").select_option(bare)
    before, after = (ok(http.get(f"{path}/acoustics?wait=true"))["items"][0] for path in paths)
    assert after["sti"] > before["sti"] + 0.03
    expect(page.get_by_role("region", name="Summary")).to_contain_text(f"{before['sti']:.2f} → {after['sti']:.2f}")
    expect(page.get_by_role("region", name="Warnings")).to_be_in_viewport()  # of too few rays, beside those figures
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
    assert rows[0]["Receiver"] == "'=desk" and rows[0]["Id"] == bare

    enter(page, "Level of the noise", "55 50 45")
    expect(fault(page, "Level of the noise")).to_contain_text("There are 3 here")
    enter(page, "Level of the noise", "55 50 45 45 40 40 37,5")
    levels = {"speech": 60, "noise": [55, 50, 45, 45, 40, 40, 37.5]}
    noisy = [ok(http.get(f"{path}/acoustics", params=levels))["items"][0]["sti"] for path in paths]
    assert noisy[1] < after["sti"] - 0.05
    expect(page.get_by_role("region", name="Summary")).to_contain_text("{:.2f} → {:.2f}".format(*noisy))
    with page.expect_download() as download:
        button(page, "Parameters csv").click()
    rows = list(csv.DictReader(io.StringIO(download.value.path().read_text("utf-8-sig"))))
    assert [row["Noise (dB)"] for row in rows[:8]] == ["", *map(str, levels["noise"])]
    assert (float(rows[0]["STI"]), rows[0]["Speech (dB(A))"]) == (noisy[0], "60")
    assert_map_reads(page, (2.2, 0.8), array(http, f"{paths[0]}/maps/0", **levels)[0, 2, 0])

    dry, file = np.random.default_rng(0).uniform(-1, 1, 2400).astype(np.float32), io.BytesIO()
    wavfile.write(file, 48_000, dry)
    drop(page, "dry.wav", file.getvalue())
    until(lambda: page.evaluate("voices.length") == 2)
    gates, gains, sounds = zip(*json.loads(page.evaluate("heard()")), strict=True)
    assert gates == (0, 1) and gains[0] == gains[1] == pytest.approx(0.7 / np.abs(sounds).max())
    for sound, path in zip(sounds, paths, strict=True):
        expected = fftconvolve(dry[None] / abs(dry).max(), array(http, f"{path}/response"), axes=-1)
        assert np.abs(sound - expected).max() < 1e-3 * abs(expected).max()
    page.get_by_label("A", exact=True).check()
    until(lambda: page.evaluate("voices.map(({next}) => Math.round(next.gain.value))") == [1, 0])

    button(page, "Open as a draft").click()
    assert ok(http.get(compute(page, "Rays only", None)))["request"] == request


def test_a_programs_response_of_waves_is_computed_again_on_its_own_grid(visit, daemon, http):
    room = {field: BARE[field] for field in ("size", "walls", "source")} | {"cell_size": 0.32, "duration": 0.1}
    first = ok(http.post("/v1/responses", json=room | {"receivers": [{"name": "desk", "position": [3, 2, 1]}]}), 201)
    page = visit(view_of(daemon, first["id"]))
    button(page, "Open as a draft").click()
    expect(page.get_by_text("Also as in the response: grid, fit_grid, points_per_wavelength")).to_be_visible()
    page.get_by_label("Rays only").check()
    expect(estimate(page)).to_contain_text("Time")  # since rays take no grid
    paths = f"/v1/simulations/{first['id']}", compute(page, frequency=None)
    before, after = (array(http, f"{path}/response", wait=True) for path in paths)
    assert np.abs(after - before).max() < 1e-4 * np.abs(before).max()


def test_a_draft_maps_the_parameters_that_its_bandwidth_covers(visit, daemon, http):
    body = BARE | {"bandwidth": 4000, "maps": [], "rays": 500, "duration": 0.1}
    page = visit(view_of(daemon, ok(http.post("/v1/responses", json=body), 201)["id"]))
    button(page, "Open as a draft").click()
    request = ok(http.get(compute(page, "Rays only", None)))["request"]
    assert (request["bandwidth"], request["maps"][0]["parameters"]) == (4000, ["t30", "edt", "c50", "c80", "d50", "g"])


def test_treatment_goes_into_the_part_of_a_mesh_that_has_the_source(page):
    attic, annex = box((7, 3, 4))["ceiling"], np.add(shell(3, 3, 2.5), [4, 0, 0])
    drop(page, "flat.obj", obj({"room": shell(4, 3, 2.5), "annex": annex, "roof": attic}))
    page.get_by_label("roof", exact=True).wait_for()
    page.get_by_label("Axis that points up").select_option("z")
    for treatment in "Ceiling absorber", "Corner traps":
        button(page, f"+ {treatment}").click()
    assert position(page, "Ceiling absorber 1") == [2, 1.5, 2.3]
    assert position(page, "Trap 4")[:2] == [3.75, 2.75]


def test_traps_stand_in_the_corners_of_a_room_that_is_no_box_and_follow_a_new_version_of_it(page):
    def prism(*outline):
        sides = [[(*a, 0), (*b, 0), (*b, 2.5)] for a, b in zip(outline, np.roll(outline, -1, 0), strict=True)]
        sides += [[a, c, (*a[:2], 2.5)] for a, _, c in sides]
        lids = [box((7, 5, 2.5))[name] for name in ("floor", "ceiling")]
        return obj({"plaster": np.array(sides, float), "lids": np.concatenate(lids)})

    def traps():
        return [position(page, f"Trap {number}")[:2] for number in range(1, 5)]

    # A duct fills the front left corner, and the right wall slants.
    outline = [(0, 0.6), (1, 0.6), (1, 0), (7, 0), (6, 5), (0, 5)]
    drop(page, "flat.obj", prism(*outline))
    expect(page.get_by_label("plaster", exact=True)).to_have_value('{"material":"plaster"}')
    button(page, "+ Corner traps").click()
    assert np.allclose(traps(), [(0.25, 0.85), (0.25, 4.75), (6.65, 0.25), (5.75, 4.75)], atol=0.002)
    drop(page, "flat.obj", prism((0, 0), *outline[3:]))
    until(lambda: traps()[0] == [0.25, 0.25])
    button(page, "Remove Trap 1").dblclick()
    expect(page.get_by_label("Name of the object")).to_have_count(3)


def test_the_page_follows_responses_that_come_and_go(visit, daemon, http):
    def computed(name, **fields):
        body = BARE | {"name": name, "rays": 500, "duration": 0.1, "receivers": [HEAD, HEAD | {"name": "sofa"}]}
        return ok(http.post("/v1/responses", json=body | fields), 201)["id"]

    first = computed("first")
    page = visit(view_of(daemon, first))
    page.get_by_label("Receiver", exact=True).select_option("sofa")
    second = computed("second", maps=[BARE["maps"][0] | {"position": 2}])
    page.get_by_label("Compare with").select_option(second)
    expect(page.get_by_text("The plane of the maps differs too: z = 2 m in A, and z = 1.2 m in B.")).to_be_visible()
    expect(page.get_by_label("Receiver", exact=True)).to_have_value("sofa")

    button(page, "Open as a draft").click()
    expect(page.get_by_label("Position of the maps")).to_have_value("1.2")
    page.go_back()
    page.get_by_role("region", name="Summary").wait_for()
    assert http.delete(f"/v1/responses/{first}").status_code == 204
    expect(page.get_by_text("This response has been deleted.")).to_be_visible()
    expect(button(page, "Open as a draft")).to_be_disabled()
    design(page)
    page.get_by_role("button", name="Bathroom").click()
    expect(page.get_by_role("dialog")).to_contain_text("No response has your changes to “first”")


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
