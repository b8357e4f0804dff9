"""A real Chromium on a real daemon. In any test, the page may not throw, break its policy or leave its host."""

from contextlib import ExitStack, contextmanager
from pathlib import Path
from urllib.parse import urlsplit

import pytest

from tests.service.web.user import PATIENCE

CHROMIUM = Path("/usr/bin/chromium")
NETWORK_NOISE = "Failed to load resource", "WebSocket connection to"  # Chromium logs every failed request


@pytest.fixture(scope="module")  # Playwright runs an event loop, which must be gone before any async test
def browser():
    api = pytest.importorskip("playwright.sync_api")
    if not CHROMIUM.exists():
        pytest.skip("Chromium is not installed")
    api.expect.set_options(timeout=1000 * PATIENCE)
    options = {"executable_path": CHROMIUM, "args": ["--disable-gpu"]}  # an emulated one is slower than none
    with api.sync_playwright() as playwright, playwright.chromium.launch(**options) as browser:
        yield browser


@contextmanager
def watched(browser, url, width):
    faults, addresses = [], []

    def log(message):
        if message.type == "error" and not message.text.startswith(NETWORK_NOISE):
            faults.append(message.text)

    with browser.new_context(viewport={"width": width, "height": 900}) as context:
        page = context.new_page()
        page.set_default_timeout(1000 * PATIENCE)
        page.on("console", log)
        page.on("pageerror", lambda error: faults.append(error.stack))
        page.on("request", lambda request: addresses.append(request.url))
        page.on("websocket", lambda socket: addresses.append(socket.url))
        yield page, addresses
    assert not faults
    assert {urlsplit(address).netloc for address in addresses} - {""} == {urlsplit(url).netloc}


@pytest.fixture
def visit(browser):
    """Opens a URL in a new tab, running `script` first. The page's `addresses` lists every URL that it requested."""
    with ExitStack() as stack:

        def visit(url, width=1300, script=""):
            page, addresses = stack.enter_context(watched(browser, url, width))
            page.addresses = addresses
            page.add_init_script(script)
            page.goto(url)
            return page

        yield visit


@pytest.fixture
def page(visit, daemon):
    return visit(daemon.url)


@pytest.fixture
def blank(visit, daemon):
    """A tab that can import the page's modules, without the cost of starting the page."""
    return visit(f"{daemon.url}/static/icon.svg")
