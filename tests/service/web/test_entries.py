"""What was typed is never lost or silently replaced."""

import numpy as np
import pytest

from tests.service.geometry.shapes import box, obj, panel
from tests.service.web.user import button, centre, compute, drop, enter, estimate, fault, pixel, position, shell, start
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
        ("Duration", "long", "is not a number", "0,2"),
        ("Frequencies to map", "40,50,63", "Put spaces", "31,5 40"),
    ]:
        enter(page, label, text)
        button(page, "Compute the response").click()
        expect(page.get_by_label(label, exact=True)).to_be_focused()
        expect(page.get_by_label(label, exact=True)).to_have_value(text)
        expect(fault(page, label)).to_contain_text(words)
        enter(page, label, right)
        expect(fault(page, label)).to_be_empty()
    assert not ok(http.get("/v1/simulations"))["items"]
    request = ok(http.get(compute(page)))["request"]
    assert (request["size"], request["walls"]["z0"], request["duration"]) == ([5.5, 4.5, 2.7], {"absorption": 0.3}, 0.2)
    assert request["maps"][0]["frequencies"] == [31.5, 40] and request["source"][2] == 1.2


def test_the_daemons_objection_is_shown_at_its_field(page):
    page.get_by_label("Adds a block").check()
    page.mouse.click(*pixel(page, 3, 1))
    for axis, metres in zip("xyz", (3, 1, 0.5), strict=True):
        enter(page, f"{axis} of Source", metres)
    expect(fault(page, "x of Source")).to_contain_text("is inside the object 'Block 1'")
    button(page, "Remove Block 1").click()
    expect(fault(page, "x of Source")).to_be_empty()


def test_heights_are_kept(page):
    enter(page, "z of Source", 1.655)
    page.mouse.click(*pixel(page, 1, 2))
    for height in 1, 2.7:
        enter(page, "Height", height)
    assert position(page, "Source") == [pytest.approx(1, abs=0.03), pytest.approx(2, abs=0.03), 1.655]
    assert position(page, "Listener") == [4.3, 2.9, 1.2]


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
    page.get_by_label("Unit of the file").select_option("cm")
    expect(page.get_by_role("region", name="Room", exact=True)).to_contain_text("4 × 3 × 2.5 m")
    enter(page, "y of Listener", "two")

    def assert_kept():
        expect(page.locator(".view:not([aria-busy=true]) .wall")).not_to_have_count(0)
        assert position(page, "Source") == [1.1, 2.2, 1.3]
        assert position(page, "Receiver 2")[:2] == pytest.approx([3, 1], abs=0.02)
        expect(page.get_by_label("y of Listener")).to_have_value("two")
        expect(page.get_by_label("Unit of the file")).to_have_value("cm")
        expect(page.get_by_label("Shell", exact=True)).to_have_value('{"material":"brick"}')
        expect(page.locator(".guess:visible")).to_have_count(1)

    page.reload()
    assert_kept()
    drop(page, "flat.obj", file)
    assert_kept()
    page.get_by_role("button", name="Bathroom").click()
    button(page, "Keep it").click()
    page.get_by_label("Axis that points up").select_option("x")
    assert_kept()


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
