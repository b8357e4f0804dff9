"""What a user does on the page, and sees there."""

import time

from tests.wire import ok, wait_for

PATIENCE = 60
LOW = 120  # hertz: a grid of a few thousand cells
_TICKS = """(plan) => [".middle:not(.title)", ".end"].map((kind) =>
    [...plan.querySelectorAll(`.axes text${kind}`)].map((tick) =>
        [+tick.textContent.replace("−", "-"), +tick.getAttribute(kind === ".end" ? "y" : "x")]))"""
_COLOUR = """(canvas, [x, y]) => {
    const {left, top, width, height} = canvas.getBoundingClientRect();
    const at = [((x - left) / width) * canvas.width, ((y - top) / height) * canvas.height];
    return [...canvas.getContext("2d").getImageData(...at, 1, 1).data].slice(0, 3);
}"""


def until(condition):
    """Poll a condition. The pauses leave the browser time to run the page."""
    return wait_for(lambda: condition() or time.sleep(0.1), PATIENCE)


def button(page, name):
    return page.get_by_role("button", name=name, exact=True)


def enter(page, label, text):
    control = page.get_by_label(label, exact=True)
    control.fill(str(text))
    control.press("Tab")


def pixel(page, across, up):
    """Convert a point in metres to a pixel, by reading the plan's own axes."""
    plan = page.locator(".plan")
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
