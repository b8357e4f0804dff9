import re

from prometheus_client.parser import text_string_to_metric_families

from tests.service.daemon.wire import DOCKER, Scrape
from tests.wire import FOR_EVER, Sim, ok, wait_for


def test_requests_are_counted_and_timed_by_route_and_status(owner, stranger):
    before = Scrape(owner)
    sim = Sim(owner, shape=[4, 4, 4])
    for _ in range(3):
        sim.info()
    owner.get("/v1/simulations/none")
    stranger.get(sim.path)
    after, route = Scrape(owner), {"method": "GET", "route": "/v1/simulations/{id}"}

    def growth(name, **labels):
        return after(name, **labels) - before(name, **labels)

    assert growth("ringd_requests_total", **route, status="200") == 3
    assert growth("ringd_requests_total", **route, status="404") == 1
    assert growth("ringd_requests_total", status="401") == 1
    assert growth("ringd_request_duration_seconds_count", **route) == 4
    assert after.response.headers["Content-Type"].startswith("text/plain; version=0.0.4")


def test_no_request_can_make_a_series_of_its_own(owner):
    def series_after(names):
        for name, method in names:
            owner.request(method, f"/{name}")
            owner.get(f"/v1/simulations/{name}")
            owner.post(f"/v1/fft/{name}", params={"device": name}, json={"real": [1]})
        Scrape(owner)
        return {(sample.name, *sample.labels.items()) for sample in Scrape(owner).samples}

    assert series_after([("first", "PURGE")]) == series_after([("second", "SEARCH"), ("third%22%0a", "REPORT")])


def test_cell_updates_are_cells_times_steps_across_parks(owner):
    before = Scrape(owner)
    sim = Sim(owner, shape=[5, 6, 7])
    sim.run(100)
    sim.field()
    sim.run(23)
    wait_for(lambda: Scrape(owner)("ringd_cell_updates_total") - before("ringd_cell_updates_total") == 5 * 6 * 7 * 123)
    assert Scrape(owner)("ringd_parks_total") > before("ringd_parks_total")


def test_simulations_and_their_memory_show_while_they_exist(owner):
    before, sim = Scrape(owner), Sim(owner, shape=[64, 64, 64])
    sim.do("run", steps=FOR_EVER)
    during = Scrape(owner)
    assert during("ringd_simulations") == during("ringd_simulations", state="running") == 1
    assert during("ringd_device_memory_used_bytes") - before("ringd_device_memory_used_bytes") >= 8 * 64**3
    assert during("process_resident_memory_bytes") > 0 and during("ringd_device_ready", device="0") == 1
    sim.delete()
    wait_for(lambda: Scrape(owner)("ringd_device_memory_used_bytes") == before("ringd_device_memory_used_bytes"))


def test_waits_are_timed_in_both_queues(owner):
    before = Scrape(owner)
    ok(owner.post("/v1/hash/sha256", json={"messages": ["00"]}))
    Sim(owner, shape=[4, 4, 4])
    after, name = Scrape(owner), "ringd_queue_wait_seconds_count"
    assert after(name, queue="batch") == before(name, queue="batch") + 1
    assert after(name, queue="device") > before(name, queue="device")


def test_the_manual_lists_every_metric(owner):
    text, manual = Scrape(owner).response.text, (DOCKER.parent / "docs/guides/operations.md").read_text()
    served = {family.name for family in text_string_to_metric_families(text) if family.name.startswith("ringd_")}
    assert served == {name.removesuffix("_total") for name in re.findall(r"\bringd_\w+", manual)}
