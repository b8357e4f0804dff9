"""What a user does on the page, and sees there."""

import io
import json
import time

import numpy as np
from scipy.io import wavfile

from tests.service.geometry.shapes import box
from tests.wire import ok, wait_for

PATIENCE = 60
LOW = 120  # hertz: a grid of a few thousand cells
# Lets a test `hear()` whatever reaches the loudspeakers: the sample rate, and the last samples on the left and right.
TAP = """
const connect = AudioNode.prototype.connect;
AudioNode.prototype.connect = function (target) {
    if (target instanceof AudioDestinationNode && this.context instanceof AudioContext) {
        const ears = connect.call(this, new ChannelSplitterNode(this.context, {numberOfOutputs: 2}));
        window.taps = [0, 1].map((ear) => connect.call(ears, new AnalyserNode(this.context), ear));
    }
    return connect.call(this, target);
};
window.hear = () => {
    const ears = taps.map((tap) => new Float32Array(tap.fftSize));
    taps.forEach((tap, ear) => tap.getFloatTimeDomainData(ears[ear]));
    return JSON.stringify([taps[0].context.sampleRate, ...ears.map((samples) => [...samples])]);
};
"""
_TICKS = """(plan) => [".middle:not(.title)", ".end"].map((kind) =>
    [...plan.querySelectorAll(`.axes text${kind}`)].map((tick) =>
        [+tick.textContent.replace("−", "-"), +tick.getAttribute(kind === ".end" ? "y" : "x")]))"""
_DROP = """([name, bytes]) => {
    const dataTransfer = new DataTransfer();
    dataTransfer.items.add(new File([Uint8Array.from(bytes, (byte) => byte.charCodeAt(0))], name));
    document.body.dispatchEvent(new DragEvent("drop", {dataTransfer, bubbles: true, cancelable: true}));
}"""
_COLOUR = """(canvas, [x, y]) => {
    const {left, top, width, height} = canvas.getBoundingClientRect();
    const at = [((x - left) / width) * canvas.width, ((y - top) / height) * canvas.height];
    return [...canvas.getContext("2d").getImageData(...at, 1, 1).data].slice(0, 3);
}"""


def until(condition):
    """Poll a condition. The pauses leave the browser time to run the page."""
    return wait_for(lambda: condition() or time.sleep(0.1), PATIENCE)


def hear(page):
    """What `TAP` has caught. It comes as one string, because Playwright is slow to pass long lists."""
    return json.loads(page.evaluate("hear()"))


def button(page, name):
    return page.get_by_role("button", name=name, exact=True)


def enter(page, label, text):
    control = page.get_by_label(label, exact=True)
    control.fill(str(text))
    control.press("Tab")


def pixel(page, across, up, plan=0):
    """Convert a point in metres to a pixel, by reading the plan's own axes."""
    plan = page.locator(".plan").nth(plan)
    plan.locator(".axes text.end").first.wait_for()
    plan.scroll_into_view_if_needed()
    box, offsets = plan.bounding_box(), []
    for metres, ((low, start), *_, (high, end)) in zip((across, up), plan.evaluate(_TICKS), strict=True):
        offsets.append(start + (metres - low) / (high - low) * (end - start))
    return box["x"] + offsets[0], box["y"] + offsets[1]


def colour_at(page, across, up):
    return page.locator(".plan canvas").evaluate(_COLOUR, pixel(page, across, up))


def drag(page, name, across, up):
    target = pixel(page, across, up)
    button(page, name).hover()
    page.mouse.down()
    page.mouse.move(*target, steps=4)
    page.mouse.up()


def drop(page, name, content):
    page.locator(".plan").first.wait_for()
    page.evaluate(_DROP, [name, (content.encode() if isinstance(content, str) else content).decode("latin-1")])


def shell(*size):
    return np.concatenate(list(box(size).values()))


def estimate(page):
    return page.get_by_role("status", name="Estimate")


def position(page, name):
    """What the fields of a place or an object say."""
    return [float(page.get_by_label(f"{axis} of {name}", exact=True).input_value()) for axis in "xyz"]


def fault(page, label):
    """The line below a field, which says what is wrong with it."""
    group = page.get_by_label(label, exact=True).locator("xpath=ancestor::*[contains(@class, 'group')][1]")
    return group.locator("> .problem")


def centre(locator):
    box = locator.bounding_box()
    return box["x"] + box["width"] / 2, box["y"] + box["height"] / 2


def choose_file(page, name, content):
    page.locator("input[type=file]").set_input_files({"name": name, "mimeType": "", "buffer": content})


def tone_file(hertz, seconds=1):
    return wav_file(np.sin(2 * np.pi * hertz * np.arange(round(seconds * 44100)) / 44100))


def wav_file(samples):
    file = io.BytesIO()
    wavfile.write(file, 44100, (3000 * samples).astype(np.int16))
    return file.getvalue()


def design(page):
    page.get_by_role("link", name="Design a room").click()
    page.get_by_role("radio", name="Impulse response").wait_for()


def compute(page, method="Waves only", frequency=LOW):
    """Compute the draft's response, and give its path."""
    page.get_by_role("radio", name="Impulse response").check()
    page.get_by_label(method).check()
    return start(page, frequency, "Compute the response")


def start(page, frequency=LOW, verb="Start the live room"):
    """Start the draft, and give the simulation's path."""
    if frequency:
        enter(page, "Highest frequency", frequency)
    button(page, verb).click()
    button(page, "Delete").wait_for()
    return f"/v1/simulations/{page.url.rpartition('/')[2]}"


def wait_for_state(page, state):
    page.locator(f".heading [data-state={state}]").wait_for()


def places(http, path):
    """Every source's and receiver's position by name, as the daemon has it."""
    body = ok(http.get(f"{path}/places"))
    return {place["name"]: place["position"] for place in body["sources"] + body["receivers"]}


def view_of(daemon, id):
    return f"{daemon.url}/#/simulations/{id}"
