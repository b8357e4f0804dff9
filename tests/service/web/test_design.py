"""Making a room."""

import pytest

from tests.service.geometry.shapes import obj, panel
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
    places,
    shell,
    start,
    until,
)
from tests.wire import ok

expect = pytest.importorskip("playwright.sync_api").expect


@pytest.mark.slow
def test_one_click_starts_a_room_that_the_device_can_keep_in_real_time(page, http):
    with page.expect_request(is_creation) as creation:
        path = start(page, frequency=None)
    seconds = ok(http.post("/v1/simulations/estimate", json=creation.value.post_data_json | {"duration": 1}))["seconds"]
    assert seconds < 1
    assert until(lambda: ok(http.get(path))["step"] > 0)


@pytest.mark.slow
def test_a_full_band_room_is_rounded_if_fitting_it_would_cost_its_real_time(page, http):
    def as_if_fitting_were_slow(route):
        seconds = 2 if route.request.post_data_json.get("fit_grid", True) else 0.25
        route.fulfill(json=route.fetch().json() | {"seconds": seconds})

    page.route("**/estimate", as_if_fitting_were_slow)
    enter(page, "x of Listener", 5.99)
    page.get_by_label("Full band").check()
    enter(page, "Highest frequency", 91)  # 12 points, which are 5.87 m
    expect(estimate(page)).to_contain_text("12 × 9 × 6")
    expect(estimate(page)).to_contain_text("about 4× real time")
    path = start(page, frequency=None)
    assert ok(http.get(path))["shape"] == [12, 9, 6]
    assert places(http, path)["Listener"][0] == pytest.approx(12 * 343 / 91 / 7.7)


def is_creation(request):
    return request.method == "POST" and request.url.endswith("/v1/simulations")


@pytest.mark.slow
def test_places_by_a_wall_move_in_with_it_when_the_box_is_rounded(page, http):
    for name in "Source", "Listener":
        enter(page, f"x of {name}", 5.99)
    path = start(page, 175)  # 18 points, which are 5.88 m
    until(lambda: "Source" in places(http, path))
    assert [x for x, _, _ in places(http, path).values()] == pytest.approx([5.88] * 2)


@pytest.mark.slow
def test_a_box_is_created_as_it_was_drawn_and_estimated(page, http):
    for side, metres in ("Length", 4), ("Width", 3), ("Height", 2.5):
        enter(page, side, metres)
    for face in "Floor", "Ceiling", "Left", "Right", "Front", "Back":
        page.get_by_label(face, exact=True).select_option(label="Rigid")
    page.get_by_label("Floor", exact=True).select_option(label="Carpet")
    page.get_by_label("Left", exact=True).select_option(label="Custom…")
    enter(page, "Absorption of Left", "0,5 0,4 0,3 0,2 0,2 0,1")
    expect(page.get_by_role("region", name="Room", exact=True)).to_contain_text(f"{0.161 * 30 / 3.99:.2f} s")
    page.mouse.click(*pixel(page, 1, 2))
    page.get_by_label("Adds a receiver").check()
    page.mouse.click(*pixel(page, 3, 0.5))
    drag(page, "Listener", 2, 1)
    enter(page, "Highest frequency", 229)  # points 25 cm apart
    expect(estimate(page)).to_contain_text("16 × 12 × 10")

    path = start(page, frequency=None)
    info = ok(http.get(path))
    assert (info["grid"], info["shape"]) == ("fcc", [16, 12, 10])
    assert info["walls"]["z0"]["wall"] == {"material": "carpet"}
    assert list(info["walls"]["x0"]["wall"]["absorption"].values()) == [0.5, 0.4, 0.3, 0.2, 0.2, 0.1]
    until(lambda: "Source" in places(http, path))
    expected = {"Source": (1, 2, 1.2), "Listener": (2, 1, 1.2), "Receiver 2": (3, 0.5, 1.2)}
    assert places(http, path) == {name: pytest.approx(point, abs=0.03) for name, point in expected.items()}


@pytest.mark.slow
def test_a_dropped_mesh_gets_its_unit_and_materials_and_leaves_nothing_behind(page, http):
    before = ok(http.get("/v1/meshes"))
    drop(page, "Flat.OBJ", obj({"Shell": shell(400, 300, 250), "Front door": panel(200, (0, 100), (0, 200))}))
    expect(page.get_by_text("Is the unit right?")).to_be_visible()
    page.get_by_label("Shell", exact=True).select_option(label="Brick")
    page.get_by_label("Unit of the file").select_option("cm")
    expect(page.get_by_role("region", name="Room", exact=True)).to_contain_text("4 × 3 × 2.5 m")
    expect(page.locator(".wall")).to_have_count(2)
    materials = ok(http.get(start(page)))["materials"]
    assert {name: each["wall"]["material"] for name, each in materials.items()} == {
        "Shell": "brick",
        "Front door": "wood_door",
    }
    page.reload()
    expect(page.locator(".wall")).to_have_count(2)
    button(page, "Delete").click()
    button(page, "Delete for good").click()
    expect(page.get_by_label("Shell", exact=True)).to_be_visible()  # the draft still has its file
    page.get_by_role("button", name="Bathroom").click()
    button(page, "Replace it").click()
    assert until(lambda: ok(http.get("/v1/meshes")) == before)


@pytest.mark.slow
def test_errors_are_shown_in_words_and_lose_nothing(page, http):
    alerts = page.locator("#alerts")
    drop(page, "plan.dwg", "AC1032")
    expect(alerts).to_contain_text("export the room as OBJ, STL, GLB, PLY or DXF")
    drop(page, "empty.obj", "v 0 0 0\n")
    expect(alerts).to_contain_text(http.post("/v1/meshes?format=obj&unit=m", content="v 0 0 0\n").json()["detail"][1:])
    button(page, "Dismiss").click()
    expect(alerts).to_be_empty()

    enter(page, "x of Listener", 99)
    expect(fault(page, "x of Listener")).to_have_text("Listener is outside the room, where x runs from 0 to 6 m.")
    button(page, "Start the live room").click()
    expect(page.get_by_label("x of Listener")).to_be_focused()
    enter(page, "x of Listener", 3)
    assert places(http, start(page))["Listener"][0] == 3


@pytest.mark.slow
def test_names_stay_text_in_every_view(page, http):
    hostile = '<img src=x onerror="throw 1"><b id=intruder>&amp;door'
    drop(page, f"{hostile}.obj", obj({hostile: shell(3, 3, 2), "__proto__": panel(1), "constructor": panel(2)}))
    expect(page.get_by_label(hostile, exact=True)).to_be_visible()
    enter(page, "Name of the receiver", hostile)
    expect(button(page, hostile)).to_be_visible()
    assert not page.locator("#intruder").count()

    path = start(page)
    assert set(ok(http.get(path))["materials"]) == {hostile, "__proto__", "constructor"}
    expect(page.get_by_role("heading", level=1)).to_have_text(f"{hostile}.obj")
    expect(page.locator("#simulations .name")).to_have_text(f"{hostile}.obj")
    expect(page.locator(".key")).to_have_text(hostile)
    expect(button(page, f"Open {hostile}")).to_be_visible()
    assert not page.locator("#intruder").count()

    design(page)
    compute(page)
    expect(page.get_by_label("Receiver", exact=True)).to_have_value(hostile)
    page.get_by_role("img", name="Spectrum").locator(".series").wait_for(state="attached")
    assert not page.locator("#intruder").count()
