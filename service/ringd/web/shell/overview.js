// The side bar: the simulations with their state and rate, and the devices with their load.

import { everySimulation, get } from "../daemon/api.js";
import { h, keyedList, setText } from "../ui/dom.js";
import { bytes, cellCount, duration, moment, pace, si } from "../ui/format.js";
import { sleep } from "../ui/timing.js";
import { METHOD_NAMES } from "../ui/wording.js";
import { titleOf } from "./heading.js";
import { report, showOutage, stateBadge } from "./notices.js";
import { isAskingForToken } from "./token.js";

const POLL_MILLISECONDS = 1000;
const REST_MILLISECONDS = 5; // for each item, so that a list of thousands is not read every second
const PATIENCE_MILLISECONDS = 8000; // a daemon that is frozen, or cut off, refuses nothing
const byId = (item) => item.id;
const list = document.getElementById("simulations");
const showSimulations = keyedList(list, byId, simulationRow, "prepend");
const showDevices = keyedList(document.getElementById("devices"), byId, deviceRow);
const listeners = new Set();
let current = null;
let listed = [];
let due = 0; // when to read the list again

/** Calls `listener(simulations)` now and after each reading of the daemon's list, until `signal` aborts. */
export function followSimulations(listener, signal) {
  listeners.add(listener);
  signal.addEventListener("abort", () => listeners.delete(listener));
  listener(listed);
}

export function markCurrent(id) {
  current = id;
  for (const link of list.querySelectorAll("a")) link.ariaCurrent = link.dataset.id === id ? "page" : null;
}

export async function watchDaemon() {
  get("v1/info").then(({ version }) => setText(document.getElementById("version"), `v${version}`));
  addEventListener("hashchange", () => (due = 0)); // the user may have made or deleted something
  for (; ; await sleep(POLL_MILLISECONDS)) {
    if (document.hidden) continue;
    const overdue = setInterval(
      () => isAskingForToken() || showOutage("the daemon does not respond"),
      PATIENCE_MILLISECONDS,
    );
    try {
      const [devices] = await Promise.all([get("v1/devices"), performance.now() >= due && readList()]);
      showDevices(devices.items.map((device) => ({ ...device, running: listed.filter(runsOn(device)) })));
    } catch (error) {
      report(error);
    }
    clearInterval(overdue);
  }
}

async function readList() {
  const before = new Map(listed.map((info) => [info.id, info]));
  listed = (await everySimulation()).map((info) => withRate(info, before.get(info.id)));
  due = performance.now() + REST_MILLISECONDS * listed.length;
  showSimulations(listed);
  markCurrent(current);
  for (const listener of listeners) listener(listed);
}

const runsOn = (device) => (info) => info.device === device.id && info.state === "running";

/** Adds `rate`, in steps per second since the previous reading. */
function withRate(info, before) {
  const time = performance.now() / 1000;
  const rate = before && info.state === "running" ? (info.step - before.step) / (time - before.time) : 0;
  return { ...info, time, rate };
}

function simulationRow(first) {
  const [badge, detail] = [stateBadge(), h("span.hint")];
  const attributes = { href: `#/simulations/${first.id}`, "data-id": first.id };
  return {
    element: h("li", h("a", attributes, h("span.name", { title: titleOf(first) }, titleOf(first)), badge, detail)),
    update(info) {
      badge.set(info.state);
      setText(detail, progressOf(info));
    },
  };
}

function progressOf({ state, created_at, method, progress, rate, step, dt }) {
  if (state === "completed" && created_at) return moment(created_at);
  if (progress !== null) return `${METHOD_NAMES[method]} · ${Math.floor(100 * progress)}% done`;
  return rate > 0 ? `${pace(rate * dt)} · ${si(rate, "step/s", 2)}` : `${duration(step * dt)} simulated`;
}

function deviceRow({ id, name, backend, memory_total }) {
  const meter = h("meter", { max: memory_total, "aria-label": `Memory in use on device ${id}` });
  const [memory, work] = [h("span.hint"), h("span.hint")];
  return {
    element: h("li", h("span.name", { title: name }, name), h("span.tag", `${backend} ${id}`), meter, memory, work),
    update({ memory_free, running }) {
      const updates = running.reduce((sum, info) => sum + (info.shape ? info.rate * cellCount(info) : 0), 0);
      const rate = updates ? ` · ${si(updates, "cell/s")}` : "";
      meter.value = memory_total - memory_free;
      setText(memory, `${bytes(memory_free)} free of ${bytes(memory_total)}`);
      setText(work, running.length ? `${running.length} running${rate}` : "No simulation running");
    },
  };
}
