"""Watching, steering and hearing a room."""

import io
import re

import numpy as np
import pytest
from PIL import ImageColor

from ringd.export.figures import PALETTES
from tests.service.web.user import (
    TAP,
    button,
    centre,
    choose_file,
    colour_at,
    design,
    drag,
    drop,
    enter,
    hear,
    pixel,
    places,
    start,
    tone_file,
    until,
    view_of,
    wait_for_state,
    wav_file,
)
from tests.wire import NPY, Sim, npy, ok

expect = pytest.importorskip("playwright.sync_api").expect

PIECES = """async () => {
    const {Speaker} = await import("/static/live/speaker.js");
    const pieces = [];
    AudioBufferSourceNode.prototype.start = function (time) {
        pieces.push([Math.round(time * 8000), time - this.context.currentTime, [...this.buffer.getChannelData(0)]]);
    };
    const speaker = new Speaker(8000, 1);
    speaker.close(); // which stops its clock
    for (let first = 0; first < 960; first += 40) speaker.push([Array.from({length: 40}, (_, n) => first + n)]);
    return pieces;
}"""
CLEARANCE = """(chart) => {
    const boxes = (kind) => [...chart.querySelectorAll(kind)].map((text) => text.getBoundingClientRect());
    const [title, ticks] = [boxes(".title")[1], boxes("text.end").map((tick) => tick.left)];
    return Math.min(title.left - chart.getBoundingClientRect().left, Math.min(...ticks) - title.right);
}"""
# A tone is restarted, then its page is left and may be opened again in silence. The link stands for a daemon.
CUT_SHORT = """async (reopened) => {
    const {Feeder} = await import("/static/live/feeder.js");
    const {silence, tone} = await import("/static/live/signals.js");
    const [played, queue] = [[], []];
    const link = {connected: true, step: 0, info: {id: "room", dt: 5e-4, max_frequency: 150}, on() {}};
    link.send = async ({type, values}) => {
        type === "feed" ? queue.push(...values) : queue.splice(0);
        return {step: link.step};
    };
    const run = (steps) => (link.step = played.push(...queue.splice(0, steps)));
    const source = () => ({name: "voice", position: [1, 1, 1]});
    const open = (signal) => new Feeder(link, {source, speed: () => 5}, signal);
    const visit = new AbortController();
    const [first, hum] = [open(visit.signal), () => tone(() => 50)];
    await first.play(hum), run(333);
    await first.restart(), run(444);
    visit.abort();
    if (reopened) await open(new AbortController().signal).play(() => silence);
    run(8000);
    return played;
}"""


def heard(page, hertz):
    """The samples at the loudspeakers, if they are a clear tone of that pitch."""
    rate, samples, _ = hear(page)
    power = np.abs(np.fft.rfft(samples * np.hanning(len(samples)))) ** 2
    near = np.abs(np.fft.rfftfreq(len(samples), 1 / rate) - hertz) < 10
    return samples if power[near].sum() > 0.8 * power.sum() > 1 else None


@pytest.mark.slow
def test_the_slice_is_drawn_where_the_axes_say_and_on_the_scale_shown(visit, daemon, http):
    room = Sim(http, size=[4, 3, 1], cell_size=0.1)
    field = np.zeros((40, 30, 10), np.float32)
    field[5:15, 20:25], field[30:35, 2:12] = 1, -1
    room.set_field(field)
    page = visit(view_of(daemon, room.created["id"]))
    expect(page.get_by_role("group", name="Colour scale")).to_have_text("−920 mPa+920 mPa")  # 3.2 × RMS
    assert colour_at(page, 1, 2.25) == [255, 236, 180]
    assert colour_at(page, 3.25, 0.7) == [205, 240, 255]
    assert colour_at(page, 1, 0.7) == colour_at(page, 3.25, 2.25) == [13, 17, 25]
    expect(page.locator(".plan .axes .title")).to_have_text(["x (m)", "y (m)"])
    expect(page.locator(".wall")).to_have_count(4)

    page.get_by_label("x", exact=True).check()
    page.get_by_label("Position of the plane").fill("0.25")
    expect(page.locator(".plan .axes .title")).to_have_text(["y (m)", "z (m)"])
    until(lambda: colour_at(page, 2.25, 0.5)[0] > 200)
    assert room.info()["step"] == 0  # a room that is somebody else's is only watched


