"""A response's progress and results."""

import io

import numpy as np
import pytest

from ringd.export.figures import PALETTES, PARAMETERS
from tests.service.web.user import button, colour_at, compute, enter, until, view_of, wait_for_state
from tests.wire import ok

expect = pytest.importorskip("playwright.sync_api").expect

ROOM = {"size": [4, 3, 2.5], "max_frequency": 180, "walls": {"absorption": 0.15}, "source": [0.3, 0.3, 0.3]}
RECEIVERS = [{"name": "near", "position": [1, 1, 1]}, {"name": "far", "position": [3.6, 2.5, 2]}]


def finished(http, **fields):
    id = ok(http.post("/v1/responses", json=ROOM | {"duration": 1} | fields), 201)["id"]
    return id, ok(http.get(f"/v1/simulations/{id}/acoustics?wait=true"))


def numbers(page, parameter):
    cells = (
        page.get_by_role("region", name="Parameters")
        .get_by_role("row", name=parameter)
        .get_by_role("cell")
        .all_inner_texts()
    )
    return [float(text.replace("−", "-")) for text in cells]


def value_under_pointer(page, chart, share):
    """The position and the first value that a chart reads out, that far along it."""
    figure = page.get_by_role("img", name=chart)
    figure.locator(".series").first.wait_for(state="attached")
    figure.hover(position={"x": share * figure.bounding_box()["width"], "y": 50})
    lines = page.locator(".readout:visible").inner_text().replace("−", "-").splitlines()
    return [float(line.split()[0]) for line in lines[:2]]


def test_a_response_is_made_on_the_page_and_its_files_are_the_daemons(page, http):
    page.get_by_label("Impulse response").check()
    expect(page.get_by_label("Full band")).to_be_checked()
    enter(page, "Duration", 0.3)
    enter(page, "Frequencies to map", "40, 57")
    path = compute(page)
    wait_for_state(page, "completed")
    for name, route, media_type in [
        ("Impulse response wav", "response", "audio/wav"),
        ("Impulse response sofa", "response", "application/x-sofa"),
        ("Spectrum csv", "spectrum", "text/csv"),
        ("Parameters json", "acoustics", "application/json"),
        ("Map 1 npy", "maps/0", "application/x-npy"),
    ]:
        with page.expect_download() as download:
            page.get_by_role("button", name=name).click()
        content = download.value.path().read_bytes()
        assert content == http.get(f"{path}/{route}", headers={"Accept": media_type}).content
        assert download.value.suggested_filename.endswith(name.split()[-1])
    assert len(np.load(io.BytesIO(content))) == 2


@pytest.mark.slow
def test_the_figures_are_the_daemons_and_the_map_shows_a_modes_node(visit, daemon, http):
    first_mode = 343 / (2 * 4)
    id, acoustics = finished(
        http, receivers=RECEIVERS, maps=[{"axis": "z", "position": 1, "frequencies": [first_mode]}]
    )
    page = visit(view_of(daemon, id))
    for item in acoustics["items"]:
        page.get_by_label("Receiver", exact=True).select_option(item["receiver"])
        until(lambda item=item: numbers(page, "Level") == pytest.approx(item["level"], abs=0.051))
        assert numbers(page, "T20") == pytest.approx(item["t20"], abs=0.0051)

    def agrees(chart, route, axis, levels):
        body = ok(http.get(f"/v1/simulations/{id}/{route}?receiver=far"))
        position, level = value_under_pointer(page, chart, 0.4)
        return level == pytest.approx(np.interp(position, body[axis], levels(body["items"][0])), abs=0.2)

    until(lambda: agrees("Decay curves", "decay", "times", lambda item: item["levels"][0]))
    until(lambda: agrees("Spectrum", "spectrum", "frequencies", lambda item: np.array(item["level"], float)))
    until(lambda: sum(colour_at(page, 2, 1.5)) + 150 < min(sum(colour_at(page, x, 1.5)) for x in (0.3, 3.7)))
    page.locator("summary").click()
    assert float(page.locator("details td").first.inner_text()) == pytest.approx(first_mode, rel=0.03)
    with page.expect_request("**/response?*sample_rate=48000"):
        button(page, "Play").click()


@pytest.mark.slow
def test_the_table_and_the_colours_are_those_of_the_report(visit, daemon, http):
    id, acoustics = finished(http, receivers=RECEIVERS[:1])
    page = visit(view_of(daemon, id))
    rows = page.get_by_role("region", name="Parameters").locator("tbody tr")
    measured = [parameter for parameter in PARAMETERS if parameter.field not in ("lf", "iacc")]
    expect(rows.locator("th")).to_have_text([parameter.name + parameter.unit for parameter in measured])
    for row, parameter in zip(rows.all(), measured, strict=True):
        shown = [text.replace("−", "-").replace("–", "-") for text in row.get_by_role("cell").all_inner_texts()]
        assert shown == [parameter.show(value) for value in acoustics["items"][0][parameter.field]]
    swatches = page.get_by_role("region", name="Decay").locator(".key .swatch")
    expect(swatches).to_have_count(2)
    colours = swatches.evaluate_all("(all) => all.map((each) => each.style.getPropertyValue('--colour'))")
    assert colours == PALETTES.series_on_dark[:2]


@pytest.mark.slow
def test_a_response_without_receivers_shows_its_maps(visit, daemon, http):
    id, _ = finished(http, duration=0.1, maps=[{"axis": "y", "position": 1, "frequencies": [50]}])
    page = visit(view_of(daemon, id))
    expect(page.locator(".plan .axes .title")).to_have_text(["x (m)", "z (m)"])
    expect(page.get_by_role("region", name="Downloads").get_by_role("button")).to_have_count(1)


@pytest.mark.slow
def test_a_long_response_shows_its_progress_until_it_is_cancelled(visit, daemon, http):
    id = ok(http.post("/v1/responses", json=ROOM | {"max_frequency": 700, "duration": 200}), 201)["id"]
    page = visit(view_of(daemon, id))
    expect(page.get_by_text("of 3 min simulated, and about")).to_be_visible()
    ok(http.post(f"/v1/simulations/{id}/commands", json={"type": "cancel"}))
    expect(page.get_by_text("It was stopped before its end")).to_be_visible()


@pytest.mark.slow
@pytest.mark.parametrize(("method", "crossover"), [("hybrid", 90), ("geometric", None)])
def test_a_full_band_response_is_listed_and_shown(visit, daemon, http, method, crossover):
    maps = [{"axis": "z", "position": 1, "frequencies": [50]}]
    fields = {"method": method, "max_frequency": crossover, "rays": 2000, "duration": 0.4, "maps": maps}
    id, acoustics = finished(http, receivers=RECEIVERS[:1], **fields)
    page = visit(view_of(daemon, id))
    expect(page.locator("#simulations a")).to_contain_text("Box of 4 × 3 × 2.5 m")
    expect(page.get_by_text("2,000 rays to 20 kHz")).to_be_visible()
    until(lambda: numbers(page, "Level") == pytest.approx(acoustics["items"][0]["level"], abs=0.051))
    for chart in "Spectrum", "Impulse response":
        page.get_by_role("img", name=chart).locator(".series").first.wait_for(state="attached")
    expect(page.get_by_role("button", name="Resonances json")).to_have_count(1 if crossover else 0)
    expect(page.locator(".plan")).to_have_count(1 if crossover else 0)
    assert http.delete(f"/v1/responses/{id}").status_code == 204
