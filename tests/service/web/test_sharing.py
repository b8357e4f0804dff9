"""A room that programs and other tabs use too."""

import re

import numpy as np
import pytest

from tests.service.web.user import (
    button,
    centre,
    colour_at,
    design,
    pixel,
    places,
    start,
    until,
    view_of,
    wait_for_state,
)
from tests.wire import Sim, ok

expect = pytest.importorskip("playwright.sync_api").expect

pytestmark = pytest.mark.slow

SOCKETS = """
const send = WebSocket.prototype.send;
WebSocket.prototype.send = function (text) {
    (window.sent ??= []).push(JSON.parse(text).type);
    send.call((window.socket = this), text);
};
"""


def test_a_programs_run_is_never_cancelled(visit, daemon, http):
    room = Sim(http, shape=[8, 8, 8])
    page = visit(view_of(daemon, room.created["id"]))
    button(page, "Run").click()
    wait_for_state(page, "running")
    design(page)
    until(lambda: room.info()["state"] == "idle")
    room.do("run", steps=10**8, speed=0.1)
    page.go_back()
    expect(page.get_by_label("Real time")).to_be_disabled()

    room.do("cancel")
    button(page, "Run").click()
    wait_for_state(page, "running")
    room.do("run", steps=10**8, speed=0.1)  # behind the page's own
    page.get_by_label("1/20").click()
    expect(page.get_by_label("Real time")).to_be_disabled()
    design(page)
    assert room.info()["steps_remaining"] > 10**7


def test_the_page_follows_others_and_a_reconnect_undoes_nothing(visit, daemon, http):
    def send(type, **fields):
        ok(http.post(f"{path}/commands", json={"type": type, **fields}))

    def is_drawn_at(*point):
        return centre(button(page, "Source")) == pytest.approx(pixel(page, *point), abs=4)

    page = visit(daemon.url, script=SOCKETS)
    page.get_by_role("button", name="Studio and booth").click()
    button(page, "Booth").wait_for()
    path = start(page)
    until(lambda: "Source" in places(http, path))
    send("move_source", name="Source", position=[1.5, 2, 1.4])
    send("set_wall", name="Door", wall={"material": "wood_door"})
    until(lambda: is_drawn_at(1.5, 2))
    expect(page.locator(".wall.door")).not_to_have_class(re.compile("open"))
    expect(button(page, "Open Door")).to_be_visible()

    page.evaluate("socket.close(), sent.splice(0)")
    send("move_source", name="Source", position=[4, 1, 1.4])
    until(lambda: page.evaluate("sent.includes('set_source') && sent.includes('feed')"))
    assert places(http, path)["Source"] == [4, 1, 1.4] and is_drawn_at(4, 1)

    send("set_source", name="Source", position=[2, 2, 1.4], signal={"type": "sine", "frequency": 50})
    expect(page.get_by_label("What the source plays")).to_have_value("")
    expect(page.locator("#alerts")).to_be_empty()


def test_a_layer_comes_back_whoever_took_its_object_away(visit, daemon, http):
    def layer(thickness):
        return {"porous": {"thickness": thickness, "flow_resistivity": 5000}}

    def assert_comes_back(millimetres):
        expect(trap).to_have_value('"transparent"')
        trap.select_option(label="Porous layer…")
        until(lambda: room.info()["materials"]["trap"]["wall"] != "transparent")
        assert room.info()["materials"]["trap"]["wall"]["porous"]["thickness"] == millimetres / 1000

    block = {"name": "trap", "box": [[0, 0, 0], [1, 1, 2]], "wall": layer(0.4)}
    room = Sim(http, size=[3, 3, 2], cell_size=0.25, objects=[block])
    room.do("set_wall", name="trap", wall="transparent")
    page = visit(view_of(daemon, room.created["id"]))
    trap = page.get_by_role("combobox", name="trap")
    page.locator(".plan canvas[style]").wait_for()
    assert_comes_back(400)
    room.do("set_wall", name="trap", wall=layer(0.25))
    expect(page.get_by_label("Thickness of trap")).to_have_value("250")
    room.do("set_wall", name="trap", wall="transparent")
    expect(trap).to_have_value('"transparent"')
    page.reload()
    page.locator(".plan canvas[style]").wait_for()
    assert_comes_back(250)


def test_a_long_list_is_not_read_every_second(blank, daemon):
    def readings(route):
        return sum(address.endswith(route) for address in blank.addresses)

    items = [{"id": str(n), "name": "try", "state": "completed", "created_at": "2030-01-01"} for n in range(2000)]
    blank.route("**/v1/responses?*", lambda route: route.fulfill(json={"items": items}))
    blank.goto(f"{daemon.url}/#/simulations/none")
    until(lambda: blank.wait_for_timeout(10) or readings("/v1/devices") >= 2)
    assert readings("/v1/simulations") == 1 and blank.locator("#simulations li").count() == 2000


def test_a_steady_pressure_does_not_swamp_the_waves(visit, daemon, http):
    room = Sim(http, size=[4, 3, 1], cell_size=0.25)
    field = np.full((16, 12, 4), -7, np.float32)
    field[2:6, 2:6] += 0.2
    room.set_field(field)
    page = visit(view_of(daemon, room.created["id"]))
    expect(page.get_by_role("group", name="Colour scale")).to_contain_text("mPa")
    assert colour_at(page, 1, 1)[0] > 200 and max(colour_at(page, 3, 2)) < 100


def test_a_reopened_room_sounds_or_says_why_not(visit, daemon, http):
    room = Sim(
        http,
        size=[3, 2, 2],
        cell_size=0.25,
        walls={"absorption": 0.9},
        receivers=[{"name": "ear", "position": [2.5, 1, 1]}],
    )
    room.do("set_source", name="theirs", position=[1, 1, 1], signal={"type": "samples", "values": []})
    page = visit(view_of(daemon, room.created["id"]))
    button(page, "Listen").click()
    expect(page.get_by_text("Nothing is playing")).to_be_visible()
    design(page)
    until(lambda: room.info()["state"] == "idle")

    room.do("set_source", name="theirs", signal=None)
    page.go_back()
    button(page, "Listen").click()
    until(lambda: np.abs(room.receivers()).max() > 0.05)
    room.do("cancel")
    room.do("run", steps=10**8, speed=0.3)
    expect(page.get_by_text("The sound breaks up, because the room runs at only")).to_be_visible()