@pytest.mark.slow
def test_a_click_claps_and_the_traces_show_it(visit, daemon, http):
    room = Sim(http, size=[4, 3, 2], cell_size=0.2, receivers=[{"name": "ear", "position": [3, 2, 1]}])
    page = visit(view_of(daemon, room.created["id"]))
    button(page, "Run").click()
    wait_for_state(page, "running")
    page.mouse.click(*pixel(page, 1, 1))
    until(lambda: np.abs(room.receivers()).max(initial=0) > 0.3)
    assert places(http, room.path)["clap 1"] == pytest.approx([1, 1, 1], abs=0.03)
    for name in "Pressure at the receivers", "Energy in the room":
        trace = page.get_by_role("img", name=name).locator(".series")
        until(lambda trace=trace: trace.evaluate_all("(paths) => paths[0]?.getBBox().height > 10"))


@pytest.mark.slow
def test_the_ticks_of_a_quiet_trace_keep_clear_of_its_title(visit, daemon, http):
    room = Sim(http, size=[4, 3, 2], cell_size=0.2, receivers=[{"name": "ear", "position": [3, 2, 1]}])
    page = visit(view_of(daemon, room.created["id"]))
    button(page, "Run").click()
    chart = page.get_by_role("img", name="Pressure at the receivers")
    expect(chart.locator("text.end", has_text="0.005")).to_have_count(2)
    assert chart.evaluate(CLEARANCE) >= 0


@pytest.mark.slow
def test_a_hybrid_simulation_opens_as_a_live_room(visit, daemon, http):
    head = {"name": "head", "position": [3, 2, 1], "type": "binaural"}
    room = Sim(http, size=[4, 3, 2], method="hybrid", walls={"absorption": 0.3}, receivers=[head])
    page = visit(view_of(daemon, room.created["id"]))
    button(page, "Run").click()
    wait_for_state(page, "running")
    page.mouse.click(*pixel(page, 1, 1))
    until(lambda: np.abs(room.receivers()).max(initial=0) > 0.1)
    expect(page.locator(f"[data-id='{room.created['id']}']")).not_to_contain_text("% done")


@pytest.mark.slow
def test_a_source_stays_out_of_a_block_and_the_reason_goes_with_the_next_move(visit, daemon, http):
    block = {"name": "desk", "box": [[2.25, 0, 0], [4, 1.5, 2]], "wall": "rigid"}
    room = Sim(http, size=[4, 3, 2], cell_size=0.25, objects=[block])
    room.do("set_source", name="voice", position=[1, 1, 1], signal={"type": "samples", "values": []})
    page = visit(view_of(daemon, room.created["id"]))
    drag(page, "voice", 3, 0.5)
    expect(page.locator("#alerts")).to_contain_text("is inside the object 'desk'")
    until(lambda: centre(button(page, "voice"))[0] < pixel(page, 2.25, 1)[0])
    drag(page, "voice", 1, 2)
    until(lambda: places(http, room.path)["voice"] == pytest.approx([1, 2, 1], abs=0.03))
    expect(page.locator("#alerts")).to_be_empty()


@pytest.mark.slow
def test_a_click_claps_in_a_room_of_millimetres(visit, daemon, http):
    room = Sim(http, shape=[10, 10, 10], cell_size=0.0005)
    page = visit(view_of(daemon, room.created["id"]))
    expect(page.get_by_role("group", name="Colour scale")).to_contain_text("Pa")
    page.mouse.click(*pixel(page, 0.001, 0.004))
    assert until(lambda: places(http, room.path).get("clap 1")) == pytest.approx([0.001, 0.004, 0.0025], abs=5e-5)


def result(http, path, name, **params):
    return np.load(io.BytesIO(http.get(f"{path}/{name}", params=params).content))


def run_on(http, path, seconds):
    """Wait while the page runs the room for so many simulated seconds."""
    info = ok(http.get(path))
    until(lambda: ok(http.get(path))["step"] > info["step"] + seconds / info["dt"])


