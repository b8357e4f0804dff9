"""What was typed is never lost or silently replaced."""

import numpy as np
import pytest

from tests.service.geometry.shapes import box, obj, panel
from tests.service.web.user import (
    button,
    centre,
    compute,
    drag,
    drop,
    enter,
    estimate,
    fault,
    pixel,
    position,
    shell,
    start,
    until,
)
from tests.wire import ok

expect = pytest.importorskip("playwright.sync_api").expect

pytestmark = pytest.mark.slow


def test_a_fault_stays_at_its_field_and_nothing_runs(page, http):
    page.get_by_label("Impulse response").check()
    page.get_by_label("Floor", exact=True).select_option(label="Custom…")
    for label, text, words, right in [
        ("Absorption of Floor", "0.1 0.2 0.3 0.4 0.5 0.6 0.7", "There are 7 here", "0,3"),
        ("Absorption of Floor", "5", "5% is 0.05", "0,3"),
        ("Length", "5500", "For 5500 mm, type 5.5", "5,5"),
        ("Width", "4,500", "can be read in two ways", "450 cm"),
        ("Height", "0", "at least 0.1 m", "2.7"),
        ("Duration", "long", "is not a number", "200 ms"),
        ("Position of the maps", "170", "z runs from 0 to 2.7 m", "170 cm"),
        ("Highest frequency", "2 Hz", "from 10 to", "0,12 kHz"),
        ("Frequencies to map", "40,50,63", "Put spaces", "31,5 40"),
        ("Frequencies to map", "63,100", "Put spaces", "31,5 40"),
        ("Frequencies to map", "40,50", "Put spaces", "31,5 40"),
    ]:
        enter(page, label, text)
        button(page, "Compute the response").click()
        expect(page.get_by_label(label, exact=True)).to_be_focused()
        expect(page.get_by_label(label, exact=True)).to_have_value(text)
        expect(fault(page, label)).to_contain_text(words)
        enter(page, label, right)
        expect(fault(page, label)).to_be_empty()
    assert not ok(http.get("/v1/simulations"))["items"]
    request = ok(http.get(compute(page, frequency=None)))["request"]
    assert (request["size"], request["walls"]["z0"], request["duration"]) == ([5.5, 4.5, 2.7], {"absorption": 0.3}, 0.2)
    assert request["maps"] == [{"axis": "z", "position": 1.7, "frequencies": [31.5, 40]}]
    assert (request["max_frequency"], request["source"][2]) == (120, 1.2)


def test_the_daemons_objection_is_shown_at_its_field(page):
    page.get_by_label("Adds a block").check()
    page.mouse.click(*pixel(page, 3, 1))
    for axis, metres in zip("xyz", (3, 1, 0.5), strict=True):
        enter(page, f"{axis} of Source", metres)
    expect(fault(page, "x of Source")).to_contain_text("is inside the object 'Block 1'")
    button(page, "Remove Block 1").click()
    expect(fault(page, "x of Source")).to_be_empty()

    page.get_by_label("Impulse response").check()
    enter(page, "Rays", "100.000")
    expect(page.get_by_label("Rays", exact=True)).to_have_value("100000")
    enter(page, "Spacing of the map", "1 cm")
    expect(fault(page, "Spacing of the map")).to_contain_text("give a wider spacing")
    enter(page, "Spacing of the map", "")
    enter(page, "Frequencies to map", 5000)
    expect(fault(page, "Frequencies to map")).to_contain_text("should be at most the top of the waves")
    enter(page, "Highest frequency", "20 kHz")
    expect(fault(page, "Highest frequency")).to_have_text(
        "The crossover, 20,000 Hz, should lie below the top of the band, 20,000 Hz; for waves alone, use “Waves only”"
    )


