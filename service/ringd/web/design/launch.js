// The card that says what to run, shows the estimate, and starts it.

import { create } from "../daemon/api.js";
import { remember } from "../shell/memory.js";
import { Problem } from "../shell/notices.js";
import { card, choice, definitionList, field, numberInput, select, warningList } from "../ui/controls.js";
import { fill, h, setText } from "../ui/dom.js";
import { bytes, duration, pace, si } from "../ui/format.js";
import { latestOnly } from "../ui/timing.js";
import { estimate } from "./estimate.js";

const MODES = [
  ["live", "Live room"],
  ["response", "Impulse response"],
];
const REST_MILLISECONDS = 400; // between estimates, each of which voxelises a mesh
const HISTORY_SECONDS = 10;

/** The card that starts a simulation. `.update()` estimates the draft again. */
export function launchCard(draft, devices, signal) {
  const edit = (changes) => {
    Object.assign(draft, changes);
    element.update();
  };
  const frequency = numberInput("Highest frequency", "", (value) => edit({ frequency: value }), { min: 1 });
  const automatic = h("input", {
    type: "checkbox",
    onchange: () => edit({ frequency: automatic.checked ? null : frequency.valueAsNumber || null }),
  });
  const seconds = numberInput("Duration", "", (value) => edit({ duration: value }), { min: 0 });
  const mapped = h("input", {
    "aria-label": "Frequencies to map",
    onchange: () =>
      edit({
        mapFrequencies: mapped.value
          .split(/[\s,;]+/)
          .filter(Boolean)
          .map(numberOrText),
      }),
  });
  const options = [["", "The least busy"], ...devices.map(({ id, name }) => [id, `${id}: ${name}`])];
  const device = select("Device", options, draft.device ?? "", (id) => edit({ device: id || null }));
  const responseOnly = h("div.stack", field("Duration", seconds, "s"), field("Map at", mapped, "Hz"));
  const figures = h("div.estimate", { role: "status", "aria-label": "Estimate" });
  const warnings = warningList();
  const start = h("button.primary.large", { onclick: launch });
  const element = card(
    "Run",
    null,
    choice("What to run", MODES, draft.mode, (mode) => edit({ mode })),
    field("Up to", frequency, "Hz", h("label.check", automatic, "Fit the device")),
    responseOnly,
    devices.length > 1 && field("Device", device),
    figures,
    start,
    warnings,
  );

  const refresh = latestOnly(async () => {
    try {
      show(await estimate(draft, signal));
    } catch (error) {
      if (!(error instanceof Problem)) throw error;
      fill(figures, h("p.problem", error.message));
      warnings.set([]);
    }
    figures.ariaBusy = "false";
  }, REST_MILLISECONDS);

  function show({ frequency: hertz, shape, cell_size, memory_bytes, seconds: work, warnings: texts }) {
    const live = draft.mode === "live";
    const cost = live ? ["Speed", `about ${pace(1 / work)}`] : ["Time", `about ${duration(work)}`];
    const slow = live && work > 1 ? ["This is too slow to listen to; lower the frequency for that."] : [];
    const grid = [
      ["Grid", shape.join(" × ")],
      ["Cell", si(cell_size, "m")],
      ["Memory", bytes(memory_bytes)],
    ];
    fill(figures, definitionList([...grid, cost]));
    warnings.set([...slow, ...texts]);
    if (document.activeElement !== frequency) frequency.set(hertz);
    if (!live && document.activeElement !== mapped)
      mapped.value = draft.spec(hertz).maps[0]?.frequencies.join(" ") ?? "";
  }

  async function launch() {
    if (start.ariaBusy === "true") return;
    start.ariaBusy = "true";
    try {
      const live = draft.mode === "live";
      const hertz = draft.frequency ?? (await estimate(draft, signal)).frequency;
      const [spec, [source]] = [draft.spec(hertz), draft.placesAt(hertz).sources];
      const { id } = await (live
        ? create("v1/simulations", { ...spec, history: HISTORY_SECONDS })
        : create("v1/responses", spec));
      remember(id, { title: draft.title, plane: draft.plane, source, driving: live });
      if (!signal.aborted) location.hash = `#/simulations/${id}`;
    } finally {
      start.ariaBusy = "false";
    }
  }

  element.update = () => {
    responseOnly.hidden = draft.mode === "live";
    automatic.checked = draft.frequency === null;
    seconds.set(draft.duration);
    setText(start, draft.mode === "live" ? "Start the live room" : "Compute the response");
    figures.ariaBusy = "true";
    refresh();
  };
  return element;
}

/** Parses a number. Other text is sent to the daemon unchanged, so that its error can quote it. */
const numberOrText = (text) => (Number.isFinite(Number(text)) ? Number(text) : text);
