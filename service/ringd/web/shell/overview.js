// The side bar: the simulations with their state and rate, and the devices with their load.

import { everySimulation, get } from "../daemon/api.js";
import { h, keyedList, setText } from "../ui/dom.js";
import { bytes, cellCount, duration, moment, pace, si } from "../ui/format.js";
import { sleep } from "../ui/timing.js";
import { titleOf } from "./heading.js";
import { report, showOutage, stateBadge } from "./notices.js";
import { isAskingForToken } from "./token.js";

const POLL_MILLISECONDS = 1000;
const PATIENCE_MILLISECONDS = 8000; // a daemon that is frozen, or cut off, refuses nothing
const byId = (item) => item.id;
const list = document.getElementById("simulations");
const showSimulations = keyedList(list, byId, simulationRow, "prepend");
const showDevices = keyedList(document.getElementById("devices"), byId, deviceRow);
let current = null;

export function markCurrent(id) {
  current = id;
  for (const link of list.querySelectorAll("a")) link.ariaCurrent = link.dataset.id === id ? "page" : null;
}

export async function watchDaemon() {
  get("v1/info").then(({ version }) => setText(document.getElementById("version"), `v${version}`));
  let before = new Map();
  for (; ; await sleep(POLL_MILLISECONDS)) {
    if (document.hidden) continue;
    const overdue = setTimeout(
      () => isAskingForToken() || showOutage("the daemon does not respond"),
      PATIENCE_MILLISECONDS,
    );
    try {
      const [items, devices] = await Promise.all([everySimulation(), get("v1/devices")]);
      const simulations = items.map((info) => withRate(info, before.get(info.id)));
      before = new Map(simulations.map((info) => [info.id, info]));
      showSimulations(simulations);
      showDevices(devices.items.map((device) => ({ ...device, running: simulations.filter(runsOn(device)) })));
      markCurrent(current);
    } catch (error) {
      report(error);
    }
    clearTimeout(overdue);
  }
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
  if (progress !== null) return `${method} · ${Math.floor(100 * progress)}% done`;
  return rate > 0 ? `${pace(rate * dt)} · ${si(rate, "step/s", 2)}` : `${duration(step * dt)} simulated`;
}

function deviceRow({ id, name, backend, memory_total }) {
  const meter = h("meter", { max: memory_total, "aria-label": `Memory in use on device ${id}` });
  const [memory, work] = [h("span.hint"), h("span.hint")];
  return {
    element: h("li", h("span.name", { title: name }, name), h("span.tag", `${backend} ${id}`), meter, memory, work),
    update({ memory_free, running }) {
      const updates = running.reduce((sum, info) => sum + (info.shape ? info.rate * cellCount(info) : 0), 0);
      meter.value = memory_total - memory_free;
      setText(memory, `${bytes(memory_free)} free of ${bytes(memory_total)}`);
      setText(work, running.length ? `${running.length} running · ${si(updates, "cell/s")}` : "No simulation running");
    },
  };
}