def test_the_daemons_words_become_the_pages_and_a_users_stay(blank):
    messages = {
        "walls.z0: a lower max_frequency would help": "Floor: a lower top of the waves would help",
        "receivers[1]: at '`seed` 12345', `g` is low": "Receiver 2: at '`seed` 12345', G is low",
        "sti needs an octave": "STI needs an octave",
        "maps[1]: it lacks edt at 2": "Map 2: it lacks EDT at 2",
        "size: 2.2 m is rounded; to fit the cells to the room, set fit_grid": "Size: 2.2 m is rounded",
        "rays: 86000 are too few, so the `seed` sways it": "Rays: 86,000 are too few, so the random seed sways it",
    }
    script = """async (messages) => messages.map((await import("/static/ui/wording.js")).plainly)"""
    assert blank.evaluate(script, list(messages)) == list(messages.values())


def test_an_estimate_of_an_earlier_draft_is_never_shown(page):
    held = []

    def next_estimate():
        return until(lambda: page.wait_for_timeout(10) or (held and held.pop()))

    expect(estimate(page)).to_contain_text("Grid")
    page.route("**/estimate", lambda route: held.append(route))
    enter(page, "Highest frequency", 100)
    earlier = next_estimate()
    enter(page, "Highest frequency", 229)
    earlier.fulfill(status=422, json={"detail": "max_frequency: this is about 100 Hz"})
    later = next_estimate()
    assert not fault(page, "Highest frequency").inner_text() and estimate(page).get_attribute("aria-busy") == "true"
    later.continue_()
    expect(estimate(page)).to_contain_text("24 × 18 × 11")


def test_heights_and_layers_are_kept_and_treatment_follows_the_room(page):
    for treatment in "Ceiling absorber", "Corner traps":
        button(page, f"+ {treatment}").click()
    enter(page, "z of Ceiling absorber 1", 2.2)
    enter(page, "Size of Trap 4 along x", 40)
    expect(fault(page, "Size of Trap 4 along x")).to_contain_text("as in 40 cm")
    enter(page, "Size of Trap 4 along x", "1 mm")
    expect(fault(page, "Size of Trap 4 along x")).to_contain_text("at least 2 mm, or 0 for a sheet")
    enter(page, "Size of Trap 4 along x", "40 cm")
    enter(page, "Thickness of Trap 4", "25 cm")
    for material in "Brick", "Porous layer…":
        page.get_by_role("combobox", name="Trap 4").select_option(label=material)
    expect(page.get_by_label("Thickness of Trap 4")).to_have_value("250")
    enter(page, "z of Source", 1.655)
    page.mouse.click(*pixel(page, 1, 2))
    for height in 1, 2.7:
        enter(page, "Height", height)
    assert position(page, "Source") == [pytest.approx(1, abs=0.03), pytest.approx(2, abs=0.03), 1.655]
    assert position(page, "Listener") == [4.3, 2.9, 1.2]
    expect(page.locator(".plane output")).to_have_text("1.20 m")

    for side, metres in ("Width", 5), ("Height", 3):
        enter(page, side, metres)
    expect(page.get_by_label("Size of Trap 4 along z")).to_have_value("3")
    expect(page.get_by_label("Size of Trap 4 along x")).to_have_value("0.4")
    assert position(page, "Trap 4") == [5.75, 4.75, 1.5] and position(page, "Ceiling absorber 1") == [3, 2.5, 2.2]
    drag(page, "Trap 1", 3, 0.05)
    assert position(page, "Trap 1") == [pytest.approx(3, abs=0.03), 0.25, 1.5]  # against the wall, not through it