@pytest.mark.slow
def test_in_slow_motion_a_pulse_comes_at_once_after_a_slowing_and_after_a_drag(page, http):
    def peak_after(action):
        """The listener's peak in the first 40 ms after it, in a room that was silenced before."""
        button(page, "Pause").click()
        wait_for_state(page, "paused")
        assert http.put(f"{path}/field", content=silence, headers=NPY).status_code == 204
        began = ok(http.get(path))["step"]
        action()
        button(page, "Resume").click()
        run_on(http, path, 0.04)
        return abs(result(http, path, "receivers", start=began, stop=began + 60)).max()

    def on_the_cubic_grid(route):
        """Only there can a field be set."""
        body = route.request.post_data_json
        route.continue_(post_data=body and body | {"grid": "cubic", "points_per_wavelength": 7})

    page.route("**/v1/simulations", on_the_cubic_grid)
    path = start(page)
    silence = npy(np.zeros_like(result(http, path, "field")))
    page.get_by_label("Real time").check()
    run_on(http, path, 2.2)
    far = peak_after(page.get_by_label("1/150").check)
    near = peak_after(lambda: drag(page, "Source", 4.3, 2.4))  # half a metre from the listener
    assert near > 2 * far > 0.1


@pytest.mark.slow
@pytest.mark.parametrize("reopened", [True, False])
def test_what_a_source_plays_sums_to_nothing_however_it_is_cut_short(blank, reopened):
    played = np.array(blank.evaluate(CUT_SHORT, reopened))
    assert abs(played.cumsum()).max() > 1 and abs(played.sum()) < 1e-3


@pytest.mark.slow
def test_a_steady_pressure_has_no_level(visit, daemon, http):
    room = Sim(http, size=[4, 3, 1], cell_size=0.5, walls={"admittance": 1})
    room.set_field(np.ones((8, 6, 2)))
    page = visit(view_of(daemon, room.created["id"]))
    page.get_by_label("Level").check()
    until(lambda: sum(colour_at(page, 2, 1.5)) > 300)
    room.do("run", steps=10**9, speed=1)
    until(lambda: colour_at(page, 2, 1.5) == [*ImageColor.getrgb(PALETTES.level[0])])
    assert room.field().min() > 0.1


@pytest.mark.slow
def test_dragging_pausing_and_a_door_reach_the_daemon_and_survive_a_reload(page, http):
    page.get_by_role("button", name="Studio and booth").click()
    button(page, "Booth").wait_for()
    path = start(page)
    until(lambda: "Source" in places(http, path))
    drag(page, "Source", 1.5, 2)
    drag(page, "Listener", 5, 1.5)
    until(lambda: places(http, path)["Listener"] == pytest.approx([5, 1.5, 1.4], abs=0.04))
    assert places(http, path)["Source"] == pytest.approx([1.5, 2, 1.4], abs=0.04)

    button(page, "Close Door").click()
    expect(page.locator(".wall.door")).not_to_have_class(re.compile("open"))
    assert ok(http.get(path))["materials"]["Door"]["wall"] == {"material": "wood_door"}
    page.get_by_role("combobox", name="Door").select_option(label="Double glazing")
    until(lambda: ok(http.get(path))["materials"]["Door"]["wall"] == {"material": "double_glazing"})
    page.mouse.click(*pixel(page, 6, 1))
    expect(page.locator(".wall.door")).to_have_class(re.compile("open"))
    assert ok(http.get(path))["materials"]["Door"]["wall"] == "transparent"

    page.get_by_label("Receiver to hear").select_option(label="Booth")
    button(page, "Pause").click()
    wait_for_state(page, "paused")
    step = ok(http.get(path))["step"]
    page.reload()
    assert centre(button(page, "Listener")) == pytest.approx(pixel(page, 5, 1.5), abs=4)
    assert ok(http.get(path))["step"] == step
    expect(page.get_by_label("Receiver to hear")).to_have_value("1")
    button(page, "Close Door").click()
    until(lambda: ok(http.get(path))["materials"]["Door"]["wall"] == {"material": "double_glazing"})
    button(page, "Resume").click()
    until(lambda: ok(http.get(path))["step"] > step)

    design(page)
    until(lambda: ok(http.get(path))["state"] == "idle")


