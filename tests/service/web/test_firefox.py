"""One walk through every view in Firefox, by WebDriver BiDi, since Playwright cannot drive Firefox ESR."""

import json
import shutil
import subprocess

import pytest
from websockets.sync.client import connect

from tests.service.web.user import LOW, PATIENCE, until
from tests.wire import ok

FIREFOX = shutil.which("firefox-esr") or shutil.which("firefox")
TAB = "\ue004"
KEEP_ERRORS = """() => {
    const events = [];
    for (const type of ["error", "unhandledrejection"]) addEventListener(type, (event) => events.push(event));
    window.unexpected = () => events.flatMap((it) => it.defaultPrevented ? [] : it.reason ?? it.error).join();
}"""

pytestmark = [pytest.mark.slow, pytest.mark.skipif(not FIREFOX, reason="Firefox is not installed")]


class Tab:
    def __init__(self, socket):
        self._socket = socket
        self._call("session.new", capabilities={})
        self._context = self._call("browsingContext.create", type="tab")["context"]
        self._call("browsingContext.setViewport", context=self._context, viewport={"width": 1300, "height": 900})
        self._call("script.addPreloadScript", functionDeclaration=KEEP_ERRORS, contexts=[self._context])

    def open(self, url):
        self._call("browsingContext.navigate", context=self._context, url=url, wait="complete")

    def evaluate(self, expression):
        target = {"context": self._context}
        return self._call("script.evaluate", expression=expression, target=target, awaitPromise=True)["result"]

    def find(self, xpath):
        """Wait for an element, and scroll to it."""
        first = f"document.evaluate({json.dumps(xpath)}, document, null, 9).singleNodeValue"
        expression = f"((node) => (node?.scrollIntoView({{block: 'center'}}), node))({first})"
        return until(lambda: self.evaluate(expression).get("sharedId"))

    def click(self, xpath, times=1):
        origin = {"type": "element", "element": {"sharedId": self.find(xpath)}}
        presses = [{"type": type, "button": 0} for type in ("pointerDown", "pointerUp") * times]
        self._perform("pointer", [{"type": "pointerMove", "x": 0, "y": 0, "origin": origin}, *presses])

    def enter(self, label, text):
        self.click(f"//input[@aria-label='{label}']")
        self.evaluate("document.activeElement.select()")
        self._perform("key", [{"type": type, "value": key} for key in f"{text}{TAB}" for type in ("keyDown", "keyUp")])

    def _perform(self, device, actions):
        self._call(
            "input.performActions", context=self._context, actions=[{"type": device, "id": device, "actions": actions}]
        )

    def _call(self, method, **params):
        self._socket.send(json.dumps({"id": 1, "method": method, "params": params}))
        message = json.loads(self._socket.recv(PATIENCE))
        assert message["type"] == "success", message
        return message["result"]


@pytest.fixture
def tab(tmp_path):
    address = tmp_path / "WebDriverBiDiServer.json"
    (tmp_path / "user.js").write_text('user_pref("network.dns.disabled", true);')  # so it calls no other host
    command = [FIREFOX, "--headless", "--no-remote", "--profile", tmp_path, "--remote-debugging-port", "0"]
    with subprocess.Popen(command) as firefox:
        try:
            server = json.loads(until(lambda: address.exists() and address.read_text()))
            with connect("ws://{ws_host}:{ws_port}/session".format(**server), proxy=None) as socket:
                yield Tab(socket)
        finally:
            firefox.terminate()


def button(name):
    return f"//button[.='{name}']"


def test_a_room_is_treated_run_deleted_and_measured(tab, daemon, http):
    def launch(verb):
        tab.click(button(verb))
        tab.find(button("Delete"))
        return "/v1" + tab.evaluate("location.hash")["value"][1:]

    tab.open(daemon.url)
    tab.click(button("+ Ceiling absorber"))
    tab.enter("Length", "5,5")
    tab.enter("Highest frequency", LOW)
    tab.open(daemon.url)
    live = launch("Start the live room")
    until(lambda: ok(http.get(live))["step"] > 0)
    tab.find("//*[@aria-label='Colour scale'][contains(., 'Pa')]")
    tab.click(button("Delete"), times=2)
    tab.find("//dialog[@open][contains(., 'cannot be brought back')]")
    assert http.get(live).status_code == 200
    tab.click(button("Delete for good"))
    until(lambda: http.get(live).status_code == 404)

    tab.click("//label[.='Impulse response']")
    tab.click("//label[.='Waves only']")
    path = launch("Compute the response")
    level = ok(http.get(f"{path}/acoustics?wait=true"))["items"][0]["level"][0]
    tab.find(f"//tr[th[starts-with(., 'Level')]]/td[contains(., '{abs(level):.1f}')]")
    tab.find("//section[@aria-label='Materials']//th[.='Ceiling absorber 1']")
    assert ok(http.get(path))["request"]["size"][0] == 5.5
    assert tab.evaluate("unexpected()")["value"] == ""