def test_a_draft_outlives_a_new_unit_a_reload_and_its_file_and_a_preset_asks_first(page):
    file = obj({"Shell": shell(400, 300, 250), "Outdoor wall of the north wing, first floor": panel(200)})
    drop(page, "flat.obj", file)
    outdoor = page.locator(".wall-row", has_text="Outdoor wall of the north wing, first floor")
    expect(outdoor.locator(".guess")).to_be_visible()
    assert "door" not in outdoor.locator("select").input_value()
    assert outdoor.locator(".surface").evaluate("(name) => name.scrollWidth <= name.clientWidth")
    page.get_by_label("Shell", exact=True).select_option(label="Brick")
    page.get_by_label("Adds a receiver").check()
    page.mouse.click(*pixel(page, 300, 100))
    for axis, metres in zip("xyz", (1.1, 2.2, 1.3), strict=True):
        enter(page, f"{axis} of Source", metres)
    button(page, "+ Corner traps").click()
    button(page, "Trap 4").wait_for()
    page.get_by_label("Unit of the file").select_option("cm")
    expect(page.get_by_role("region", name="Room", exact=True)).to_contain_text("4 × 3 × 2.5 m")
    assert position(page, "Trap 4") == [3.75, 2.75, 1.25]
    enter(page, "y of Listener", "two")

    def assert_kept():
        expect(page.locator(".view:not([aria-busy=true]) .wall")).not_to_have_count(0)
        assert position(page, "Source") == [1.1, 2.2, 1.3]
        assert position(page, "Receiver 2")[:2] == pytest.approx([3, 1], abs=0.02)
        expect(page.get_by_label("y of Listener")).to_have_value("two")
        expect(page.get_by_label("Unit of the file")).to_have_value("cm")
        expect(page.get_by_label("Shell", exact=True)).to_have_value('{"material":"brick"}')
        expect(page.locator(".wall-row .guess:visible")).to_have_count(1)

    page.reload()
    assert_kept()
    drop(page, "flat.obj", file)
    assert_kept()
    page.get_by_role("button", name="Bathroom").click()
    button(page, "Keep it").click()
    page.get_by_label("Axis that points up").select_option("x")
    assert_kept()


def test_a_wrong_unit_or_up_axis_is_undone_by_the_right_one_and_a_preset_asks_first(page):
    drop(page, "flat.obj", obj({"Shell": shell(5, 4, 2.5)}))
    page.get_by_label("Shell", exact=True).wait_for()
    for label, wrong, right in ("Unit of the file", "mm", "m"), ("Axis that points up", "y", "z"):
        for option in wrong, right:
            page.get_by_label(label).select_option(option)
            page.locator(".view[aria-busy=false]").wait_for()
        assert (position(page, "Source"), position(page, "Listener")) == ([1.5, 1.6, 1.25], [3.25, 2.4, 1.25])
    page.get_by_role("button", name="Bathroom").click()
    expect(page.get_by_role("dialog")).to_contain_text("No response has your changes to “flat.obj”")


def test_a_listener_starts_above_a_raked_floor_and_is_told_when_it_is_under_it(page):
    wedge = shell(10, 6, 6)
    wedge[..., 2] = np.maximum(wedge[..., 2], 0.4 * wedge[..., 0])
    drop(page, "hall.obj", obj({"hall": wedge}))
    expect(page.get_by_label("hall", exact=True)).to_be_visible()
    assert (position(page, "Source"), position(page, "Listener")) == ([3, 2.4, 2.6], [6.5, 3.6, 4])
    enter(page, "Highest frequency", 100)
    enter(page, "z of Listener", 1.2)
    row = page.locator(".group", has=page.get_by_label("z of Listener"))
    expect(row).to_contain_text("The source cannot reach 'Listener'")
    enter(page, "z of Listener", 3.8)
    expect(row).not_to_contain_text("cannot reach")


def test_a_room_with_y_up_has_the_same_plan_and_its_leak_is_marked(visit, daemon):
    walls = box((4, 3, 2.5))
    walls["north"] = np.concatenate([box((width, 3, 2.5), (x, 0, 0))["north"] for x, width in [(0, 0.5), (1.5, 2.5)]])
    seen = []
    for turn in np.eye(3), np.array([[1, 0, 0], [0, 0, 1], [0, -1, 0]]):
        page = visit(daemon.url)
        drop(page, "room.obj", obj({name: triangles @ turn.T for name, triangles in walls.items()}))
        page.get_by_label("north", exact=True).wait_for()
        enter(page, "Highest frequency", 200)
        expect(estimate(page)).to_contain_text("286 mm")
        south, leak = page.locator('.wall[data-surface="south"]'), page.locator(".marker.leak")
        seen.append(np.subtract(centre(leak), centre(south)))
    assert seen[0] == pytest.approx(seen[1], abs=30) and (seen[0] < -60).all()  # up and to the left
    start(page)
    expect(page.locator(".plan .axes .title")).to_have_text(["x (m)", "z (m)"])
    assert centre(leak)[1] < centre(south)[1]
