// Starts the page, and shows the view that the address names: `#/`, `#/simulations/<id>`, or with a second
// id, `#/simulations/<id>/against/<id>`.

import { get, simulationPath } from "./daemon/api.js";
import { designView } from "./design/view.js";
import { liveView } from "./live/view.js";
import { responseView } from "./response/view.js";
import { clearAlerts, report } from "./shell/notices.js";
import { markCurrent, watchDaemon } from "./shell/overview.js";
import { h } from "./ui/dom.js";

const main = document.getElementById("view");
let visit = new AbortController(); // a view releases its resources when this aborts

async function viewOf(id, otherId, signal) {
  if (!id) return designView(signal);
  const info = await get(simulationPath(id), { signal });
  if (info.progress === null && info.state !== "completed") return liveView(info, signal);
  const ids = otherId ? [id, otherId] : [id];
  return responseView(await Promise.all(ids.map((each) => get(`v1/responses/${each}`, { signal }))), signal);
}

function failureView(error) {
  const back = h("a.button.primary", { href: "#/" }, "Make a new room");
  return h("div.blank", h("h1", "This cannot be shown"), h("p", error.message), back);
}

async function navigate() {
  visit.abort();
  const { signal } = (visit = new AbortController());
  const [, id, otherId] = location.hash.match(/^#\/simulations\/([\w-]+)(?:\/against\/([\w-]+))?$/) ?? [];
  clearAlerts();
  markCurrent(id);
  main.replaceChildren();
  const view = await viewOf(id, otherId, signal).catch(failureView);
  if (signal.aborted) return;
  main.replaceChildren(view);
  document.title = `${view.querySelector("h1").textContent} · ringd`;
  main.focus({ preventScroll: true });
  scrollTo(0, 0);
}

// Shows the daemon's errors to the user, so that event handlers need not catch them.
addEventListener("unhandledrejection", (event) => report(event.reason) && event.preventDefault());
addEventListener("hashchange", navigate);
watchDaemon();
navigate();
