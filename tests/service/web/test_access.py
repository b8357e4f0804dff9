"""By keyboard, in a narrow window, behind a token and a root path, and through a restart."""

import httpx
import psutil
import pytest

from ringd.daemon.launcher import local_daemon
from tests.service.web.user import LOW, PATIENCE, button, compute, design, enter, places, start, until, wait_for_state
from tests.wire import ok

expect = pytest.importorskip("playwright.sync_api").expect

TOKEN = "s3cret???>>>/+~!"  # whose base64 needs both padding and the URL alphabet

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def guarded():
    with local_daemon("--token", TOKEN, "--root-path", "/lab/ringd") as daemon:
        yield daemon


def sign_in(page, token):
    page.get_by_label("Token", exact=True).fill(token)
    page.keyboard.press("Enter")


def tab_to(page, control):
    control.wait_for()
    for _ in range(80):
        if control.evaluate("(element) => element === document.activeElement"):
            return
        page.keyboard.press("Tab")
    pytest.fail(f"Tab does not reach {control}")


def press(page, *keys):
    for key in keys:
        page.keyboard.press(key)


def step_shown(page):
    return int(page.locator("dt:text-is('Step') + dd").inner_text().replace(",", ""))


def test_the_keyboard_alone_makes_and_steers_a_room(page, http):
    tab_to(page, page.get_by_role("application"))
    press(page, "Shift+ArrowLeft", "ArrowUp", "Enter")  # from the middle of 6 × 4.5 m
    tab_to(page, page.get_by_label("Highest frequency"))
    page.keyboard.type(str(LOW))
    tab_to(page, button(page, "Start the live room"))
    press(page, "Enter")

    tab_to(page, page.get_by_role("application", name="Enter claps"))
    path = f"/v1/simulations/{page.url.rpartition('/')[2]}"
    until(lambda: places(http, path).get("Source") == [2.5, 2.35, 1.2])
    press(page, "ArrowRight", "Enter")
    length, width, _ = ok(http.get(path))["size"]  # as rounded to cells
    clap = until(lambda: places(http, path).get("clap 1"))
    assert clap == pytest.approx([length / 2 + 0.1, width / 2, 1.2], abs=0.01)
    tab_to(page, button(page, "Listener"))
    press(page, "ArrowDown", "ArrowDown")
    until(lambda: places(http, path)["Listener"] == [4.3, 2.7, 1.2])
    tab_to(page, button(page, "Pause"))
    press(page, "Space")
    wait_for_state(page, "paused")
    expect(button(page, "Resume")).to_be_focused()
    assert ok(http.get(path))["max_frequency"] == LOW


def test_every_view_fits_a_narrow_window(visit, daemon):
    def assert_fits(last):
        last.wait_for()
        assert page.evaluate("document.documentElement.scrollWidth") == 340
        assert page.locator(".plan .area").first.bounding_box()["width"] > 200

    page = visit(daemon.url, width=340)
    enter(page, "Name of the receiver", "W" * 200)
    assert_fits(page.get_by_text("Memory", exact=True))
    start(page)
    assert_fits(page.locator(".key li"))
    design(page)
    compute(page)
    assert_fits(page.locator("summary"))


def test_the_reference_works_offline_below_a_root_path(visit, guarded):
    page = visit(f"{guarded.url}/lab/ringd/docs")
    page.get_by_text("/health/live").first.click()
    button(page, "Try it out").click()
    button(page, "Execute").click()
    expect(page.locator(".live-responses-table")).to_contain_text('"status": "live"')
    assert all("/lab/ringd/" in address for address in page.addresses if address.startswith("http"))


def test_a_frozen_daemon_gets_a_notice_until_it_thaws(visit, guarded):
    page = visit(f"{guarded.url}/lab/ringd")
    page.clock.install()
    sign_in(page, TOKEN)
    start(page)
    wait_for_state(page, "running")
    server = psutil.Process(guarded.server_pid)
    server.suspend()  # its sockets stay open, so no request fails
    try:
        page.clock.fast_forward(2000)  # to the next poll
        until(lambda: page.clock.fast_forward(10_000) or "does not respond" in page.locator("#outage").inner_text())
        page.clock.fast_forward(10_000)  # a reply that was already on its way may have cleared the notice
        assert set(page.locator(".state").all_inner_texts()) == {"unknown"}
        assert not page.locator("#devices .hint:visible").count()
    finally:
        server.resume()
    expect(page.locator("#outage")).to_be_empty()
    wait_for_state(page, "running")
    expect(page.locator("#alerts")).to_be_empty()


def test_it_asks_for_the_token_once_and_goes_on_after_a_restart(visit, guarded):
    page = visit(f"{guarded.url}/lab/ringd")
    sign_in(page, "wröng ✓")
    expect(page.get_by_role("dialog")).to_contain_text("the token is not the one")
    press(page, "Escape", "Escape")
    sign_in(page, f" {TOKEN} ")
    path = start(page)
    until(lambda: step_shown(page) > 5)

    guarded.kill_server()
    expect(page.locator("#outage")).to_contain_text("Reconnecting")
    expect(page.locator(".heading .state")).to_have_text("unknown")
    guarded.wait_until_ready()
    expect(page.locator("#outage")).to_be_empty()
    headers = {"Authorization": f"Bearer {TOKEN}"}
    with httpx.Client(base_url=guarded.url, headers=headers, trust_env=False, timeout=PATIENCE) as http:
        restored = ok(http.get(path))
    until(lambda: step_shown(page) > restored["step"] + restored["steps_remaining"])  # so the page has queued more
    expect(page.locator("#alerts")).to_be_empty()

    page.reload()
    button(page, "Pause").click()
    wait_for_state(page, "paused")
    assert all("/lab/ringd" in address and "s3cret" not in address for address in page.addresses)