@pytest.mark.slow
@pytest.mark.timeout(600)  # Playwright relays every frame, which on a busy machine takes long
def test_a_tone_and_a_file_are_heard_at_their_pitch_and_never_too_loud(visit, daemon):
    page = visit(daemon.url, script=TAP)
    page.get_by_role("button", name="Bathroom").click()
    start(page, 160)
    button(page, "Listen").click()
    expect(page.get_by_label("Real time")).to_be_checked()
    page.get_by_label("What the source plays").select_option("tone")
    page.get_by_label("Frequency of the tone").fill("110")
    page.get_by_label("Volume").fill("20")
    assert 0.3 < np.abs(until(lambda: heard(page, 110))).max() <= 0.91

    drop(page, "a.wav", tone_file(80))
    assert until(lambda: heard(page, 80))
    page.reload()
    expect(page.get_by_label("Volume")).to_have_value("20")
    expect(page.get_by_label("Frequency of the tone")).to_have_value("110")
    button(page, "Listen").click()
    assert until(lambda: heard(page, 80))
    choose_file(page, "b.wav", b"no sound")
    expect(page.locator("#alerts")).to_contain_text('"b.wav" is not a sound file')


@pytest.mark.slow
def test_a_full_band_room_plays_a_file_to_two_ears_which_turn(visit, daemon, http):
    def comes_from(side):
        """Whether the ear on that side is the louder, and leads by about the 0.66 ms of Woodworth's formula."""
        rate, *ears = hear(page)
        near, far = np.array(ears[::side])
        lag = (np.correlate(far, near, "full").argmax() - len(near) + 1) / rate
        return near @ near > 2 * far @ far > 0 and lag == pytest.approx(0.66e-3, abs=0.15e-3)

    page = visit(daemon.url, script=TAP)
    page.get_by_role("button", name="Bathroom").click()
    for face in "Floor", "Ceiling", "Left", "Right", "Front", "Back":
        page.get_by_label(face, exact=True).select_option(label="Mineral wool")
    page.get_by_label("Full band").check()
    for axis, metres in ("x", 2.2), ("y", 0.7):  # the source is then towards -x
        enter(page, f"{axis} of Listener", metres)
    path = start(page, 180)
    choose_file(page, "voice.wav", wav_file(np.random.default_rng(0).uniform(-1, 1, 44100)))
    button(page, "Listen").click()
    for degrees, side in (90, 1), (-90, -1):
        page.get_by_label("Facing of the listener").fill(str(degrees))
        until(lambda side=side: comes_from(side))
    assert ok(http.get(f"{path}/places"))["receivers"][0]["facing"] == pytest.approx([0, -1, 0])
    page.reload()
    expect(page.get_by_label("Facing of the listener")).to_have_value("-90")


@pytest.mark.slow
def test_the_jitter_buffer_holds_samples_back_and_plays_them_end_to_end(blank):
    starts, leads, pieces = zip(*blank.evaluate(PIECES), strict=True)
    assert np.concatenate(pieces).tolist() == list(range(960))
    assert np.diff(starts).tolist() == [len(piece) for piece in pieces[:-1]]
    assert 0.05 < leads[0] < 0.1


@pytest.mark.slow
def test_the_overview_shows_state_rate_and_load_and_deleting_asks_first(page, http):
    room = Sim(http, shape=[8, 8, 8])
    row, device = page.locator("#simulations li"), page.locator("#devices li").first
    expect(row).to_contain_text("idle")
    expect(device).to_contain_text(ok(http.get("/v1/devices"))["items"][0]["name"])
    room.do("run", steps=10**9, speed=0.25)
    expect(row).to_contain_text(re.compile(r"running0\.2\d× real time"))
    expect(page.locator("#devices")).to_contain_text(re.compile(r"1 running · 1\.\d+ Mcell/s"))

    row.click()
    expect(page.get_by_label("Real time")).to_be_disabled()  # it would replace somebody else's run
    button(page, "Delete").dblclick()
    expect(page.get_by_role("dialog")).to_contain_text("cannot be brought back")
    assert room.info()["state"] == "running"
    button(page, "Delete for good").click()
    expect(row).to_have_count(0)
    page.go_back()
    expect(page.get_by_text("there is no simulation")).to_be_visible()


@pytest.mark.slow
@pytest.mark.parametrize("ending", ["terminated", "deleted"])
def test_a_room_that_ends_says_so_and_takes_no_more_commands(visit, daemon, http, ending):
    room = Sim(http, shape=[8, 8, 8])
    page = visit(view_of(daemon, room.created["id"]))
    expect(page.get_by_role("group", name="Colour scale")).to_contain_text("Pa")
    room.delete() if ending == "deleted" else room.do("terminate")
    wait_for_state(page, ending)
    expect(button(page, "Pause")).to_be_disabled()
